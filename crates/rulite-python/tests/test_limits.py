"""`rulite.Limits`, and the cures that errors name."""

import pickle
from typing import Any

import models
import numpy as np
import pytest

from rulite import Limits, Model
from rulite.interpreter import Interpreter


@pytest.mark.parametrize(
    ("name", "content", "limits"),
    [
        ("growth", models.tiled(), None),
        ("memory", models.tiled(), Limits(growth=1 << 30, memory=1 << 20)),
        ("rank", models.quarter(), Limits(rank=3)),
        ("nesting", models.loop(), Limits(nesting=0)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_limit_names_the_argument_that_raises_it(name: str, content: bytes, limits: Limits | None) -> None:
    cure = rf"limits=rulite\.Limits\({name}=\.\.\.\)"
    with pytest.raises(RuntimeError, match=cure):
        Interpreter(model_content=content, limits=limits).allocate_tensors()
    model = pickle.loads(pickle.dumps(Model(content, limits=limits)))
    with pytest.raises(RuntimeError, match=cure):
        model.run(*(np.zeros(port.shape, port.dtype) for port in model.inputs))


@pytest.mark.parametrize("value", [-1, 1e9, 1 << 64, None])
def test_a_limit_is_a_size(value: Any) -> None:
    with pytest.raises(ValueError, match="memory limit"):
        Limits(memory=value)


def test_a_missing_kernel_names_no_rust_method() -> None:
    with pytest.raises(RuntimeError, match="Mystery.*supply a kernel from Rust or C"):
        Model(models.unknown_operator()).run([0])
