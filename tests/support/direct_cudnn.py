"""Calls cuDNN with no part of ulpgate. A reproducer would need a compiler, which the GPU's machine may lack."""

import ctypes as c

import numpy as np
from gpu_memory import OnGpu, loaded, stored
from program import numbers


def element(name, found):
    witness = found["witness"]
    dtype, shape = witness["dtype"], (witness["rows"], witness["classes"])
    algorithm = {("cudnn-fast", "softmax"): 0, ("cudnn", "softmax"): 1, ("cudnn", "log_softmax"): 2}[
        name, witness["op"]
    ]
    number_type = {"fp32": 0, "fp64": 1, "fp16": 2, "bf16": 9}[dtype]
    nchw = each_instance = 0
    arrays = (np.reshape(numbers(witness[key]), shape) for key in ("logits", "upstream") * 2)
    logits, upstream, value, gradient = (OnGpu(stored(array, dtype)) for array in arrays)
    library, handle, layout = c.CDLL("libcudnn.so.9"), c.c_void_p(), c.c_void_p()
    one, zero = (c.byref((c.c_double if dtype == "fp64" else c.c_float)(x)) for x in (1, 0))
    x, dy, y, dx = (c.c_void_p(tensor.address) for tensor in (logits, upstream, value, gradient))
    assert library.cudnnCreate(c.byref(handle)) == 0
    assert library.cudnnCreateTensorDescriptor(c.byref(layout)) == 0
    assert library.cudnnSetTensor4dDescriptor(layout, nchw, number_type, *shape, 1, 1) == 0
    how = (handle, algorithm, each_instance, one)
    assert library.cudnnSoftmaxForward(*how, layout, x, zero, layout, y) == 0
    assert library.cudnnSoftmaxBackward(*how, layout, y, layout, dy, zero, layout, dx) == 0
    output = loaded((gradient if found["output"] == "gradient" else value).read())
    assert library.cudnnDestroy(handle) == 0
    return float(np.reshape(output, shape)[found["row"], found["column"]])
