"""A model's file may change under it."""

from pathlib import Path

import models
import numpy as np

from rulite import Model
from rulite.interpreter import Interpreter


def layer() -> bytes:
    graph = models.Graph()
    inputs = [graph.input("FLOAT32", [8, 256]), graph.constant(np.ones([256, 256], np.float32))]
    return models.write(graph.returning(graph.apply("FULLY_CONNECTED", inputs, "FLOAT32", [8, 256])))


def test_a_loaded_model_outlives_its_file(tmp_path: Path) -> None:
    path, ones = tmp_path / "model.tflite", np.ones([8, 256], np.float32)
    path.write_bytes(layer())
    assert (Model(path, mmap=True).run(ones) == 256).all()
    model, interpreter = Model(path), Interpreter(str(path))
    path.write_bytes(b"")

    assert (model.run(ones) == 256).all()
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, ones)
    interpreter.invoke()
    assert (interpreter.get_tensor(2) == 256).all()
