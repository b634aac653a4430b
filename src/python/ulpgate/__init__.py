"""Verifies softmax and cross-entropy code against MPFR. See docs/python.md."""

from ._api import assert_passes, check, explain
from ._errors import Unsupported, UsageError
from ._exact import Exact, exact
from ._program import get_include
from ._report import Finding, Report, Result, Witness

__all__ = [
    "Exact",
    "Finding",
    "Report",
    "Result",
    "Unsupported",
    "UsageError",
    "Witness",
    "assert_passes",
    "check",
    "exact",
    "explain",
    "get_include",
]
