"""ulpgate check examples/causal_lm_loss.py:loss --op cross_entropy --axes batch,time,classes"""

from torch.nn.functional import pad
from transformers.loss.loss_utils import ForCausalLMLoss


def loss(logits, labels, ignore_index=-100):
    # It scores each position against the next one's label, so both get one more position.
    logits, labels = pad(logits, (0, 0, 0, 1)), pad(labels, (1, 0))
    return ForCausalLMLoss(logits, labels, logits.shape[-1], ignore_index=ignore_index)
