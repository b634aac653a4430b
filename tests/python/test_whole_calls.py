"""Saved rows are called a few at a time and then together. Only bits that differ there are judged again."""

import numpy as np
import pytest
import scipy.special

import ulpgate

ROWS, CLASSES, AT_A_TIME = 100, 4096, 8
LOGITS = np.random.default_rng(0).standard_normal((ROWS, CLASSES), np.float32)


def check(spoil, **flags):
    """The result, and the rows of each call. `spoil` gets only the calls that join others."""
    calls = []

    def softmax(logits):
        value = scipy.special.softmax(logits.astype(np.float64), 1).astype(np.float32)
        calls.extend([len(logits)] * (logits.shape[1] == CLASSES and len(logits) > 1))  # a probe has one row
        if len(logits) > AT_A_TIME and logits.shape[1] == CLASSES:
            spoil(logits, value)
        return value

    (result,) = ulpgate.check(softmax, "softmax", "fp32", inputs=LOGITS, framework="numpy", threads=1, **flags).results
    return result, calls


@pytest.mark.parametrize(("most", "together"), [(ROWS, [ROWS]), (45, [45, 45, 10])])
def test_each_row_is_called_twice_and_counted_once(most, together):
    result, calls = check(lambda *_: None, max_rows=most)
    assert (result.findings, result.logits_checked) == ((), LOGITS.size)
    assert (calls[-len(together) :], sum(calls)) == (together, 2 * ROWS)
    assert result.json["coverage"]["shapes"]["most_rows"] == most


def last_bit(_logits, value):
    value[-1, -1] = np.nextafter(value[-1, -1], 1)


def last_element(_logits, value):
    value[-1, -1] = 0


def two_rows_exchanged(_logits, value):
    value[[1, 2]] = value[[2, 1]]


def input_changed(logits, _value):
    logits[-1, -1] += 1


def raises(*_):
    raise ValueError("too many rows")


@pytest.mark.parametrize(
    ("spoil", "kinds"),
    [
        (last_bit, set()),
        (last_element, {"batch"}),
        (two_rows_exchanged, {"batch"}),
        (input_changed, {"memory"}),
        (raises, {"crash"}),
    ],
)
def test_what_differs_together_is_judged(spoil, kinds):
    result, _ = check(spoil, max_rows=12, level="textbook")
    assert {finding.kind for finding in result.findings} == kinds


@pytest.mark.parametrize("spoil", [last_element, input_changed, raises])
def test_a_fault_of_the_first_such_call_alone_is_kept(spoil):
    """As that of a workspace which grows too late."""
    turns = iter([spoil])
    result, _ = check(lambda *arrays: next(turns, lambda *_: None)(*arrays), max_rows=12, level="textbook")
    assert result.findings
