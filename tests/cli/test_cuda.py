"""What can be known of the CUDA code with no GPU. tests/gpu/run.py has the rest."""

import ctypes
import shutil
import subprocess
import weakref

import layouts
import pytest
from program import (
    BUILD,
    CUDA_OPS,
    DTYPES,
    FEW_ROWS,
    FINDINGS,
    FULL,
    PASSED,
    PLUGINS,
    ROOT,
    UNCHECKED,
    check,
    findings,
    kinds,
    listing,
    slow_case,
    ulpgate,
)

ON_A_GPU = ["cuda-standard", "cuda-fast-math", "cuda-fixed", "cudnn", "cudnn-fast"]
needs_toolkit = pytest.mark.skipif(not (BUILD / "lib/ulpgate/cuda-fixed.so").exists(), reason="built without CUDA")
needs_no_gpu = pytest.mark.skipif(shutil.which("nvidia-smi") is not None, reason="there is an NVIDIA driver")


def one_format_for_each_op(quick_ops=CUDA_OPS):
    return [
        slow_case(op, dtype, quick=op in quick_ops and d == (o + 1) % len(DTYPES))
        for o, op in enumerate(CUDA_OPS)
        for d, dtype in enumerate(DTYPES)
    ]


@needs_no_gpu
@pytest.mark.parametrize("name", ON_A_GPU)
def test_with_no_gpu_it_is_unavailable(name):
    run = check(name, "--op softmax --dtype fp32")
    assert (run.status, run.result["status"], listing()[name]["status"]) == (UNCHECKED, "unavailable", "unavailable")
    built = (BUILD / "lib" / "ulpgate" / f"{name}.so").exists()
    assert ("it needs a GPU" if built else "built without the CUDA toolkit") in run.result["reason"]
    assert ulpgate("fuzz", name, "--op softmax --dtype fp32").status == UNCHECKED


@needs_toolkit
@needs_no_gpu
def test_a_users_kernel_is_unavailable_too():
    run = check(PLUGINS / "my_softmax.so")
    assert (run.status, run.result["reason"]) == (UNCHECKED, "it needs a GPU: no NVIDIA driver is installed")


@needs_toolkit
@pytest.mark.full
@pytest.mark.parametrize("sm", [75, 80, 86, 87, 89, 90])
def test_the_header_compiles_alone(sm, tmp_path):
    """In C++17, and with the 16-bit conversions switched off as PyTorch's extensions have them."""
    shutil.copytree(ROOT / "include" / "ulpgate" / "cuda", "copied")
    calls = (
        "kl_divergence({1, 2}, z, z, loss, nullptr, gradient, 0); softmax({1, 2}, z, gradient, nullptr, nullptr, 0);"
    )
    (tmp_path / "use.cu").write_text(
        '#include "copied/fixed.cuh"\nusing namespace ulpgate::cuda;\n'
        + "".join(
            f"void use(const {t}* z, float* loss, {t}* gradient) {{ {calls} }}" for t in ("__half", "__nv_bfloat16")
        )
    )
    switches = ["-D__CUDA_NO_HALF_CONVERSIONS__", "-D__CUDA_NO_BFLOAT16_CONVERSIONS__", "--Werror=all-warnings"]
    subprocess.run(["nvcc", "-std=c++17", f"-arch=sm_{sm}", *switches, "-c", "use.cu"], check=True)


@pytest.mark.parametrize(("op", "dtype"), one_format_for_each_op(set(CUDA_OPS) - {"distillation", "log_softmax"}))
@pytest.mark.in_turn("dtype")
def test_emulated_cuda_fixed_passes_strict(op, dtype):
    # The widest rows are there for clusters, which all ops share.
    is_narrow = op != "logsumexp" and not FULL
    run = check("cuda-fixed-emulated --op", op, "--dtype", dtype, FEW_ROWS, "--max-classes 3000" * is_narrow)
    assert (run.status, run.result["findings"], run.result["device"]) == (PASSED, [], "cpu (emulated CUDA)")
    assert run.result["logits_checked"] > (1e6 if is_narrow else 1e7)


@pytest.mark.parametrize(("op", "dtype"), one_format_for_each_op(["cross_entropy"])[: 7 * len(DTYPES)])
@pytest.mark.in_turn("dtype")
def test_emulated_cuda_standard_passes_textbook(op, dtype):
    result = check("cuda-standard-emulated --op", op, "--dtype", dtype, FEW_ROWS).result
    assert result["logits_checked"] > 1e7
    assert not findings(result, "textbook")
    # In fp16 the lost results are mostly too small for the format anyway.
    assert op == "logsumexp" or dtype == "fp16" or "collapse" in kinds(result)


@pytest.mark.parametrize(("op", "dtype"), one_format_for_each_op())
def test_emulated_cuda_fixed_takes_any_alignment(op, dtype):
    runtime = ctypes.CDLL(str(BUILD / "lib/ulpgate/emulation/libulpgate-emulation.so"))
    runtime.ulpgate_emulation_take_fault.restype = ctypes.c_void_p

    def declared(bits, offset):
        array = layouts.OnHost(bits, offset)
        address = ctypes.c_void_p(array.address)
        runtime.ulpgate_emulation_declare(address, ctypes.c_size_t(bits.nbytes), b"an array", 1)
        weakref.finalize(array, runtime.ulpgate_emulation_forget, address)
        return array

    layouts.check_alignments("cuda-fixed-emulated", declared, op, dtype)
    assert runtime.ulpgate_emulation_take_fault() is None


@pytest.mark.parametrize(
    ("variant", "kind"),
    [
        ("sound", None),
        ("wrong-tail", "accuracy"),
        ("overrun", "memory"),
        ("illegal-access", "memory"),
        ("bad-launch", "crash"),
    ],
)
def test_the_emulation_shows_the_faults_that_are_planted_for_a_gpu(variant, kind):
    run = check(
        ROOT / "tests/plugins/unruly_gpu.cu",
        "--emulate --level textbook --max-rows 3 --max-classes 300",
        variant=variant,
    )
    assert run.status == (FINDINGS if kind else PASSED)
    assert kind is None or kind in kinds(run.result)
