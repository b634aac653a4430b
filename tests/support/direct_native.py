"""Calls the C libraries with no part of ulpgate, in the form of direct.py."""

import ctypes as c

import numpy as np
from gpu_memory import OnGpu, loaded, stored
from program import PLUGINS


def address(array):
    return None if array is None else c.c_void_p(array.ctypes.data)


def onednn_call(name, op, dtype, call):
    arrays = [stored(call[key], dtype).copy() for key in ("logits", "upstream") * 2]
    how = (op == "log_softmax", ["fp32", "bf16", "fp16"].index(dtype), *np.shape(call["logits"]))
    assert c.CDLL(str(PLUGINS / f"{name}_direct.so")).run(*how, *map(address, arrays)) == 0
    return loaded(arrays[2]), loaded(arrays[3])


def ggml_call(op, dtype, call):
    logits, upstream = stored(call["logits"], dtype), stored(call["upstream"], dtype)
    rows, classes = logits.shape
    labels = np.arange(classes) == call["target"][:, None] if "target" in call else call.get("labels")
    labels = [None] * rows if labels is None else stored(labels, dtype)
    outputs = np.empty_like(upstream), np.empty_like(logits)
    for row in zip(logits, labels, upstream, *outputs, strict=True):
        assert c.CDLL(str(PLUGINS / "ggml_direct.so")).run(classes, *map(address, row)) == 0
    return outputs


def xnnpack_call(op, dtype, call):
    logits = stored(call["logits"], dtype)
    rows, classes = map(c.c_size_t, logits.shape)
    logits, value = np.append(logits, np.zeros(4, logits.dtype)), np.empty_like(logits)  # it may read 16 bytes more
    library, softmax = c.CDLL("libXNNPACK.so"), c.c_void_p()
    assert library.xnn_initialize(None) == 0
    assert library.xnn_create_softmax_nc_f32(classes, classes, classes, 0, c.byref(softmax)) == 0
    assert library.xnn_setup_softmax_nc_f32(softmax, rows, address(logits), address(value), None) == 0
    assert library.xnn_run_operator(softmax, None) == 0
    assert library.xnn_delete_operator(softmax) == 0
    return [value]


def cudnn_call(name, op, dtype, call):
    algorithm = {("cudnn-fast", "softmax"): 0, ("cudnn", "softmax"): 1, ("cudnn", "log_softmax"): 2}[name, op]
    number_type = {"fp32": 0, "fp64": 1, "fp16": 2, "bf16": 9}[dtype]
    nchw = each_instance = 0
    logits, upstream, value, gradient = (OnGpu(stored(call[key], dtype)) for key in ("logits", "upstream") * 2)
    library, handle, layout = c.CDLL("libcudnn.so.9"), c.c_void_p(), c.c_void_p()
    one, zero = (c.byref((c.c_double if dtype == "fp64" else c.c_float)(x)) for x in (1, 0))
    x, dy, y, dx = (c.c_void_p(tensor.address) for tensor in (logits, upstream, value, gradient))
    assert library.cudnnCreate(c.byref(handle)) == 0
    assert library.cudnnCreateTensorDescriptor(c.byref(layout)) == 0
    assert library.cudnnSetTensor4dDescriptor(layout, nchw, number_type, *np.shape(call["logits"]), 1, 1) == 0
    how = (handle, algorithm, each_instance, one)
    assert library.cudnnSoftmaxForward(*how, layout, x, zero, layout, y) == 0
    assert library.cudnnSoftmaxBackward(*how, layout, y, layout, dy, zero, layout, dx) == 0
    outputs = loaded(value.read()), loaded(gradient.read())
    assert library.cudnnDestroy(handle) == 0
    return outputs
