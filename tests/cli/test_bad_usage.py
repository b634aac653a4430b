"""A wrong command line gets status 2 and a few lines that name the cause."""

from pathlib import Path

import pytest
from program import BAD_INPUT, PASSED, QUICK_FP32, explain, ulpgate


@pytest.mark.parametrize(
    ("line", "nearest"),
    [
        ("chek fixed", "check"),
        ("check fixd", "fixed"),
        ("check fixed --op cross-entropy", "cross_entropy"),
        ("check fixed --dtype bf61", "bf16"),
        ("check fixed --level textbok", "textbook"),
        ("check fixed --allow zerosum", "zero-sum"),
        ("check fixed --effort quik", "quick"),
        ("check fixed --oracle mpf", "mpfr"),
        ("check fixed --set label_smothing=0.1", "label_smoothing"),
        ("check fixed --reduction maen", "mean"),
        ("check fixed --vary softcapp", "softcap"),
        ("check fixed --dtyp fp32", "--dtype"),
        ("check fixed --seeed=3", "--seed"),
        ("explain fixed --op softmax --logit=1,2", "--logits"),
    ],
)
def test_a_misspelt_name_gets_the_nearest_one(line, nearest):
    ulpgate(line).assert_refused(f"Did you mean '{nearest}'?")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("check", "name an implementation"),
        ("check ./missing.so", "./missing.so: no such file"),
        ("check fixed --op", "--op"),
        ("check fixed --seed -1", "--seed: '-1'"),
        ("check fixed --seed 99999999999999999999", "--seed"),
        ("check fixed --threads 0", "--threads: '0'"),
        ("check fixed --timeout soon", "--timeout: 'soon'"),
        ("check fixed --max-ulp nan", "--max-ulp: 'nan'"),
        ("check fixed --shard 3", "I/N"),
        ("check fixed --shard 8/7", "'8'"),
        ("check fixed --shard 1/0", "'0'"),
        ("check fixed --targets t.npy", "--inputs"),
        ("check fixed --json missing/result.json", "missing/result.json"),
        ("check fixed --json .", "Is a directory"),
        (f"check fixed {QUICK_FP32} --inputs ''", "--inputs"),
        (f"check fixed {QUICK_FP32} --device cuda", "--device"),
        ("check fixed --set softcap", "softcap=VALUE"),
        ("check fixed --set label_smoothing=1.5", "label_smoothing"),
        ("check fixed --set temperature=0", "temperature"),
        ("check fixed --set temperature=nan", "temperature"),
        ("check fixed --set weight=1,-1", "weight"),
        ("check fixed --set ignore_index=0.5", "ignore_index"),
        ("check fixed --set softcap=30 --set softcap=50", "set twice"),
        ("check fixed --op softmax --set label_smoothing=0.1", "softmax has no label_smoothing"),
        ("check fixed --op softmax --reduction mean", "softmax has no reduction"),
        ("check fixed --op kl_divergence --set beta=0.3", "option of jsd"),
        ("explain fixed --op cross_entropy --logits=1,2 --target 0 --set weight=1,2,3", "3"),
        ("explain fixed --logits=1,2", "--op"),
        ("explain fixed --op softmax", "--logits"),
        ("explain fixed --op softmax --logits=1,,2", "a number is missing"),
        ("explain fixed --op softmax --logits=1,two", "'two' is not a number"),
        ("explain fixed --op softmax --logits=1,2 --target 0", "softmax takes no --target"),
        ("explain fixed --op softmax --logits=1,2 --upstream=1", "upstream"),
        ("explain fixed --op softmax --dtype fp16 --logits=1e5,0", "1e5 is beyond fp16"),
        ("explain fixed --op cross_entropy --logits=1,2", "needs --target"),
        ("explain fixed --op cross_entropy --logits=1,2 --target 2", "target 2 is out of range"),
        ("explain fixed --op cross_entropy --logits=1,2 --target -1", "target -1 is out of range"),
        ("explain fixed --op soft_cross_entropy --logits=1,2 --labels=-1,2", "label -1"),
        ("explain fixed --op distillation --logits=1,2 --teacher=1,2,3", "teacher has length 3"),
        ("sweep fixed --dtype bf16", "--op"),
        ("sweep fixed --op softmax --dtype fp64", "fp64 has too many numbers"),
        ("replay fixed", "FILE"),
        ("list fixed", "'fixed' was not expected"),
    ],
)
def test_a_wrong_value_is_named(line, cause):
    ulpgate(line).assert_refused(cause)


def test_a_file_that_is_no_library_is_named():
    Path("notes.so").write_text("some text\n" * 20)
    ulpgate("check ./notes.so").assert_refused("notes.so", "ELF")


def test_no_command_lists_the_commands():
    run = ulpgate()
    assert run.status == BAD_INPUT
    assert "replay" in run.err


def test_two_dashes_end_the_flags():
    assert ulpgate("explain --op softmax --logits=1,2 -- fixed").status == PASSED


@pytest.mark.parametrize("name", ["list", "check", "explain", "sweep", "replay", "report"])
def test_each_command_has_help(name):
    run = ulpgate(name, "--help")
    assert run.status == PASSED
    assert f"Usage: ulpgate {name}" in run.out


@pytest.mark.parametrize(
    ("alias", "dtype"), [("float64", "fp64"), ("float32", "fp32"), ("bfloat16", "bf16"), ("half", "fp16")]
)
def test_other_names_of_formats_are_taken(alias, dtype):
    assert explain("fixed --op softmax --logits=1,2 --dtype", alias).json["dtype"] == dtype
