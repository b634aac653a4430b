"""The cross-entropy of hidden matrix' + bias, a chunk of rows at a time, as operators and in autograd.

Each function takes (hidden, matrix, bias, target, weight), and then the fields of `Options`. The hidden states are
[rows, depth], and the matrix is [classes, ..., depth]. Products and sums are in fp32 or fp64, and so is the value.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._dropins.kernels import packed_settings
from .._dropins.losses import Operands, for_one_mean, reduced
from .._dropins.options import Options
from .._dropins.shapes import rows_of_chunk
from . import _native, _operators
from ._arguments import class_weights, indices_or_probabilities, require_layer
from ._function import in_graph
from ._operators import OPTIONS_SCHEMA
from ._routing import Route, below_autograd, pulled_back, records_gradients, route_of
from ._rows import by_formulas
from ._sharding import on_one_mesh
from ._softmax import arithmetic_of
from ._tracing import drops_derivatives, register

_TENSORS = "Tensor hidden, Tensor matrix, Tensor? bias, Tensor target, Tensor? weight"
_NO_NEEDS = False, False, False


@in_graph
def evaluate(*args: Any) -> Tensor:
    tensors, options = args[:5], Options(*args[5:])
    route = route_of(tensors, options, needs_kernels=False)
    if route is Route.FORMULAS or (route is Route.DIRECT and len(tensors[0]) <= _rows_of_chunk(tensors[1])):
        return _at_once(tensors, options)
    # A total's gradients are made in the forward pass, which saves making the logits again.
    ahead = options.reduction != "none" and not drops_derivatives() and not records_gradients(*tensors[3:])
    result: Tensor = _Chunked.apply(*tensors, options, [ahead and records_gradients(x) for x in tensors[:3]])
    return result


class _Chunked(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *args: Any) -> Any:
        *tensors, ctx.options, ahead = args
        if any(ahead):
            one = tensors[0].new_ones((), dtype=arithmetic_of(*tensors[:4]))
            value, *gradients = below_autograd(_GRADIENTS, one, *tensors, ahead, *ctx.options)
        else:
            value, gradients = below_autograd(_VALUE, *tensors, *ctx.options), []
        ctx.save_for_backward(*tensors, *gradients)
        return value

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        saved, needs, options = ctx.saved_tensors, ctx.needs_input_grad[:5], ctx.options
        tensors, made = saved[:5], saved[5:]
        route = route_of((upstream, *tensors), options, needs_kernels=False)
        if route is Route.FORMULAS or torch.is_grad_enabled() or any(needs[3:]):
            return *pulled_back(lambda *aliases: _at_once(aliases, options), tensors, needs, upstream), None, None
        if made:
            gradients = (x * upstream for x in made)
        else:
            gradients = iter(below_autograd(_GRADIENTS, upstream, *tensors, list(needs[:3]), *options)[1:])
        return (
            *(next(gradients).to(x.dtype) if needed else None for x, needed in zip(tensors, needs, strict=True)),
            None,
            None,
        )


def _checked(tensors: Sequence[Any], options: Options) -> tuple[Any, ...]:
    """A recorded graph has lost the function's own checks, and the kernels would read past an array's end."""
    hidden, matrix, bias, target, weight = tensors
    require_layer(hidden, matrix, bias)
    if hidden.ndim != 2:
        raise ValueError(f"hidden must be [rows, depth], not {tuple(hidden.shape)}")
    _, target = indices_or_probabilities(target, (hidden.shape[0], *matrix.shape[:-1]), 1 - matrix.ndim, options)
    return hidden, matrix, bias, target, class_weights(weight, matrix.shape[0])


def _rows_of_chunk(matrix: Tensor) -> int:
    return rows_of_chunk(math.prod(matrix.shape[:-1]))


def _op(target: Tensor) -> str:
    return "soft" if target.is_floating_point() else "index"


def _at_once(tensors: Sequence[Any], options: Options) -> Tensor:
    """For rows that make one chunk, and for transforms and further derivatives. This does hold all the logits."""
    hidden, matrix, bias, target, weight = on_one_mesh(tensors)
    wide = arithmetic_of(*tensors[:4])
    with torch._C._DisableAutocast():
        logits = torch.nn.functional.linear(hidden.to(wide), matrix.to(wide).flatten(0, -2))
    logits = logits if matrix.ndim == 2 else torch.unflatten(logits, 1, matrix.shape[:-1])
    logits = logits if bias is None else logits + bias.to(wide)
    return _operators.evaluate(*Operands(logits, target, weight), _op(target), 1 - logits.ndim, wide, *options)


def _new_results(tensors: Sequence[Any], needs: Sequence[bool], reduction: str) -> list[Tensor]:
    """The value, and the gradients that are needed, as zeros."""
    hidden, matrix = tensors[:2]
    value = (hidden.shape[0], *matrix.shape[1:-1]) if reduction == "none" else ()
    sizes = [value, *(x.shape for x, needed in zip(tensors[:3], needs, strict=True) if needed)]
    return [hidden.new_zeros(shape, dtype=arithmetic_of(*tensors[:4])) for shape in sizes]


def _in_chunks(
    upstream: Tensor | None, tensors: Sequence[Any], needs: Sequence[bool], options: Options
) -> list[Tensor]:
    """The value, and the gradients that are needed."""
    wide, shape = arithmetic_of(*tensors[:4]), tensors[1].shape[:-1]
    hidden, matrix, bias, target, weight = _checked(tensors, options)
    losses, *gradients = _new_results(tensors, needs, "none")
    weight, divisor = _weight_and_divisor(target, None if weight is None else weight.to(wide), losses.numel(), options)
    upstream = None if upstream is None else (upstream / divisor).expand(losses.shape)
    remaining = iter(gradients)
    of_hidden, of_matrix, of_bias = (next(remaining) if needed else None for needed in needs)

    is_split = hidden.is_cuda and hidden.dtype == matrix.dtype == torch.bfloat16 and wide == torch.float32
    is_split = is_split and torch.version.cuda is not None and torch.cuda.get_device_capability(hidden.device) >= (8, 0)
    matrix = (matrix if is_split else matrix.to(wide)).flatten(0, -2)
    # On a GPU, adding a few rows' part to the matrix's gradient would be bound by its memory.
    size = max(_rows_of_chunk(matrix), min(matrix.shape[1] // 4, 1024) if hidden.is_cuda else 0)
    room = losses.new_empty(min(size, len(hidden)), len(matrix))
    widening: dict[str, Any] = {"out_dtype": wide} if is_split else {}
    for first in range(0, len(hidden), size):
        rows = slice(first, first + size)
        states = hidden[rows].to(matrix.dtype)
        logits = torch.mm(states, matrix.T, **widening, out=room[: len(states)])
        if bias is not None:
            logits += bias.flatten()
        operands = Operands(logits.view(-1, *shape), target[rows], weight)
        _write_chunk(operands, None if upstream is None else upstream[rows], losses[rows], options)
        if of_bias is not None:
            of_bias += operands.logits.sum(0)
        if is_split and (of_hidden is not None or of_matrix is not None):
            _multiply_in_pieces(logits, states, matrix, None if of_hidden is None else of_hidden[rows], of_matrix)
            continue
        if of_hidden is not None:
            torch.mm(logits, matrix, out=of_hidden[rows])
        if of_matrix is not None:
            of_matrix.flatten(0, -2).addmm_(logits.T, states)
    return [reduced(torch, losses, None, options.reduction, divisor), *gradients]


def _multiply_in_pieces(
    gradient: Tensor, states: Tensor, matrix: Tensor, of_states: Tensor | None, of_matrix: Tensor | None
) -> None:
    """An fp32 number is the sum of three in bf16, which tensor cores multiply exactly. Overwrites `gradient`."""
    pieces = matrix.new_empty(3, *gradient.shape)
    pieces[2].copy_(gradient)
    pieces[1].copy_(gradient.sub_(pieces[2]))
    torch.sub(gradient, pieces[1], out=pieces[0])
    pieces = pieces.flatten(0, 1)
    if of_states is not None:
        torch.sum(torch.mm(pieces, matrix, out_dtype=torch.float32).view(3, *states.shape), 0, out=of_states)
    if of_matrix is not None:
        total = of_matrix.flatten(0, -2)
        torch.addmm(total, pieces.T, states.repeat(3, 1), out_dtype=torch.float32, out=total)


def _weight_and_divisor(target: Tensor, weight: Tensor | None, rows: int, options: Options) -> tuple[Any, Any]:
    if options.reduction in ("none", "sum"):
        return weight, 1
    if options.reduction == "batchmean" or target.is_floating_point():
        return weight, rows
    counted: Any = target != options.ignore_index
    return (None, counted.sum()) if weight is None else for_one_mean(torch, weight, target, counted, options.z_loss)


def _write_chunk(operands: Operands, upstream: Tensor | None, losses: Tensor, options: Options) -> None:
    """Writes the rows' losses, and with `upstream` the logits' gradient over the logits."""
    logits, op, options = operands.logits, _op(operands.second), options._replace(reduction="none")
    axis = 1 - logits.ndim
    has_kernels = route_of((upstream, *operands), options) is not Route.FORMULAS
    if has_kernels and logits.is_cuda:
        settings = op, axis, logits.dtype, *options
        _operators.compute(operands, None, losses, settings)
        if upstream is not None:
            logits.copy_(_operators.compute(operands, upstream, torch.empty_like(logits), settings))
        return
    if has_kernels:
        _native.run(
            packed_settings(op, axis, options), (*operands, upstream, losses, None if upstream is None else logits)
        )
        return

    def formulas(logits: Tensor) -> Tensor:
        return by_formulas(operands._replace(logits=logits), op, axis, logits.dtype, options)

    # Inside an operator autograd is off, and only torch.func turns it on again.
    value, pull_back, *_ = torch.func.vjp(formulas, logits)
    losses.copy_(value)
    if upstream is not None:
        logits.copy_(pull_back(upstream)[0])


def _differentiable_gradients(upstream: Tensor, *args: Any) -> Any:
    needs, options = args[5], Options(*args[6:])
    tensors = _checked(args[:5], options)
    route = route_of((upstream, *tensors), options, needs_kernels=False)
    if route is not Route.FORMULAS and not records_gradients(upstream, *tensors):
        return below_autograd(_GRADIENTS, upstream, *args)
    wide = [x if x is None else x.to(upstream.dtype) for x in tensors[:3]]
    gradients = pulled_back(lambda *aliases: _at_once((*aliases, *tensors[3:]), options), wide, needs, upstream)
    return [_at_once(tensors, options), *(x for x in gradients if x is not None)]


_VALUE = register(
    "linear",
    f"({_TENSORS}, {OPTIONS_SCHEMA}) -> Tensor",
    lambda *args: _in_chunks(None, args[:5], _NO_NEEDS, Options(*args[5:]))[0],
    lambda *args: _new_results(args[:5], _NO_NEEDS, args[-1])[0],
    lambda *args: evaluate(*_checked(args[:5], Options(*args[5:])), *args[5:]),
)
_GRADIENTS = register(
    "linear_gradients",
    f"(Tensor upstream, {_TENSORS}, bool[] needs, {OPTIONS_SCHEMA}) -> Tensor[]",
    lambda upstream, *args: _in_chunks(upstream, args[:5], args[5], Options(*args[6:])),
    lambda upstream, *args: _new_results(args[:5], args[5], args[-1]),
    _differentiable_gradients,
)
