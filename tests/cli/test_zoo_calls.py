"""A blind check finds each fault of options and layouts, names its kind, and keeps only what matters in the witness."""

import pytest
from program import FINDINGS, FULL, PASSED, ZOO_CALLS, check, kinds, slow_case, ulpgate

# The op that shows each fault, its kind, and the options that its witness needs.
OF_OPTIONS = {
    "only-negative-targets-ignored": ("cross_entropy", "option", "ignore_index"),
    "ignored-rows-get-a-gradient": ("cross_entropy", "option", "ignore_index"),
    "ignored-rows-left-unwritten": ("cross_entropy", "memory", "ignore_index"),
    "ignored-rows-counted-in-the-mean": ("cross_entropy", "convention", None),
    "smoothing-left-out-of-the-gradient": ("cross_entropy", "option", "label_smoothing"),
    "smoothing-over-the-others": ("cross_entropy", "convention", "label_smoothing"),
    "smoothing-not-weighted": ("cross_entropy", "option", "label_smoothing weight"),
    "weights-left-out-of-the-gradient": ("cross_entropy", "option", "weight"),
    "weights-left-out-of-the-mean": ("cross_entropy", "convention", "weight reduction"),
    "z-loss-gradient-halved": ("cross_entropy", "option", "z_loss"),
    "z-loss-on-ignored-rows": ("cross_entropy", "option", "ignore_index z_loss"),
    "temperature-left-out-of-the-gradient": ("softmax", "option", "temperature"),
    "temperature-before-the-cap": ("softmax", "option", "temperature softcap"),
    "inverse-temperature-in-bf16": ("softmax", "option", "temperature"),
    "teacher-without-temperature": ("kl_divergence", "option", "temperature"),
    "square-left-out-of-the-gradient": ("kl_divergence", "option", "temperature temperature_squared"),
    "cap-left-out-of-the-gradient": ("softmax", "option", "softcap"),
    "cap-on-masked-lanes": ("softmax", "option", "softcap"),
    "tanh-overflows": ("softmax", "option", "softcap"),
    "teacher-without-cap": ("kl_divergence", "option", "softcap"),
    "jsd-weights-swapped": ("jsd", "option", "beta"),
    "jsd-mixture-always-even": ("jsd", "option", "beta"),
    "mean-left-out-of-the-gradient": ("cross_entropy", "batch", "reduction"),
    "gradient-of-padding-over-0": ("cross_entropy", "option", "ignore_index reduction"),
    "mean-and-batchmean-swapped": ("kl_divergence", "accuracy", "reduction"),
    "rows-counted-in-16-bits": ("kl_divergence", "batch", "reduction"),
    "total-overflows-fp16": ("cross_entropy", "batch", "reduction"),
}

# The op, and the part of the layout that its witness needs.
OF_LAYOUTS = {
    "padding-overlooked": ("softmax", "logits padded"),
    "step-overlooked": ("softmax", "logits stepped"),
    "address-rounded-down": ("softmax", "logits offset"),
    "transposed-upstream-read-as-packed": ("softmax", "upstream transposed"),
    "stride-of-0-taken-for-1": ("cross_entropy", "upstream expanded"),
    "targets-read-as-packed": ("cross_entropy", "target stepped"),
    "teacher-read-with-the-students-strides": ("kl_divergence", "teacher padded"),
    "logits-read-after-the-gradient": ("cross_entropy", "in place"),
    "top-bit-of-a-byte-dropped": ("cross_entropy", "uint8 targets"),
    "inference-gives-logits": ("softmax", "without gradients"),
}


OF_MANY_ROWS = {"rows-counted-in-16-bits", "total-overflows-fp16"}


def limits(variant):
    return "" if FULL else "--max-classes 140" + ("" if variant in OF_MANY_ROWS else " --max-rows 33")


def check_zoo(variant, op, *more):
    return check(ZOO_CALLS, limits(variant), "--level textbook --op", op, *more, variant=variant)


@pytest.mark.parametrize("variant", OF_OPTIONS)
def test_a_fault_of_an_option_is_found_and_named(variant):
    op, kind, needed = OF_OPTIONS[variant]
    run = check_zoo(variant, op)
    assert run.status == FINDINGS
    assert kind in kinds(run.result)
    assert "layout" not in kinds(run.result)
    assert ("convention" in kinds(run.result)) == (kind == "convention")
    named = {finding.get("diagnosis", {}).get("cause") for finding in run.result["findings"]}
    assert named <= {None, "option", "ignored-option", "factor", "divisor"}
    kept = [set(f["witness"]["options"]) - {"mean_over"} for f in run.result["findings"] if f["kind"] == kind]
    assert needed is None or set(needed.split()) in kept


@pytest.mark.parametrize("variant", OF_LAYOUTS)
def test_a_fault_of_layout_is_named_as_one_and_as_nothing_else(variant):
    op, layout = OF_LAYOUTS[variant]
    run = ulpgate(
        "check",
        ZOO_CALLS,
        "--level textbook --effort quick --json found.json --op",
        op,
        limits(variant),
        variant=variant,
    )
    assert run.status == FINDINGS
    assert f"({layout})" in run.out
    replayed = ulpgate("replay", ZOO_CALLS, "found.json --level textbook --json -", variant=variant)
    assert [kinds(result) for result in replayed.results] == [{"layout"}] * len(replayed.results)
    assert ulpgate("replay", ZOO_CALLS, "found.json --level textbook").status == PASSED


@pytest.mark.parametrize(
    ("variant", "flag"),
    [
        ("ignored-rows-counted-in-the-mean", "--set mean_over=rows"),
        ("weights-left-out-of-the-mean", "--set mean_over=kept"),
        ("smoothing-over-the-others", "--set smoothing_over=others"),
    ],
)
def test_another_convention_passes_with_the_flag_that_the_report_names(variant, flag):
    result = check_zoo(variant, "cross_entropy").result
    assert kinds(result) == {"convention"}
    assert all(flag in finding["detail"] for finding in result["findings"])
    assert check_zoo(variant, "cross_entropy", flag).status == PASSED


def test_a_kernel_that_opts_in_to_no_rows_must_survive_them():
    (found,) = check_zoo("no-rows-abort", "softmax").result["findings"]
    assert (found["kind"], found["shape"][0]) == ("crash", 0)


@pytest.mark.parametrize("op", ["softmax", "cross_entropy", "kl_divergence", "jsd"])
@pytest.mark.parametrize("variant", ["sound", "reciprocals", slow_case("masks-kept")])
def test_a_sound_style_passes_textbook(variant, op):
    run = check_zoo(variant, op)
    assert (run.status, run.result["findings"]) == (PASSED, [])


@pytest.mark.full
def test_an_index_that_wraps_is_found_only_by_the_huge_call():
    assert check_zoo("offset-in-31-bits", "cross_entropy").status == PASSED
    result = check_zoo("offset-in-31-bits", "cross_entropy", "--huge").result
    if "of memory" in result.get("reason", ""):
        pytest.skip(result["reason"])
    assert kinds(result) == {"layout"}
