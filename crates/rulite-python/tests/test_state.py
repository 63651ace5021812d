"""Streams, kept tensors, deadlines, bundles, and what interpreters of one model share."""

import copy
import io
import os
import pickle
import time
import zipfile
from pathlib import Path

import models
import numpy as np
import pytest

import rulite
from rulite.interpreter import Interpreter


def frame(model: rulite.Model, level: float) -> np.ndarray:
    return np.full([size or 1 for size in model.inputs[0].shape], level, np.float32)


def test_each_stream_goes_on_from_its_own_state() -> None:
    model, first, second = rulite.Model(models.negated_running_sum()), rulite.State(), rulite.State()
    assert len(model.variables) == 1 and rulite.Model(models.DIGITS).variables == ()
    sums = [model.run_from(state, frame(model, x)).item() for state, x in [(first, 1), (second, 10), (first, 2)]]
    assert sums == [-1, -10, -3]
    saved = copy.deepcopy(first)
    assert model.run_from(first, frame(model, 4)).item() == -7
    assert [value.item() for value in saved.values()] == [3]
    assert model.run(frame(model, 5)).item() == -5
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(saved)


def test_a_state_moves_between_interpreters_of_one_model() -> None:
    content = models.running_sum()
    first, second, other = (Interpreter(model_content=it) for it in (content, content, models.running_sum()))
    for interpreter in first, second, other:
        interpreter.allocate_tensors()
        details = interpreter.get_input_details()[0]
        interpreter.set_tensor(details["index"], np.ones(details["shape"], np.float32))

    def step(interpreter: Interpreter) -> float:
        interpreter.invoke()
        return float(interpreter.get_tensor(interpreter.get_output_details()[0]["index"]).item())

    assert [step(first), step(first)] == [1, 2]
    second.set_state(first.get_state())
    assert step(second) == 3
    second.set_state(rulite.State())
    assert step(second) == 1
    with pytest.raises(ValueError, match="another model's"):
        other.set_state(first.get_state())


def test_a_file_is_shared_only_while_it_is_the_same(tmp_path: Path) -> None:
    assert Interpreter(models.DIGITS)._model is rulite.Model(str(models.DIGITS))._file
    path = tmp_path / "model.tflite"
    path.write_bytes(models.identity("INT32", [2]))
    time.sleep(0.1)
    old, times = rulite.Model(path), os.stat(path)
    path.write_bytes(models.identity("INT32", [3]))
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    time.sleep(0.1)
    assert (old.inputs[0].shape, rulite.Model(path).inputs[0].shape) == ((2,), (3,))


def test_kept_tensors_follow_the_outputs_and_survive_a_pickle() -> None:
    graph = models.Graph()
    negated = graph.apply("NEG", [graph.input("FLOAT32", [1])], "FLOAT32", [1])
    content = models.write(graph.returning(graph.apply("ABS", [negated], "FLOAT32", [1])))
    model = pickle.loads(pickle.dumps(rulite.Model(content, keep=["t1"])))
    assert {name: value.item() for name, value in dict(model.run([2.0])).items()} == {"t2": 2, "t1": -2}
    with pytest.raises(ValueError, match="no tensor 9 to keep"):
        rulite.Model(content, keep=[9])


def test_a_run_that_is_too_long_ends_and_the_model_runs_again() -> None:
    model = rulite.Model(models.loop(), timeout=0.2)
    with pytest.raises(TimeoutError, match="timeout"):
        model.run(True)
    assert model.run(False).item() is False


def test_a_bundle_gives_its_only_model_or_the_one_named(tmp_path: Path) -> None:
    def bundle(*lengths: int) -> bytes:
        with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
            for length in lengths:
                archive.writestr(f"models/{length}.tflite", models.identity("INT32", [length]))
        return content.getvalue()

    assert rulite.Model(bundle(1)).inputs[0].shape == (1,)
    (tmp_path / "two.task").write_bytes(bundle(1, 2))
    assert pickle.loads(pickle.dumps(rulite.Model(tmp_path / "two.task", member="2.tflite"))).inputs[0].shape == (2,)
    with pytest.raises(ValueError, match=r"models/2\.tflite.*`member`"):
        rulite.Model(tmp_path / "two.task")


def test_metadata_names_and_explains_the_ports() -> None:
    model = rulite.Model(models.described())
    assert model.metadata is not None and model.metadata.name == "pets"
    assert model.inputs[0].normalization == ((127.5,), (64.0,))
    assert model.labels() == model.labels("chances") == ["cat", "dog"]
    assert model.attached_files() == {"labels.txt": b"cat\r\ndog\r\n"}
    assert model.run(pixels=[1.0, 2.0]).tolist() == [-1, -2]
    assert (rulite.Model(models.DIGITS).metadata, rulite.Model(models.DIGITS).labels()) == (None, None)


def test_a_pickle_of_version_1_opens() -> None:
    """As the first release wrote it: a partial of the class with four keywords, called on the file's bytes."""
    content = models.identity("INT32", [2])
    stored = (
        b"\x80\x04cfunctools\npartial\ncrulite._model\nModel\n\x85R(crulite._model\nModel\n)"
        b"}(\x8c\x09signatureN\x8c\x07threadsK\x02\x8c\x05exact\x88\x8c\x06limitsNuNtb"
        b"B" + len(content).to_bytes(4, "little") + content + b"\x85R."
    )
    assert pickle.loads(stored).run([1, 2]).tolist() == [1, 2]
