"""Calls the vendors' libraries, and works out exact answers, with no part of ulpgate.

A call is a dict of arrays by the names of a witness: logits, upstream, and target, labels or teacher.
It may also name a device.
"""

from collections import Counter
from functools import partial

import direct_native as native
import mpmath
import numpy as np

LONG_NAMES = {"fp64": "float64", "fp32": "float32", "bf16": "bfloat16", "fp16": "float16"}


def second_of(call):
    return [call[key] for key in ("target", "labels", "teacher") if key in call]


def in_format(array, dtype):
    import ml_dtypes  # noqa: F401 - it gives NumPy the name bfloat16

    return array if array.dtype.kind == "i" else array.astype(LONG_NAMES[dtype])


def torch_call(op, dtype, call, compiled=False):
    import torch
    from torch.nn import functional as f

    function = {
        "softmax": lambda z: z.softmax(-1),
        "log_softmax": lambda z: z.log_softmax(-1),
        "logsumexp": lambda z: z.logsumexp(-1),
        "distillation": lambda z, y: f.cross_entropy(z, y.softmax(-1), reduction="none"),
        "kl_divergence": lambda z, y: f.kl_div(z.log_softmax(-1), y.softmax(-1), reduction="none").sum(-1),
    }.get(op, lambda z, y: f.cross_entropy(z, y, reduction="none"))
    if compiled:
        torch.compiler.reset()
        function = torch.compile(function)
    return through_autograd(function, dtype, call)


def liger_call(op, dtype, call):
    from liger_kernel.transformers import LigerCrossEntropyLoss, LigerSoftmax

    return through_autograd(LigerSoftmax() if op == "softmax" else LigerCrossEntropyLoss(reduction="none"), dtype, call)


def through_autograd(function, dtype, call):
    import torch

    logits, upstream, *second = (
        torch.tensor(x).to(
            call.get("device", "cpu"), None if x.dtype.kind == "i" else getattr(torch, LONG_NAMES[dtype])
        )
        for x in (call["logits"], call["upstream"], *second_of(call))
    )
    value = function(logits.requires_grad_().clone(), *second)
    value.backward(upstream.reshape(value.shape))
    return value.detach().double().cpu().numpy(), logits.grad.double().cpu().numpy()


def jax_call(op, dtype, call):
    import jax
    from optax import losses

    function = {
        "softmax": jax.nn.softmax,
        "log_softmax": jax.nn.log_softmax,
        "logsumexp": lambda z: jax.nn.logsumexp(z, -1),
        "cross_entropy": losses.softmax_cross_entropy_with_integer_labels,
        "soft_cross_entropy": losses.softmax_cross_entropy,
        "distillation": lambda z, y: losses.softmax_cross_entropy(z, jax.nn.softmax(y)),
        "kl_divergence": lambda z, y: losses.kl_divergence(jax.nn.log_softmax(z), jax.nn.softmax(y)),
    }[op]

    def step(logits, upstream, *second):
        value, pull_back = jax.vjp(lambda z: function(z, *second), logits)
        return value, pull_back(upstream.reshape(value.shape))[0]

    with jax.enable_x64(dtype == "fp64"):
        return jax.jit(step)(*(in_format(x, dtype) for x in (call["logits"], call["upstream"], *second_of(call))))


def tensorflow_call(op, dtype, call):
    import tensorflow as tf

    function = {
        "softmax": tf.nn.softmax,
        "log_softmax": tf.nn.log_softmax,
        "logsumexp": lambda z: tf.reduce_logsumexp(z, -1),
        "cross_entropy": lambda z, y: tf.nn.sparse_softmax_cross_entropy_with_logits(y, z),
        "soft_cross_entropy": lambda z, y: tf.nn.softmax_cross_entropy_with_logits(y, z),
        "distillation": lambda z, y: tf.nn.softmax_cross_entropy_with_logits(tf.nn.softmax(y), z),
    }[op]
    logits, upstream, *second = (
        tf.constant(in_format(x, dtype)) for x in (call["logits"], call["upstream"], *second_of(call))
    )
    with tf.GradientTape() as tape:
        tape.watch(logits)
        value = function(logits, *second)
    return value, tape.gradient(value, logits, tf.reshape(upstream, value.shape))


