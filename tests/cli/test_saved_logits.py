"""check --inputs reads the numbers that NumPy wrote."""

import numpy as np
import pytest
from program import FINDINGS, UNCHECKED, explain, finding, numbers, ulpgate, untimed

# Eighths, which every type holds, in a shape whose axes all differ.
RANDOM = np.random.default_rng(0)
LOGITS = RANDOM.integers(-100, 100, size=(3, 4, 5)) / 8
TARGETS = RANDOM.integers(5, size=(3, 4))


def check_saved(logits, targets=None, op="cross_entropy", name="standard"):
    np.save("logits.npy", logits)
    flag = ""
    if targets is not None:
        np.save("targets.npy", targets)
        flag = "--targets targets.npy"
    return ulpgate("check", name, "--dtype fp32 --inputs logits.npy --json -", flag, f"--op {op}" if op else "")


def plain_result():
    return untimed(check_saved(LOGITS.reshape(12, 5).astype("<f4"), TARGETS.ravel().astype("<i8")).results)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ["<f2", ">f2", "<f4", ">f4", "<f8", ">f8"])
def test_any_type_and_order_of_logits_gives_one_result(dtype, order):
    run = check_saved(LOGITS.astype(dtype, order=order), TARGETS)
    assert run.result["logits_checked"] == 60
    assert untimed(run.results) == plain_result()


@pytest.mark.parametrize("dtype", ["i1", "u1", ">i2", "<u2", ">i4", "<u4", ">i8", "<u8", "<f4", ">f8"])
def test_any_type_of_targets_gives_one_result(dtype):
    assert untimed(check_saved(LOGITS, TARGETS.astype(dtype, order="F")).results) == plain_result()


@pytest.mark.parametrize("version", [(2, 0), (3, 0)])
def test_later_versions_of_the_format_are_read(version):
    expected = plain_result()
    with open("logits.npy", "wb") as file:
        np.lib.format.write_array(file, LOGITS.reshape(12, 5), version)
    run = ulpgate("check standard --op cross_entropy --dtype fp32 --inputs logits.npy --targets targets.npy --json -")
    assert untimed(run.results) == expected


def test_negative_integer_logits_keep_their_sign():
    logits = np.array([[9, -9, -9], [-128, 127, 0]])
    assert untimed(check_saved(logits.astype("i1")).results) == untimed(check_saved(logits.astype("f4")).results)


def test_one_axis_is_one_row_and_the_target_defaults_to_the_top_class():
    result = check_saved(np.array([-9.0, 9.0, -9.0])).result
    worst = result["statistics"]["gradient"]["max_ulp_at"]
    assert (worst["logits"], worst["target"]) == ([-9, 9, -9], [1])


@pytest.mark.parametrize("order", ["C", "F"])
def test_one_bad_row_deep_in_a_file_is_found_and_named(order):
    logits, targets = np.zeros((300, 100, 4), np.float32, order), np.zeros((300, 100), int, order)
    logits[251, 7, 2], targets[251, 7] = 30, 2
    run = check_saved(logits, targets)
    assert (run.status, run.result["logits_checked"]) == (FINDINGS, logits.size)
    assert finding(run.result, "collapse", "gradient")["origin"] == "row 25107 of logits.npy"


@pytest.mark.parametrize(
    ("op", "key", "second"),
    [
        ("soft_cross_entropy", "labels", RANDOM.multinomial(16, [0.2] * 5, size=(3, 4)) / 16),
        ("distillation", "teacher", LOGITS + RANDOM.integers(-8, 8, size=LOGITS.shape) / 8),
        ("kl_divergence", "teacher", LOGITS + RANDOM.integers(-8, 8, size=LOGITS.shape) / 8),
    ],
    ids=["labels", "distillation", "kl_divergence"],
)
def test_labels_and_teachers_stay_with_their_rows(op, key, second):
    statistics = check_saved(LOGITS, second.astype(">f4", order="F"), op).result["statistics"]["gradient"]
    worst = statistics["max_ulp_at"]
    logits, beside = numbers(worst["logits"]), numbers(worst[key])
    assert beside == second.reshape(12, 5)[LOGITS.reshape(12, 5).tolist().index(logits)].tolist()
    alone = explain("standard --op", op, f"'--logits={logits}' '--{key}={beside}'")
    assert statistics["max_ulp"] == pytest.approx(max(alone.json["gradient"]["ulp"]), rel=1e-4)


def test_without_an_op_all_that_fit_the_targets_are_checked():
    ops = [result["op"] for result in check_saved(LOGITS, TARGETS, op=None, name="fixed").results]
    assert ops == ["softmax", "log_softmax", "logsumexp", "cross_entropy", "soft_cross_entropy"]


def test_a_file_with_no_row_to_judge_is_no_pass():
    assert check_saved(np.full((2, 3), -np.inf), name="fixed").status == UNCHECKED
