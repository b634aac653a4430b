"""Fuzzing campaigns. Each ends on an event, or asserts nothing about how far it got."""

import re
import signal
from pathlib import Path

import pytest
from program import (
    FINDINGS,
    FULL,
    OPS,
    PASSED,
    PLUGINS,
    ROOT,
    UNCHECKED,
    UNRULY,
    ZOO,
    finding,
    is_running,
    kinds,
    read_json,
    shell,
    slow_case,
    ulpgate,
    wait_until,
    zoo_variants,
)

CROSS_ENTROPY = "--op cross_entropy --dtype fp32"
FOLDER = Path("corpus/cross_entropy-fp32")
UNTIL_FOUND = "--time 500 --until-finding"


def fuzz(*words, variant=None):
    return ulpgate("fuzz", *words, "--corpus corpus --seed 1 --json -", variant=variant)


def entries():
    return set(FOLDER.glob("?" * 40))


def jobs_of(process):
    tasks = Path(f"/proc/{process.pid}/task").glob("*/children")
    return [int(pid) for children in tasks for pid in children.read_text().split()]


@pytest.mark.parametrize("op", OPS)
def test_fixed_passes(op):
    run = fuzz("fixed --dtype fp32 --jobs 1 --op", op, "--time", 1 if FULL else 0.3)
    assert (run.status, run.result["findings"]) == (PASSED, [])
    assert run.result["logits_checked"] >= run.result["search"]["calls"] > 0
    assert 0 < run.result["statistics"]["gradient"]["max_over_strict"] < 1


@pytest.mark.parametrize("needle", [slow_case(x, quick=x == "peak-in-gap") for x in zoo_variants("needles")])
def test_a_needle_is_found_and_its_witness_comes_back(needle):
    line = "--op softmax --dtype fp32 --level textbook --json result.json"
    assert ulpgate("fuzz", ZOO, line, UNTIL_FOUND, variant=needle).status == FINDINGS
    assert ulpgate("replay", ZOO, "result.json --level textbook", variant=needle).status == FINDINGS
    assert ulpgate("replay", ZOO, "result.json --level textbook", variant="sequential").status == PASSED
    assert "calls in" in ulpgate("report result.json").out


@pytest.mark.parametrize(
    ("variant", "kind", "detail"),
    [
        ("segfault", "crash", "signal 11"),
        ("exit", "crash", "exited with status 0"),
        ("exception", "crash", "workspace"),
        ("hang", "crash", "no answer"),
        ("write-past", "memory", "past the end"),
    ],
)
def test_misbehaviour_is_a_shrunk_finding(variant, kind, detail):
    run = fuzz(UNRULY, CROSS_ENTROPY, UNTIL_FOUND, "--jobs 1 --timeout 1", variant=variant)
    (found,) = run.result["findings"]
    assert (run.status, found["kind"], found["witness"]["classes"]) == (FINDINGS, kind, 3)
    assert detail in found["detail"]
    assert {path.name for path in Path().iterdir()} == {"corpus"}


def test_the_search_goes_on_after_a_crash_and_an_interrupt_keeps_what_was_found(start):
    process = start("fuzz", UNRULY, CROSS_ENTROPY, "--time inf --corpus corpus --json result.json", variant="segfault")
    # Nearly every seed has three classes or more, so these are from after the first crash.
    assert wait_until(lambda: len(entries()) > 100)
    jobs = jobs_of(process)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == FINDINGS
    assert kinds(read_json("result.json")["results"][0]) == {"crash"}
    assert jobs
    assert not any(map(is_running, jobs))


def test_a_killed_campaign_leaves_a_corpus_that_the_next_one_uses_and_prunes(start):
    process = start("fuzz fixed", CROSS_ENTROPY, "--time inf --corpus corpus --jobs 1")
    assert wait_until(lambda: len(entries()) > 500)
    jobs = jobs_of(process)
    process.kill()
    assert wait_until(lambda: not any(map(is_running, jobs)))
    left = entries()
    cut, later, notes = FOLDER / ("a" * 40), FOLDER / ("b" * 40), FOLDER / "notes.txt"
    cut.write_bytes(min(left, key=lambda path: -path.stat().st_size).read_bytes()[:-1])
    later.write_text("ulpgate corpus 3\n")
    notes.write_text("mine")

    process = start("fuzz fixed", CROSS_ENTROPY, "--time inf --corpus corpus --jobs 1 --json result.json")
    assert wait_until(lambda: entries() - left - {cut, later})
    process.send_signal(signal.SIGTERM)
    assert process.wait(60) == PASSED
    search = read_json("result.json")["results"][0]["search"]
    assert search["entries_loaded"] >= len(left) - 1  # the last may have been cut
    assert search["entries_kept"] == len(entries())
    assert 0 < len(left & entries()) < len(left)
    assert (cut.exists(), later.exists(), notes.exists()) == (False, True, True)
    assert list(FOLDER.parent.iterdir()) == [FOLDER]


