"""One result for any number of threads or shards."""

from pathlib import Path

import numpy as np
import pytest
from program import FINDINGS, NUMERIC, PASSED, QUICK_FP32, UNRULY, check, slow_case, ulpgate, untimed

SUBJECTS = {
    "standard": (["standard --op cross_entropy --dtype bf16"], None),
    "paper": (["paper --op distillation --dtype fp32"], None),
    "tail": ([NUMERIC], "tail-at-77"),
    "overrun": ([UNRULY, "--dtype fp32"], "write-past"),
}


@pytest.mark.parametrize("subject", [slow_case(x, quick=x in ("standard", "overrun")) for x in SUBJECTS])
def test_threads_and_shards_give_one_result(subject):
    words, variant = SUBJECTS[subject]
    whole = check(*words, "--threads 1", variant=variant)
    assert whole.status == FINDINGS
    assert untimed(check(*words, "--threads 2", variant=variant).results) == untimed(whole.results)

    files = [Path(f"{index}.json") for index in (3, 7, 1, 6, 2, 5, 4)]
    for file in files:
        file.write_text(check(*words, f"--shard {file.stem}/7", variant=variant).out)
    merged = ulpgate("report --json -", *files)
    assert merged.status == FINDINGS
    assert untimed(merged.results) == untimed(whole.results)


def test_a_crashing_kernel_gives_one_result_for_any_number_of_threads():
    one, two = (check(UNRULY, "--dtype fp32 --threads", count, variant="segfault") for count in (1, 2))
    assert untimed(one.results) == untimed(two.results)


def test_another_seed_gives_other_inputs():
    first, second = (check("fixed --op logsumexp --dtype fp32 --seed", seed).result for seed in (1, 2))
    assert first["statistics"] != second["statistics"]


@pytest.mark.parametrize("rows", [2, 5000])
def test_shards_of_a_file_merge_even_if_some_are_empty(rows):
    np.save("logits.npy", np.random.default_rng(0).normal(scale=8, size=(rows, 33)))
    line = "check standard --op cross_entropy,softmax --dtype fp32 --inputs logits.npy"
    for index in (1, 2, 3):
        ulpgate(line, f"--shard {index}/3 --json {index}.json")
    merged, whole = (untimed(ulpgate(x, "--json -").results) for x in ("report 1.json 2.json 3.json", line))
    for result in whole:
        result["impact"] |= {sum: pytest.approx(result["impact"][sum], 1e-14) for sum in ("gradient", "gradient_lost")}
    assert merged == whole


def write_shard(file, shard, flags="", inputs="logits.npy"):
    np.save(inputs, np.eye(3))
    run = ulpgate("check fixed --op softmax --dtype fp32 --inputs", inputs, "--shard", shard, "--json", file, flags)
    assert run.status == PASSED


def test_missing_shards_are_named():
    write_shard("a.json", "1/4")
    write_shard("b.json", "3/4")
    ulpgate("report a.json b.json").assert_refused("missing: 2/4, 4/4")


def test_a_repeated_shard_is_named():
    for file, shard in (("a.json", "1/2"), ("b.json", "2/2"), ("c.json", "2/2")):
        write_shard(file, shard)
    ulpgate("report a.json b.json c.json").assert_refused("shard 2/2 is repeated", "b.json", "c.json")


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"shard": "2/3"}, "number of shards (2 and 3)"),
        ({"shard": "2/2", "flags": "--level textbook"}, "--level"),
        ({"shard": "2/2", "inputs": "other.npy"}, "inputs"),
    ],
)
def test_mismatched_shards_are_named(other, cause):
    write_shard("a.json", "1/2")
    write_shard("b.json", **other)
    ulpgate("report a.json b.json").assert_refused("mismatched", "a.json", "b.json", cause)


def test_shards_of_different_seeds_are_named():
    for index in (1, 2):
        ulpgate("check fixed", QUICK_FP32, f"--shard {index}/2 --seed {index} --json {index}.json")
    ulpgate("report 1.json 2.json").assert_refused("mismatched", "seed (1 and 2)")


def test_shards_of_a_run_that_checks_one_subject_twice_merge():
    for name, logits in {"a": [[20.0, 0]], "b": [[1.0, 0]]}.items():
        np.save(name, logits)
    checks = "".join(f'[[check]]\nimplementation = "standard"\ninputs = "{name}.npy"\n' for name in "ab")
    Path("ulpgate.toml").write_text('op = "cross_entropy"\ndtype = "fp32"\n' + checks)
    for index in (1, 2):
        ulpgate(f"check --shard {index}/2 --json {index}.json")
    assert untimed(ulpgate("report 1.json 2.json --json -").results) == untimed(ulpgate("check --json -").results)
