"""Python functions on the command line. Most are NumPy's, whose interpreter starts at once."""

import os
import signal
from pathlib import Path

import pytest
from program import (
    BAD_INPUT,
    FINDINGS,
    PASSED,
    UNCHECKED,
    check,
    explain,
    finding,
    findings,
    is_running,
    kinds,
    shell,
    slow_case,
    ulpgate,
    wait_until,
)

SOFTMAX = "--op softmax --dtype fp32"
PRELUDE = """
import os, signal, sys, time
import numpy as np

def softmax(z):
    e = np.exp(z - z.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)

def log_softmax(z):
    z = z - z.max(-1, keepdims=True)
    return z - np.log(np.exp(z).sum(-1, keepdims=True))

def losses(z, t):
    return -log_softmax(z)[np.arange(len(t)), t]

"""


def write(source, prelude=PRELUDE):
    Path("mine.py").write_text(prelude + source + "\n")
    return "mine.py:f"


def test_a_softmax_without_max_subtraction_is_named_and_its_line_repeats_it():
    name = write("f = lambda z: np.exp(z) / np.exp(z).sum(-1, keepdims=True)")
    run = ulpgate("check", name, SOFTMAX, "--effort quick")
    assert run.status == FINDINGS
    assert "the maximum is not subtracted" in run.out
    assert "only its value was checked" in run.out
    assert "shift" in set().union(*(kinds(shell(line + " --json -").json) for line in run.again))


def test_a_function_in_a_package_is_found_by_either_name():
    Path("pack").mkdir()
    Path("pack/__init__.py").touch()
    Path("pack/base.py").write_text(PRELUDE)
    Path("pack/top.py").write_text("import numpy\nfrom .base import softmax\n")
    for name in ("pack.top:softmax", "pack/top.py:softmax"):
        assert explain(name, SOFTMAX, "--logits=0,0").json["value"]["got"] == [0.5, 0.5]


@pytest.mark.parametrize(
    ("dtype", "number"), [("fp64", 0.1), ("fp32", 1 + 2**-23), ("bf16", 2.0**-133), ("fp16", 2.0**-24)]
)
def test_numbers_cross_without_rounding(dtype, number):
    run = explain(write("f = lambda z: z.copy()"), "--op softmax --dtype", dtype, f"--logits={number!r},-inf")
    assert run.json["value"]["got"] == [number, "-inf"]


def test_printing_declared_work_in_place_and_widening_are_no_faults():
    name = write(
        "def f(z):\n    print('{'); os.write(1, b'}')\n    y = softmax(z.astype('f8')); z[:] = 0\n    return y"
    )
    run = check(name, SOFTMAX, "--overwrites-inputs")
    assert (run.status, run.result["value_dtype"], run.result["overwrites_inputs"]) == (PASSED, "fp64", True)


def test_changing_an_input_now_and_then_is_a_finding():
    name = write("def f(z):\n    y = softmax(z); z[z < -1e4] = 0\n    return y")
    assert kinds(check(name, SOFTMAX).result) == {"memory"}


def test_a_format_that_it_narrows_is_not_checked():
    run = check(write("f = lambda z: softmax(z.astype('f4'))"), "--op softmax --dtype fp64")
    assert run.status == UNCHECKED
    assert "returns fp32" in run.result["reason"]


@pytest.mark.parametrize(("total", "flag", "reduction"), [("mean", "", "mean"), ("sum", "--reduction sum", "sum")])
def test_a_scalar_is_judged_as_a_total(total, flag, reduction):
    run = check(write(f"f = lambda z, t: losses(z, t).{total}()"), "--op cross_entropy --dtype fp32", flag)
    assert (run.result["reduction"], findings(run.result)) == (reduction, {("collapse", "value")})


@pytest.mark.parametrize(
    ("source", "op", "causes"),
    [
        ("1 / 0", "softmax", ["cannot be imported", "mine.py", "ZeroDivisionError"]),
        ("import absent", "softmax", ["No module named 'absent'", "The interpreter is"]),
        ("def f(:", "softmax", ["SyntaxError"]),
        ("ff = softmax", "softmax", ["no 'f'", "Did you mean 'ff'?"]),
        ("f = 3", "softmax", ["not a function"]),
        ("f = losses", "softmax", ["takes (z, t)", "--op cross_entropy"]),
        ("f = lambda z: softmax(z).T", "softmax", ["returns shape (5, 3)"]),
        ("f = lambda z: (softmax(z), z)", "softmax", ["returns a tuple"]),
        ("f = lambda z: np.nonsense(z)", "softmax", ["ordinary fp32 logits", "nonsense"]),
        ("f = softmax", "logsumexp", ["--op softmax"]),
        ("f = log_softmax", "softmax", ["does not compute softmax", "--op log_softmax"]),
        ("f = lambda z, t: losses(z, t).sum()", "cross_entropy", ["--reduction sum"]),
        ("f = lambda z, t: -losses(z, t)", "cross_entropy", ["--op token_log_probability"]),
        ("f = lambda z: -log_softmax(z)", "log_softmax", ["opposite sign"]),
        ("f = losses", "soft_cross_entropy", ["--op cross_entropy"]),
        ("f = lambda y, z: -(softmax(y) * log_softmax(z)).sum(-1)", "distillation", ["teacher as the first"]),
    ],
)
def test_a_function_that_is_not_what_was_said_is_refused(source, op, causes):
    run = ulpgate("check", write(source), "--dtype fp32 --op", op)
    assert (run.status, run.out) == (BAD_INPUT, "")
    assert "worker" not in run.err
    for cause in causes:
        assert cause in run.err


