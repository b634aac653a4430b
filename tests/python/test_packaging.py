"""Each way of installing gives a program that works away from the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from installing import assert_names_the_naive_softmaxs_fault, succeed
from program import BUILD, EXHAUSTIVE, ROOT, shell


def configure(lists):
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\nproject(p CXX)\nenable_testing()\n" + lists
    )
    return shell("cmake -G Ninja -B out -DCMAKE_PREFIX_PATH=$PWD/prefix")


def test_cmake_install_gives_find_package_and_a_gate_for_ctest():
    succeed("cmake", "--install", BUILD, "--prefix", "prefix")
    assert_names_the_naive_softmaxs_fault("prefix/bin/ulpgate")
    lists = (ROOT / "docs" / "ci.md").read_text().split("```cmake\n")[1].split("```")[0]
    source = (ROOT / "examples" / "my_cross_entropy.cpp").read_text()
    Path("mine.cpp").write_text(source)
    assert configure(lists).status == 0
    succeed("cmake", "--build", "out")
    assert "--update-baseline" in shell("ctest --test-dir out --output-on-failure").out
    succeed("cmake", "--build", "out", "--target", "ulpgate-baselines")
    assert "collapse" in Path("ulpgate-baseline.json").read_text()
    assert "out of 1" in succeed("ctest", "--test-dir", "out", "-L", "ulpgate")

    Path("mine.cpp").write_text(source.replace("std::ranges::max(row.logits)", "0"))
    succeed("cmake", "--build", "out")
    worse = shell("ctest --test-dir out --output-on-failure")
    assert worse.status != 0
    assert "the maximum is not subtracted" in worse.out

    for call, cause in {
        "theirs": "no target 'theirs'",
        "mine --huge": "'--huge' was not expected",
        "mine OP": "no value follows OP",
        'mine BASELINE ""': "is empty",
    }.items():
        assert cause in configure(f"{lists}ulpgate_add_test({call})\n").err


@pytest.mark.full
@pytest.mark.parametrize("way", ["sdist", "git"] if EXHAUSTIVE else ["sdist"])
def test_pip_install(way, monkeypatch):
    monkeypatch.delenv("ULPGATE_PYTHON")
    succeed(sys.executable, "-m", "venv", "fresh")
    source = f"git+file://{ROOT}"
    if way == "sdist":
        succeed(sys.executable, "-m", "venv", "builder")
        succeed("builder/bin/pip", "install", "build")
        succeed("builder/bin/pyproject-build", "--sdist", "--outdir", ".", ROOT)
        (source,) = Path().glob("ulpgate-*.tar.gz")
    subprocess.run(["fresh/bin/pip", "install", source], check=True)  # it may outlast the patience for a command
    installed = {line.split("==")[0] for line in succeed("fresh/bin/pip", "list", "--format=freeze").split()}
    assert installed - {"pip", "setuptools"} == {"numpy", "ulpgate"}
    assert_names_the_naive_softmaxs_fault("fresh/bin/ulpgate")
    succeed("fresh/bin/ulpgate", "check", "fixed", "--op", "softmax", "--dtype", "fp32", "--effort", "quick")

    include = Path(succeed("fresh/bin/python", "-c", "import ulpgate; print(ulpgate.get_include())").strip())
    assert (include / "ulpgate" / "fixed.hpp").is_file()
    for file, library in {"bin/ulpgate": "libmpfr", "lib/ulpgate/dropins/losses.so": "libhwy"}.items():
        (line,) = (line for line in succeed("ldd", include.parent / file).splitlines() if library in line)
        assert os.getcwd() in line
