"""Calls the GPU kernels as the runner never does: off alignment, with outputs left out, and past 2^31 elements.

Each tensor is an allocation of its own, so that compute-sanitizer sees a stray read too. `fixed` gives the answers.
"""

import math
import sys

import numpy as np
from gpu_memory import OnGpu, loaded, stored
from plugins import bind
from program import CUDA_OPS, DTYPES

# For each size of team, and past what shared memory holds.
WIDTHS = [1, 3, 37, 1000, 5001, 40_003, 300_001]
DIVERGENCES = ("kl_divergence", "reverse_kl", "jsd")
TOLERANCES = {"fp64": 1e-11, "fp32": 1e-4, "bf16": 2e-2, "fp16": 2e-3}


class OnHost:
    """Like OnGpu. NumPy's own arrays begin on a multiple of 16 bytes."""

    def __init__(self, bits, offset=0):
        self._bits = np.concatenate([np.zeros(offset, bits.dtype), bits.ravel()])[offset:].reshape(bits.shape)
        self.address = self._bits.ctypes.data

    def read(self):
        return self._bits


def random_call(op, format, rows, classes, random):
    shape = (rows, classes)
    values = shape if op.endswith("softmax") else (rows,)
    call = {"logits": 2 * random.standard_normal(shape), "upstream": random.standard_normal(values)}
    if op == "soft_cross_entropy":
        call["second"] = random.dirichlet(np.ones(classes), rows)
    elif op in ("distillation", *DIVERGENCES):
        call["second"] = call["logits"] + random.standard_normal(shape) * random.choice([0.02, 1], (rows, 1))
    call |= {"value": np.full(values, np.nan), "gradient": np.full(shape, np.nan)}
    call = {key: stored(numbers, format) for key, numbers in call.items()}
    return {**call, "second": random.integers(classes, size=rows)} if op == "cross_entropy" else call


def outputs_of(name, op, format, call, memory, copies=1):
    arrays = {
        key: (memory[key].address, "int64" if x.dtype == np.int64 else format, (copies * len(x), *x.shape[1:]))
        for key, x in call.items()
        if key in memory
    }
    bind(name, op, **arrays)()
    return {key: loaded(memory[key].read()) for key in ("value", "gradient") if key in memory}


def right_answers(op, format, call):
    return outputs_of("fixed", op, format, call, {key: OnHost(x) for key, x in call.items()})


def assert_right(got, right, op, format, call):
    for key, numbers in got.items():
        floor = TOLERANCES[format] * np.abs(right[key]).max() / 100 + (1e-7 if format == "fp16" else 0)
        floor += TOLERANCES["fp64" if format == "fp64" else "fp32"] / 100 if key == "value" and op in DIVERGENCES else 0
        if key == "gradient":
            # The top class's is a sum of the others', in which each side loses some roundings of their total size.
            top = np.arange(len(numbers)), loaded(call["logits"]).argmax(1)
            slack = (2**-52 if format == "fp64" else 2**-23) * np.abs(right[key]).sum(1)
            numbers[top] -= np.clip(numbers[top] - right[key][top], -slack, slack)
        np.testing.assert_allclose(numbers, right[key], TOLERANCES[format], floor, False, f"{op} {format} {key}")


def check_alignments(name, place, op, format, widths=WIDTHS):
    random = np.random.default_rng(0)
    for classes in widths:
        call = random_call(op, format, 3 if classes < 100_000 else 2, classes, random)
        right = right_answers(op, format, call)
        alike, apart = dict.fromkeys(call, 1), {key: offset for offset, key in enumerate(call)}
        for offsets in (alike, apart, {**alike, "gradient": None}, {**alike, "value": None}):
            memory = {key: place(x, offsets[key]) for key, x in call.items() if offsets[key] is not None}
            assert_right(outputs_of(name, op, format, call, memory), right, op, format, call)


def check_many_rows():
    call = random_call("cross_entropy", "bf16", 64, 50_257, np.random.default_rng(0))
    copies = 2**31 // call["logits"].size + 2
    memory = {key: OnGpu(x, copies=copies) for key, x in call.items()}
    subject = ("cross_entropy", "bf16", call)
    assert_right(outputs_of("cuda-fixed", *subject, memory, copies), right_answers(*subject), *subject)


def check_a_long_row():
    """All logits are 0 but the last, which is the target."""
    part, parts, margin = 2**24, 130, 30.0
    classes = part * parts
    logits, gradient = (OnGpu(stored(np.full(part, x), "bf16"), copies=parts) for x in (0, np.nan))
    logits.write(stored([margin], "bf16"), classes - 1)
    target, value = OnGpu(np.array([classes - 1])), OnGpu(stored([np.nan], "bf16"))
    wide = {"logits": (logits.address, "bf16", (1, classes)), "gradient": (gradient.address, "bf16", (1, classes))}
    bind(
        "cuda-fixed",
        "cross_entropy",
        second=(target.address, "int64", (1,)),
        value=(value.address, "bf16", (1,)),
        **wide,
    )()
    rest = (classes - 1) * math.exp(-margin)
    right = np.append(np.full(part - 1, math.exp(-margin)), -rest) / (1 + rest)
    # With no clusters a thread adds 2^21 equal terms in fp32, which may lose 2^21 x 2^-24 / 2.
    np.testing.assert_allclose(loaded(value.read()), math.log1p(rest), 2**-4)
    np.testing.assert_allclose(loaded(gradient.read()), right, 2**-4)


if __name__ == "__main__":
    if sys.argv[1] == "huge":
        check_many_rows()
        check_a_long_row()
    else:
        for number, op in enumerate(CUDA_OPS):
            # A sanitizer that watches shared memory is too slow for the longest rows, and for every format.
            some = sys.argv[1] == "some"
            for format in [DTYPES[number % len(DTYPES)]] if some else DTYPES:
                check_alignments("cuda-fixed", OnGpu, op, format, WIDTHS[:-1] if some else WIDTHS)
