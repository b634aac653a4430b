"""The way that PyTorch's drop-ins take on a GPU, with the CUDA kernels emulated. tests/gpu/run.py has the real one."""

import ctypes

import pytest
import torch
import torch_calls

from ulpgate._dropins import kernels
from ulpgate.torch import _gpu, _native, _operators


@pytest.fixture
def emulate(monkeypatch):
    """Sends tensors on the CPU to the CUDA kernels, which may touch no other memory. Returns a list of their calls."""
    entry = kernels.entry_for_gpu(0, "cuda-fixed-emulated")
    runtime = kernels.library("emulation/libulpgate-emulation")
    runtime.ulpgate_emulation_take_fault.restype = ctypes.c_void_p
    calls = []

    def start(call, _device, memory):
        arrays = {x.data_ptr(): x.nbytes for x in (*call[1], memory) if x is not None}
        for address, size in arrays.items():
            runtime.ulpgate_emulation_declare(ctypes.c_void_p(address), ctypes.c_size_t(size), b"a tensor", 1)
        error = entry(_native.packed_call(*call), _gpu._ON_GPU(0, 0 if memory is None else memory.data_ptr(), 0, True))
        for address in arrays:
            runtime.ulpgate_emulation_forget(ctypes.c_void_p(address))
        assert (error, runtime.ulpgate_emulation_take_fault()) == (None, None)
        calls.append(call)

    def compute(tensors, upstream, result, settings):
        _gpu.compute(tensors, upstream, result, settings)
        return result

    def emulate():
        monkeypatch.setattr(_gpu, "packed_call", lambda *call: call)
        monkeypatch.setattr(_gpu, "_start", start)
        monkeypatch.setattr(_operators, "compute", compute)
        return calls

    return emulate


@pytest.mark.parametrize("name", torch_calls.CASES)
def test_they_give_what_the_cpus_kernels_give(name, emulate):
    right = torch_calls.right_results(name)
    calls = emulate()
    torch_calls.assert_right(torch_calls.results(*torch_calls.made(name), lambda x: x), right, name)
    assert len(calls) == 2


def test_packed_logits_are_not_copied(emulate):
    calls, logits = emulate(), torch_calls.bf16(2, 3, torch_calls.CLASSES)
    torch_calls.fixed.cross_entropy(logits.mT, torch_calls.targets(2, 3))
    assert calls[0][1][0].data_ptr() == logits.data_ptr()


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_with_no_gpu_the_kernels_are_not_offered():
    assert (_gpu.entry(0), kernels.entry_for_gpu(0)) == (None, None)
