"""Runs one shard on a Dask worker.

This file travels with the task and imports nothing of ulpgate, so that a worker which lacks ulpgate, or has another
release, can say so. For the same reason, what it returns is made of built-in types.
"""

import contextlib
import fcntl
import hashlib
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import IO, TypedDict

from distributed import Reschedule, Status, get_worker

BAD_INPUT = 2
# Saved logits can have gigabytes, and every shard would read them all.
_COMPARED_BYTES = 16 << 20


class Task(TypedDict):
    """What the shards of one command have in common."""

    program: str | None  # None for the worker's own
    version: str
    folder: str
    fingerprints: dict[str, str]
    command: str
    words: list[str]
    baseline: bytes | None
    entries: dict[str, bytes]


class Outcome(TypedDict):
    worker: str
    status: int
    text: str  # the result in JSON, or with BAD_INPUT the reason
    remarks: list[str]
    entries: dict[str, bytes]


def fingerprint(path: Path) -> str:
    with path.open("rb") as file:
        return f"{path.stat().st_size} {hashlib.sha256(file.read(_COMPARED_BYTES)).hexdigest()}"


def read_entries(folder: Path) -> dict[str, bytes]:
    """libFuzzer names an entry by its SHA-1. Other files, and entries that were cut short, are not ours."""
    files = {path.name: path.read_bytes() for path in folder.glob("[0-9a-f]" * 40) if path.is_file()}
    return {name: entry for name, entry in files.items() if hashlib.sha1(entry).hexdigest() == name}


def run_shard(task: Task, flag: str, leaf: str) -> Outcome:
    """`flag` tells this shard from the others, and `leaf` names a corpus. Raises where another try may succeed."""
    worker = get_worker()
    outcome = Outcome(worker=worker.address, status=BAD_INPUT, text="", remarks=[], entries={})
    folder = Path(task["folder"]) if os.path.isdir(task["folder"]) else Path.cwd()
    program = task["program"] or shutil.which("ulpgate") or shutil.which("ulpgate", path=Path(sys.executable).parent)
    if program is None:
        outcome["text"] = (
            f"there is no ulpgate on its PATH or beside {sys.executable}. Install {task['version']} there."
        )
        return outcome
    program = os.path.abspath(program)
    if unfit := _wrong_release(program, task["version"]) or _wrong_file(folder, task["fingerprints"]):
        outcome["text"] = unfit
        return outcome

    # Dask clears a dead worker's folder.
    with tempfile.TemporaryDirectory(dir=worker.local_directory) as name, tempfile.TemporaryFile() as errors:
        scratch = Path(name).absolute()
        result, report = scratch / "result.json", scratch / "report.txt"
        line = [program, task["command"], flag, f"--json={result}", *_unpack(task, scratch, leaf), *task["words"]]
        with report.open("wb") as output:
            outcome["status"] = _run(line, folder, output, errors)
        errors.seek(0)
        message = errors.read().decode(errors="replace").strip().removeprefix("ulpgate: ")[-4000:]
        if outcome["status"] == BAD_INPUT:
            outcome["text"] = message
        elif result.exists():
            outcome["text"] = result.read_text(encoding="utf-8")
            outcome["remarks"] = re.findall(r"^LEFT OUT .*", report.read_text(errors="replace"), re.MULTILINE)
            outcome["entries"] = read_entries(scratch / leaf) if leaf else {}
        else:
            ending = f"signal {-outcome['status']}" if outcome["status"] < 0 else f"status {outcome['status']}"
            raise RuntimeError(f"on the worker {worker.address}, ulpgate ended with {ending} and no result. {message}")
    return outcome


def _wrong_release(program: str, version: str) -> str:
    said = subprocess.run([program, "--version"], capture_output=True, errors="replace", check=False)
    if said.stdout.strip() == f"ulpgate {version}":
        return ""
    return f"it needs ulpgate {version}, but {program} says: {(said.stdout + said.stderr).strip()}"


def _wrong_file(folder: Path, fingerprints: dict[str, str]) -> str:
    for name, wanted in fingerprints.items():
        path = folder / name
        if not path.is_file():
            return f"there is no {path}. Files do not travel: copy it there."
        if fingerprint(path) != wanted:
            return f"{path} differs from the one here. Copy it there again."
    return ""


def _unpack(task: Task, scratch: Path, leaf: str) -> list[str]:
    """Writes the files that came with the task. Returns the flags that keep the shard to its own folder."""
    if task["command"] == "sweep":
        return [f"--state={scratch / 'state.json'}"]
    if task["command"] == "fuzz":
        (scratch / leaf).mkdir()
        for name, entry in task["entries"].items():
            (scratch / leaf / name).write_bytes(entry)
        return [f"--corpus={scratch}"]
    if task["baseline"] is None:
        return []
    (scratch / "baseline").write_bytes(task["baseline"])
    return [f"--baseline={scratch / 'baseline'}"]


def _run(line: list[str], folder: Path, output: IO[bytes], errors: IO[bytes]) -> int:
    """Runs the program until it ends or the task is no longer wanted. It cannot outlive this worker."""
    theirs, ours = os.pipe()
    with contextlib.ExitStack() as stack:
        for end in (theirs, ours):
            stack.callback(os.close, end)
        process = stack.enter_context(
            subprocess.Popen(
                line,
                cwd=folder,
                env={"ULPGATE_PYTHON": sys.executable, **os.environ},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                pass_fds=[theirs],
                start_new_session=True,
            )
        )
        stack.callback(process.kill)
        # When our end of the pipe closes, even because we were killed, Linux kills the program.
        fcntl.fcntl(theirs, fcntl.F_SETOWN, process.pid)
        fcntl.fcntl(theirs, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(theirs, fcntl.F_SETFL, os.O_ASYNC)
        while _is_wanted():
            with contextlib.suppress(subprocess.TimeoutExpired):
                return process.wait(0.2)
    raise Reschedule


def _is_wanted() -> bool:
    """Dask cannot interrupt a thread. It only marks the task."""
    worker = get_worker()
    task = worker.state.tasks.get(worker.get_current_task())
    return task is not None and task.state != "cancelled" and worker.status in (Status.running, Status.paused)
