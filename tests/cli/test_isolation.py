"""Kernels that crash, hang or misuse memory, and the rarer parts of the plugin interface."""

import contextlib
import os
import signal

import numpy as np
import pytest
from program import (
    FEW_ROWS,
    FINDINGS,
    NARROW,
    PASSED,
    PLAIN_C,
    PLUGINS,
    UNCHECKED,
    UNRULY,
    check,
    explain,
    findings,
    is_running,
    read_json,
    ulpgate,
    wait_until,
)

THREE_CLASSES = "--op cross_entropy --logits=0,0,0 --target 0"


@pytest.mark.parametrize(
    ("variant", "kind", "output", "detail"),
    [
        ("segfault", "crash", "value", "signal 11"),
        ("abort", "crash", "value", "assertion failed"),
        ("exit", "crash", "value", "exited with status 0"),
        ("exception", "crash", "value", 'no "workspace" left'),
        ("write-past", "memory", "gradient", "past the end of the gradient"),
        ("write-before", "memory", "value", "before the start of the value"),
        ("unwritten", "memory", "gradient", "1 of the 3 elements of the gradient unwritten"),
        ("changed-input", "memory", "value", "changed the logits"),
    ],
)
def test_misbehaviour_is_a_finding_and_the_run_goes_on(variant, kind, output, detail):
    run = ulpgate("check", UNRULY, "--effort quick --json result.json", FEW_ROWS, NARROW, variant=variant)
    unruly, next_check = read_json("result.json")["results"]
    assert run.status == FINDINGS
    assert findings(unruly) == {(kind, output)}
    (found,) = unruly["findings"]
    assert detail in found["detail"]
    assert (found["witness"]["rows"], found["witness"]["logits"]) == (1, [0, 0, 0])
    assert (next_check["dtype"], next_check["status"]) == ("bf16", "pass")
    assert "\x1b" not in run.out + run.err
    assert findings(ulpgate("replay", UNRULY, "result.json --json -", variant=variant).result) == {(kind, output)}


def test_a_hang_is_a_finding_and_the_run_goes_on():
    # Tiny rows, so that no sound call comes near the time-out on a busy machine.
    np.save("logits.npy", np.arange(12.0).reshape(2, 6))
    run = ulpgate("check", UNRULY, "--inputs logits.npy --timeout 1 --json -", variant="hang")
    hung, next_check = run.results
    assert run.status == FINDINGS
    assert findings(hung) == {("crash", "value")}
    assert hung["findings"][0]["detail"] == "no answer within 1 s"
    assert hung["findings"][0]["witness"]["classes"] == 3
    assert (next_check["status"], next_check["logits_checked"]) == ("pass", 12)


def test_a_kernel_that_hangs_on_most_inputs_ends_its_check_early():
    result = check(UNRULY, "--dtype fp32 --timeout 0.5", variant="hang").result
    assert findings(result) == {("crash", "value")}
    assert "ended early" in result["cut_short"]


def test_explain_survives_a_crash():
    run = explain(UNRULY, THREE_CLASSES, variant="segfault")
    assert run.status == FINDINGS
    assert findings(run.json) == {("crash", "value")}


def test_what_a_kernel_prints_stays_out_of_the_json():
    run = explain(UNRULY, THREE_CLASSES, variant="chatter")
    assert run.json["status"] == "pass"
    assert run.err == "chatter on standard output\n"


def test_a_kernel_may_overwrite_inputs_if_it_says_so():
    run = check(UNRULY, "--dtype fp32", variant="declared-in-place")
    assert (run.status, run.result["overwrites_inputs"]) == (PASSED, True)


def test_a_kernel_may_offer_the_value_alone():
    run = check(UNRULY, "--dtype fp32", variant="value-only")
    assert (run.status, run.result["gradient_dtype"]) == (PASSED, None)
    assert list(run.result["statistics"]) == ["value"]


