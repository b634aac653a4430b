"""Checks the functions' tensors, and brings them to the shapes and formats that the operators take."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import _reduction

from .._dropins.options import Options, checked_temperatures, require_fit_for_target
from .._dropins.shapes import for_each_row, require_layer_shapes, shape_of_rows
from ._routing import has_values


def _require_tensor(name: str, x: Tensor) -> None:
    if not isinstance(x, Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(x).__name__}")


def require_floating(name: str, x: Tensor) -> None:
    _require_tensor(name, x)
    if not x.is_floating_point():
        raise TypeError(f"{name} must be floating point, not {x.dtype}")


def class_axis(logits: Tensor, dim: int) -> int:
    """`dim`, counted from the end."""
    require_floating("logits", logits)
    axes = logits.ndim
    if not -axes <= dim < axes or logits.shape[dim] == 0:
        raise ValueError(f"logits of shape {tuple(logits.shape)} have no classes along dimension {dim}")
    return dim % axes - axes


def require_one_shape(shape: Any, second: Tensor) -> None:
    if second.shape != shape:
        raise ValueError(f"both arguments must have one shape, not {tuple(shape)} and {tuple(second.shape)}")


def class_indices(target: Tensor, shape: Any, axis: int, options: Options) -> Tensor:
    """For logits of this shape."""
    _require_tensor("target", target)
    require_fit_for_target(options, is_index=True)
    if target.dtype is not torch.int64:
        if target.dtype == torch.bool or target.is_complex() or target.is_floating_point():
            raise TypeError(f"class indices must be integers, not {target.dtype}")
        target = target.long()
    rows = shape_of_rows(shape, axis)
    if target.shape != rows:
        if rows or target.shape != (1,):
            raise ValueError(f"class indices must have shape {rows}, not {tuple(target.shape)}")
        target = target[0]
    if options.ignore_index is None:
        raise TypeError("ignore_index must be an integer, not None")
    if not -(2**63) <= options.ignore_index < 2**63:  # the comparison would take 2^64 - 100 for -100
        raise ValueError(f"ignore_index must fit in int64, and {options.ignore_index} does not")
    return target


def indices_or_probabilities(target: Tensor, shape: Any, axis: int, options: Options) -> tuple[str, Tensor]:
    """The op that a cross-entropy's target asks for, and that target."""
    if not isinstance(target, Tensor) or not target.is_floating_point():
        return "index", class_indices(target, shape, axis, options)
    require_fit_for_target(options, is_index=False)
    require_one_shape(shape, target)
    return "soft", target


def require_layer(hidden: Tensor, matrix: Tensor, bias: Tensor | None) -> None:
    for name, x in (("input", hidden), ("linear_weight", matrix), ("bias", bias)):
        if x is not None:
            require_floating(name, x)
    require_layer_shapes(hidden.shape, matrix.shape, None if bias is None else bias.shape)


def real(name: str, x: Tensor) -> Tensor:
    """As floating point."""
    _require_tensor(name, x)
    if x.is_complex():
        raise TypeError(f"{name} must be real, not {x.dtype}")
    return x if x.is_floating_point() else x.float()


def class_weights(weight: Tensor | None, classes: int) -> Tensor | None:
    if weight is None:
        return None
    weight = real("weight", weight)
    if weight.shape != (classes,):
        raise ValueError(f"weight must have shape ({classes},), not {tuple(weight.shape)}")
    return weight


def boolean(mask: Tensor) -> Tensor:
    # Fractions would be taken for weights, and silently count as 1.
    if not isinstance(mask, Tensor) or mask.is_floating_point() or mask.is_complex():
        raise TypeError(f"mask must be a tensor of booleans or integers, not {getattr(mask, 'dtype', type(mask))}")
    return mask.bool()


def row_temperatures(temperature: Tensor, logits: Tensor, axis: int) -> Tensor:
    temperature = real("temperature", temperature)
    temperature = checked_temperatures(torch, temperature, has_values(temperature)).to(logits.device)
    result: Tensor = for_each_row(torch, "temperature", temperature, logits.shape, axis)
    return result


def reduction_of(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    """PyTorch's deprecated arguments win, with its own warning."""
    return reduction if size_average is None and reduce is None else _reduction.legacy_get_string(size_average, reduce)


def format_of_loss(first: Tensor, second: Tensor | None = None) -> torch.dtype:
    """That of the inputs, except under autocast, where the stock losses return fp32 too."""
    dtype = first.dtype
    # torch.promote_types would stay in an exported graph, which torch.compile then refuses.
    if second is not None and second.dtype != dtype and second.is_floating_point():
        return torch.float64 if torch.float64 in (dtype, second.dtype) else torch.float32
    if dtype.itemsize >= 4 or first.is_meta:
        return dtype
    return torch.float32 if torch.is_autocast_enabled("cpu" if first.is_cpu else first.device.type) else dtype
