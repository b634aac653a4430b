"""The exceptions of the public API."""


class UsageError(ValueError):
    """A bad argument, or a function that cannot be checked as it was described. The program's exit status 2."""


class Unsupported(Exception):  # noqa: N818  (as in the C++ adapter)
    """Raise this in a function under test for a shape that it does not take. Any other exception is a crash."""
