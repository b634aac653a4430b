"""ULPGATE_BUILD names the build folder. ULPGATE_FULL is 1 for the full tests, and `all` for the exhaustive ones."""

import os
import subprocess
import sys

import pytest

# Before PyTorch is imported. Its idle threads would spin on the cores that the judge and the other tests need.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

pytest.register_assert_rewrite("installing", "program")

from in_turn import passed_over  # noqa: E402
from program import BUILD, EXHAUSTIVE, FULL, command, environment  # noqa: E402


@pytest.hookimpl(tryfirst=True)  # before -k and the like, so that they cannot change whose turn it is
def pytest_collection_modifyitems(config, items):
    if EXHAUSTIVE:
        return
    left_out = set(passed_over(items)) if FULL else {item for item in items if item.get_closest_marker("full")}
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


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


@pytest.fixture
def without_kernels(monkeypatch):
    """The drop-ins run their formulas, as on a device that has no kernels."""
    yield from patched_drop_ins(
        monkeypatch, {"torch._native.entry": lambda: None, "jax._native.is_loaded": lambda: False}
    )


@pytest.fixture(params=["kernels", "formulas"])
def both_ways(request):
    if request.param == "formulas":
        request.getfixturevalue("without_kernels")
    return request.param


@pytest.fixture
def small_chunks(monkeypatch):
    """The drop-ins' fused loss takes few rows at a time."""
    few = dict.fromkeys(["torch._linear.rows_of_chunk", "jax._programs.rows_of_chunk"], lambda classes: 7)
    yield from patched_drop_ins(monkeypatch, few)


def patched_drop_ins(monkeypatch, replacements):
    """Only those that the tests have imported. JAX must not keep a program from before the patch, or from under it."""
    for name, replacement in replacements.items():
        if f"ulpgate.{name.partition('.')[0]}" in sys.modules:
            monkeypatch.setattr(f"ulpgate.{name}", replacement)
    programs = vars(sys.modules.get("ulpgate.jax._programs", sys)).values()
    clears = [x.clear_cache for x in programs if hasattr(x, "clear_cache")]
    for clear in clears:
        clear()
    yield
    for clear in clears:
        clear()
