"""Reproducers in C fail on the faulty kernel with the number that was reported, and pass on a mended one."""

import json
import os
import shutil
from pathlib import Path

import pytest
import reproduce
from program import (
    BUILD,
    NARROW,
    NUMERIC,
    UNRULY,
    ZOO,
    ZOO_CALLS,
    check,
    explain,
    kinds,
    offered,
    slow_case,
    ulpgate,
    zoo_variants,
)
from test_kinds import STRICT_FAULTS, TEXTBOOK_FAULTS
from test_zoo import FAULTS
from test_zoo_calls import OF_LAYOUTS, OF_OPTIONS

FULL = pytest.mark.full
FIXED = BUILD / "lib" / "ulpgate" / "fixed.so"
COLLAPSE = "--op cross_entropy --dtype fp32 --logits=17,0 --target 0"
QUICK_FAULTS = {"all-masked-is-nan", "nan-clamped-away"}
QUICK_FAULTS_OF_CALLS = {"smoothing-not-weighted", "padding-overlooked", "logits-read-after-the-gradient"}


def assert_shown_until_mended(result, variant=None, mended_variant=None, mended_library=()):
    assert result["findings"]
    for program in reproduce.assert_no_finding_is_false(result, variant):
        assert not reproduce.run(program, *mended_library, variant=mended_variant).is_wrong, program.read_text()


def replayed(implementation, witness, *flags, variant=None):
    Path("witness.json").write_text(json.dumps(witness))
    return ulpgate("replay", implementation, "witness.json --json -", *flags, variant=variant).result


@pytest.mark.parametrize("variant", [slow_case(x, quick=x in QUICK_FAULTS) for x in zoo_variants("faults")])
def test_the_zoos_faults(variant):
    result = check(ZOO, "--level textbook --op", FAULTS[variant][0], variant=variant).result
    assert_shown_until_mended(result, variant, "sequential")


@pytest.mark.parametrize(
    "variant", [slow_case(x, quick=x in QUICK_FAULTS_OF_CALLS) for x in [*OF_OPTIONS, *OF_LAYOUTS]]
)
def test_faults_of_options_and_layouts(variant):
    result = check(
        ZOO_CALLS, NARROW, "--level textbook --op", (OF_OPTIONS | OF_LAYOUTS)[variant][0], variant=variant
    ).result
    assert_shown_until_mended(result, variant)


@FULL
@pytest.mark.parametrize("variant", [*TEXTBOOK_FAULTS, *STRICT_FAULTS])
def test_every_kind(variant):
    assert_shown_until_mended(check(NUMERIC, variant=variant).results[0], variant, mended_library=[FIXED])


@pytest.mark.parametrize(
    ("variant", "says"),
    [
        ("segfault", "signal 11"),
        ("exit", "exit status 0"),
        ("exception", 'no "workspace" left'),
        ("write-past", "past the end of the gradient"),
        ("write-before", "before the start of the value"),
        ("unwritten", "unwritten"),
        ("changed-input", "changed the logits"),
        pytest.param("abort", "signal 6", marks=FULL),
        pytest.param("hang", "signal 14", marks=FULL),
    ],
)
def test_crashes_and_misused_memory(variant, says):
    result = explain(
        UNRULY, "--op cross_entropy --dtype fp32 --logits=1,2,3 --target 0 --timeout 1", variant=variant
    ).json
    (program,) = reproduce.assert_no_finding_is_false(result, variant)
    assert says in reproduce.run(program, variant=variant).out
    assert not reproduce.run(program).is_wrong


def test_what_a_kernel_has_declared_or_declined_is_no_fault():
    call = "--op cross_entropy --dtype fp32 --logits=1,2,3 --target 0"
    result = explain(UNRULY, call, variant="segfault").json
    program = reproduce.program_for(result | {"overwrites_inputs": True}, result["findings"][0])
    assert not reproduce.run(program, variant="declared-in-place").is_wrong
    assert reproduce.run(program, variant="unsupported-shapes").status == 0
    assert reproduce.run(program, "./missing.so").status == 2