@pytest.mark.parametrize(
    ("variant", "flags"),
    [
        ("supports-nothing", ""),
        ("segfault", ""),
        ("sound", "--max-classes 2"),
        *(slow_case(x, "") for x in ("unsupported-shapes", "exception", "unwritten", "value-only")),
        slow_case("sound", "--classes 2"),
    ],
)
def test_a_build_that_cannot_run_the_entries_removes_none(variant, flags):
    fuzz(UNRULY, CROSS_ENTROPY, "--time 0.5 --jobs 1")
    before = entries()
    fuzz(UNRULY, CROSS_ENTROPY, "--time 1 --jobs 2", flags, variant=variant)
    assert len(before) > 10
    assert before <= entries()


def test_a_build_that_lacks_the_options_of_the_entries_removes_none():
    fuzz("fixed", CROSS_ENTROPY, "--time 0.5 --jobs 1")
    before = entries()
    assert fuzz("fixed", CROSS_ENTROPY, "--time 1 --jobs 1 --vary none").status == PASSED
    assert len(before) > 10
    assert before <= entries()


def test_each_implementation_has_a_corpus_of_its_own_which_can_be_named():
    def search(*words):
        return ulpgate("fuzz", *words, CROSS_ENTROPY, "--time 0.1 --jobs 1 --json -").result["search"]

    for folder in ("a", "b"):
        Path(folder).mkdir()
        Path(folder, "mine.so").symlink_to(UNRULY)
    corpus = search("a/mine.so")["corpus"]
    assert search("./a/mine.so")["corpus"] == search("b/mine.so --corpus", Path(corpus))["corpus"] == corpus
    assert search("b/mine.so")["corpus"] != corpus


def test_a_python_function_is_fuzzed():
    Path("mine.py").write_text("import numpy as np\nf = lambda z: np.exp(z) / np.exp(z).sum(-1, keepdims=True)\n")
    run = fuzz("mine.py:f --op softmax --dtype fp32 --allow non-finite,accuracy", UNTIL_FOUND)
    assert finding(run.result, "shift", "value")["witness"]["classes"] <= 4


def test_no_row_is_wider_than_the_limit():
    run = fuzz(UNRULY, CROSS_ENTROPY, "--time 0.5 --max-classes 2", variant="segfault")
    assert run.status == PASSED


def test_what_cannot_be_fuzzed_is_not_passed():
    assert fuzz(UNRULY, CROSS_ENTROPY, variant="unavailable").status == UNCHECKED
    declined = fuzz(UNRULY, CROSS_ENTROPY, "--time 0.2", variant="supports-nothing")
    assert (declined.status, "no shape suits" in declined.result["reason"]) == (UNCHECKED, True)


def test_bad_usage_is_refused():
    Path("file").touch()
    ulpgate("fuzz fixed --op softmax").assert_refused("one --op and one --dtype")
    ulpgate("fuzz fixed", CROSS_ENTROPY, "--time 0").assert_refused("--time")
    ulpgate("fuzz fixed", CROSS_ENTROPY, "--corpus file").assert_refused("file")


def test_the_manuals_sanitizer_example_finds_a_read_that_no_result_shows():
    (commands,) = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / "fuzzing.md").read_text(), re.DOTALL)
    for folder in ("examples", "include"):
        Path(folder).symlink_to(ROOT / folder)
    run = shell(commands)
    assert run.status == FINDINGS, run.out + run.err
    assert "AddressSanitizer: use-after-poison" in run.out
    assert ulpgate("check", PLUGINS / "stray_read.so", "--level textbook --effort quick").status == PASSED
