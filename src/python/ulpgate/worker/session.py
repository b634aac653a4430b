"""A loaded subject, and its calls on the tensors in shared memory."""

import mmap
from itertools import zip_longest
from typing import Any

from .._errors import Unsupported
from .channel import Message
from .errors import DeviceFaultError, NoGradientError, RefusedError, shown
from .frameworks import Call
from .load_request import LoadRequest, signature
from .sources import loaded_files, own_files
from .subject import open_subject
from .tensor import Tensor
from .trial import expects_gradient, try_out


class Session:
    def __init__(self, load_request: LoadRequest, descriptor: int, function: Any) -> None:
        self._load_request = load_request
        self._descriptor = descriptor
        self._memory = mmap.mmap(descriptor, 0)
        self._subject = open_subject(load_request, function)
        if load_request.learnt:
            self._subject.recall(load_request.learnt)
        self._sources = loaded_files()
        self._ops = {op.name: op for op in load_request.all_ops()}
        self._pairs = [(op, format) for op in self._subject.functions for format in self._subject.formats]

    def untried_offer(self) -> Message:
        """What stands if the trial hangs or kills the interpreter, so that the check can find that crash."""
        subject, request = self._subject, self._load_request
        details: Message = {} if expects_gradient(subject, self._load_request) else {"gradient_dtype": None}
        return {
            "version": subject.version,
            "device": subject.framework.device,
            "instruction_sets": subject.instruction_sets,
            "replacements": subject.replacements(self._load_request.all_ops()),
            "signatures": [
                signature(
                    op,
                    x,
                    reduction=request.reduction or "none",
                    parts=request.parts if subject.is_users else 1,
                    teacher_dtype=request.second_format(request.op(op), x),
                    **details,
                )
                for op, x in self._pairs
            ],
            "framework": type(subject.framework).__module__.rpartition(".")[2],
            "sources": self._sources,
            "untried": True,
            "emulated": subject.framework.is_emulated,
            **({"most_rows": subject.framework.most_rows} if subject.framework.most_rows else {}),
        }

    def tried_offer(self) -> Message:
        """Only what was asked for is tried, since each call may compile. The rest stays offered."""
        ops, formats = self._load_request.ops, self._load_request.dtypes
        asked = [(op, x) for op, x in self._pairs if (not ops or op in ops) and (not formats or x in formats)]
        offer = self.untried_offer()
        rest = [entry for entry in offer["signatures"] if (entry["op"], entry["dtype"]) not in asked]
        with self._subject.framework.trial():
            tried = try_out(self._subject, self._load_request, asked)
        offer["sources"] = self._sources + own_files(self._load_request.target)
        offer["learnt"] = self._subject.learnt()
        return {**offer, **tried, "signatures": tried["signatures"] + rest, "untried": False}

    def is_spoilt(self) -> bool:
        return self._subject.framework.is_spoilt()

    def close(self) -> None:
        self._subject.framework.close()

    def call(self, request: Message) -> None:
        if request["bytes"] > len(self._memory):
            self._memory = mmap.mmap(self._descriptor, 0)
        tensors = {placement["name"]: Tensor.in_memory(self._memory, placement) for placement in request["tensors"]}
        subject, op = self._subject, self._ops[request["op"]]
        upstream = tensors.get("upstream")
        leaves = {leaf: tensors.get(f"{name}_gradient") for leaf, name in (*enumerate(op.inputs), ("bias", "bias"))}
        call = Call(
            subject.functions[op.name],
            [tensors[name] for name in op.inputs],
            upstream,
            subject.keywords[op.name].for_call(request["options"], tensors),
            request["backward_twice"],
            differentiates=upstream is not None,
            interleaved=request["interleaved"],
            derivative=request["derivative"],
            direction=tensors.get("direction"),
            leaves=tuple(leaf for leaf, place in leaves.items() if place),  # type: ignore[misc]
            parts=tuple(request["parts"]),
            rank=request["rank"],
        )
        names = ("output", "lse") if op.on_matrices else ("value", "gradient")
        places = [*map(tensors.get, names), *filter(None, leaves.values())]
        try:
            outputs = self._on_matrices(call) if op.on_matrices else subject.framework.call(call)
        except Exception as error:
            # To refuse a view or a type aloud is no fault. What else may have gone wrong shows in the plain calls too.
            if not request["may_refuse"] or subject.framework.is_spoilt() or isinstance(error, DeviceFaultError):
                raise
            raise Unsupported(shown(error, frames=0).partition("\n")[0][:200]) from error
        for output, place in zip_longest(outputs, places):
            if place is tensors.get("lse", ...) and output is None:
                raise RefusedError("it returns no log-sum-exp, as it did before")
            if place and output is None:
                advice = f"If it is meant to have none, add {self._load_request.switch('value-only')}."
                raise NoGradientError(f"it has no gradient: its result is cut off from the logits. {advice}")
            if place and output:
                _deliver(output, place)

    def _on_matrices(self, call: Call) -> tuple[Tensor | None, ...]:
        (output, *lse), gradients = self._subject.framework.call_on_matrices(call)
        if lse and self._subject.lse_order:
            lse = [Tensor(lse[0].format, lse[0].bits.transpose(self._subject.lse_order))]
        return (output, lse[0] if lse else None, *gradients)


def _deliver(output: Tensor, place: Tensor) -> None:
    if output.bits.size != place.bits.size:
        raise RefusedError(f"it returns shape {output.bits.shape}, not {place.bits.shape}")
    if output.format != place.format:
        raise RefusedError(f"it returns {output.format}, not {place.format} as before")
    place.bits[...] = output.bits.reshape(place.bits.shape)