def scipy_call(op, dtype, call):
    from scipy import special

    with np.errstate(all="ignore"):
        return [getattr(special, op)(in_format(call["logits"], dtype), axis=-1)]


def onnxruntime_call(op, dtype, call):
    import onnx.parser
    import onnxruntime

    number = {"fp64": "double", "fp32": "float", "fp16": "float16"}[dtype]
    more, shape, node = {
        "softmax": ("", "r, n", "Softmax(z)"),
        "log_softmax": ("", "r, n", "LogSoftmax(z)"),
        "logsumexp": ("", "r", "ReduceLogSumExp<axes=[1], keepdims=0>(z)"),
        "cross_entropy": (", int64[r] t", "r", 'SoftmaxCrossEntropyLoss<reduction="none">(z, t)'),
    }[op]
    graph = f"g ({number}[r, n] z{more}) => ({number}[{shape}] y) {{ y = {node} }}"
    model = onnx.parser.parse_model('<ir_version: 7, opset_import: ["" : 13]>' + graph)
    inputs = zip("zt", (in_format(call["logits"], dtype), *second_of(call)), strict=False)
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, dict(inputs))


CALLS = {
    "torch": torch_call,
    "torch-compile": lambda *arguments: torch_call(*arguments, compiled=True),
    "jax": jax_call,
    "optax": jax_call,
    "tensorflow": tensorflow_call,
    "scipy": scipy_call,
    "onnxruntime": onnxruntime_call,
    "liger": liger_call,
    "ggml": native.ggml_call,
    "xnnpack": native.xnnpack_call,
    **{name: partial(native.onednn_call, name) for name in ("onednn", "onednn3")},
    **{name: partial(native.cudnn_call, name) for name in ("cudnn", "cudnn-fast")},
}


def got(vendor, op, dtype, call, output, row=0, column=0):
    outputs = CALLS[vendor](op, dtype, call)
    return float(np.asarray(outputs[output == "gradient"]).reshape(len(call["logits"]), -1)[row, column])


def total(function, *arrays):
    """Equal classes are worked out once."""
    return sum(count * function(*map(mpmath.mpf, numbers)) for numbers, count in Counter(zip(*arrays)).items())  # noqa: B905


def exact(op, call, output, row=0, column=0):
    """By the defining formulas, at a precision that no cancellation in a test's rows exhausts."""
    with mpmath.workprec(4000):
        z, v = call["logits"][row], call["upstream"][row]
        log_sum = mpmath.log(total(mpmath.exp, z))
        if op == "logsumexp":
            return log_sum if output == "value" else v[0] * mpmath.exp(z[column] - log_sum)
        q = mpmath.exp(z[column] - log_sum)
        if op == "softmax":
            return q if output == "value" else q * (v[column] - total(lambda z, v: mpmath.exp(z - log_sum) * v, z, v))
        if op == "log_softmax":
            return z[column] - log_sum if output == "value" else v[column] - q * total(lambda v: v, v)

        y = 1.0 * (np.arange(len(z)) == call["target"][row]) if "target" in call else second_of(call)[0][row]
        teachers_log_sum = mpmath.log(total(mpmath.exp, y))

        def p(y):
            return mpmath.exp(y - teachers_log_sum) if "teacher" in call else y

        def term(z, y):
            return p(y) * (log_sum - z + (mpmath.log(p(y)) if op == "kl_divergence" else 0)) if p(y) else 0

        return total(term, z, y) if output == "value" else v[0] * (q * total(p, y) - p(mpmath.mpf(y[column])))
