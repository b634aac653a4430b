"""Holds a result's findings against the library itself. As a program, it takes a file of results."""

import math
import os
import subprocess
import sys
from pathlib import Path

import direct
import numpy as np
from program import BUILD, ROOT, numbers, read_json

# The libraries' own switches for what --isa chooses.
_ONEDNN = {"sse4": "SSE41", "avx2": "AVX2", "avx512": "AVX512_CORE", "avx512-bf16": "AVX512_CORE_BF16"}
_ATEN = {"baseline": "default", "avx2": "avx2", "avx512": "avx512"}


def call_in(witness):
    keys = {"logits", "upstream", "labels", "teacher"} & witness.keys()
    arrays = {key: np.reshape(numbers(witness[key]), (witness["rows"], -1)) for key in keys}
    return {**arrays, "target": np.array(numbers(witness["target"]), int)} if "target" in witness else arrays


def same(a, b, tolerance=0.0):
    return (math.isnan(a) and math.isnan(b)) or math.isclose(a, b, rel_tol=tolerance, abs_tol=tolerance and 1e-300)


def directly(result, found):
    """What the library gives for a finding's element, and what is right."""
    call, place = call_in(found["witness"]), (found["output"], found["row"], found["column"])
    subject = (result["implementation"], result["op"], result["dtype"])
    got = direct.got(*subject, {**call, "device": result["device"].split()[0]}, *place)
    return got, float(direct.exact(result["op"], call, *place))


def assert_no_finding_is_false(result):
    """The library itself gives the number that it is accused of, and the right one is as stated."""
    for found in result["findings"]:
        assert "got" in found, found
        got, exact = directly(result, found)
        assert same(got, float(found["got"])), (got, found)
        assert same(exact, float(found["exact"]), 1e-12), (exact, found)


def assert_it_came_back(replay, stored):
    if same(directly(replay, stored)[0], float(stored["got"])):
        assert stored["output"] in {found["output"] for found in replay["findings"]}, stored


def in_a_new_process(path):
    """For a library that must be told something before it is loaded. The results must all be of one run."""
    first = read_json(path)["results"][0]
    isa = dict(zip(first["flags"][::2], first["flags"][1::2], strict=True)).get("--isa")
    folders = [str(ROOT / "bench"), os.environ.get("PYTHONPATH", "")]
    settings = {"PYTHONPATH": os.pathsep.join(folders), "TRITON_INTERPRET": str(int("interpreter" in first["device"]))}
    settings |= {"ONEDNN_MAX_CPU_ISA": _ONEDNN[isa]} if isa in _ONEDNN else {}
    settings |= {"ATEN_CPU_CAPABILITY": _ATEN[isa]} if isa in _ATEN else {}
    if (libraries := BUILD / "lib" / "ulpgate" / f"{first['implementation']}.libs").exists():
        settings["LD_LIBRARY_PATH"] = str(libraries)
    done = subprocess.run([sys.executable, __file__, path], env=os.environ | settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]


if __name__ == "__main__":
    for each in read_json(Path(sys.argv[1]))["results"]:
        assert_no_finding_is_false(each)
        if "replay_of" in each:
            assert_it_came_back(each, each["replay_of"])
