"""What release 0.1.0 wrote, or was built on, works whole in every later one. Its files are never written again."""

import json
import math
import shutil
import signal
import struct
from pathlib import Path

import pytest
from program import FINDINGS, PASSED, PLUGINS, ROOT, check, findings, read_json, slow_case, ulpgate, wait_until

RELEASED = ROOT / "tests" / "data" / "released" / "0.1.0"
ENTRIES = Path("corpus", "cross_entropy-fp32")

RECORDER = """
import json
import functions

def loss(logits, targets, ignore_index=-100, label_smoothing=0.0, weight=None):
    call = [logits.tolist(), targets.tolist(), ignore_index, label_smoothing, [] if weight is None else weight.tolist()]
    with open("calls", "a") as calls:
        print(json.dumps(call), file=calls)
    return functions.loss(logits, targets, ignore_index, label_smoothing, weight)
"""


@pytest.fixture(autouse=True)
def released_files(own_folder):
    shutil.copytree(RELEASED, ".", dirs_exist_ok=True)


def lost(old, new, place=""):
    """The places in `old` whose value `new` does not have. It may have more keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        inside = (lost(old[key], new[key], f"{place}/{key}") if key in new else [f"{place}/{key}"] for key in old)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        inside = (lost(item, new[k], f"{place}/{k}") for k, item in enumerate(old))
    else:
        return [] if old == new else [place]
    return [found for places in inside for found in places]


@pytest.mark.parametrize("path", sorted((RELEASED / "results").iterdir()), ids=lambda path: path.stem)
def test_a_result_comes_back_whole(path):
    old = read_json(path)["results"]
    run = ulpgate("report", path, "--json - --html report.html --junit junit.xml --markdown summary.md")
    assert run.status == (FINDINGS if any(result["status"] == "fail" for result in old) else PASSED)
    assert lost(old, run.results) == []


@pytest.mark.parametrize("path", sorted((RELEASED / "witnesses").iterdir()), ids=lambda path: path.stem)
def test_a_witness_replays_to_its_finding(path):
    old = read_json(path)
    run = ulpgate("replay", old["implementation"], path, "--json -")
    assert run.status == FINDINGS
    (new,) = (f for f in run.result["findings"] if (f["kind"], f["output"]) == (old["kind"], old["output"]))
    assert lost(old["witness"], new["witness"]) == []


def call_in(entry):
    """As the recorder writes it, by the format that the release's manual gives."""
    rest = entry.removeprefix(b"ulpgate corpus 1\n")

    def take(layout):
        nonlocal rest
        taken, rest = struct.unpack_from(layout, rest), rest[struct.calcsize(layout) :]
        return taken

    def runs(code, size):
        numbers = []
        while len(numbers) < size:
            count, number = take("<I" + code)
            numbers += [number] * count
        return numbers

    rows, classes = take("<II")
    logits, targets, _ = runs("d", rows * classes), runs("q", rows), runs("d", rows)
    ignored, smoothing = take("<dd88x")[:2] if rest else (-100, 0.0)
    weight = runs("d", classes) if rest else []
    by_row = [logits[row * classes : (row + 1) * classes] for row in range(rows)]
    return json.dumps([by_row, targets, -100 if math.isinf(ignored) else int(ignored), smoothing, weight])


def test_every_corpus_entry_reaches_the_function_with_its_options(start):
    entries = [path.read_bytes() for path in ENTRIES.iterdir()]
    Path("recorder.py").write_text(RECORDER)
    flags = "--op cross_entropy --dtype fp32 --framework numpy --level textbook --jobs 1 --corpus corpus --time inf"
    campaign = start("fuzz recorder.py:loss", flags, "--json -")
    assert wait_until(lambda: len(list(ENTRIES.iterdir())) > len(entries))
    campaign.send_signal(signal.SIGINT)
    (result,) = json.loads(campaign.communicate()[0])["results"]
    assert result["search"]["entries_loaded"] == len(entries)
    assert set(map(call_in, entries)) <= set(Path("calls").read_text().splitlines())


@pytest.mark.parametrize(
    ("op", "dtype"),
    [
        ("cross_entropy", "fp32"),
        slow_case("cross_entropy", "bf16"),
        slow_case("log_softmax", "fp32"),
        slow_case("log_softmax", "bf16"),
        slow_case("kl_divergence", "fp32"),
        ("kl_divergence", "bf16"),
    ],
)
def test_a_baseline_passes_the_kernel_that_it_was_recorded_on(op, dtype):
    (entry,) = (c for c in read_json("standard-baseline.json")["checks"] if (c["op"], c["dtype"]) == (op, dtype))
    run = check("standard --op", op, "--dtype", dtype, "--baseline standard-baseline.json")
    assert (run.status, findings(run.result)) == (PASSED, set())
    recorded, allowed = (
        {(f["kind"], f["output"]) for f in some} for some in (entry["findings"], run.result["allowed"])
    )
    assert recorded <= allowed


def test_a_baseline_accepts_its_known_crash():
    flags = "--op softmax --dtype fp32 --level textbook --baseline function-baseline.json"
    run = check("functions.py:softmax_refuses_masks", flags)
    assert run.status == PASSED
    assert [(f["kind"], f["standing"]) for f in run.result["allowed"]] == [("crash", "known")]


def test_a_configuration_asks_for_what_it_did():
    run = ulpgate("check")
    assert run.status == PASSED, run.out + run.err
    asked = ("implementation", "op", "dtype", "device", "reduction", "options", "varied", "classes", "plan")
    old = [
        {key: result[key] for key in asked if key in result}
        for result in read_json("results/configured.json")["results"]
    ]
    assert lost(old, read_json("out/result.json")["results"]) == []
    written = {"result.json", "report.html", "junit.xml", "summary.md", "witnesses", "reproducers"}
    assert {path.name for path in Path("out").iterdir()} == written


@pytest.mark.parametrize("name", ["released", "released_promises"])
def test_a_plugin_on_the_old_header_passes(name):
    run = check(PLUGINS / f"{name}.so")
    assert (run.status, run.result["version"], run.result["varied"]) == (PASSED, "0.1", ["ignore_index"])
