"""The public functions. Those that PyTorch has take its arguments in its order, and ours as keywords after them."""

import warnings
from typing import Any

import torch
from torch import Tensor

from .._dropins.options import Options, checked
from .._dropins.shapes import broadcast, for_each_row
from . import _arguments, _linear, _operators
from ._arguments import class_axis, format_of_loss, require_floating
from ._softmax import arithmetic_of
from ._tracing import is_symbolic, recorded


def softmax(
    input: Tensor,
    dim: int | None = None,
    _stacklevel: int = 3,
    dtype: torch.dtype | None = None,
    *,
    temperature: float | Tensor = 1.0,
    softcap: float | None = None,
) -> Tensor:
    """Like torch.nn.functional.softmax."""
    if is_symbolic(input, temperature):
        return recorded(softmax, locals())
    return _normalize("softmax", input, dim, _stacklevel, dtype, temperature, softcap)


def log_softmax(
    input: Tensor,
    dim: int | None = None,
    _stacklevel: int = 3,
    dtype: torch.dtype | None = None,
    *,
    temperature: float | Tensor = 1.0,
    softcap: float | None = None,
) -> Tensor:
    """Like torch.nn.functional.log_softmax."""
    if is_symbolic(input, temperature):
        return recorded(log_softmax, locals())
    return _normalize("log_softmax", input, dim, _stacklevel, dtype, temperature, softcap)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
    *,
    temperature: float | Tensor = 1.0,
    temperature_squared: bool = False,
    softcap: float | None = None,
    z_loss: float = 0.0,
) -> Tensor:
    """Like torch.nn.functional.cross_entropy: classes lie along axis 1, and `target` holds indices or probabilities.

    A row whose target is `ignore_index` has loss and gradient 0 whatever its logits, and does not count in the mean.
    Every other row gains z_loss * logsumexp^2, which `weight` does not touch.
    """
    if is_symbolic(input, target):
        return recorded(cross_entropy, locals())
    options = checked(
        ignore_index=ignore_index,
        label_smoothing=label_smoothing,
        temperature=_number(temperature),
        temperature_squared=temperature_squared,
        softcap=softcap,
        z_loss=z_loss,
        reduction=_arguments.reduction_of(size_average, reduce, reduction),
    )
    axis = class_axis(input, 1 if getattr(input, "ndim", 0) > 1 else 0)
    shape = input.shape
    op, target = _arguments.indices_or_probabilities(target, shape, axis, options)
    weight = _arguments.class_weights(weight, shape[axis])
    return _evaluate(op, input, target, weight, None, temperature, axis, format_of_loss(input, target), options)


def causal_lm_loss(
    logits: Tensor,
    labels: Tensor,
    vocab_size: int | None = None,
    num_items_in_batch: Tensor | int | None = None,
    ignore_index: int = -100,
    shift_labels: Tensor | None = None,
    **_: Any,
) -> Tensor:
    """A `loss_function` for Transformers' causal language models, in which each position predicts the next label.

    The loss is in fp32 as theirs is, but no fp32 copy of the logits is made. Their shape tells `vocab_size`.
    """
    if is_symbolic(logits, labels):
        return recorded(causal_lm_loss, {name: x for name, x in locals().items() if name != "_"})
    if shift_labels is None:
        shift_labels = torch.nn.functional.pad(labels[..., 1:], (0, 1), value=ignore_index)
    options = checked(ignore_index=ignore_index, reduction="mean" if num_items_in_batch is None else "sum")
    axis = class_axis(logits, -1)
    targets = _arguments.class_indices(
        shift_labels.to(logits.device).reshape(logits.shape[:-1]), logits.shape, axis, options
    )
    loss = _evaluate("index", logits, targets, None, None, 1.0, axis, arithmetic_of(logits), options)
    if isinstance(num_items_in_batch, Tensor):
        num_items_in_batch = num_items_in_batch.to(loss.device)
    return loss if num_items_in_batch is None else loss / num_items_in_batch


