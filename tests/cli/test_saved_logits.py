"""check --inputs reads the numbers that NumPy, safetensors and PyTorch wrote."""

import pickle
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from arrays import as_read
from program import (
    ELEMENT_OPS,
    FINDINGS,
    NUMERIC,
    OPS,
    TEACHER_OPS,
    UNCHECKED,
    explain,
    finding,
    numbers,
    shell,
    ulpgate,
    untimed,
)
from safetensors.numpy import save_file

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
    assert ops == [op for op in OPS if op not in TEACHER_OPS + ELEMENT_OPS]


def test_targets_that_fit_none_of_its_ops_are_no_pass():
    np.save("logits.npy", np.eye(3))
    np.save("targets.npy", [0, 1, 2])
    run = ulpgate("check", NUMERIC, "--inputs logits.npy --targets targets.npy", variant="probabilities-subtracted")
    run.assert_refused("class indices")


def test_a_file_with_no_row_to_judge_is_no_pass():
    assert check_saved(np.full((2, 3), -np.inf), name="fixed").status == UNCHECKED


def plainly_read(logits=LOGITS, second=TARGETS, op="cross_entropy"):
    np.save("plain.npy", np.ascontiguousarray(logits))
    np.save("second.npy", np.ascontiguousarray(second))
    return as_read("plain.npy", "second.npy", op)


