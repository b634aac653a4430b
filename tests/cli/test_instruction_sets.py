"""--isa picks a library's code path, and fixed-simd passes strict on each of its own."""

import pytest
from program import DTYPES, FEW_ROWS, FULL, KERNEL_OPS, NARROW, PASSED, check, explain, offered, shell, ulpgate

ROW = "--op softmax --dtype fp32 --logits=" + ",".join(f"{k * 37 % 101 / 13:.4f}" for k in range(211))


@pytest.mark.parametrize("isa", ["baseline", "sse4", "avx2", "avx512"])
def test_fixed_simd_passes_strict(isa):
    if isa not in offered("fixed-simd")["instruction_sets"]:
        pytest.skip(f"this processor has no {isa}")
    # The 16-bit formats run the code of fp32, and the paths differ in their lanes and in fused multiply-add.
    dtypes = DTYPES if FULL else {"baseline": ["fp64"], "sse4": ["fp32"], "avx2": ["fp64"]}.get(isa, DTYPES[1:3])
    run = check("fixed-simd --isa", isa, "--dtype", ",".join(dtypes), FEW_ROWS, NARROW)
    assert run.status == PASSED
    assert {result["op"] for result in run.results} == set(KERNEL_OPS) - {"reverse_kl", "jsd"}
    assert {(result["device"], result["collapse_margin"]) for result in run.results if result["op"] == "softmax"} == {
        (f"cpu ({isa})", None)
    }


@pytest.mark.parametrize("name", ["fixed-simd", "onednn", "onednn3", "torch"])
def test_the_choice_changes_the_code(name):
    """Other lanes, or no fused multiply-add, round some of these numbers differently."""
    choices = offered(name)["instruction_sets"]
    if "avx2" not in choices:
        pytest.skip("this processor has no avx2")
    oldest, newer = (explain(name, ROW, "--isa", isa).json["value"]["got"] for isa in (choices[0], "avx2"))
    assert oldest != newer
    assert oldest == pytest.approx(newer, rel=1e-5)


def test_a_finding_is_shown_again_on_its_own_path():
    run = ulpgate("check onednn --isa sse4 --op softmax --dtype fp32 --effort quick --max-ulp 0.25")
    assert "on cpu (sse4)" in run.out
    assert "--isa sse4" in run.again[0]
    assert shell(run.again[0]).status == run.status


def test_a_campaign_takes_the_choice_too():
    run = ulpgate("fuzz fixed-simd --isa baseline --op softmax --dtype fp32 --time 0.3 --jobs 1 --json -")
    assert (run.status, run.result["device"]) == (PASSED, "cpu (baseline)")


def test_a_path_that_is_not_there_is_refused():
    check("onednn --isa neon").assert_refused("neon", "sse4")
    check("fixed --isa avx2").assert_refused("fixed has no choice of instruction set")


def test_the_variable_alone_chooses_nothing(monkeypatch):
    plain = explain("fixed-simd", ROW).json["value"]["got"]
    monkeypatch.setenv("ULPGATE_ISA", "baseline")
    assert explain("fixed-simd", ROW).json["value"]["got"] == plain
