"""What the last JAX for Python 3.10 has in another place."""

import jax
import jax.experimental

enable_x64 = (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64
