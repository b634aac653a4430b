"""The ops on rows and elements as the operators ulpgate::rows and ulpgate::rows_gradient, and in autograd.

Each function takes the `Operands`, and then the settings: the op, its axis from the end, the value's format
and the fields of `Options`. They are flat because Dynamo and the dispatcher pass only tensors and plain values.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._dropins.kernels import packed_settings
from .._dropins.losses import ON_ELEMENTS, SOFTMAXES, Operands
from .._dropins.options import Options, checked
from .._dropins.shapes import shape_of_rows
from . import _gpu, _native
from ._arguments import class_axis
from ._function import in_graph
from ._routing import Route, below_autograd, pulled_back, records_gradients, route_of
from ._rows import by_formulas
from ._softmax import center
from ._tracing import register

OPTIONS_SCHEMA = (
    "int? ignore_index, float label_smoothing, float temperature, bool temperature_squared, float? softcap, "
    "float z_loss, float beta, str reduction"
)
_OPERANDS = len(Operands._fields)
_SCHEMA = (
    "Tensor logits, Tensor? second, Tensor? weight, Tensor? mask, Tensor? temperatures, Tensor? pos_weight, "
    f"str op, int dim, ScalarType dtype, {OPTIONS_SCHEMA}"
)
# A divergence's gradient for the teacher is that of another for the student, with the two exchanged.
_MIRRORS = {"kl": "reverse_kl", "reverse_kl": "kl", "jsd": "jsd"}
_OF_VALUE = {"softmax": "softmax_of_value", "log_softmax": "log_softmax"}
_KEEP_CLASSES = *SOFTMAXES, *ON_ELEMENTS, "softmax_of_value"
_NO_OPTIONS = checked()


@in_graph
def evaluate(*args: Any) -> Tensor:
    tensors, settings = args[:_OPERANDS], args[_OPERANDS:]
    route = route_of(tensors, settings)
    result: Tensor = (
        _formulas(tensors, settings) if route is Route.FORMULAS else _Kernel.apply(*tensors, settings, route)
    )
    return result


class _Kernel(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *args: Any) -> Any:
        *tensors, settings, route = args
        value = _value(tensors, settings) if route is Route.DIRECT else below_autograd(_ROWS, *tensors, *settings)
        if settings[0] in SOFTMAXES and _is_value_enough(tensors, settings):
            # As the stock functions do, which lets the logits be freed or overwritten. log q are logits of q too.
            tensors[0], settings = value, (_OF_VALUE[settings[0]], *settings[1:])
        ctx.save_for_backward(*tensors)
        ctx.settings = settings
        return value

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        return *_gradients(upstream, ctx.saved_tensors, ctx.settings, ctx.needs_input_grad[:_OPERANDS]), None, None


def _is_value_enough(tensors: Sequence[Any], settings: Sequence[Any]) -> bool:
    """For a softmax's gradient. One that is rounded to 16 bits is not."""
    dtype, is_scaled = tensors[0].dtype, tensors[4] is not None or settings[3:] != _NO_OPTIONS
    return dtype is settings[2] and dtype.itemsize >= 4 and not is_scaled


def _formulas(tensors: Sequence[Any], settings: Sequence[Any]) -> Tensor:
    op, dim, dtype, *options = settings
    return by_formulas(Operands(*tensors), op, dim, dtype, Options(*options))


@in_graph  # for compiled autograd
def _gradients(upstream: Tensor, tensors: Sequence[Any], settings: Sequence[Any], needs: Sequence[bool]) -> list[Any]:
    op = settings[0]
    route = route_of((upstream, *tensors), settings)
    if route is Route.FORMULAS or torch.is_grad_enabled() or True in needs[2 if op in _MIRRORS else 1 :]:
        if op == "softmax_of_value":
            return [tensors[0] * center(tensors[0], upstream, settings[1]), *[None] * (_OPERANDS - 1)]
        return pulled_back(lambda *aliases: _formulas(aliases, settings), tensors, needs, upstream)
    gradients: list[Any] = [None] * _OPERANDS
    if needs[0]:
        gradients[0] = _gradient(route, upstream, tensors, settings)
    if needs[1]:
        options = Options(*settings[3:])
        mirrored = _MIRRORS[op], *settings[1:3], *options._replace(beta=1 - options.beta)
        gradients[1] = _gradient(route, upstream, (tensors[1], tensors[0], *tensors[2:]), mirrored)
    return gradients


def _shape_of_value(logits: Tensor, settings: Sequence[Any]) -> Sequence[int]:
    if settings[-1] != "none":
        return ()
    return logits.shape if settings[0] in _KEEP_CLASSES else shape_of_rows(logits.shape, settings[1])


