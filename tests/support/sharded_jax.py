"""Asserts that the JAX drop-ins on four devices give what they give on one, and never gather the logits."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as Spec

import ulpgate.jax as fixed

Z, Y = 3 * np.random.default_rng(0).standard_normal((2, 8, 64), np.float32)
INDEX = np.arange(8) * 9
Z[0, 0] += 40
LOSSES = {
    "index": (partial(fixed.cross_entropy, ignore_index=9), INDEX),
    "smoothed": (partial(fixed.cross_entropy, label_smoothing=0.1, z_loss=0.01), INDEX),
    "kl": (partial(fixed.kl_divergence, temperature=2), Y),
    "jsd": (fixed.jsd, Y),
    "entropy": (lambda z, _: fixed.entropy(z), INDEX),
    "softmax": (lambda z, y: (fixed.softmax(z) * y).sum(1), Y),
}


def step(loss):
    return jax.jit(jax.value_and_grad(lambda *args: jnp.sum(loss(*args))))


def assert_close(got, right, name):
    jax.tree.map(partial(np.testing.assert_allclose, rtol=1e-3, equal_nan=False, err_msg=name), got, right)


def main():
    for name, (loss, second) in LOSSES.items():
        right = step(loss)(Z, second)
        for kind in (AxisType.Auto, AxisType.Explicit):
            mesh = jax.make_mesh((2, 2), ("rows", "classes"), (kind, kind))
            args = [jax.device_put(x, NamedSharding(mesh, Spec(*mesh.axis_names[: x.ndim]))) for x in (Z, second)]
            with jax.set_mesh(mesh):
                program = step(loss).lower(*args).compile()
            assert "all-gather" not in program.as_text(), name
            assert_close(program(*args), right, name)
        mesh = jax.make_mesh((4,), ("rows",), (AxisType.Auto,))
        assert_close(
            step(jax.shard_map(loss, mesh=mesh, in_specs=Spec("rows"), out_specs=Spec("rows")))(Z, second), right, name
        )


if __name__ == "__main__":
    main()
