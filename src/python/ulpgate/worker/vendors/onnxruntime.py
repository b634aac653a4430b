"""ONNX Runtime's CPU provider, on models of one operator."""

from functools import cache, partial
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import helper

_OPSET = 13
_INPUTS = {"logits": ("rows", "classes"), "targets": ("rows",), "weights": ("classes",)}


@cache
def _session(operator: str, types: tuple[np.dtype[Any], ...], **attributes: Any) -> Any:
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape)
        for dtype, (name, shape) in zip(types, _INPUTS.items(), strict=False)
    ]
    output = helper.make_tensor_value_info("value", helper.np_dtype_to_tensor_dtype(types[0]), None)
    node = helper.make_node(operator, [tensor.name for tensor in inputs], ["value"], **attributes)
    graph = helper.make_graph([node], operator, inputs, [output])
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", _OPSET)])
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the judge needs those cores
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])


def _run(operator: str, *inputs: NDArray[Any], **attributes: Any) -> Any:
    session = _session(operator, tuple(tensor.dtype for tensor in inputs), **attributes)
    return session.run(None, dict(zip(_INPUTS, inputs, strict=False)))[0]


softmax = partial(_run, "Softmax", axis=-1)
log_softmax = partial(_run, "LogSoftmax", axis=-1)
logsumexp = partial(_run, "ReduceLogSumExp", axes=(1,), keepdims=0)


def cross_entropy(
    logits: NDArray[Any],
    targets: NDArray[Any],
    weight: NDArray[Any] | None = None,
    ignore_index: int | None = None,
    reduction: str = "none",
) -> Any:
    inputs = [logits, targets, *([] if weight is None else [weight])]
    return _run("SoftmaxCrossEntropyLoss", *inputs, reduction=reduction, ignore_index=ignore_index)
