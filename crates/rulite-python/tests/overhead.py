"""Prints what each call costs on a model that computes next to nothing, beside LiteRT. No test depends on it."""

import time
import timeit
from collections.abc import Callable
from typing import Any

import ai_edge_litert.interpreter
import models
import numpy as np

import rulite

CALLS = 2000
X = np.ones((1, 2), np.float32)


def microseconds(call: Callable[[], object]) -> float:
    """The least CPU time of many batches, which other work on the machine disturbs least."""
    return min(timeit.repeat(call, timer=time.process_time, number=CALLS, repeat=50)) / CALLS * 1e6


def costs(lite: Any) -> dict[str, float]:
    interpreter = lite.Interpreter(model_content=models.arithmetic())
    interpreter.allocate_tensors()
    interpreter.invoke()
    found = {
        "invoke": microseconds(interpreter.invoke),
        "set_tensor": microseconds(lambda: interpreter.set_tensor(0, X)),
        "get_tensor": microseconds(lambda: interpreter.get_tensor(3)),
    }
    runner = interpreter.get_signature_runner()
    return {**found, "signature runner": microseconds(lambda: runner(x=X, y=X))}


if __name__ == "__main__":
    ours, theirs, model = (
        costs(rulite.interpreter),
        costs(ai_edge_litert.interpreter),
        rulite.Model(models.arithmetic()),
    )
    for name in ours:
        print(f"{name}: {ours[name]:.2f} µs, and {theirs[name]:.2f} µs in LiteRT")
    print(f"Model.run: {microseconds(lambda: model.run(X, X)):.2f} µs")
