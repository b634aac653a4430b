"""The manual's commands run as they are printed, only for less long, and its links lead somewhere."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from program import EXAMPLE, FINDINGS, PASSED, QUICK_FP32, ROOT, read_json, shell, slow_case, ulpgate
from safetensors.numpy import save_file

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SURVEYS = sorted((ROOT / "results").glob("*.md"))
TUTORIAL = ROOT / "docs" / "tutorial.md"
QUICK_PAGES = {"plugins"}
SHARDS = 8

MY_LOSS = """
import torch

def loss(logits, targets):
    return torch.nn.functional.cross_entropy(logits, targets)

def fused(hidden, weight, targets):
    return loss(hidden @ weight.T, targets)
"""
MY_ATTENTION = """
import torch

def attention(query, key, value):
    return torch.nn.functional.scaled_dot_product_attention(query, key, value)
"""
# Placeholders, and the examples whose libraries ./dev does not install.
NOT_RUN = re.compile("IMPL|RESULT|megatron_loss|cut_loss")


def commands(page):
    text = page.read_text().replace("\\\n", "")
    lines = re.findall(r"^    (?:\.venv/bin/|build/bin/)?((?:ulpgate|g\+\+|mkdir|cp) .*)$", text, re.MULTILINE)
    return [re.sub(r" {3,}[a-z#].*", "", line) if not re.search(r" {3,}-", line) else line for line in lines]


def shortened(line):
    line = re.sub(r"--time \d+| --effort deep| --device cuda", "", line).replace("tcp://HOST:8786", "local")
    if re.match(r"ulpgate check \S+\.cu$", line):
        line += " --emulate --max-rows 3 --max-classes 300"
    if line.startswith("ulpgate check") and "--inputs" not in line:
        line += " --effort quick" + ("" if "--dtype" in line else " --dtype fp32")
    return line + {"fuzz": " --time 1", "sweep": " --shard 1/10000"}.get(line.split()[1], "")


@pytest.fixture
def users_folder(monkeypatch):
    for folder in ("examples", "include"):
        Path(folder).symlink_to(ROOT / folder)
    Path("my_loss.py").write_text(MY_LOSS)
    Path("my_attention.py").write_text(MY_ATTENTION)
    Path("ulpgate.toml").write_text(re.search(r"```toml\n(.*?)```", (ROOT / "docs/ci.md").read_text(), re.DOTALL)[1])
    shutil.copy(EXAMPLE, "libmine.so")
    logits = np.random.default_rng(0).normal(size=(2, 3, 5)).astype(np.float32)
    save_file({"logits": logits, "targets": np.array([[0, 4, -100], [1, 2, 3]])}, "batch.safetensors")
    ulpgate("check upcast", QUICK_FP32, "--json theirs.json")
    shutil.copy("theirs.json", "result.json")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    monkeypatch.setenv("TRITON_INTERPRET", "1")


@pytest.mark.usefixtures("users_folder")
@pytest.mark.parametrize(
    "page",
    [
        slow_case(page, id=page.stem, quick=page.stem in QUICK_PAGES)
        for page in PAGES
        if any("IMPL" not in line for line in commands(page))
    ],
)
def test_a_pages_commands_run(page):
    for line in (shortened(line) for line in commands(page) if not NOT_RUN.search(line)):
        for shard in range(SHARDS if "$I" in line else 1):
            run = shell(f"I={shard}; {line}")
            assert run.status in ((PASSED, FINDINGS) if line.startswith("ulpgate") else (PASSED,)), (line, run)


def as_pattern(shown):
    """`...` stands for any text. A fraction, and so the spacing of its column, may differ between processors."""
    pieces = [re.split(r" *-?\d+\.\d+", piece) for piece in re.split(r" ?\.\.\.\n?", shown)]
    return "(?s:.*)".join(r" *-?\d+\.\d+".join(map(re.escape, piece)) for piece in pieces)


@pytest.mark.parametrize("page", [TUTORIAL, slow_case(PAGES[0])], ids=lambda page: page.stem)
def test_a_reader_who_follows_the_page_sees_what_it_shows(page):
    """A block that starts with a file's name in a comment is saved, and a console block is typed."""
    statuses = set()
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL):
        if language != "console":
            Path(re.match(r"# (\S+)\n", block)[1]).write_text(block)
            continue
        for line, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block, re.MULTILINE):
            run = shell(line)
            assert re.fullmatch(as_pattern(shown), run.out), f"$ {line}\n{run.out}{run.err}"
            assert run.status == (FINDINGS if re.search("^FAIL", run.out, re.MULTILINE) else PASSED), line
            statuses.add(run.status)
    assert statuses == {PASSED, FINDINGS}


def test_every_flag_of_a_command_in_the_manual_is_in_its_help():
    typed = [line for page in PAGES for line in re.findall(r"^\$ (.*)", page.read_text(), re.MULTILINE)]
    printed = [line for page in PAGES for line in commands(page)]
    lines = [line.split() for line in typed + printed if line.startswith("ulpgate")]
    helps = {name: ulpgate(name, "--help").out for name in {words[1] for words in lines}}
    assert len(helps) == 7
    for _, name, *words in lines:
        assert set(re.findall(r"--[a-z-]+", " ".join(words))) <= set(re.findall(r"--[a-z-]+", helps[name]))


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [*PAGES, *SURVEYS, ROOT / "CHANGELOG.md"], ids=lambda page: str(page.relative_to(ROOT))
)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), (file, anchor)


def test_the_pages_that_the_source_names_exist():
    folders = ("bench", "cmake", "examples", "fuzz", "include", "oracles", "properties", "reports", "src")
    sources = [path for folder in folders for path in (ROOT / folder).rglob("*.*") if path.suffix != ".pyc"]
    texts = (path.read_text(errors="replace") for path in sources if path.is_file())
    named = {link for text in texts for link in re.findall(r"(?<![\w/])(docs/[\w-]+\.md)#?([\w-]*)", text)}
    assert named
    for file, anchor in named:
        assert (ROOT / file).exists(), file
        assert not anchor or anchor in anchors(ROOT / file), (file, anchor)


def test_each_kind_of_finding_has_the_section_that_its_report_points_to():
    kinds = read_json(ROOT / "docs" / "results.schema.json")["$defs"]["kind"]["enum"]
    assert set(kinds) <= anchors(ROOT / "docs" / "findings.md")


def test_each_plugin_flag_is_in_the_manual():
    flags = re.search(r"enum ulpgate_flags \{(.*?)\};", (ROOT / "include/ulpgate/plugin.h").read_text(), re.DOTALL)[1]
    listed = re.findall(r"^\| `(ULPGATE_\w+)` ", (ROOT / "docs" / "plugins.md").read_text(), re.MULTILINE)
    assert set(listed) == set(re.findall(r"ULPGATE_\w+", flags))


def test_the_readme_lists_every_page():
    assert all(f"(docs/{page.name})" in PAGES[0].read_text() for page in PAGES[1:])