def _new_value(logits: Tensor, settings: Sequence[Any]) -> Tensor:
    return logits.new_empty(_shape_of_value(logits, settings), dtype=settings[2])


def _value(tensors: Sequence[Any], settings: Sequence[Any]) -> Tensor:
    return compute(tensors, None, _new_value(tensors[0], settings), settings)


def _gradient(route: Route, upstream: Tensor, tensors: Sequence[Any], settings: Sequence[Any]) -> Any:
    if route is Route.OPERATOR:
        return below_autograd(_ROWS_GRADIENT, upstream, *tensors, *settings)
    return compute(tensors, upstream, torch.empty_like(tensors[0]), settings)


def compute(tensors: Sequence[Any], upstream: Tensor | None, result: Tensor, settings: Sequence[Any]) -> Tensor:
    """Has the kernels write the value to `result`, or with `upstream` the logits' gradient."""
    if result.is_cuda:
        _gpu.compute(tensors, upstream, result, settings)
    else:
        outputs = (result, None) if upstream is None else (None, result)
        _native.run(packed_settings(settings[0], settings[1], settings[3:]), (*tensors, upstream, *outputs))
    return result


def _require_shapes(upstream: Tensor | None, tensors: Sequence[Any], settings: Sequence[Any]) -> None:
    """A recorded graph has lost the functions' own checks, and the kernels would read past an array's end."""
    logits, (op, dim), floating = tensors[0], settings[:2], _native.FLOATING
    rows = classes = logits.shape
    if op not in ON_ELEMENTS:
        if class_axis(logits, dim) != dim:
            raise ValueError(f"dim must be counted from the end, and {dim} is not")
        rows, classes = shape_of_rows(logits.shape, dim), (logits.shape[dim],)
    if tensors[1] is None and op not in (*SOFTMAXES, "softmax_of_value", "entropy"):
        raise ValueError(f"{op} needs a second tensor")
    expected = {
        "logits": (logits.shape, floating),
        "second": (rows, (torch.int64, torch.int32)) if op == "index" else (logits.shape, floating),
        "weight": (classes, floating),
        "mask": (rows, (torch.bool,)),
        "temperatures": (rows, floating),
        "pos_weight": (logits.shape, floating),
        "upstream": (_shape_of_value(logits, settings), floating),
    }
    for (name, (shape, formats)), x in zip(expected.items(), (*tensors, upstream), strict=True):
        if x is not None and (x.shape != shape or (x.dtype in _native.FORMATS and x.dtype not in formats)):
            raise ValueError(f"{name} must be like {formats[0]} {tuple(shape)}, not {x.dtype} {tuple(x.shape)}")


def _run_value(*args: Any) -> Tensor:
    """A recorded graph may be run on another device, or where there are no kernels."""
    tensors, settings = args[:_OPERANDS], args[_OPERANDS:]
    _require_shapes(None, tensors, settings)
    if route_of(tensors, settings) is Route.FORMULAS:
        return _formulas(tensors, settings).contiguous()
    return _value(tensors, settings)


def _run_gradient(upstream: Tensor, *args: Any) -> Any:
    tensors, settings = args[:_OPERANDS], args[_OPERANDS:]
    _require_shapes(upstream, tensors, settings)
    if route_of((upstream, *tensors), settings) is Route.FORMULAS:
        raise NotImplementedError("ulpgate::rows_gradient needs tensors on one device that the kernels run on")
    return _gradient(Route.DIRECT, upstream, tensors, settings)


def _differentiable_value(*args: Any) -> Tensor:
    _require_shapes(None, args[:_OPERANDS], args[_OPERANDS:])
    return evaluate(*args)


def _differentiable_gradient(upstream: Tensor, *args: Any) -> Any:
    tensors, settings = args[:_OPERANDS], args[_OPERANDS:]
    _require_shapes(upstream, tensors, settings)
    with torch.set_grad_enabled(records_gradients(upstream, *tensors)):
        return _gradients(upstream, tensors, settings, [k == 0 for k in range(_OPERANDS)])[0]


_ROWS = register(
    "rows",
    f"({_SCHEMA}) -> Tensor",
    _run_value,
    lambda *args: _new_value(args[0], args[_OPERANDS:]),
    _differentiable_value,
)
_ROWS_GRADIENT = register(
    "rows_gradient",
    f"(Tensor upstream, {_SCHEMA}) -> Tensor",
    _run_gradient,
    lambda upstream, logits, *_: torch.empty_like(logits),
    _differentiable_gradient,
)
