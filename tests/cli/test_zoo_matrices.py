"""A blind check finds each fault of the fused loss and of attention, and none in their sound styles."""

import subprocess
from pathlib import Path

import psutil
import pytest
from program import (
    DTYPES,
    FINDINGS,
    FULL,
    PASSED,
    UNCHECKED,
    ZOO_MATRICES,
    check,
    environment,
    kinds,
    read_json,
    slow_case,
    ulpgate,
    untimed,
)

LINEAR, ATTENTION = "linear_cross_entropy", "attention"

# For each cause that the first finding must name, the faults. `option` says only which options a fault needs.
FAULTS = {
    LINEAR: {
        "product": "depth-tail-dropped depth-cut-at-1024 hidden-gradient-cut-at-32768",
        "padding": "classes-padded-with-zeros",
        "softmax": """last-tile-dropped sum-not-rescaled logits-in-bf16
            small-gradients-skipped target-in-16-bits""",
        "maximum-seed": "maximum-from-minus-10000",
        "masked-block": "masked-tile-unguarded",
        "reduction": """weight-gradient-in-bf16 total-in-bf16 mean-of-the-chunks-means uneven-chunk-left-out
            bias-gradient-of-the-last-chunk upstream-of-the-chunks-first-row ignored-chunk-is-nan""",
        "ignored-option": "z-loss-left-out-of-the-gradient",
        "option": "smoothing-over-one-tile bias-left-out-of-the-backward-pass cap-left-out-of-the-gradient",
        "swallowed-nan": "nan-clamped-away",
    },
    ATTENTION: {
        "visibility": """causal-sees-the-next-key diagonal-missed-at-a-blocks-edge mask-of-the-first-entry
            cap-after-the-mask last-block-dropped last-queries-left-at-zero position-in-15-bits""",
        "head": "heads-grouped-by-remainder group-taken-for-a-power-of-2 keys-of-the-first-entry",
        "padding": "keys-padded-with-zeros",
        "product": "depth-tail-dropped depth-cut-at-128 scale-by-the-values-depth query-gradient-in-bf16",
        "softmax": """output-not-rescaled small-jump-not-rescaled output-in-bf16 small-weights-dropped exp-in-bf16
            lse-without-the-maximum""",
        "maximum-seed": "maximum-from-zero maximum-from-minus-10000",
        "finite-mask": "mask-as-minus-10000",
        "reduction": "value-gradient-in-bf16",
        "neighbours": "mask-of-the-first-head key-gradient-of-the-groups-last-head",
        "ignored-option": "default-scale-in-the-backward-pass sink-left-out-of-the-backward-pass",
        "option": """maximum-over-hidden-keys sink-scaled window-skips-its-first-block
            window-one-too-long-in-the-backward-pass backward-pass-causal-from-the-end
            mask-left-out-of-the-backward-pass cap-left-out-of-the-gradient empty-split-unguarded
            hidden-block-unguarded""",
        "swallowed-nan": "nan-clamped-away",
        None: "keys-cut-at-65536",
    },
}
OF_LONG_ROWS = {"keys-cut-at-65536"}
OF_RANKS = [
    "target-at-a-border-missed",
    "hidden-gradient-of-one-rank",
    "parts-taken-for-equal",
    "masked-part-is-nan",
    "smoothing-over-one-part",
]
SOUND = {
    LINEAR: "sound logits-in-the-format probabilities-from-the-lse",
    ATTENTION: """sound split-keys scores-in-the-format scaled-query-in-the-format base-2 lazy-rescaling
        operands-in-fp32""",
}
SMALL = "--max-rows 9 --max-classes 40"


def limits(variant):
    return "" if FULL or variant in OF_LONG_ROWS else "--max-rows 130 --max-classes 300"


def check_zoo(op, variant, *more, dtype="fp32"):
    return check(ZOO_MATRICES, "--level textbook --op", op, "--dtype", dtype, *more, variant=variant)


@pytest.mark.parametrize(
    ("op", "cause", "variant"),
    [
        slow_case(op, cause, x, quick=k == 0)
        for op in FAULTS
        for cause, names in FAULTS[op].items()
        for k, x in enumerate(names.split())
    ],
)
def test_a_fault_is_found_and_named(op, cause, variant):
    run = check_zoo(op, variant, limits(variant))
    assert run.status == FINDINGS
    assert run.result["findings"][0].get("diagnosis", {}).get("cause") == cause
    assert "convention" not in kinds(run.result)


@pytest.mark.parametrize("dtype", DTYPES[1:])
@pytest.mark.parametrize(
    ("op", "variant"), [slow_case(op, x, quick=x == "sound") for op in SOUND for x in SOUND[op].split()]
)
@pytest.mark.in_turn("dtype")
def test_a_sound_style_passes_textbook(op, variant, dtype):
    for seed in range(3 if FULL else 1):
        run = check_zoo(op, variant, limits(variant), f"--seed {seed}", dtype=dtype)
        assert (run.status, run.result["findings"]) == (PASSED, [])


@pytest.mark.full
def test_a_cubic_exp_is_sound_in_16_bits_and_must_be_declared_in_fp32():
    assert check_zoo(ATTENTION, "cubic-exp", dtype="bf16").status == PASSED
    assert check_zoo(ATTENTION, "cubic-exp").status == FINDINGS
    assert check_zoo(ATTENTION, "cubic-exp", "--exp-error 1e-4").status == PASSED


