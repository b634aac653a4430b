"""The example workflow is one that GitHub takes, and its checking step works on the example configuration."""

import shutil
from pathlib import Path

import pytest
import yaml
from program import BUILD, PASSED, ROOT, shell

WORKFLOW = ROOT / "examples" / "github-workflow.yml"


def test_actionlint_takes_it():
    actionlint = BUILD / "conda" / "bin" / "actionlint"
    if not actionlint.exists():
        pytest.skip("actionlint comes from conda-forge, and there is no micromamba")
    run = shell(f"'{actionlint}' '{WORKFLOW}'")
    assert run.status == 0, run.out + run.err


@pytest.mark.full
def test_its_checking_step_passes_once_the_baseline_is_recorded(monkeypatch):
    steps = yaml.safe_load(WORKFLOW.read_text())["jobs"]["check"]["steps"]
    (script,) = (step["run"] for step in steps if step.get("name") == "Check")
    shutil.copy(ROOT / "examples" / "ulpgate.toml", ".")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    assert shell("ulpgate check --update-baseline").status == PASSED
    run = shell(script)
    assert run.status == PASSED, run.out + run.err
    assert "::notice" in run.out
    assert "cross_entropy" in Path("summary.md").read_text().replace("\\", "")
    assert {file.name for file in Path("ulpgate-reports").iterdir()} == {"report.html", "junit.xml", "results.json"}