@pytest.mark.parametrize(
    ("op", "dtype"),
    [
        slow_case(op, dtype, quick=(op, dtype) == ("kl_divergence", "bf16"))
        for op in ("softmax", "log_softmax", "cross_entropy", "kl_divergence")
        for dtype in ("fp64", "fp32", "bf16", "fp16")
    ],
)
def test_the_fixed_kernels_pass_the_reproducers_of_the_standard_ones(op, dtype):
    assert_shown_until_mended(check("standard --op", op, "--dtype", dtype).result, mended_library=[FIXED])


@pytest.mark.parametrize("dtype", ["fp64", "fp16"])
def test_a_limit_in_ulps_is_the_bound(dtype):
    result = explain("fixed --op softmax --logits=0.3,-1.7,2.9 --max-ulp 0.01 --dtype", dtype).json
    assert kinds(result) == {"max-ulp"}
    reproduce.assert_no_finding_is_false(result)
    lenient = result | {"plan": result["plan"] | {"max_ulp": 20}}
    assert not reproduce.run(reproduce.program_for(lenient, result["findings"][0])).is_wrong


def test_wide_and_repeated_rows_take_few_lines():
    row = [17, {"repeat": 49999, "value": -9}]
    arrays = {"logits": row * 6, "target": [0] * 6, "upstream": [1] * 6, "layout": {"tiles": 3}}
    result = replayed("standard", {"op": "cross_entropy", "dtype": "fp32", "rows": 6, "classes": 50000, **arrays})
    assert_shown_until_mended(result, mended_library=[FIXED])
    assert len(reproduce.program_for(result, result["findings"][0]).read_text()) < 6000


def test_a_witness_of_too_many_different_numbers_has_none():
    arrays = {"logits": [40, *(k / 16384 for k in range(10000))], "target": [0], "upstream": [1]}
    result = replayed("standard", {"op": "cross_entropy", "dtype": "fp32", "rows": 1, "classes": 10001, **arrays})
    assert reproduce.program_for(result, result["findings"][0]) is None


def test_names_stay_text():
    odd = "a\"b'\n#error */ ??/\n\\\nü $x @y %s\\"
    library = Path(os.fsdecode(odd.encode().replace(b"/", b"") + b"\xff.so"))
    shutil.copy(BUILD / "lib" / "ulpgate" / "standard.so", library)
    ulpgate("check", library, "--op logsumexp --dtype fp32 --effort quick --max-ulp 0.01 --reproducers programs")
    program = min(Path("programs").iterdir()).rename("programs/reproducer.c").absolute()
    assert reproduce.run(program).is_wrong

    result = explain("standard", COLLAPSE).json
    found = result["findings"][0] | {"detail": odd}
    described = result | {"version": odd, "device": odd, "flags": ["--isa", odd]}
    assert reproduce.run(reproduce.program_for(described, found)).is_wrong


@pytest.mark.parametrize(
    "subject",
    [
        "onednn --op log_softmax --dtype fp32 --isa sse4",
        *(
            pytest.param(subject, marks=FULL)
            for subject in ("onednn", "onednn3", "onednn3 --dtype fp32 --isa avx2", "ggml", "xnnpack --isa sse2")
        ),
    ],
)
def test_native_vendors_are_called_by_their_own_interfaces(subject):
    offered(subject.split()[0])
    # The limit makes sure of a finding, however good the kernel becomes.
    for result in check(subject, "--max-ulp 0.25").results:
        programs = reproduce.assert_no_finding_is_false(result)
        assert programs
        assert not any("ulpgate" in program.read_text().lower() for program in programs)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="there is no CUDA toolkit")
@pytest.mark.parametrize(
    ("name", "op", "dtype"),
    [
        ("cuda-standard", "softmax", "fp32"),
        ("cudnn", "log_softmax", "bf16"),
        pytest.param("cudnn", "softmax", "fp64", marks=FULL),
        pytest.param("cudnn-fast", "softmax", "fp16", marks=FULL),
    ],
)
def test_those_for_a_gpu_compile(name, op, dtype):
    if name.startswith("cudnn") and not (BUILD / "lib" / "ulpgate" / "cudnn.so").exists():
        pytest.skip("this ulpgate was built without cuDNN")
    result = explain("standard --logits=0.3,-1.7 --max-ulp 0.001 --op", op, "--dtype", dtype).json
    program = reproduce.program_for(result | {"implementation": name, "device": "cuda (GPU)"}, result["findings"][0])
    assert "cudaMallocManaged" in program.read_text()
    assert reproduce.build(program, name)[0].is_file()
