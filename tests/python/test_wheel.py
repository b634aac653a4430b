"""The wheel of ./dev wheel: what it holds, and that it works on the oldest system and on the Pythons that it claims."""

import fcntl
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
from installing import assert_names_the_naive_softmaxs_fault, succeed
from program import FINDINGS, PAPER_EXAMPLE, QUICK_FP32, ROOT, check, shell, untimed

pytestmark = [pytest.mark.full, pytest.mark.skipif(not shutil.which("micromamba"), reason="there is no micromamba")]

WORK = ROOT / "build-wheel"
PYTHONS = re.findall(r"Python :: (3\.\d+)", (ROOT / "pyproject.toml").read_text())
NATIVE = "ulpgate/_native"

TORCH_LOSSES = """
import os
import torch
import ulpgate.torch

def stock(logits, targets):
    return torch.nn.functional.cross_entropy(logits, targets)

def mended(logits, targets):
    return ulpgate.torch.cross_entropy(logits, targets)

if __name__ == "__main__":
    torch.set_num_threads(2)
    batch = torch.randn(512, 4096), torch.zeros(512, dtype=torch.int64)
    stock(*batch)
    threads = os.listdir("/proc/self/task")
    mended(*batch)
    assert "dropins/losses.so" in open("/proc/self/maps").read()
    assert os.listdir("/proc/self/task") == threads, "the kernel must run on PyTorch's own threads"
    print(os.confstr("CS_GNU_LIBC_VERSION"))
"""

