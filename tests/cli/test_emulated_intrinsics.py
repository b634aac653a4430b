"""The emulation's built-in functions, against NVIDIA's documentation and its own headers."""

import ctypes
import shutil
import subprocess

import numpy as np
import pytest
from program import BUILD, ROOT

SOURCE = ROOT / "tests/zoo/cuda/intrinsics.cu"
COUNT = 20000


@pytest.fixture(scope="module")
def emulated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("intrinsics")
    (folder / "emulation").symlink_to(BUILD / "lib/ulpgate/emulation")
    subprocess.run([folder / "emulation/emulated-nvcc", "-o", folder / "emulated.so", SOURCE], check=True)
    return ctypes.CDLL(str(folder / "emulated.so"))


def approximations(library, x):
    y = np.zeros((6, len(x)), np.float32)
    library.run_approximate(x.ctypes, y.ctypes, len(x))
    return dict(zip(["exp", "exp10", "log", "log2", "divide", "rsqrt"], y, strict=True))


def ulps(got, exact):
    rounded = exact.astype(np.float32)
    return np.abs(got.astype(float) - rounded) / np.spacing(np.abs(rounded))


def test_shuffles_and_votes_follow_the_programming_guide(emulated):
    got = np.zeros((8, 32), np.uint32)
    emulated.run_exchange(got.ctypes)
    lanes = range(32)
    assert got.tolist() == [
        [k // 8 * 8 + 11 % 8 for k in lanes],
        [k - 3 if k % 16 >= 3 else k for k in lanes],
        [k + 3 if k % 16 < 13 else k for k in lanes],
        [k ^ 20 if k >= 16 else k for k in lanes],  # a group reads earlier groups, and not later ones
        [sum(1 << k for k in range(0, 32, 3))] * 32,
        [5] * 32,
        [127] * 7 + [0] * 25,
        [15] * 16 + [31] * 16,
    ]


def test_the_fast_exponentials_are_within_their_documented_errors(emulated):
    x = np.random.default_rng(0).uniform(-87, 88, COUNT).astype(np.float32)
    errors = ulps(approximations(emulated, x)["exp"], np.exp(x.astype(float)))
    assert (errors <= 2 + np.floor(np.abs(1.173 * x))).all()
    assert errors.max() > 20  # it is no plain expf
    x *= np.float32(0.4)
    assert (ulps(approximations(emulated, x)["exp10"], 10 ** x.astype(float)) <= 2 + np.floor(np.abs(2.97 * x))).all()


def test_the_other_fast_functions_are_within_theirs(emulated):
    random = np.random.default_rng(0)
    x = np.exp2([*random.uniform(-120, 120, COUNT), *random.uniform(-1, 1, COUNT)]).astype(np.float32)
    got, exact = approximations(emulated, x), x.astype(float)
    near_one = (x >= 0.5) & (x <= 2)
    for name, function, absolute, most in (("log", np.log, 2**-21.41, 3), ("log2", np.log2, 2**-22, 2)):
        assert np.abs(got[name] - function(exact))[near_one].max() <= absolute
        assert ulps(got[name], function(exact))[~near_one].max() <= most
    assert ulps(got["divide"], 3 / exact).max() <= 2
    assert ulps(got["rsqrt"], exact**-0.5).max() <= 2
    assert approximations(emulated, np.float32([2.0**126 * 1.5]))["divide"] == 0


@pytest.mark.skipif(shutil.which("nvcc") is None, reason="there is no CUDA toolkit")
def test_the_16_bit_types_and_the_vectors_equal_nvidias(emulated):
    subprocess.run(["nvcc", "-arch=sm_80", "-shared", "-Xcompiler=-fPIC", SOURCE, "-o", "real.so"], check=True)
    random = np.random.default_rng(0)
    special = [0, 1, np.inf, np.nan, -np.inf, 65504, 65519, 65520, -1e5, 3.4e38, -3.4e38, 1e-8, -1e-8, 1e-41, -1e-45]
    x = np.float32([*special, *(random.normal(size=COUNT) * np.exp2(random.uniform(-28, 18, COUNT)))])
    ours, theirs = np.zeros((2, len(x) + 1, 16), np.uint16)
    emulated.run_narrow(x.ctypes, ours.ctypes, len(x))
    ctypes.CDLL("./real.so").run_narrow(x.ctypes, theirs.ctypes, len(x))
    assert ours[-1].any()
    np.testing.assert_array_equal(ours, theirs)
