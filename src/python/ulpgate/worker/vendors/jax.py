"""JAX's own functions. Its losses are in Optax."""

from functools import partial

import jax

softmax = jax.nn.softmax
log_softmax = jax.nn.log_softmax
logsumexp = partial(jax.nn.logsumexp, axis=-1)
