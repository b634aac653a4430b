"""ULPGATE_BUILD names the build folder. ULPGATE_FULL=1 adds seeds and the tests that are marked `full`."""

import os
import subprocess
import sys

import pytest

# Before PyTorch is imported. Its idle threads would spin on the cores that the judge and the other tests need.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

pytest.register_assert_rewrite("installing", "program")

from program import BUILD, FULL, command, environment  # noqa: E402


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if FULL or not item.get_closest_marker("full")]


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Runs each test in an empty folder, with a cache of its own and the built program first on the path."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("ULPGATE_PYTHON", sys.executable)
    monkeypatch.setenv("PATH", str(BUILD / "bin"), prepend=os.pathsep)


@pytest.fixture
def start():
    """Starts the program in the background, and ends it with the test at the latest."""
    started = []

    def start(*words, variant=None, stderr=subprocess.DEVNULL):
        process = subprocess.Popen(
            # A shell's background jobs inherit an ignored SIGINT.
            ["env", "--default-signal=INT", *command(*words)],
            env=environment(variant),
            stdout=subprocess.PIPE,
            stderr=stderr,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        process.kill()
        process.wait()
        process.stdout.close()
