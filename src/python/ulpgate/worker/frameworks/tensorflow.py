"""TensorFlow functions, on the CPU."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from ..tensor import Tensor
from . import Framework, one_tensor


class Adapter(Framework):
    version = f"tensorflow {tf.__version__}"

    def call(
        self, function: Callable[..., Any], inputs: list[Tensor], upstream: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        with tf.device("/CPU:0"):
            logits, *others = (tf.convert_to_tensor(tensor.array()) for tensor in inputs)
            with tf.GradientTape() as tape:
                tape.watch(logits)
                value = one_tensor(function(logits, *others), tf.Tensor, upstream.bits.shape if upstream else None)
            weights = tf.convert_to_tensor(upstream.array().reshape(value.shape)) if upstream else None
            gradient = tape.gradient(value, logits, weights)
            return Tensor.of_array(value), None if gradient is None else Tensor.of_array(tf.convert_to_tensor(gradient))