def test_wider_outputs_are_judged_in_their_own_format():
    run = check(UNRULY, "--dtype fp16", variant="wider-outputs")
    assert (run.status, run.result["value_dtype"], run.result["gradient_dtype"]) == (PASSED, "fp32", "fp32")
    # The loss is far below the least fp16 number.
    value = explain(UNRULY, "--op cross_entropy --dtype fp16 --logits=30,0 --target 0", variant="wider-outputs").json[
        "value"
    ]
    assert value["got"] == [float(np.float32(9.357622968839737e-14))]
    assert value["ulp"][0] == pytest.approx(abs(value["got"][0] - 9.357622968839737e-14) / 2**-67, rel=1e-4)


def test_declined_shapes_are_reported_as_not_checked():
    run = ulpgate("check", UNRULY, "--dtype fp32 --effort quick --json result.json", variant="unsupported-shapes")
    (result,) = read_json("result.json")["results"]
    assert run.status == UNCHECKED
    assert 0 < result["logits_checked"] < result["logits_unsupported"]
    assert "two classes at most" in run.out
    assert check(UNRULY, "--dtype fp32 --max-classes 2", variant="unsupported-shapes").status == PASSED


def test_a_declined_shape_that_was_asked_for_is_no_pass():
    np.save("logits.npy", np.zeros((2, 3)))
    assert (
        ulpgate("check", UNRULY, "--dtype fp32 --inputs logits.npy", variant="unsupported-shapes").status == UNCHECKED
    )
    assert explain(UNRULY, THREE_CLASSES, variant="unsupported-shapes").status == UNCHECKED


@pytest.mark.parametrize(
    ("variant", "reason"), [("supports-nothing", "no shape suits"), ("unavailable", "it needs an accelerator")]
)
def test_a_kernel_that_runs_nothing_is_no_pass(variant, reason):
    run = check(UNRULY, "--dtype fp32", variant=variant)
    assert (run.status, run.result["status"]) == (UNCHECKED, "unavailable")
    assert reason in run.result["reason"]


@pytest.mark.parametrize(
    ("library", "variant", "cause"),
    [
        (PLUGINS / "no_entry_point.so", None, "does not export ulpgate_plugin_v1"),
        (UNRULY, "abort-while-loading", "signal 6"),
        (PLAIN_C, "misspelt-op", "Did you mean 'softmax'?"),
        (PLAIN_C, "unknown-format", "unknown format 99"),
        (PLAIN_C, "narrower-output", "narrower fp16"),
        (PLAIN_C, "unknown-flag", "flags"),
        (PLAIN_C, "no-size", "lacks its size"),
        (PLAIN_C, "no-kernel", "offers no kernel"),
        (PLAIN_C, "twice", "softmax in fp64 twice"),
        (PLAIN_C, "null", "returned no plugin"),
    ],
    ids=lambda value: getattr(value, "name", None),
)
def test_a_library_that_is_no_sound_plugin_is_refused(library, variant, cause):
    ulpgate("check", library, variant=variant).assert_refused(library.name, cause)


@pytest.mark.parametrize(
    "ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL, None], ids=lambda s: s.name if s else "time-out"
)
def test_no_process_is_left_behind(start, tmp_path, monkeypatch, ending):
    record = tmp_path / "pids"
    record.touch()
    monkeypatch.setenv("ULPGATE_TEST_PIDS", str(record))
    process = start("explain", UNRULY, THREE_CLASSES, "--timeout", 600 if ending else 1, variant="hang-with-a-child")
    assert wait_until(lambda: record.read_text().count("\n") == 2)
    pids = [int(line) for line in record.read_text().split()]
    try:
        if ending:
            assert all(map(is_running, pids))
            process.send_signal(ending)
        assert process.wait(60) == (-ending if ending else FINDINGS)
        assert wait_until(lambda: not any(map(is_running, pids)), 20)
    finally:
        for pid in filter(is_running, pids):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
