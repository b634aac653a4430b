"""Real results for the tests of reports, and the means to vary them and to report on them."""

import copy
import functools
import json
from pathlib import Path

from program import BAD_INPUT, NUMERIC, check, ulpgate

ODD_NAMES = [
    "</script><script>document.title='run'</script><!--<script>",
    "<img src=x onerror=\"document.title='run'\">&amp;]]>",
    'it\'s "mine" {{data}} {0} %0A %25',
    "a\n::error::b\r# c",
    "a|b\\|c\\",
    "`a`` ```b`",
    "**a** [b](c) www.example.com @d :smile: $e$",
    "a::b,c=d größe \U0001d465",
]


@functools.cache
def _checked(*words, variant=None):
    return check(*words, variant=variant).result


def checked(name, op="cross_entropy", dtype="fp32", **changes):
    return {**copy.deepcopy(_checked(name, "--op", op, "--dtype", dtype)), **changes}


def buggy(**changes):
    """It mishandles masks, and passes otherwise."""
    result = _checked(NUMERIC, "--level textbook", variant="online-without-masks")
    return {**copy.deepcopy(result), "implementation": "./masks.so", **changes}


def unavailable():
    return checked("paper", "logsumexp")


def against_baseline(**changes):
    """Its collapse is known, its zero-sum is new, and one finding is mended."""
    result = checked("standard", mended=["the mask finding"], **changes)
    for finding in result["findings"]:
        finding.update({"standing": "known"} if finding["kind"] == "collapse" else {"standing": "new", "news": "worse"})
    return result


def named(name):
    """A result with this text wherever a user's text can stand."""
    result = against_baseline(implementation=name, version=name, device=name, hint=name, replacement=name)
    result["mended"] = [name]
    result["findings"][-1].update(detail=name, news=name)
    return result


def spelt_out(name):
    """As reports show a name on one line."""
    return name.replace("\n", "\\x0a").replace("\r", "\\x0d")


def report(results, *flags):
    Path("stored.json").write_text(json.dumps({"schema": 1, "results": results}))
    run = ulpgate("report stored.json", *flags)
    assert run.status != BAD_INPUT, run.err
    return run
