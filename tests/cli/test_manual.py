"""The manual's commands run as they are printed, only for less long, and its links lead somewhere."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from program import EXAMPLE, FINDINGS, PASSED, QUICK_FP32, ROOT, shell, ulpgate
from safetensors.numpy import save_file

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
QUICK_PAGES = {"plugins"}
SHARDS = 8

MY_LOSS = """
import torch

def loss(logits, targets):
    return torch.nn.functional.cross_entropy(logits, targets)
"""


def commands(page):
    text = page.read_text().replace("\\\n", "")
    lines = re.findall(r"^    (?:\.venv/bin/|build/bin/)?((?:ulpgate|g\+\+|cp) .*)$", text, re.MULTILINE)
    return [re.sub(r" {3,}[a-z#].*", "", line) if not re.search(r" {3,}-", line) else line for line in lines]


def shortened(line):
    line = re.sub(r"--time \d+| --effort deep| --device cuda", "", line).replace("tcp://HOST:8786", "local")
    if line.startswith("ulpgate check") and "--inputs" not in line:
        line += " --effort quick" + ("" if "--dtype" in line else " --dtype fp32")
    return line + {"fuzz": " --time 1", "sweep": " --shard 1/10000"}.get(line.split()[1], "")


@pytest.fixture
def users_folder(monkeypatch):
    for folder in ("examples", "include"):
        Path(folder).symlink_to(ROOT / folder)
    Path("my_loss.py").write_text(MY_LOSS)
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
        pytest.param(page, id=page.stem, marks=() if page.stem in QUICK_PAGES else pytest.mark.full)
        for page in PAGES
        if any("IMPL" not in line for line in commands(page))
    ],
)
def test_a_pages_commands_run(page):
    for line in (shortened(line) for line in commands(page) if "IMPL" not in line and "RESULT" not in line):
        for shard in range(SHARDS if "$I" in line else 1):
            run = shell(f"I={shard}; {line}")
            assert run.status in ((PASSED, FINDINGS) if line.startswith("ulpgate") else (PASSED,)), (line, run)


def test_every_flag_of_a_command_in_the_manual_is_in_its_help():
    lines = [line.split() for page in PAGES for line in commands(page) if line.startswith("ulpgate")]
    helps = {name: ulpgate(name, "--help").out for name in {words[1] for words in lines}}
    assert len(helps) == 7
    for _, name, *words in lines:
        assert set(re.findall(r"--[a-z-]+", " ".join(words))) <= set(re.findall(r"--[a-z-]+", helps[name]))


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), (file, anchor)


def test_the_readme_lists_every_page():
    assert all(f"(docs/{page.name})" in PAGES[0].read_text() for page in PAGES[1:])
