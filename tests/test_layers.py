"""Includes run one way, as docs/architecture.md draws it."""

import re

import pytest
from program import ROOT

# Each may include itself, the installed headers, and all that the layers named here may.
BELOW = {
    "include/ulpgate": [],
    "src/implementations": ["src/dropins"],
    "src/dropins": [],
    "src/support": [],
    "src/core": ["src/support"],
    "oracles": ["src/core"],
    "src/emulation": ["src/support"],
    "src/runner": ["src/core", "src/emulation"],
    "reports": ["src/core"],
    "properties": ["oracles"],
    "fuzz": ["properties"],
    "src/inputs": ["properties"],
    "src/engine": ["fuzz", "src/inputs", "src/runner", "reports"],
    "src/cli": ["src/engine"],
}


def within_reach(layer):
    return {layer}.union(*map(within_reach, BELOW[layer]))


@pytest.mark.parametrize("layer", BELOW)
def test_a_layer_includes_only_those_below_it(layer):
    forbidden = tuple(f"{other}/" for other in BELOW.keys() - within_reach(layer))
    sources = [path for path in (ROOT / layer).rglob("*") if path.suffix in (".cpp", ".hpp", ".inl", ".cu", ".cuh")]
    included = [(path.name, name) for path in sources for name in re.findall(r'#include "(.+)"', path.read_text())]
    assert included
    assert [(source, name) for source, name in included if name.startswith(forbidden)] == []
