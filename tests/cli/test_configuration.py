"""A bare `ulpgate check` runs the checks that ulpgate.toml or pyproject.toml lists."""

from pathlib import Path

import pytest
from program import FINDINGS, PASSED, read_json, ulpgate

# A file of two rows makes each check instant.
LISTED = """\
inputs = "rows.csv"
dtype = "fp32"

[[check]]
implementation = "standard"
op = ["softmax", "cross_entropy"]
level = "textbook"

[[check]]
implementation = "fixed"
op = "cross_entropy"
dtype = ["bf16", "fp64"]
set = { label_smoothing = 0.1 }
"""
CHECKS = [
    ("standard", "softmax", "fp32"),
    ("standard", "cross_entropy", "fp32"),
    ("fixed", "cross_entropy", "bf16"),
    ("fixed", "cross_entropy", "fp64"),
]
ONE = '[[check]]\nimplementation = "fixed"\n'


@pytest.fixture(autouse=True)
def project():
    Path(".git").mkdir()
    Path("rows.csv").write_text("17,0\n1,2\n")


def checked(*flags):
    run = ulpgate("check --json -", *flags)
    assert run.status == PASSED, run.err
    return sorted((r["implementation"], r["op"], r["dtype"]) for r in run.results)


def test_every_listed_check_is_run_with_its_own_settings():
    Path("ulpgate.toml").write_text(LISTED)
    assert checked() == sorted(CHECKS)
    results = ulpgate("check --json -").results
    assert [r.get("options", {}).get("label_smoothing") for r in results] == [None, None, 0.1, 0.1]


def test_pyproject_holds_the_same_under_tool_ulpgate():
    section = "[tool.ulpgate]\n" + LISTED.replace("[[check]]", "[[tool.ulpgate.check]]")
    Path("pyproject.toml").write_text(f'[project]\nname = "mine"\n\n{section}\n[tool.ruff]\nline-length = 100\n')
    assert checked() == sorted(CHECKS)


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-8", "\r\n")])
def test_a_file_that_windows_has_saved_reads_the_same(encoding, newline):
    Path("ulpgate.toml").write_text("# Größe\n" + LISTED.rstrip(), encoding=encoding, newline=newline)
    assert checked() == sorted(CHECKS)


def test_typed_flags_choose_among_the_checks_and_override_their_settings():
    Path("ulpgate.toml").write_text(LISTED)
    assert checked("--op softmax") == CHECKS[:1]
    assert ulpgate("check --level strict").status == FINDINGS
    ulpgate("check --op jsd").assert_refused("none of its checks")


def test_listed_paths_start_at_the_file_and_typed_ones_where_they_are_typed(monkeypatch):
    Path("ulpgate.toml").write_text('baseline = "known.json"\njunit = "junit.xml"\n' + LISTED)
    Path("src/deep").mkdir(parents=True)
    Path("src/pyproject.toml").write_text('[project]\nname = "part"\n')
    monkeypatch.chdir("src/deep")
    assert ulpgate("check --level strict --update-baseline --json here.json").status == PASSED
    assert len(read_json("here.json")["results"]) == len(CHECKS)
    assert read_json("../../known.json")["checks"]
    assert Path("../../junit.xml").exists()
    assert ulpgate("check --level strict").status == PASSED


def test_the_search_ends_at_the_repositorys_root(monkeypatch):
    Path("ulpgate.toml").write_text(LISTED)
    Path("inner/.git").mkdir(parents=True)
    monkeypatch.chdir("inner")
    ulpgate("check").assert_refused("ulpgate.toml")
    assert checked("--config ../ulpgate.toml") == sorted(CHECKS)


def test_a_named_implementation_ignores_the_file():
    Path("ulpgate.toml").write_text("not TOML")
    assert checked("fixed --op softmax --dtype fp16 --inputs rows.csv") == [("fixed", "softmax", "fp16")]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (ONE + 'levl = "strict"\n', 3, "Did you mean 'level'?"),
        (ONE + 'op = "softmax"\nlevel = "textbok"\n', 4, "Did you mean 'textbook'?"),
        (ONE + 'op = "softmax"\nset = { label_smoothing = 0.1 }\n', 4, "softmax has no label_smoothing"),
        (ONE + "set = { temperature = 0 }\n", 3, "temperature"),
        (ONE + 'baseline = "known.json"\n', 3, "above the first check"),
        (ONE + "seed = [1, 2]\n", 3, "one value"),
        (ONE + 'huge = "yes"\n', 3, "true or false"),
        (ONE + "op = softmax\n", 3, ""),
        (ONE + "max-ulp = 3\nmax_ulp = 4\n", 4, "twice"),
        (ONE + '\n[[check]]\nop = "softmax"\n', 4, "names no implementation"),
        ("version = 2\n" + ONE, 1, "version 1"),
        ('[[checks]]\nimplementation = "fixed"\n', 1, "Did you mean 'check'?"),
    ],
)
def test_a_mistake_is_named_with_its_line(text, line, cause):
    Path("ulpgate.toml").write_text(text)
    ulpgate("check").assert_refused(f"ulpgate.toml: line {line}: ", cause)


def test_a_mistake_in_a_later_check_stops_the_run_before_it_starts():
    Path("ulpgate.toml").write_text(LISTED + '[[check]]\nimplementation = "./missing.so"\n')
    ulpgate("check").assert_refused("missing.so")


@pytest.mark.parametrize(
    ("content", "cause"), [(b"", "lists no check"), (ONE.encode("utf-16"), "UTF-8"), (b"[check]\n", "[[check]]")]
)
def test_a_file_with_no_check_to_read_is_refused(content, cause):
    Path("ulpgate.toml").write_bytes(content)
    ulpgate("check").assert_refused("ulpgate.toml", cause)


def test_effort_and_seed_pass_over_a_check_of_saved_logits():
    Path("ulpgate.toml").write_text('effort = "deep"\n' + LISTED)
    assert ulpgate("check --effort quick --seed=3").status == PASSED


def test_checks_that_share_an_entry_of_the_baseline_are_both_recorded():
    Path("right.csv").write_text("0\n0\n")
    Path("wrong.csv").write_text("1\n0\n")
    checks = "".join(f'[[check]]\nimplementation = "standard"\ntargets = "{x}.csv"\n' for x in ("right", "wrong"))
    shared = 'baseline = "known.json"\ninputs = "rows.csv"\nop = "cross_entropy"\ndtype = "fp32"\n'
    Path("ulpgate.toml").write_text(shared + checks)
    assert ulpgate("check --update-baseline").status == PASSED
    assert read_json("known.json")["checks"]
    assert ulpgate("check").status == PASSED
