"""The curves that reports plot."""

import pytest
from program import NUMERIC, UNRULY, check, explain
from stored import checked


def test_a_point_of_a_curve_is_what_explain_says_of_its_call():
    curve = checked("standard")["margin_curve"]
    at = curve["x"].index(12)
    gradient = explain("standard --op cross_entropy --dtype fp32 --logits=12,0 --target 0").json["gradient"]
    assert curve["ulp"][at] == pytest.approx(gradient["ulp"][0], rel=1e-3)
    for level in ("textbook", "strict"):
        assert curve["ulp"][at] / curve[level][at] == pytest.approx(gradient[f"over_{level}"][0], rel=1e-3)


def test_the_width_curve_shows_where_a_narrow_sum_goes_wrong():
    curve = check(NUMERIC, "--level textbook", variant="narrow-accumulator").result["width_curve"]
    fails = [ulps > allowed for ulps, allowed in zip(curve["ulp"], curve["textbook"], strict=True)]
    assert (curve["x"][-1], fails[-1]) == (50257, True)


def test_the_width_curve_leaves_out_the_widths_that_are_declined():
    assert check(UNRULY, "--dtype fp32", variant="unsupported-shapes").result["width_curve"]["x"] == [2]
