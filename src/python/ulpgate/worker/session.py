"""A loaded subject, and its calls on the tensors in shared memory."""

import mmap
from typing import Any

from .channel import Message
from .errors import RefusedError
from .opening import Opening, signature
from .subject import open_subject
from .tensor import Tensor
from .trial import try_out


class Session:
    def __init__(self, opening: Opening, memory: mmap.mmap, function: Any) -> None:
        self._opening = opening
        self._memory = memory
        self._subject = open_subject(opening, function)
        self._ops = {op.name: op for op in opening.all_ops()}
        self._pairs = [(op, format) for op in self._subject.functions for format in self._subject.formats]

    def untried_offer(self) -> Message:
        """What stands if the trial hangs or kills the interpreter, so that the check can find that crash."""
        subject = self._subject
        details = {} if subject.framework.differentiates else {"gradient_dtype": ""}
        return {
            "version": subject.version,
            "device": subject.framework.device,
            "instruction_sets": subject.instruction_sets,
            "replacements": subject.replacements(),
            "signatures": [
                signature(*pair, reduction=self._opening.reduction or "none", **details) for pair in self._pairs
            ],
            "untried": True,
            **({"most_rows": subject.framework.most_rows} if subject.framework.most_rows else {}),
        }

    def tried_offer(self) -> Message:
        """Only what was asked for is tried, since each call may compile. The rest stays offered."""
        ops, formats = self._opening.ops, self._opening.dtypes
        asked = [(op, x) for op, x in self._pairs if (not ops or op in ops) and (not formats or x in formats)]
        offer = self.untried_offer()
        rest = [entry for entry in offer["signatures"] if (entry["op"], entry["dtype"]) not in asked]
        tried = try_out(self._subject, self._opening, asked)
        return {**offer, **tried, "signatures": tried["signatures"] + rest, "untried": False}

    def is_spoilt(self) -> bool:
        return self._subject.framework.is_spoilt()

    def call(self, signature: Message, rows: int, classes: int, offsets: list[int]) -> None:
        op = self._ops[signature["op"]]
        matrix = (rows, classes)
        values = () if signature["reduction"] != "none" else matrix if op.per_class else (rows,)
        layouts = (
            (signature["dtype"], matrix),
            ("int64", (rows,)) if op.second == "target" else (signature["dtype"], matrix),
            (signature["value_dtype"], values),
            (signature["value_dtype"], values),
            (signature["gradient_dtype"], matrix),
        )
        logits, second, upstream, *places = (
            Tensor.in_memory(self._memory, offset, *layout) if offset else None
            for offset, layout in zip(offsets, layouts, strict=True)
        )
        inputs = [tensor for tensor in (logits, second) if tensor]
        outputs = self._subject.framework.call(self._subject.functions[op.name], inputs, upstream)
        for output, place in zip(outputs, places, strict=True):
            if place:
                _deliver(output, place)


def _deliver(output: Tensor | None, place: Tensor) -> None:
    if output is None:
        raise RefusedError("its result is cut off from the logits' gradient")
    if output.bits.size != place.bits.size:
        raise RefusedError(f"it returns shape {output.bits.shape}, not {place.bits.shape}")
    if output.format != place.format:
        raise RefusedError(f"it returns {output.format}, not {place.format} as before")
    place.bits[...] = output.bits.reshape(place.bits.shape)