def test_a_function_that_no_other_op_predicts_is_checked_and_gets_a_hint():
    run = ulpgate(
        "check",
        write("f = lambda z: softmax(z.T).T"),
        "--dtype fp32 --op softmax --effort quick",
        "--max-rows 9 --max-classes 70",
    )
    assert run.status == FINDINGS
    assert "classes along the last axis" in run.out


def test_the_op_and_an_unclear_framework_are_asked_for():
    name = write("def f(z):\n    return z / z", prelude="")
    ulpgate("check", name).assert_refused("--op softmax")
    ulpgate("check", name, SOFTMAX).assert_refused("--framework torch")
    assert explain(name, SOFTMAX, "--logits=3 --framework numpy").status == PASSED


@pytest.mark.parametrize(
    ("act", "detail"),
    [
        ("raise KeyError('seven')", "KeyError: 'seven'"),
        ("sys.exit(4)", "SystemExit"),
        ("os._exit(4)", "exited with status 4"),
        ("os.kill(os.getpid(), signal.SIGSEGV)", "signal 11"),
        slow_case("time.sleep(600)", "no answer within 2 s"),
    ],
)
def test_misbehaving_on_some_inputs_is_a_crash(act, detail):
    run = check(write(f"def f(z):\n    if z.shape[1] == 7: {act}\n    return softmax(z)"), SOFTMAX, "--timeout 2")
    crash = finding(run.result, "crash", "value")
    assert (run.status, crash["witness"]["classes"]) == (FINDINGS, 7)
    assert detail in crash["detail"]
    assert run.result["logits_checked"] > 1e6


@pytest.mark.parametrize(
    ("guard", "found"),
    [("np.isnan(z).any()", set()), ("np.isinf(z).all(-1).any()", set()), ("np.isinf(z).any()", {"crash"})],
)
def test_only_rows_without_an_answer_may_be_refused(guard, found):
    result = check(write(f"def f(z):\n    if {guard}: raise ValueError\n    return softmax(z)"), SOFTMAX).result
    assert kinds(result) == found
    assert result["logits_unsupported"] > 0


def test_tensor_methods_beside_a_numpy_constant_are_not_taken_for_numpy():
    name = write("import numpy as np, torch\nf = lambda z: z.masked_fill(z < 0, -np.inf).softmax(-1)", prelude="")
    ulpgate("explain", name, SOFTMAX, "--logits=1,1").assert_refused("--framework")


def test_a_closure_may_have_an_unset_variable():
    name = write(
        "def make(scaled):\n    if scaled: t = 2\n    return lambda z: softmax(z / t if scaled else z)\nf = make(0)"
    )
    assert explain(name, SOFTMAX, "--logits=1,1").status == PASSED


def test_a_function_that_declines_shapes_must_declare_which():
    name = write(
        "import ulpgate\ndef f(z):\n    if z.shape[1] % 8: raise ulpgate.Unsupported('8s')\n    return softmax(z)"
    )
    run = check(name, SOFTMAX)
    assert (run.status, run.result["findings"]) == (UNCHECKED, [])
    assert run.result["logits_unsupported"] > 0
    assert check(name, SOFTMAX, "--classes 16").status == PASSED


def test_an_interrupt_leaves_no_process_and_no_shared_memory(start):
    name = write("def f(z):\n    open('pid', 'w').write(f'{os.getpid()}\\n')\n    time.sleep(600)")
    process = start("check", name, SOFTMAX, "--timeout 600")
    assert wait_until(lambda: Path("pid").exists() and Path("pid").read_text().endswith("\n"))
    worker = int(Path("pid").read_text())
    shared = [line for line in Path(f"/proc/{worker}/maps").read_text().splitlines() if " rw-s " in line]
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == -signal.SIGINT
    assert wait_until(lambda: not is_running(worker))
    # Memory without a name goes with the last process that holds it.
    assert shared
    assert all("/memfd:" in line for line in shared)


def test_a_vendor_that_is_not_installed_is_unavailable(monkeypatch):
    assert shell(f"{os.environ['ULPGATE_PYTHON']} -m venv --without-pip bare").status == 0
    monkeypatch.setenv("ULPGATE_PYTHON", str(Path("bare/bin/python").absolute()))
    run = check("torch", SOFTMAX)
    assert run.status == UNCHECKED
    assert "is not installed" in run.result["reason"]
    assert "torch is not installed" in ulpgate("list").out


def test_a_module_in_the_users_folder_does_not_stand_in_for_the_workers_own():
    Path("operator.py").write_text("raise SystemExit(5)")
    assert ulpgate("explain scipy --op softmax --dtype fp32 --logits=1,2").status == PASSED
