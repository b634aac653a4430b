"""`@pytest.mark.in_turn("dtype")`: of a test's long cases, each combination of the other parameters gets one dtype."""

import itertools
import zlib


def passed_over(items):
    """The values go round, from a place that differs from test to test. So a family of tests covers more pairs."""
    marked = [item for item in items if item.get_closest_marker("in_turn") and item.get_closest_marker("full")]
    for function, cases in itertools.groupby(marked, lambda item: item.nodeid.partition("[")[0]):
        groups = {}
        for case in cases:
            (name,) = case.get_closest_marker("in_turn").args
            others = dict(case.callspec.params)
            del others[name]
            groups.setdefault(repr(others), []).append(case)
        for turn, group in enumerate(groups.values(), zlib.crc32(function.encode())):
            del group[turn % len(group)]
            yield from group