def linear_cross_entropy(
    input: Tensor,
    linear_weight: Tensor,
    target: Tensor,
    *,
    linear_bias: Tensor | None = None,
    weight: Tensor | None = None,
    reduction: str = "mean",
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    options: object = None,
    bias: Tensor | None = None,
    temperature: float = 1.0,
    softcap: float | None = None,
    z_loss: float = 0.0,
) -> Tensor:
    """Like torch.nn.functional.linear_cross_entropy: that of input @ linear_weight.T + bias, a chunk of rows at a time.

    `input` may have several axes of rows. `bias` is short for `linear_bias`, and `ignore_index` is -100 unless given.
    PyTorch's `options` choose its chunks and their precision, and have no effect here.
    """
    if is_symbolic(input, linear_weight, target):
        return recorded(linear_cross_entropy, locals())
    if bias is not None and linear_bias is not None:
        raise TypeError("give bias or linear_bias, not both")
    bias = linear_bias if bias is None else bias
    settings = checked(
        ignore_index=-100 if ignore_index is None else ignore_index,
        label_smoothing=label_smoothing,
        temperature=temperature,
        softcap=softcap,
        z_loss=z_loss,
        reduction=reduction,
    )
    _arguments.require_layer(input, linear_weight, bias)
    rows, outputs = input.shape[:-1], linear_weight.shape[:-1]
    _, target = _arguments.indices_or_probabilities(target, (*rows, *outputs), -len(outputs), settings)
    weight = _arguments.class_weights(weight, outputs[0])
    hidden, target = (x[None].flatten(0, len(rows)) if len(rows) != 1 else x for x in (input, target))
    result = _linear.evaluate(hidden, linear_weight, bias, target, weight, *settings)
    result = result.reshape((*rows, *outputs[1:])) if reduction == "none" else result
    return result.to(format_of_loss(input, linear_weight))


def token_log_probability(
    logits: Tensor,
    targets: Tensor,
    dim: int = -1,
    *,
    ignore_index: int = -100,
    reduction: str = "none",
    temperature: float | Tensor = 1.0,
    softcap: float | None = None,
) -> Tensor:
    """log_softmax(logits) at the targets, and 0 where the target is `ignore_index`."""
    if is_symbolic(logits, targets):
        return recorded(token_log_probability, locals())
    options = checked(ignore_index=ignore_index, reduction=reduction, temperature=_number(temperature), softcap=softcap)
    axis = class_axis(logits, dim)
    targets = _arguments.class_indices(targets, logits.shape, axis, options)
    return 0 - _evaluate("index", logits, targets, None, None, temperature, axis, format_of_loss(logits), options)


def entropy(
    logits: Tensor,
    dim: int = -1,
    *,
    mask: Tensor | None = None,
    reduction: str = "none",
    temperature: float | Tensor = 1.0,
    softcap: float | None = None,
) -> Tensor:
    """-sum(q log q) along `dim`, for q = softmax(logits)."""
    if is_symbolic(logits, temperature):
        return recorded(entropy, locals())
    options = checked(reduction=reduction, temperature=_number(temperature), softcap=softcap)
    axis = class_axis(logits, dim)
    return _evaluate("entropy", logits, None, None, mask, temperature, axis, format_of_loss(logits), options)


def distillation(
    student_logits: Tensor,
    teacher_logits: Tensor,
    dim: int = -1,
    *,
    mask: Tensor | None = None,
    reduction: str = "mean",
    temperature: float | Tensor = 1.0,
    temperature_squared: bool = False,
    softcap: float | None = None,
) -> Tensor:
    """-sum(p log q) along `dim`, for p = softmax(teacher_logits) and q = softmax(student_logits)."""
    return _of_teacher(
        "distillation", student_logits, teacher_logits, dim, mask, reduction, temperature, temperature_squared, softcap
    )


def kl_divergence(
    student_logits: Tensor,
    teacher_logits: Tensor,
    dim: int = -1,
    *,
    mask: Tensor | None = None,
    reduction: str = "mean",
    temperature: float | Tensor = 1.0,
    temperature_squared: bool = False,
    softcap: float | None = None,
) -> Tensor:
    """sum(p log(p / q)) along `dim`, for p = softmax(teacher_logits) and q = softmax(student_logits)."""
    return _of_teacher(
        "kl", student_logits, teacher_logits, dim, mask, reduction, temperature, temperature_squared, softcap
    )


def reverse_kl(
    student_logits: Tensor,
    teacher_logits: Tensor,
    dim: int = -1,
    *,
    mask: Tensor | None = None,
    reduction: str = "mean",
    temperature: float | Tensor = 1.0,
    temperature_squared: bool = False,
    softcap: float | None = None,
) -> Tensor:
    """sum(q log(q / p)) along `dim`, for p = softmax(teacher_logits) and q = softmax(student_logits)."""
    return _of_teacher(
        "reverse_kl", student_logits, teacher_logits, dim, mask, reduction, temperature, temperature_squared, softcap
    )


def jsd(
    student_logits: Tensor,
    teacher_logits: Tensor,
    dim: int = -1,
    *,
    beta: float = 0.5,
    mask: Tensor | None = None,
    reduction: str = "mean",
    temperature: float | Tensor = 1.0,
    temperature_squared: bool = False,
    softcap: float | None = None,
) -> Tensor:
    """The Jensen-Shannon divergence beta KL(p, m) + (1 - beta) KL(q, m), for m = beta p + (1 - beta) q.

    p = softmax(teacher_logits) and q = softmax(student_logits), along `dim`.
    A `beta` of 0 means KL(p, q), and one of 1 means KL(q, p).
    """
    return _of_teacher(
        "jsd", student_logits, teacher_logits, dim, mask, reduction, temperature, temperature_squared, softcap, beta
    )


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """Like torch.nn.functional.binary_cross_entropy_with_logits."""
    if is_symbolic(input, target):
        return recorded(binary_cross_entropy_with_logits, locals())
    reduction = _arguments.reduction_of(size_average, reduce, reduction)
    return _of_elements("binary", input, _arguments.real("target", target), weight, None, pos_weight, reduction)


