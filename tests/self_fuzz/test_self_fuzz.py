"""Turns libFuzzer on ulpgate itself. ULPGATE_FUZZ_SECONDS sets how long each parser gets."""

import fcntl
import io
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from program import BUILD, EXHAUSTIVE, QUICK_FP32, ROOT, by_effort, read_json, ulpgate

SECONDS = os.environ.get("ULPGATE_FUZZ_SECONDS", "120" if EXHAUSTIVE else "15")


def libfuzzer(program, *words, **variables):
    line = [program, "-seed=1", "-timeout=20", "-close_fd_mask=1" if variables else "-len_control=0", *words]
    # A direct child inherits our peak memory, which libFuzzer would take for its own. `timeout` forks once more.
    line = ["timeout", "1d", *line]
    done = subprocess.run(line, env=os.environ | variables, capture_output=True, errors="replace", check=False)
    assert done.returncode == 0, done.stderr[-6000:]
    print(done.stderr.splitlines()[-1], done.stdout)
    return done.stdout


def test_no_climb_gets_past_the_fast_tiers_bound():
    said = libfuzzer(
        BUILD / "bin" / "bound-fuzzer", by_effort("-runs=3000", "-max_total_time=60", "-max_total_time=600")
    )
    assert 0 < float(said.split()[-1]) <= 1


@pytest.fixture(scope="module")
def parser_fuzzer():
    folder = BUILD / "sanitized"
    folder.mkdir(exist_ok=True)
    options = ["-DCMAKE_CXX_COMPILER=clang++-19", "-DULPGATE_TESTS=ON", "-DULPGATE_CUDA=OFF"]
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # each of pytest's workers comes here
        subprocess.run(["cmake", "-G", "Ninja", "-S", ROOT, "-B", folder, *options], check=True)
        subprocess.run(["cmake", "--build", folder, "--target", "parser-fuzzer", "-j", str(os.cpu_count())], check=True)
    return folder / "bin" / "parser-fuzzer"


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def npy_seeds():
    logits = np.arange(24.0).reshape(2, 3, 4)
    yield from (npy(logits.astype(kind)) for kind in ("<f2", ">f4", "<f8", "<i2"))
    yield npy(np.asfortranarray(logits), (2, 0))
    yield from (npy(logits) + b"--targets" + npy(x) for x in (np.ones((2, 3), ">u4"), np.full(logits.shape, 0.25)))


def npz_seeds():
    logits = np.arange(24.0).reshape(2, 3, 4)
    for save in (np.savez, np.savez_compressed):
        for arrays in ({"a": logits.T}, {"logits": logits, "labels": np.ones((2, 4), "u1")}):
            save(file := io.BytesIO(), **arrays)
            yield file.getvalue()
            yield file.getvalue() + b"--targets" + file.getvalue()


def safetensors_seeds():
    from safetensors.numpy import save

    both = save({"logits": np.ones((2, 3), "f2"), "targets": np.ones(2, "i8")}, metadata={"a": "b"})
    return [both, both + b"--targets" + both, save({"x": np.ones((2, 1, 3), "f4")})]


def csv_seeds():
    table = b'\xef\xbb\xbftitle\r\nid;"logit a";logit b;label\r\nx;1,5;-inf;0\r\ny;"2,25";3e1;1\r\n;;;\r\n'
    yield from (table, table + b"--targets" + table, b"# a b\n1.0  2.0\n3.0 4.0\n# end\n")
    yield from (b",0,1\n0,1.5,2.5\n1,0.5,nan--targets0\n1\n0\n", b"0\t1.5\t2.5\n1\t.5\t1.\n2\t+1.0\t1e999\n")
    yield b"0,1,2\n0.5,1.5,2.5\n3.5,4.5,5.5--targets0,1,2\n1,0,0\n0,1,0"


def results_seeds():
    """With their curves cut short, so that a mutation more often meets something else."""
    ulpgate("check paper --op distillation --dtype bf16 --effort quick --json a.json")
    ulpgate("fuzz standard --op softmax --dtype fp16 --time 0.2 --jobs 1 --json b.json")
    for shard in (1, 2):
        ulpgate("check standard", QUICK_FP32, f"--shard {shard}/2 --json {shard}.json")
    np.save("logits.npy", [[20.0, 0], [1, 0]])
    ulpgate("check standard --op cross_entropy --dtype fp32 --inputs logits.npy --adam-eps 1e-8 --json c.json")
    for names in ("a", "b", "c", "12"):
        results = [read_json(f"{name}.json")["results"][0] for name in names]
        for result in results:
            result["findings"] = result["findings"][:2]
            result |= {key: {k: v[:2] for k, v in x.items()} for key, x in result.items() if key.endswith("_curve")}
        yield json.dumps({"schema": 1, "results": results}, separators=(",", ":")).encode()


def witnesses_seeds():
    ulpgate("check paper --dtype fp32 --effort quick --witnesses found")
    return map(Path.read_bytes, Path("found").iterdir())


def entries_seeds():
    for op in ("softmax", "cross_entropy", "soft_cross_entropy"):
        ulpgate("fuzz fixed --dtype fp16 --time 0.05 --jobs 1 --max-classes 4 --corpus found --op", op)
    return map(Path.read_bytes, sorted(Path("found").glob("*/[!.]*"))[::20])


SEEDS = {
    "npy": npy_seeds,
    "npz": npz_seeds,
    "safetensors": safetensors_seeds,
    "csv": csv_seeds,
    "results": results_seeds,
    "witnesses": witnesses_seeds,
    "entries": entries_seeds,
    "numbers": lambda: [b"9,-9,-9", b"[0x1.8p3, -inf, nan, 1e-320]"],
    "arguments": lambda: [
        b"check a b --op softmax,logsumexp --dtype half --shard 1/4 --seed 3 --allow collapse --max-ulp 2 --threads 2",
        b"fuzz a --time 1 --jobs 2 --max-classes 9 --level textbook --job 1 2 1 --attach 3 4 --timeout 1e3",
        b"explain a --logits=1,2 --target 0 --framework jax --reduction sum",
    ],
    "messages": lambda: [
        b'{"status":1,"message":"no","fatal":false}',
        b'{"device":"cpu","most_rows":7,"replacements":{"a":"b"},"signatures":[{"op":"softmax","dtype":"fp32",'
        b'"value_dtype":"fp32","gradient_dtype":"","reduction":"none","stablemax":false,"overwrites_inputs":false,'
        b'"compiles_each_shape":true}]}',
    ],
}


@pytest.mark.full
@pytest.mark.parametrize("parser", SEEDS)
def test_a_parser_survives_under_the_sanitizers(parser, parser_fuzzer):
    corpus = Path("corpus")
    corpus.mkdir()
    for number, seed in enumerate(SEEDS[parser]()):
        (corpus / str(number)).write_bytes(seed)
    assert any(corpus.iterdir())
    libfuzzer(parser_fuzzer, corpus, f"-max_total_time={SECONDS}", "-malloc_limit_mb=512", ULPGATE_PARSER=parser)
