"""Code that dies of one layout, as a GPU's kernel does of a misaligned address, is still checked on all the others."""

from pathlib import Path

import pytest
from program import check, kinds

SOURCE = """
import os
import numpy as np

def softmax(logits: np.ndarray):
    if logits.ctypes.data % 16:
        os.abort()
    with np.errstate(all="ignore"):
        terms = np.exp(logits - logits.max(1, keepdims=True))
        return terms / terms.sum(1, keepdims=True) * (1.5 if len(logits) == 8 else 1)

def attention(query: np.ndarray, key, value):
    if any(x.ctypes.data % 16 for x in (query, key, value)):
        os.abort()
    scores = query @ key.swapaxes(2, 3) / query.shape[3] ** 0.5
    terms = np.exp(scores - scores.max(3, keepdims=True))
    return terms / terms.sum(3, keepdims=True) @ value
"""


@pytest.mark.parametrize(("op", "found"), [("softmax", {"layout", "batch"}), ("attention", {"layout"})])
def test_the_rest_is_checked(op, found):
    Path("aligned.py").write_text(SOURCE)
    result = check(f"aligned.py:{op} --op {op} --dtype fp64 --level textbook --max-rows 9 --max-classes 40").result
    assert kinds(result) == found
    assert result["cut_short"].startswith("after a crash, the rest of these layouts were left out: ")
    assert all("offset" in name for name in result["cut_short"].partition(": ")[2].split("; "))
