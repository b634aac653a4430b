"""Where reports, witnesses and progress go, and what they do with odd names."""

import contextlib
import json
import os
import pty
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from program import EXAMPLE, FINDINGS, PASSED, QUICK_FP32, findings, read_json, shell, ulpgate, untimed


def test_json_on_standard_output_is_what_the_file_gets():
    to_file = ulpgate("check standard", QUICK_FP32, "--json result.json")
    to_output = ulpgate("check standard", QUICK_FP32, "--json -")
    assert to_file.out.startswith("FAIL")
    assert to_output.json["schema"] == 1
    assert untimed(to_output.results) == untimed(read_json("result.json")["results"])
    assert os.listdir() == ["result.json"]


def test_histograms_count_every_element():
    np.save("logits.npy", np.random.default_rng(0).normal(size=(50, 7)))
    result = ulpgate("check standard --op cross_entropy --dtype fp32 --inputs logits.npy --json -").result
    value, gradient = result["statistics"]["value"], result["statistics"]["gradient"]
    assert (sum(value["ulp_histogram"]), sum(gradient["ulp_histogram"])) == (50, 350)
    assert result["max_ulp"] == max(value["max_ulp"], gradient["max_ulp"])


def test_witnesses_get_a_file_each_and_replay_singly_or_as_a_folder():
    result = ulpgate("check standard", QUICK_FP32, "--witnesses new/folder --json -").result
    files = sorted(Path("new/folder").iterdir())
    stored = [read_json(file) for file in files]
    assert sorted((w["kind"], w["output"]) for w in stored) == sorted(findings(result))
    for file, witness in zip(files, stored, strict=True):
        assert (witness["kind"], witness["output"]) in findings(ulpgate("replay standard --json -", file).result)
    mended = ulpgate("replay fixed new/folder --json -")
    assert (mended.status, len(mended.results)) == (PASSED, len(files))


@pytest.mark.parametrize(
    "what", ["standard --op distillation --allow zero-sum --max-ulp 9", "paper --op cross_entropy,logsumexp"]
)
def test_report_gives_back_the_text_the_json_and_the_status(what):
    run = ulpgate("check", what, "--dtype bf16 --effort quick --json result.json --witnesses first")
    report = ulpgate("report result.json --json again.json --witnesses second")
    assert (report.status, report.out) == (run.status, run.out)
    assert Path("again.json").read_text() == Path("result.json").read_text()
    assert sorted(os.listdir("second")) == sorted(os.listdir("first")) != []


def read_to_the_end(terminal):
    shown = b""
    with contextlib.suppress(OSError):  # how a terminal says that its other end has closed
        while part := os.read(terminal, 4096):
            shown += part
    os.close(terminal)
    return shown.decode()


def test_progress_goes_to_a_terminal_on_standard_error_and_is_erased(start):
    ours, theirs = pty.openpty()
    process = start("check fixed --op cross_entropy --dtype fp32 --json -", stderr=theirs)
    os.close(theirs)
    shown = read_to_the_end(ours)
    assert re.search(r"\r *\d+\.\d% +fixed  cross_entropy  fp32", shown)
    assert shown.endswith("\r\x1b[K")
    assert json.load(process.stdout)["results"][0]["status"] == "pass"


def test_a_sweep_shows_the_time_left(start):
    ours, theirs = pty.openpty()
    start("sweep fixed --op cross_entropy --dtype bf16 --shard 1/1000", stderr=theirs)
    os.close(theirs)
    assert re.search(r"\d% +\d+:\d\d left", read_to_the_end(ours))


def test_nothing_is_redrawn_without_a_terminal():
    run = ulpgate("check fixed", QUICK_FP32)
    assert run.status == PASSED
    assert "\x1b" not in run.out + run.err


@pytest.mark.parametrize(
    "name", ["my kernel.so", 'it\'s "mine".so', "$(touch x);{}.so", "a\x1b[31m\nb\t.so", "größe:2.so"]
)
def test_an_odd_name_stays_text(name):
    shutil.copy(EXAMPLE, name)
    run = ulpgate("check", Path(name), "--effort quick --json result.json --witnesses found")
    assert read_json("result.json")["results"][0]["implementation"] == name
    assert not re.search(r"[\x00-\x09\x0b-\x1f]", run.out)
    assert "cross_entropy" in run.out.splitlines()[0]
    assert len(os.listdir("found")) == 3
    again = shell(run.again[0] + " --json -")
    assert (again.status, again.json["implementation"]) == (FINDINGS, name)
    assert set(os.listdir()) == {name, "result.json", "found"}


def test_an_odd_name_stays_text_in_an_error():
    run = ulpgate("check fixed --inputs", Path("a\x1b[2Jb.npy"))
    run.assert_refused("a\\x1b[2Jb.npy")


def test_a_name_that_is_not_utf8_still_gives_json():
    name = os.fsdecode(b"caf\xe9.so")
    shutil.copy(EXAMPLE, name)
    ulpgate("check", Path(name), "--effort quick --json result.json")
    assert read_json("result.json")["results"][0]["implementation"] == "caf\ufffd.so"


def test_json_never_replaces_an_input():
    np.save("logits.npy", np.zeros((2, 2)))
    before = Path("logits.npy").read_bytes()
    ulpgate("check fixed --inputs logits.npy --json ./logits.npy").assert_refused("would replace", "logits.npy")
    assert Path("logits.npy").read_bytes() == before


def test_a_refused_run_keeps_the_earlier_result():
    Path("result.json").write_text("earlier")
    ulpgate("check fixd --json result.json").assert_refused("fixd")
    assert Path("result.json").read_text() == "earlier"


def test_a_report_that_cannot_be_written_is_an_error():
    shell("ulpgate explain fixed --op softmax --logits=1,2 > /dev/full").assert_refused("No space left")


def test_a_long_exact_value_stays_apart_from_what_was_got():
    ran = ulpgate("explain fixed --op softmax --dtype fp32 --logits=1e18,0")
    assert re.search(r"value\[1\] +0 [\d.]+e-434294\d{12} ", ran.out)
