"""Writes each bug's reproducer, and for one on ordinary or masked inputs a report for its library's tracker."""

import contextlib
import shutil
import tempfile
from pathlib import Path

import reproduce

from .bugs import Bug
from .page import cells
from .runs import LIBRARIES, SurveyError

_REPORT = """\
# {op}: {what}

For {call}, the result is {got}, and should be {exact}. It was seen in {formats}.

## To reproduce

This program needs only {library}, and exits with status 1 while the result is wrong.

```{language}
{program}```

It prints:

```
{printed}```

## Expected

{expected}

## Environment

{library} {version}, on {device}, {processor}.
{earlier}"""
_EXACT = (
    "The exact result was computed with MPFR, and again with mpmath. The program allows all the rounding errors that "
    "the usual formula can have in this format."
)


def _report(bug: Bug, program: Path) -> str:
    result, finding = bug.plainest
    shown = reproduce.run(program, implementation=result["implementation"])
    if not shown.is_wrong:
        raise SurveyError(f"the reproducer of {bug.name} does not show it")
    _, where, what, call, got, exact = cells(bug)
    links = "".join(f"- {url}\n" for url in (*bug.reported, *bug.related))
    return _REPORT.format(
        op=result["op"],
        what=what,
        call=call,
        got=got,
        exact=exact or "a number",
        formats=where.partition(": ")[2],
        library=LIBRARIES[result["implementation"]],
        language="python" if program.suffix == ".py" else "c",
        program=program.read_text(),
        printed=shown.out,
        expected=_EXACT if "got" in finding else finding["detail"],
        version=result.get("version", ""),
        device=result["device"],
        processor=result["processor"],
        earlier=links and f"\n## Earlier reports, to read before filing\n\n{links}",
    )


def write(bugs: list[Bug], folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for bug in bugs:
            program = reproduce.program_for(*bug.plainest)
            if program is None:
                raise SurveyError(f"{bug.name} has no reproducer")
            (folder / bug.name).mkdir()
            shutil.copy(program, folder / bug.name)
            if bug.is_worth_filing:
                (folder / bug.name / "report.md").write_text(_report(bug, program))
