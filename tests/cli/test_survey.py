"""The vendor survey, on two libraries that are quick to check."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import reproduce
from program import ROOT, offered, read_json
from survey import bugs, page, runs

SUMMARY = r"(\d+) bugs with (\d+) distinct causes"


def survey(*words):
    line = [sys.executable, "-m", "survey", *words, "--folder", "survey", "--page", "page.md"]
    return subprocess.run(line, capture_output=True, text=True, check=False)


@pytest.fixture(autouse=True)
def _search_path(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", f"{ROOT}/bench:{ROOT}/tests/support")


@pytest.mark.full
def test_each_bug_of_the_page_has_a_reproducer_that_shows_it():
    offered("ggml"), offered("xnnpack")
    done = survey("ggml", "xnnpack")
    assert done.returncode == 0, done.stderr
    written = Path("page.md").read_text()
    assert "In 2 libraries" in written
    assert Path("survey/report.html").exists()
    found = bugs.sort_out(read_json("survey/results/ggml.json")["results"])
    assert {folder.name for folder in Path("survey/bugs").iterdir()} >= {bug.name for bug in found}
    for bug in found:
        assert f"| {bug.name} |" in written
        (program,) = Path("survey/bugs", bug.name).absolute().glob("reproducer.*")
        report = program.with_name("report.md").read_text()
        assert program.read_text() in report
        assert "WRONG\n```" in report
        assert reproduce.run(program, implementation="ggml").is_wrong


def test_only_a_librarys_finding_at_textbook_is_a_bug_and_none_is_dropped():
    def result(name, *findings):
        found = [{"kind": k, "level": level, "output": "value", "witness": {"classes": 2}} for k, level in findings]
        return {"implementation": name, "op": "cross_entropy", "dtype": "fp32", "findings": found}

    results = [
        result("ggml", ("mask", "textbook"), ("collapse", "strict"), ("crash", "textbook")),
        result("paper", ("mask", "textbook")),
    ]
    assert [(bug.name, bool(bug.cause)) for bug in bugs.sort_out(results)] == [
        ("ggml-zero-label", True),
        ("ggml-cross_entropy-crash", False),
    ]


def test_the_manual_counts_the_bugs_and_no_limit():
    manual = (ROOT / "results" / "vendors.md").read_text()
    described = {bug.name: bug for bug in bugs.described()}

    def listed(heading):
        section = manual.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
        rows = [line[2:].split(" | ") for line in section.splitlines() if line.startswith("|")][2:]
        assert all(described[name].what == what for name, _, what, *_ in rows)
        return [described[name] for name, *_ in rows]

    counted = listed("Bugs")
    assert not any(bug.limit for bug in counted)
    assert all(bug.limit for bug in listed("Limits"))
    counts = str(len(counted)), str(len({bug.cause for bug in counted}))
    assert re.search(r"(\d+) bugs go .* (\d+) different", manual).groups() == counts
    assert re.search(SUMMARY, (ROOT / "README.md").read_text()).groups() == counts


def test_the_summary_has_the_counts_of_both_surveys():
    summary = (ROOT / "docs" / "vendors.md").read_text()
    for name in ("vendors.md", "matrix-vendors.md"):
        tally = re.search(
            r"In (\d+) libraries, (\d+) bugs go .* (\d+) different", (ROOT / "results" / name).read_text()
        )
        bug_count, causes, libraries = re.search(rf"results/{name}.* {SUMMARY}, in (\d+) libraries", summary).groups()
        assert (libraries, bug_count, causes) == tally.groups()


@pytest.mark.full
@pytest.mark.parametrize("bug", [bug for bug in bugs.described() if bug.example], ids=lambda bug: bug.name)
def test_an_example_gives_what_the_manual_says(bug):
    name = bug.implementations[0]
    offered(name)
    manual = (ROOT / "results" / "vendors.md").read_text()
    (result,) = runs.replay(name, bug.example)
    if f"| `{name}` | {runs.LIBRARIES[name]} {result['version']} |" not in manual:
        pytest.skip(f"the manual has another version than {result['version']}")
    bugs.run_example(bug)
    assert bug.shown
    assert " | ".join(page.cells(bug)[2:]) in manual


def test_an_unknown_name_is_refused():
    done = survey("nonesuch")
    assert done.returncode == 2
    assert "no nonesuch" in done.stderr
    assert not Path("page.md").exists()