def save_zip64(path, **arrays):
    """As a file of over 4 GB is written."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 0)
        np.savez(path, **arrays)
    assert b"PK\x06\x06" in Path(path).read_bytes()


CONTAINERS = {
    "stored.npz": np.savez,
    "compressed.npz": np.savez_compressed,
    "zip64.npz": save_zip64,
    "fortran.npz": lambda path, **arrays: np.savez_compressed(
        path, **{name: x.astype(x.dtype.newbyteorder(">"), order="F") for name, x in arrays.items()}
    ),
    "at 12:30.safetensors": lambda path, **arrays: save_file(arrays, path, metadata={"format": "np"}),
}


@pytest.mark.parametrize("path", CONTAINERS)
def test_a_container_gives_its_obvious_or_its_named_array(path):
    other = LOGITS[::-1].astype("f2", order="C")
    CONTAINERS[path](path, mask=np.ones(3), logits=LOGITS.astype("f4"), labels=TARGETS, **{"step:2": other})
    assert as_read(path, path) == plainly_read()
    assert as_read(f"{path}:step:2", f"{path}:labels") == plainly_read(other) != plainly_read()
    assert as_read(path, f"{path}:step:2", "kl_divergence") == plainly_read(LOGITS, other, "kl_divergence")


@pytest.mark.parametrize("path", CONTAINERS)
def test_many_batches_are_read_from_many_threads(path):
    logits = np.random.default_rng(1).normal(0, 9, size=(7, 31, 1601)).astype("f4")
    np.save("plain.npy", logits)
    CONTAINERS[path](path, only=logits)
    line = "check standard --op cross_entropy --dtype bf16 --json -"
    plain = ulpgate(line, "--threads 1 --inputs plain.npy").result
    result = ulpgate(line, "--threads 4 --inputs", Path(path)).result
    assert (result["statistics"], result["impact"]) == (plain["statistics"], plain["impact"])


@pytest.mark.parametrize("shape", [(1501, 1503), (3, 1, 40, 41, 19), (4000, 2), (2, 2, 3100)], ids=str)
def test_fortran_order_is_read_across_the_edges_of_tiles(shape):
    logits = np.random.default_rng(2).normal(0, 3, size=shape).astype("f2")
    targets = np.random.default_rng(3).integers(shape[-1], size=shape[:-1])
    in_c, in_fortran = (check_saved(logits.copy(order), targets.copy(order)).results for order in "CF")
    assert untimed(in_fortran) == untimed(in_c)


def test_bf16_is_read_from_safetensors():
    import ml_dtypes

    save_file({"x": LOGITS.astype(ml_dtypes.bfloat16), "y": TARGETS.astype("u1")}, "both.safetensors")
    assert as_read("both.safetensors:x", "both.safetensors:y") == plainly_read()


@pytest.mark.parametrize(
    ("logits", "targets"),
    [(LOGITS, TARGETS.ravel()), (LOGITS.reshape(12, 5), TARGETS), (LOGITS, TARGETS[..., None])],
    ids=["flat targets", "flat logits", "a last axis of 1"],
)
def test_shapes_that_pair_rows_in_one_way(logits, targets):
    assert plainly_read(logits, targets) == plainly_read()


def test_the_targets_shape_tells_that_classes_are_the_second_axis():
    assert plainly_read(LOGITS.transpose(0, 2, 1)) == plainly_read()
    images, pixels = LOGITS.reshape(3, 2, 2, 5), TARGETS.reshape(3, 2, 2)
    assert plainly_read(images.transpose(0, 3, 1, 2), pixels) == plainly_read()


def converted(path, monkeypatch):
    """Runs the command that the refusal offers, and returns the file that it writes."""
    run = ulpgate("check fixed --inputs", Path(path))
    run.assert_refused(path, "pickle")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    done = shell(run.err.splitlines()[-1])
    assert done.status == 0, done.err
    return path + ".npz"


def pieces(*arrays):
    return np.array([*arrays, None], object)[:-1]


PICKLES = {
    "it's $(here).pkl": lambda file: pickle.dump(LOGITS, file),
    "old.pkl": lambda file: pickle.dump({"logits": LOGITS, "step": 3}, file, protocol=0),
    "lists.pkl": lambda file: pickle.dump(LOGITS.tolist(), file),
    "tuple.pkl": lambda file: pickle.dump((LOGITS, "step 3"), file),
    "dict.npy": lambda file: np.save(file, {"logits": LOGITS, "step": 3}),
    "objects.npy": lambda file: np.save(file, LOGITS.astype(object)),
    "ragged.npz": lambda file: np.savez(file, x=pieces(*np.split(LOGITS.reshape(12, 5), [5]))),
}


@pytest.mark.parametrize("path", PICKLES)
def test_the_command_for_a_pickle_converts_it(path, monkeypatch):
    with open(path, "wb") as file:
        PICKLES[path](file)
    expected = plainly_read()
    assert as_read(converted(path, monkeypatch), "second.npy") == expected


@pytest.mark.full
@pytest.mark.parametrize("kind", ["tensor", "dict", "pickle"])
def test_the_command_for_a_torch_file_converts_it(kind, monkeypatch):
    import torch

    logits = torch.tensor(LOGITS, dtype=torch.bfloat16, requires_grad=True)
    saved = logits if kind == "tensor" else {"logits": logits, "labels": torch.tensor(TARGETS), "step": 3}
    if kind == "pickle":
        Path("saved.pt").write_bytes(pickle.dumps(saved))
    else:
        torch.save(saved, "saved.pt")
    expected = plainly_read()
    path = converted("saved.pt", monkeypatch)
    assert as_read(path, "second.npy" if kind == "tensor" else path) == expected


def test_the_declared_axes_are_those_of_the_file():
    Path("mine.py").write_text("import numpy as np\nf = lambda z, *teacher: np.log(np.exp(z).sum(1))\n")

    def read(logits, targets=None):
        np.save("logits.npy", logits)
        np.save("targets.npy", targets)
        line = "check mine.py:f --op logsumexp --dtype fp32 --axes batch,classes,height,width --inputs logits.npy"
        return ulpgate(line, "--json -", "" if targets is None else "--targets targets.npy")

    images = np.random.default_rng(4).normal(size=(2, 3, 4, 5))
    result = read(images).result
    assert result["read"].startswith("40 rows of 3 classes from logits.npy (the classes are axis 2 of 4); no targets")
    assert result["statistics"] == read(images.transpose(0, 2, 3, 1).reshape(40, 3)).result["statistics"]
    assert "axis 2 of 4" in read(images[:, :, :3, :3], np.zeros((2, 3, 3), int)).result["read"]
    assert "40 rows of 3" in read(images, np.zeros(40, int)).result["read"]
    assert "24 rows of 5" in read(images, np.zeros((2, 3, 4), int)).result["read"]
    read(images[0]).assert_refused("(3, 4, 5)", "--axes names 4")


def test_a_teacher_has_the_declared_axes_too():
    Path("mine.py").write_text(
        "import numpy as np\nfrom scipy.special import log_softmax, softmax\n"
        "f = lambda z, t: -(softmax(t, 1) * log_softmax(z, 1)).sum(1)\n"
    )
    student, teacher = np.random.default_rng(5).normal(size=(2, 2, 3, 4))
    line = "check mine.py:f --op distillation --dtype fp32 --axes batch,classes,time --framework numpy --json -"
    line += " --inputs a.npz --targets a.npz"
    np.savez("a.npz", student=student, teacher=teacher)
    declared = ulpgate(line).result
    np.savez(
        "a.npz", student=student.transpose(0, 2, 1).reshape(8, 3), teacher=teacher.transpose(0, 2, 1).reshape(8, 3)
    )
    assert declared["statistics"] == ulpgate(line).result["statistics"]
