"""Checks big files of logits, and prints the time and the peak memory."""

import argparse
import json
import struct
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from program import command

CLASSES = 50257
GOAL_MEGABYTES = 500


def blocks(rows: int) -> Iterator[Any]:
    """Rows like a language model's: a bell of deviation 3, and one class ahead of it."""
    random = np.random.default_rng(0)
    for first in range(0, rows, 256):
        block = 3 * random.standard_normal((min(256, rows - first), CLASSES), np.float32)
        block[np.arange(len(block)), random.integers(CLASSES, size=len(block))] = random.uniform(10, 35, len(block))
        yield block


def write_npy(file: IO[bytes], rows: int) -> None:
    np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (rows, CLASSES)})
    for block in blocks(rows):
        file.write(block.tobytes())


def write_fortran(file: IO[bytes], rows: int) -> None:
    np.save(file, np.asfortranarray(np.concatenate(list(blocks(rows)))))


def write_safetensors(file: IO[bytes], rows: int) -> None:
    header = json.dumps({"logits": {"dtype": "F32", "shape": [rows, CLASSES], "data_offsets": [0, 4 * rows * CLASSES]}})
    file.write(struct.pack("<Q", len(header)) + header.encode())
    for block in blocks(rows):
        file.write(block.tobytes())


def write_npz(file: IO[bytes], rows: int, method: int = zipfile.ZIP_STORED) -> None:
    with (
        zipfile.ZipFile(file, "w", method, compresslevel=1) as archive,
        archive.open("logits.npy", "w", force_zip64=True) as member,
    ):
        write_npy(member, rows)


def write_csv(file: IO[bytes], rows: int) -> None:
    for block in blocks(rows):
        np.savetxt(file, block, delimiter=",")


# For each file: its writer, the bytes that a logit takes, and its size in GB.
FILES: dict[str, tuple[Callable[[IO[bytes], int], None], int, float]] = {
    "logits.npy": (write_npy, 4, 4.3),
    "logits.safetensors": (write_safetensors, 4, 4.3),
    "stored.npz": (write_npz, 4, 4.3),
    "compressed.npz": (lambda file, rows: write_npz(file, rows, zipfile.ZIP_DEFLATED), 4, 0.7),
    "fortran.npy": (write_fortran, 4, 1),
    "logits.csv": (write_csv, 25, 1),
}


def note_peaks(pid: int, peaks: dict[int, float]) -> None:
    """The high-water mark of a process and all below it, in MB. Their sum counts shared pages twice."""
    with suppress(FileNotFoundError, ProcessLookupError):
        for line in Path(f"/proc/{pid}/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                peaks[pid] = int(line.split()[1]) * 1024 / 1e6
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                note_peaks(int(child), peaks)


def measure(path: Path, rows: int, words: list[str]) -> tuple[float, float, list[float]]:
    """The seconds, the program's peak and its workers' peaks."""
    result = path.with_name("result.json")
    line = command("check", *words, "--op cross_entropy --dtype fp32 --inputs", path, "--json", result)
    start = time.perf_counter()
    peaks: dict[int, float] = {}
    with subprocess.Popen(line, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            note_peaks(process.pid, peaks)
            time.sleep(0.02)
    seconds = time.perf_counter() - start
    assert process.returncode in (0, 1)
    assert json.loads(result.read_text())["results"][0]["logits_checked"] == rows * CLASSES
    assert len(peaks) > 1, "no worker was seen"
    return seconds, peaks.pop(process.pid), list(peaks.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", default=list(FILES), help=", ".join(FILES))
    parser.add_argument("--scale", type=float, default=1, help="of the files' sizes")
    parser.add_argument("--check", default="standard", help="the implementation, and any flags")
    options = parser.parse_args()
    print("| File | GB | Logits | Seconds | Program, MB | Workers, MB |\n|---|--:|--:|--:|--:|--:|")
    most = 0.0
    for name in options.files:
        write, width, gigabytes = FILES[name]
        rows = int(options.scale * gigabytes * 1e9 / width / CLASSES) + 1
        with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
            path = Path(folder) / name
            with path.open("wb") as file:
                write(file, rows)
            seconds, program, workers = measure(path, rows, options.check.split())
            size = f"{path.stat().st_size / 1e9:.1f} | {rows * CLASSES:.1e}"
        print(f"| `{name}` | {size} | {seconds:.0f} | {program:.0f} | {sum(workers):.0f} |", flush=True)
        most = max(most, program + sum(workers))
    print(f"\nThe most memory was {most:.0f} MB, and the goal is under {GOAL_MEGABYTES}.")
    return 0 if most < GOAL_MEGABYTES else 1


if __name__ == "__main__":
    sys.exit(main())