@pytest.mark.parametrize("dtype", [slow_case(x, quick=x in ("fp32", "fp16")) for x in DTYPES])
@pytest.mark.parametrize("op", [LINEAR, ATTENTION])
def test_fixed_passes_strict(op, dtype):
    result = check("fixed --op", op, "--dtype", dtype).result
    assert (result["status"], result["collapse_margin"]) == ("pass", None)
    assert result["conditioned_ulp"] < 1000


@pytest.mark.parametrize(
    ("variant", "flag"),
    [
        ("causal-from-the-end", "--set causal_alignment=bottom_right"),
        ("window-without-the-query", "--set window_count=without_own"),
        ("lse-in-base-2", "--set lse_base=2"),
    ],
)
def test_another_convention_passes_with_the_flag_that_the_report_names(variant, flag):
    result = check_zoo(ATTENTION, variant, SMALL).result
    assert kinds(result) == {"convention"}
    assert all(flag in finding["detail"] for finding in result["findings"])
    assert check_zoo(ATTENTION, variant, SMALL, flag).status == PASSED


def test_a_wrong_mask_is_drawn_over_queries_and_keys():
    run = ulpgate(
        "check",
        ZOO_MATRICES,
        "--op attention --dtype fp32 --effort quick --level textbook",
        SMALL,
        variant="causal-sees-the-next-key",
    )
    assert "query 0 of head 0 sees key 1, which is hidden from it" in run.out
    assert "query 0     #+" in run.out


@pytest.mark.parametrize(
    ("op", "variant"), [(LINEAR, "cap-left-out-of-the-gradient"), (ATTENTION, "mask-of-the-first-head")]
)
def test_witnesses_come_back_in_replay_and_in_their_reproducers(op, variant):
    assert (
        check_zoo(op, variant, SMALL, "--witnesses found --reproducers programs --html report.html").status == FINDINGS
    )
    assert {
        x["status"] for x in ulpgate("replay", ZOO_MATRICES, "found --level textbook --json -", variant=variant).results
    } == {"fail"}
    assert ulpgate("replay fixed found").status == PASSED
    programs = list(Path("programs").iterdir())
    assert len(programs) == len(list(Path("found").iterdir()))
    for program in programs:
        subprocess.run(["cc", "-Wall", "-Werror", program, "-ldl"], check=True)
        assert [subprocess.run("./a.out", env=environment(x), check=False).returncode for x in (variant, "sound")] == [
            1,
            0,
        ]


def test_threads_and_shards_give_one_result():
    words = (ZOO_MATRICES, "--op attention --dtype fp32 --effort quick", SMALL)
    whole = ulpgate("check", *words, "--threads 1 --json -", variant="sink-scaled").results
    for shard in (1, 2):
        ulpgate("check", *words, f"--shard {shard}/2 --json {shard}.json", variant="sink-scaled")
    assert untimed(ulpgate("report 1.json 2.json --json -").results) == untimed(whole)


@pytest.mark.parametrize(("op", "worse"), [(LINEAR, "small-gradients-skipped"), (ATTENTION, "sink-scaled")])
def test_a_baseline_passes_unchanged_code_and_fails_worse_code(op, worse):
    words = (ZOO_MATRICES, "--dtype bf16 --baseline known.json --op", op, SMALL)
    assert check(*words, "--update-baseline").status == PASSED
    assert read_json("known.json")["checks"][0]["findings"]
    assert {check(*words, f"--seed {seed}").status for seed in range(1, 11 if FULL else 3)} == {PASSED}
    assert check(*words, variant=worse).status == FINDINGS
    assert check(*words, "--vary none").status == UNCHECKED


@pytest.mark.parametrize("op", [LINEAR, ATTENTION])
def test_fuzzing_finds_a_fault_and_keeps_a_corpus(op):
    words = ("fuzz", ZOO_MATRICES, "--dtype fp32 --level textbook --seed 1 --corpus corpus --json - --op", op)
    sound = ulpgate(*words, "--time 1")
    assert sound.status == PASSED
    faulty = ulpgate(*words, "--time 300 --until-finding", variant="cap-left-out-of-the-gradient")
    assert (faulty.status, kinds(faulty.result)) == (FINDINGS, {"option"})
    assert faulty.result["search"]["entries_loaded"] == sound.result["search"]["entries_kept"] > 0


@pytest.mark.parametrize("variant", [slow_case(x, quick=x == OF_RANKS[0]) for x in OF_RANKS])
def test_a_fault_between_ranks_shows_only_there(variant):
    assert check_zoo(LINEAR, variant, SMALL, "--parts 3").status == FINDINGS
    assert check_zoo(LINEAR, variant, SMALL).status == PASSED


def test_sound_ranks_pass_and_a_plugin_that_cannot_be_split_is_not_checked():
    assert check_zoo(LINEAR, "sound", SMALL, "--parts 3").status == PASSED
    run = check("fixed --op cross_entropy --dtype fp32 --parts 2")
    assert (run.status, "ULPGATE_SPLITS_CLASSES" in run.result["reason"]) == (UNCHECKED, True)


@pytest.mark.parametrize(
    ("variant", "detail"), [("rank-dies", "rank 1 was killed by signal 6"), ("rank-hangs", "no answer within")]
)
def test_a_rank_that_dies_or_hangs_is_reported_and_none_is_left(variant, detail):
    (finding,) = check_zoo(LINEAR, variant, SMALL, "--parts 2 --timeout 1 --vary none").result["findings"]
    assert (finding["kind"], detail in finding["detail"]) == ("crash", True)
    here = [
        x
        for x in psutil.process_iter(["cwd", "name"])
        if (x.info["cwd"], x.info["name"]) == (str(Path.cwd()), "ulpgate")
    ]
    assert psutil.wait_procs(here, timeout=10)[1] == []