ENTER_ROOT = """
set -e
mount --rbind /dev root/dev
mount --rbind /proc root/proc
mount --bind --read-only "$1" root/packages
exec env -i HOME=/tmp PATH=/python/bin "$(command -v chroot)" root "${@:2}"
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    with (ROOT / "dev").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # the tests may be spread over several processes
        subprocess.run([ROOT / "dev", "wheel"], stdin=subprocess.DEVNULL, check=True)
        newest = max((ROOT / "dist").glob("*.whl"), key=lambda path: path.stat().st_mtime)
        return Path(shutil.copy(newest, tmp_path_factory.mktemp("dist")))


@pytest.fixture(autouse=True)
def _no_chosen_python(own_folder, monkeypatch):
    monkeypatch.delenv("ULPGATE_PYTHON")


def python_at(prefix, version):
    channel = "--override-channels", "--channel", "conda-forge"
    succeed("micromamba", "create", "--yes", *channel, "--prefix", Path(prefix).resolve(), f"python={version}", "pip")
    return f"{prefix}/bin/python"


def test_it_is_a_manylinux_wheel_with_shared_lgpl_libraries_and_no_path_of_the_build(wheel):
    assert wheel.name.endswith("-py3-none-manylinux_2_28_x86_64.whl")
    zipfile.ZipFile(wheel).extractall()
    needs = succeed("ldd", f"{NATIVE}/bin/ulpgate")
    for library in ("mpfr", "gmp", "csv"):
        assert re.search(rf"=> \S*/ulpgate\.libs/lib{library}-", needs)
    sections = succeed("readelf", "--dynamic", f"{NATIVE}/bin/ulpgate", *Path().rglob("*.so*"))
    folders = ":".join(re.findall(r"Library r\w+: \[(.*)\]", sections)).split(":")
    assert [folder for folder in folders if not folder.startswith("$ORIGIN")] == []


def test_it_holds_the_licence_of_all_that_it_bundles(wheel):
    zipfile.ZipFile(wheel).extractall()
    (licences,) = Path().glob("*.dist-info/licenses")
    shared = {
        "bzip2": "Julian R Seward",
        "fmt": "Victor Zverovich",
        "gmp": "GNU LESSER GENERAL PUBLIC LICENSE",
        "highway": "Apache License",
        "libcsv": "GNU LESSER GENERAL PUBLIC LICENSE",
        "libgomp": "GCC RUNTIME LIBRARY EXCEPTION",
        "libzip": "Dieter Baron",
        "mpfr": "GNU LESSER GENERAL PUBLIC LICENSE",
        "onetbb": "Apache License",
        "openssl": "Apache License",
    }
    inside = {
        "boost": "Boost Software License",
        "chart.js": "Chart.js Contributors",
        "cli11": "University of Cincinnati",
        "cuda": "NVIDIA",
        "eigen": "Mozilla Public License Version 2.0",
        "gcc": "GCC RUNTIME LIBRARY EXCEPTION",
        "glibc": "GNU LESSER GENERAL PUBLIC LICENSE",
        "libfuzzer": "LLVM Exceptions",
        "nlohmann-json": "Niels Lohmann",
        "rapidcheck": "Emil Eriksson",
        "tomlplusplus": "Mark Gillard",
    }
    assert len(list(Path("ulpgate.libs").iterdir())) == len(shared)
    for library, words in (shared | inside).items():
        assert any(words in text.read_text() for text in (licences / library).iterdir()), library
    assert [path for path in licences.iterdir() if not (path / "ORIGIN").is_file()] == []


@pytest.mark.parametrize("version", [PYTHONS[0], PYTHONS[-1]])
def test_it_works_on_the_oldest_and_the_newest_python(wheel, version):
    python = python_at("python", version)
    succeed(python, "-m", "pip", "install", wheel)
    assert_names_the_naive_softmaxs_fault("python/bin/ulpgate")
    in_process = "import naive, ulpgate; print(ulpgate.check(naive.softmax, op='softmax', effort='quick'))"
    assert "the maximum is not subtracted" in succeed(python, "-c", in_process)


def test_it_finds_what_the_ordinary_build_finds_and_loads_a_plugin_from_another_compiler(wheel):
    succeed(sys.executable, "-m", "pip", "install", "--no-deps", "--target", "site", wheel)
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\nproject(p CXX)\nfind_package(ulpgate REQUIRED)\n"
        f"add_library(mine MODULE {ROOT}/examples/my_cross_entropy.cpp)\ntarget_link_libraries(mine ulpgate::headers)\n"
    )
    succeed("cmake", "-G", "Ninja", "-B", "out", f"-DCMAKE_PREFIX_PATH={Path('site', NATIVE).resolve()}")
    succeed("cmake", "--build", "out")
    subjects = "out/libmine.so standard fixed-simd"
    run = shell(f"site/{NATIVE}/bin/ulpgate check {subjects} {QUICK_FP32} --json -")
    assert run.status == FINDINGS, run.err
    assert untimed(run.results) == untimed(check(subjects, "--op cross_entropy --dtype fp32").results)
    succeed(f"site/{NATIVE}/bin/ulpgate", "check", "fixed", *QUICK_FP32.split(), "--oracle-isa", "scalar")


def test_it_serves_an_interpreter_that_lacks_it_and_holds_the_manual_and_the_cuda_kernels(wheel, monkeypatch):
    succeed(sys.executable, "-m", "pip", "install", "--no-deps", "--target", "site", wheel)
    succeed(sys.executable, "-m", "venv", "other")
    succeed("other/bin/pip", "install", "numpy")
    monkeypatch.setenv("ULPGATE_PYTHON", "other/bin/python")
    program = f"site/{NATIVE}/bin/ulpgate"
    assert_names_the_naive_softmaxs_fault(program)
    assert Path(succeed(program, "--help").rpartition("The manual: ")[2].strip(), "findings.md").is_file()
    assert Path("site", NATIVE, "lib/ulpgate/cuda-fixed.so").is_file()


def test_it_emulates_cuda_source_with_the_systems_compiler(wheel):
    succeed(sys.executable, "-m", "pip", "install", "--no-deps", "--target", "site", wheel)
    program = f"site/{NATIVE}/bin/ulpgate"
    run = shell(f"{program} check {ROOT}/examples/my_softmax.cu --emulate --effort quick --json -")
    assert run.status == FINDINGS, run.out + run.err
    assert run.result["logits_checked"] > 0
    succeed(program, "explain", "cuda-fixed-emulated", *PAPER_EXAMPLE.split())


def test_it_checks_a_pytorch_loss_in_a_root_with_glibc_2_28_and_no_compiler(wheel):
    """The root has only the oldest libraries that the tag allows, Python, and the packages of these tests."""
    python_at("root/python", sysconfig.get_python_version())
    for newer in ("libstdc++", "libgcc_s", "libgomp"):
        for path in Path("root/python/lib").glob(f"{newer}*"):
            path.unlink()
    shutil.copytree(next(WORK.glob("toolchain/*/sysroot/lib64")), "root/lib64", symlinks=True)
    for library in ("runtime/lib/libstdc++.so.6", "runtime/lib/libgcc_s.so.1", "toolchain/lib/libz.so.1"):
        shutil.copy(WORK / library, "root/lib64")
    for folder in ("dev", "packages", "proc", "tmp"):
        Path("root", folder).mkdir()
    shutil.copy(wheel, "root")
    Path("root/losses.py").write_text(TORCH_LOSSES)
    Path("enter.sh").write_text(ENTER_ROOT)
    packages = Path(pytest.importorskip("torch").__file__).parents[1]
    in_root = f"unshare --map-root-user --mount bash enter.sh {packages}"

    succeed(*in_root.split(), "python", "-m", "pip", "install", "--no-deps", "--no-index", wheel.name)
    (next(Path("root/python/lib").glob("python3*/site-packages")) / "packages.pth").write_text("/packages\n")
    assert succeed(*in_root.split(), "python", "losses.py") == "glibc 2.28\n"
    stock = shell(f"{in_root} ulpgate check losses.py:stock {QUICK_FP32}")
    assert stock.status == FINDINGS, stock.err
    assert "collapse" in stock.out
    succeed(*f"{in_root} ulpgate check losses.py:mended {QUICK_FP32}".split())
    assert "collapse" in shell(f"{in_root} ulpgate explain standard {PAPER_EXAMPLE}").out
