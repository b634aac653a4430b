"""Shows what the program reads from a file, through the exact answers, which depend on every number and its place."""

import subprocess

from program import command


def as_read(logits, targets=None, op="cross_entropy"):
    words = [f"--op={op}", f"--targets={targets}"] if targets else ["--op=log_softmax"]
    line = [*command("exact --dtype fp64"), f"--inputs={logits}", *words]
    done = subprocess.run(line, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout
