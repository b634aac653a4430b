"""scipy.special."""

from functools import partial

from scipy import special

softmax = partial(special.softmax, axis=-1)
log_softmax = partial(special.log_softmax, axis=-1)
logsumexp = partial(special.logsumexp, axis=-1)
