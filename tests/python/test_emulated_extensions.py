"""Python files that build their CUDA with load_inline, under --emulate. Each build takes most of a minute."""

import re
from pathlib import Path

import pytest
from program import BAD_INPUT, FINDINGS, PASSED, ROOT, UNCHECKED, check

import ulpgate

EXAMPLE = (ROOT / "examples/inline_softmax.py").read_text()
FLAGS = "--emulate --op softmax --dtype fp32 --value-only --level textbook --max-rows 3 --max-classes 200"


def checked(text):
    Path("model.py").write_text(text)
    return check("model.py", FLAGS)


def line_of(part):
    return EXAMPLE[: EXAMPLE.index(part)].count("\n") + 1


@pytest.mark.full
def test_a_race_is_found_at_the_python_files_own_lines():
    run = checked(EXAMPLE)
    (finding,) = run.result["findings"]
    assert (run.status, run.result["device"], finding["misuse"]) == (FINDINGS, "cpu (emulated CUDA)", "race")
    lines = {int(x) for x in re.findall(r"model.py:(\d+)", finding["detail"])}
    assert lines == {line_of("partial[threadIdx.x] = own;"), line_of("return partial[0]")}


@pytest.mark.full
def test_it_passes_with_the_barrier():
    run = checked(EXAMPLE.replace("return partial[0];", "own = partial[0]; __syncthreads(); return own;"))
    assert run.status == PASSED, run.out + run.err


@pytest.mark.full
def test_a_tensor_of_the_extensions_own_has_bounds():
    mended = EXAMPLE.replace("return partial[0];", "own = partial[0]; __syncthreads(); return own;")
    (finding,) = checked(mended.replace("k < n; k += 64) y[k]", "k <= n; k += 64) y[k]")).result["findings"]
    assert finding["misuse"] == "out_of_bounds"


@pytest.mark.full
def test_a_compile_error_is_at_the_python_files_own_line():
    run = checked(EXAMPLE.replace("return partial[0];", "return partail[0];"))
    assert run.status == BAD_INPUT
    assert f"model.py:{line_of('return partial[0]')}:" in run.err


def test_a_fallback_to_pytorch_does_not_pass_for_the_kernel():
    run = checked(
        "import torch\nfrom torch.utils.cpp_extension import load_inline\n"
        "try:\n    load_inline('x', [], '#include <cutlass/cutlass.h>', no_implicit_headers=True)\n"
        "except Exception:\n    pass\n"
        "def ModelNew(x):\n    return torch.softmax(x, 1)\n"
    )
    assert (run.status, "not emulated: cutlass/cutlass.h" in run.result["reason"]) == (UNCHECKED, True)


@pytest.mark.full
def test_a_file_with_no_cuda_is_not_called_emulated():
    run = checked("import torch\ndef ModelNew(x):\n    return torch.softmax(x, 1)\n")
    assert (run.status, "nothing to emulate" in run.result["reason"]) == (UNCHECKED, True)


def test_the_api_takes_a_file_and_refuses_a_function():
    report = ulpgate.check(ROOT / "examples/my_softmax.cu", emulate=True, effort="quick", max_rows=2, max_classes=40)
    assert "mask" in {finding.kind for finding in report.findings}
    with pytest.raises(ulpgate.UsageError, match=r"file\.py:function"):
        ulpgate.check(lambda x: x, "softmax", emulate=True)
