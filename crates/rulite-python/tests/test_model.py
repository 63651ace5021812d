"""`rulite.Model`."""

import importlib.metadata
import pickle
import shutil
from pathlib import Path
from typing import Any

import models
import numpy as np
import pytest

import rulite

X, Y = np.array([[1, 2]], np.float32), np.array([[3, 5]], np.float32)


def test_the_version_is_the_package_s() -> None:
    assert rulite.__version__ == importlib.metadata.version("rulite")


def test_inputs_go_by_position_or_by_either_name_in_any_batch() -> None:
    model, pictures = rulite.Model(models.DIGITS, threads=2), models.pictures()
    assert model.inputs == (rulite.Port("picture", np.dtype(np.float32), (None, 8, 8, 1), None),)
    results = [
        model.run(pictures),
        model.run(picture=pictures[:3]),
        model.run(**{"serving_default_picture:0": pictures[9:]}),
    ]
    assert [scores.argmax(1).tolist() for scores in results] == [list(range(10)), [0, 1, 2], [9]]
    assert all(scores.flags.owndata for scores in results)


def test_several_outputs_unpack_and_go_by_name() -> None:
    outputs = pickle.loads(pickle.dumps(rulite.Model(models.arithmetic()).run(Y, x=X)))
    negated, product = outputs
    assert (negated.tolist(), product.tolist()) == ([[-4, -7]], [[3, 10]])
    assert outputs["product"] is outputs[1] is dict(outputs)["product"]
    assert "product" in outputs and "sum" not in outputs
    with pytest.raises(KeyError, match="negated"):
        outputs["sum"]


@pytest.mark.parametrize(
    ("kind", "value", "expected"),
    [
        ("FLOAT32", np.array([0.5]), [0.5]),  # NumPy's default type
        ("FLOAT32", np.array([0.5], ">f4"), [0.5]),
        ("FLOAT32", [3], [3.0]),
        ("FLOAT32", np.array([3], np.uint8), ValueError),  # pixels, perhaps unscaled
        ("BFLOAT16", [0.5], [0.5]),
        ("INT32", np.array([7], np.int64), [7]),  # a tokenizer's
        ("INT32", np.array([2**31]), ValueError),
        ("UINT8", [-1], ValueError),
        ("UINT8", np.array([0.5]), ValueError),  # not yet quantized
        ("BOOL", [True], [True]),
        ("STRING", ["a\0"], [b"a\0"]),
        ("STRING", [1], ValueError),
        ("FLOAT32", [[0.5]], ValueError),  # another rank
    ],
)
def test_a_value_is_converted_only_if_it_keeps_its_meaning(kind: str, value: Any, expected: Any) -> None:
    model = rulite.Model(models.identity(kind, [1]))
    if expected is ValueError:
        with pytest.raises(ValueError):
            model.run(value)
    else:
        assert model.run(value).tolist() == expected


def test_mistakes_are_named_and_leave_the_model_usable() -> None:
    model = rulite.Model(models.arithmetic())
    cases: list[tuple[tuple[Any, ...], dict[str, Any], type[Exception], str]] = [
        ((X,), {}, TypeError, r"takes \['y', 'x'\]"),
        ((X, X, X), {}, TypeError, "got 3"),
        ((X,), {"y": X}, TypeError, "twice"),
        ((X,), {"z": X}, TypeError, "no input 'z'"),
        ((X, np.ones((1, 3))), {}, ValueError, r"'x' takes the shape \(None, 2\)"),
        ((X.repeat(2, 0), X.repeat(3, 0)), {}, RuntimeError, "ADD"),
    ]
    for values, named, error, message in cases:
        with pytest.raises(error, match=message):
            model.run(*values, **named)
        assert model.run(X, Y)["product"].tolist() == [[3, 10]]
    with pytest.raises(ValueError, match="serve"):
        rulite.Model(models.arithmetic(), signature="train")


def test_every_run_starts_from_the_first_state() -> None:
    cell, total = rulite.Model(models.memory_cell()), rulite.Model(models.running_sum())
    assert [cell.run([7]).tolist() for _ in range(2)] == [[5], [5]]
    assert [total.run([[2]], [0]).tolist() for _ in range(2)] == [[[2]], [[2]]]
    assert rulite.Model(models.memory_cell(), signature="load").run().tolist() == [5]


def test_a_pickle_carries_the_file_and_the_settings(tmp_path: Path) -> None:
    pickled = pickle.dumps(rulite.Model(shutil.copy(models.DIGITS, tmp_path / "gone.tflite")))
    (tmp_path / "gone.tflite").unlink()
    assert pickle.loads(pickled).run(models.pictures()).argmax(1).tolist() == list(range(10))

    exact = pickle.loads(pickle.dumps(rulite.Model(models.quarter(), exact=True)))
    assert exact.run(np.full((1, 1, 7, 1), 2)).max() == 1 and exact.outputs[0].quantization == (4, 0)
    assert pickle.loads(pickle.dumps(rulite.Model(models.memory_cell(), signature="load"))).inputs == ()


def test_a_model_with_weight_files_is_pickled_as_its_path(tmp_path: Path) -> None:
    (tmp_path / "model.tflite").write_bytes(models.external_weight())
    np.array([3], np.float32).tofile(tmp_path / "weights.bin")
    assert pickle.loads(pickle.dumps(rulite.Model(tmp_path / "model.tflite"))).run().tolist() == [-3]