def kl_estimator(
    log_probs: Tensor, reference_log_probs: Tensor, *, mask: Tensor | None = None, reduction: str = "none"
) -> Tensor:
    """exp(d) - d - 1 for d = reference_log_probs - log_probs, element by element. It is 0 where `mask` is false."""
    if is_symbolic(log_probs, reference_log_probs):
        return recorded(kl_estimator, locals())
    return _of_elements("estimator", log_probs, reference_log_probs, None, mask, None, reduction)


def _normalize(
    op: str,
    logits: Tensor,
    dim: int | None,
    stacklevel: int,
    dtype: torch.dtype | None,
    temperature: float | Tensor,
    softcap: float | None,
) -> Tensor:
    options = checked(temperature=_number(temperature), softcap=softcap)
    # The kernels read 16 bits and write fp32 themselves.
    if dtype is not None and not (dtype == torch.float32 and logits.dtype in (torch.bfloat16, torch.float16)):
        logits = logits.to(dtype)
    require_floating("logits", logits)
    if dim is None:
        dim = 0 if logits.ndim in (0, 1, 3) else 1
        if logits.ndim > 2 and not torch.compiler.is_compiling():
            warnings.warn(f"{op} takes dimension {dim} here, as PyTorch does. Give dim.", stacklevel=stacklevel)
    if logits.ndim == 0:
        return _normalize(op, logits[None], dim, stacklevel, dtype, temperature, softcap)[0]
    if logits.numel() == 0:
        return logits.softmax(dim, dtype)
    # Autocast leaves the softmaxes alone on the CPU.
    dtype = dtype or (logits.dtype if logits.is_cpu else format_of_loss(logits))
    return _evaluate(op, logits, None, None, None, temperature, class_axis(logits, dim), dtype, options)


def _of_teacher(
    op: str,
    logits: Tensor,
    teacher: Tensor,
    dim: int,
    mask: Tensor | None,
    reduction: str,
    temperature: float | Tensor,
    squared: bool,
    softcap: float | None,
    beta: float = 0.5,
) -> Tensor:
    if is_symbolic(logits, teacher):
        return recorded(_of_teacher, locals())
    options = checked(
        beta=beta, reduction=reduction, temperature=_number(temperature), temperature_squared=squared, softcap=softcap
    )
    axis = class_axis(logits, dim)
    require_floating("a teacher's logits", teacher)
    _arguments.require_one_shape(logits.shape, teacher)
    return _evaluate(op, logits, teacher, None, mask, temperature, axis, format_of_loss(logits, teacher), options)


def _of_elements(
    op: str,
    first: Tensor,
    second: Tensor,
    weight: Tensor | None,
    mask: Tensor | None,
    pos_weight: Tensor | None,
    reduction: str,
) -> Tensor:
    require_floating("the first argument", first)
    require_floating("the second argument", second)
    shape = first.shape
    _arguments.require_one_shape(shape, second)
    if weight is not None:
        weight = broadcast(torch, "weight", _arguments.real("weight", weight), shape)
    if mask is not None:
        mask = broadcast(torch, "mask", _arguments.boolean(mask), shape)
    if pos_weight is not None:
        pos_weight = broadcast(torch, "pos_weight", _arguments.real("pos_weight", pos_weight), shape)
    settings = op, -1, format_of_loss(first, second), *checked(reduction=reduction)
    return _operators.evaluate(first, second, weight, mask, None, pos_weight, *settings)


def _evaluate(
    op: str,
    logits: Tensor,
    second: Tensor | None,
    weight: Tensor | None,
    mask: Tensor | None,
    temperature: float | Tensor,
    axis: int,
    dtype: torch.dtype,
    options: Options,
) -> Tensor:
    if mask is not None:
        mask = for_each_row(torch, "mask", _arguments.boolean(mask), logits.shape, axis)
    temperatures = _arguments.row_temperatures(temperature, logits, axis) if isinstance(temperature, Tensor) else None
    return _operators.evaluate(logits, second, weight, mask, temperatures, None, op, axis, dtype, *options)


def _number(temperature: float | Tensor) -> float:
    """A tensor is an operand, and leaves the option off."""
    return 1.0 if isinstance(temperature, Tensor) else temperature
