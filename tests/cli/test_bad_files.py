"""A damaged or unsuitable file gets status 2, its name and the cause."""

import io
import json
import os
import re
import struct
from pathlib import Path

import numpy as np
import pytest
from program import BAD_INPUT, PAPER_EXAMPLE, ulpgate


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def header(shape):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
    return file.getvalue()


def npz(save=np.savez, **arrays):
    file = io.BytesIO()
    save(file, **arrays)
    return file.getvalue()


def safetensors(data=bytes(24), **changes):
    text = json.dumps({"x": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]} | changes}).encode()
    return struct.pack("<Q", len(text)) + text + data


def flipped(content, at):
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


SOUND = npy(np.zeros((2, 3), np.float32))
BAD_LOGITS = {
    "empty": (b"", "empty"),
    "text": (b"1,2,3\n4,5,6\n7,8,9\n", "not a .npy file"),
    "cut in the magic": (SOUND[:4], "cut short"),
    "cut in the header": (SOUND[:40], "cut short"),
    "cut in the data": (SOUND[:-1], "cut short"),
    "unknown version": (SOUND[:6] + b"\x09" + SOUND[7:], "version 9"),
    "no shape": (SOUND.replace(b"shape", b"shope"), "damaged"),
    "negative extent": (header((-2, 3)), "damaged"),
    "no rows": (npy(np.zeros((0, 3))), "empty"),
    "one number": (npy(np.float32(1)), "one number"),
    "huge shape": (header((10**9, 10**9)), "limit"),
    "overflowing shape": (header((2**32, 2**32, 4)), "limit"),
    "huge header": (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{}", "limit"),
    "complex": (npy(np.zeros((2, 3), np.complex64)), "<c8"),
    "pickled": (npy(np.array([{}, []], object)), "pickled"),
}


@pytest.mark.parametrize("case", BAD_LOGITS)
def test_bad_logits(case):
    content, cause = BAD_LOGITS[case]
    Path("logits.npy").write_bytes(content)
    ulpgate("check fixed --inputs logits.npy").assert_refused("logits.npy", cause)


NOISE = np.random.default_rng(0).integers(256, size=(40, 500), dtype=np.uint8)  # deflate stores it as it is
BAD_CONTAINERS = {
    "cut.npz": (npz(x=NOISE)[:-30], "cut short"),
    "spoilt.npz": (flipped(npz(np.savez_compressed, x=NOISE), 9000), "damaged"),
    "no-bytes.npz": (re.sub(rb"(?s)(PK\x01\x02.{16}).{4}", rb"\1\0\0\0\0", npz(x=np.ones((2, 3)))), "has no bytes"),
    "empty.npz": (npz(), "no .npy arrays"),
    "several.npz": (npz(a=NOISE, b=NOISE), "'a', 'b'. Choose one, as in --inputs several.npz:a"),
    "two-obvious.npz": (npz(logits=NOISE, scores=NOISE), "'logits', 'scores'"),
    "text.npz": (b"1,2,3\n", "not a .npz file"),
    "cut-header.safetensors": (safetensors()[:30], "cut short"),
    "cut-data.safetensors": (safetensors(bytes(23)), "cut short"),
    "beyond.safetensors": (safetensors(data_offsets=[2**64 - 25, 2**64 - 1]), "cut short"),
    "offsets.safetensors": (safetensors(data_offsets=[0, 20]), "offsets do not fit"),
    "negative.safetensors": (safetensors(shape=[-2, -3]), "damaged"),
    "json.safetensors": (safetensors().replace(b"}}", b"}]"), "damaged"),
    "fp8.safetensors": (safetensors(dtype="F8_E4M3"), "F8_E4M3"),
    "huge-shape.safetensors": (safetensors(shape=[2**32, 2**32]), "limit"),
    "huge-header.safetensors": (struct.pack("<Q", 2**31) + b"{}", "limit"),
    "logits.csv.gz": (b"\x1f\x8b\x08\x00", "gunzip"),
    "logits.h5": (b"\x89HDF\r\n\x1a\n\0\0", "not a .npy, .npz, .safetensors or CSV file"),
}


@pytest.mark.parametrize("name", BAD_CONTAINERS)
def test_bad_containers(name):
    content, cause = BAD_CONTAINERS[name]
    Path(name).write_bytes(content)
    ulpgate("check fixed --inputs", name).assert_refused(name, cause)


def test_a_name_that_is_not_there():
    np.savez("both.npz", logits=NOISE, targets=NOISE)
    np.save("one.npy", NOISE)
    ulpgate("check fixed --inputs both.npz:logit").assert_refused("both.npz:logit", "'logits', 'targets'")
    ulpgate("check fixed --inputs one.npy:logits").assert_refused("one.npy:logits", "no name")


def test_no_folder_to_unpack_in(monkeypatch):
    np.savez_compressed("logits.npz", NOISE)
    monkeypatch.setenv("TMPDIR", "missing")
    ulpgate("check fixed --inputs logits.npz").assert_refused("logits.npz", "missing", "TMPDIR")


def test_a_row_that_is_too_wide_gets_the_limit():
    Path("logits.npy").write_bytes(header((2**28,)))
    os.truncate("logits.npy", 2**30 + 128)  # sparse
    ulpgate("check fixed --inputs logits.npy").assert_refused("logits.npy", f"{2**28} classes", "limit")


@pytest.mark.parametrize("line", ["check fixed --inputs", "report", "replay fixed"])
def test_a_missing_file(line):
    ulpgate(line, "missing.file").assert_refused("missing.file", "No such file")


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
def test_logits_that_are_no_ordinary_file(make):
    make("logits.npy")
    ulpgate("check fixed --inputs logits.npy").assert_refused("logits.npy", "not an ordinary file")


@pytest.mark.parametrize(
    ("op", "targets", "cause"),
    [
        ("cross_entropy", [[0, 1, 2], [3, 4, 0]], "target 4 of row 4 is out of range"),
        ("cross_entropy", [[0, -100, 0], [0, 0, 0]], "--set ignore_index=-100"),
        ("cross_entropy", [[0, 0.5, 0], [0, 0, 0]], "target 0.5 of row 1"),
        ("cross_entropy", [[0, np.nan, 0], [0, 0, 0]], "target nan of row 1"),
        ("cross_entropy", [0, 1], "shape (2)"),
        ("cross_entropy", np.zeros((3, 2), int), "shape (3, 2)"),
        ("cross_entropy", np.zeros((2, 3, 4)), "cross_entropy does not take"),
        ("distillation", np.zeros((2, 3), int), "distillation does not take"),
        ("soft_cross_entropy", np.full((2, 3, 4), -0.25), "label -0.25"),
        (None, np.zeros((2, 3, 4)), "--op"),
    ],
)
def test_targets_that_do_not_fit(op, targets, cause):
    np.save("logits.npy", np.zeros((2, 3, 4)))
    np.save("targets.npy", targets)
    run = ulpgate("check fixed --dtype fp32 --inputs logits.npy --targets targets.npy", f"--op {op}" if op else "")
    run.assert_refused("targets.npy", cause)


BAD_JSON = {
    "empty": ("", "empty"),
    "cut": ('{"schema": 1, "results": [{"impl', "cut short"),
    "foreign": ('{"name": "something else"}', "no result or witness"),
    "newer": ('{"schema": 99, "results": []}', "schema 99"),
    "hollow": ('{"schema": 1, "results": [{}]}', "damaged"),
    "deep": ("[" * 200_000 + "]" * 200_000, "nested too deeply"),
}


@pytest.mark.parametrize("line", ["report", "replay fixed"])
@pytest.mark.parametrize("case", BAD_JSON)
def test_bad_json(line, case):
    content, cause = BAD_JSON[case]
    Path("stored.json").write_text(content)
    ulpgate(line, "stored.json").assert_refused("stored.json", cause)


@pytest.mark.parametrize("line", ["report", "replay fixed"])
def test_an_absurdly_large_json_file_gets_the_limit(line):
    Path("stored.json").touch()
    os.truncate("stored.json", 2**33)  # sparse
    ulpgate(line, "stored.json").assert_refused("stored.json", "limit is 256 MB")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"target": [3]}, "target 3 is out of range"),
        ({"target": [0.5]}, "target 0.5"),
        ({"logits": [1, 2]}, "logits"),
        ({"logits": [{"repeat": 10**15, "value": 0}]}, "limit"),
        ({"rows": 2**32, "classes": 2**32}, "too large"),
        ({"rows": -1}, "'rows'"),
        ({"op": "cross_entrpy"}, "Did you mean 'cross_entropy'?"),
    ],
    ids=str,
)
def test_a_spoilt_witness(change, cause):
    witness = ulpgate("explain standard --json -", PAPER_EXAMPLE).json["input"]
    Path("witness.json").write_text(json.dumps(witness | change))
    ulpgate("replay standard witness.json").assert_refused("witness.json", cause)


def places(node, path=()):
    """The path to each entry of a JSON document; of a list, only to its first."""
    keys = node if isinstance(node, dict) else range(min(len(node), 1)) if isinstance(node, list) else []
    for key in keys:
        yield (*path, key)
        yield from places(node[key], (*path, key))


def test_no_spoilt_entry_of_a_result_crashes_report():
    np.save("logits.npy", [[9.0, -9.0, -9.0]])
    stored = ulpgate("check standard --op cross_entropy --dtype fp32 --inputs logits.npy --json -").out
    paths = list(places(json.loads(stored)))
    assert len(paths) > 80
    for *parents, key in paths:
        for spoilt in (None, 2**63):
            node = document = json.loads(stored)
            for parent in parents:
                node = node[parent]
            node[key] = spoilt
            Path("result.json").write_text(json.dumps(document))
            run = ulpgate("report result.json")
            if run.status == BAD_INPUT:
                run.assert_refused("result.json")
            else:
                assert (run.status, run.err) == (1, ""), (parents, key, spoilt)
