"""TensorFlow functions, on the CPU."""

from typing import Any

import tensorflow as tf

from ..tensor import Tensor
from . import Call, Framework, one_tensor


class Adapter(Framework):
    version = f"tensorflow {tf.__version__}"

    def call(self, call: Call) -> tuple[Tensor, Tensor | None]:
        def convert(tensor: Tensor) -> Any:
            return tf.convert_to_tensor(tensor.array())

        upstream = call.upstream
        with tf.device("/CPU:0"):
            logits, *others = map(convert, call.inputs)
            with tf.GradientTape() as tape:
                tape.watch(logits)
                value = one_tensor(
                    call.function(logits, *others, **call.keywords(convert)), tf.Tensor, call.value_shape()
                )
            weights = tf.convert_to_tensor(upstream.array().reshape(value.shape)) if upstream else None
            gradient = tape.gradient(value, logits, weights)
            return Tensor.of_array(value), None if gradient is None else Tensor.of_array(tf.convert_to_tensor(gradient))
