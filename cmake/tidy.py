"""Runs clang-tidy on a build folder's files, but only on those that have changed since they passed.

usage: tidy.py FOLDER CLANG_TIDY [ARGUMENT ...]
"""

import hashlib
import json
import os
import shlex
import sys
from pathlib import Path

RULE = """
rule tidy
  command = {line} -extra-arg=-Wp,-MD,{passed}/$out.d $in && touch $out
  description = $in
  depfile = $out.d
  deps = gcc
"""


def escaped(path: str | Path) -> str:
    return str(path).replace("$", "$$").replace(" ", "$ ").replace(":", "$:")


def main(folder: Path, *command: str) -> None:
    config = Path(".clang-tidy").resolve()
    passed = folder / "passed"
    passed.mkdir(exist_ok=True)
    line = shlex.join([*command, f"-p={folder}", f"-config-file={config}"])
    text = RULE.format(line=line.replace("$", "$$"), passed=shlex.quote(str(passed)).replace("$", "$$"))
    entries = json.loads((folder / "compile_commands.json").read_text())
    for file in sorted({entry["file"] for entry in entries if entry["file"].endswith((".c", ".cpp", ".cxx"))}):
        # New flags give a new name.
        name = hashlib.sha256(repr([entry for entry in entries if entry["file"] == file]).encode()).hexdigest()[:16]
        text += f"build {name}: tidy {escaped(file)} | {escaped(config)}\n"
    (passed / "build.ninja").write_text(text)
    os.execvp("ninja", ["ninja", "-C", passed, "-k", "0", "-j", str(len(os.sched_getaffinity(0)))])


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), *sys.argv[2:])
