"""A blind check finds each fault of the zoo and gives it its kind, and finds none in the sound kernels."""

import pytest
from program import (
    EXHAUSTIVE,
    FEW_ROWS,
    FINDINGS,
    KERNEL_OPS,
    NARROW,
    PASSED,
    ZOO,
    kinds,
    slow_case,
    ulpgate,
    zoo_variants,
)

# The op that shows each fault, its kind, and the cause that the first finding names, if it can tell more than the kind.
FAULTS = {
    "online-unguarded": ("cross_entropy", "mask", None),
    "masked-block": ("softmax", "mask", None),
    "masked-lanes": ("logsumexp", "mask", None),
    "exp-of-minus-infinity": ("softmax", "mask", None),
    "zero-times-infinity": ("soft_cross_entropy", "mask", None),
    "mask-as-minus-10000": ("softmax", "mask", "finite-mask"),
    "nan-clamped-away": ("cross_entropy", "non-finite", "swallowed-nan"),
    "nan-in-the-next-row": ("cross_entropy", "batch", None),
    "all-masked-is-nan": ("logsumexp", "mask", None),
    "all-masked-aborts": ("logsumexp", "crash", None),
    "no-maximum": ("softmax", "shift", "no-maximum"),
    "maximum-from-zero": ("softmax", "shift", "maximum-seed"),
    "maximum-from-minus-1e30": ("cross_entropy", "shift", "maximum-seed"),
    "maximum-of-first-1024": ("cross_entropy", "non-finite", "missed-maximum"),
    "maximum-without-the-tail": ("softmax", "non-finite", "missed-maximum"),
    "maximum-in-bf16": ("softmax", "shift", None),
    "log-sum-added-in-the-value": ("log_softmax", "shift", "shift"),
    "log-sum-added-in-the-gradient": ("cross_entropy", "shift", "shift"),
    "sum-in-bf16": ("softmax", "accuracy", "narrow-sum"),
    "sum-in-fp16": ("cross_entropy", "accuracy", "narrow-sum"),
    "sum-overflows-fp16": ("logsumexp", "non-finite", "narrow-sum"),
    "count-in-16-bits": ("cross_entropy", "accuracy", "dropped-classes"),
    "tail-of-4-dropped": ("softmax", "accuracy", "dropped-classes"),
    "tail-dropped-above-4096": ("cross_entropy", "accuracy", "dropped-classes"),
    "short-path-at-96": ("cross_entropy", "accuracy", "dropped-classes"),
    "padded-with-zeros": ("softmax", "accuracy", "padding"),
    "target-in-16-bits": ("cross_entropy", "accuracy", "narrow-target"),
    "rows-assumed-aligned": ("cross_entropy", "batch", None),
    "vector-store-past-the-end": ("cross_entropy", "memory", None),
    "last-rows-skipped": ("logsumexp", "memory", None),
    "gradient-accumulated": ("cross_entropy", "memory", None),
    "gradient-over-the-logits": ("cross_entropy", "memory", None),
    "labels-clamped-in-place": ("soft_cross_entropy", "memory", None),
    "race-in-wide-rows": ("cross_entropy", "batch", None),
    "log-of-softmax": ("log_softmax", "non-finite", "underflow"),
    "epsilon-in-the-sum": ("cross_entropy", "accuracy", "epsilon"),
    "log-clamped-at-100": ("cross_entropy", "accuracy", "clamp"),
    "exp-clamped-at-60": ("softmax", "accuracy", "clamp"),
    "exp-cut-at-30": ("softmax", "accuracy", "clamp"),
    "exp-to-12-bits": ("cross_entropy", "accuracy", "approximate-exp"),
    "exponent-wraps": ("softmax", "accuracy", None),
    "log-of-one-is-negative": ("log_softmax", "range", "constant"),
    "upstream-ignored": ("distillation", "accuracy", "upstream"),
    "upstream-without-sign": ("cross_entropy", "accuracy", "upstream"),
    "upstream-of-zero-skipped": ("logsumexp", "accuracy", "upstream"),
    "upstream-of-the-first-row": ("cross_entropy", "batch", "upstream"),
    "only-the-diagonal": ("softmax", "accuracy", "diagonal"),
    "maximum-differentiated-at-ties": ("logsumexp", "accuracy", "tie"),
}


# The quick tests give the others only small calls.
OF_LARGE_CALLS = {
    "count-in-16-bits",
    "last-rows-skipped",
    "sum-overflows-fp16",
    "tail-dropped-above-4096",
    "target-in-16-bits",
}


def check(variant, op):
    effort = "normal" if EXHAUSTIVE else "quick"
    limits = [] if variant in OF_LARGE_CALLS else [FEW_ROWS, NARROW]
    return ulpgate("check", ZOO, "--level textbook --json - --effort", effort, "--op", op, *limits, variant=variant)


@pytest.mark.parametrize("variant", zoo_variants("faults"))
def test_a_fault_is_found_and_named(variant):
    op, kind, cause = FAULTS[variant]
    run = check(variant, op)
    assert run.status == FINDINGS
    assert kind in kinds(run.result)
    named = [finding.get("diagnosis", {}).get("cause") for finding in run.result["findings"]]
    assert named[0] == cause
    assert set(named) <= {cause, None}


def test_a_race_is_not_blamed_on_its_inputs():
    assert kinds(check("race-in-wide-rows", "cross_entropy").result) == {"batch"}


@pytest.mark.parametrize(
    ("variant", "op"),
    [
        slow_case(variant, op, quick=(v - o) % len(KERNEL_OPS) == 0)
        for v, variant in enumerate(zoo_variants("sound_styles"))
        for o, op in enumerate(KERNEL_OPS)
    ],
)
@pytest.mark.in_turn("op")
def test_a_sound_style_passes_textbook(variant, op):
    run = check(variant, op)
    assert (run.status, run.result["findings"]) == (PASSED, [])
