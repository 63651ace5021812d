"""Outputs that are linked to inputs."""

import models
import numpy as np
import pytest

from rulite.interpreter import Interpreter


def writer(count: int) -> models.Graph:
    """From a cache, values and a position, to the updated cache and its negative."""
    graph = models.Graph()
    inputs = [graph.input("FLOAT32", [4]), graph.input("FLOAT32", [count]), graph.input("INT32", [1])]
    updated = graph.apply("DYNAMIC_UPDATE_SLICE", inputs, "FLOAT32", [4])
    return graph.returning(updated, graph.apply("NEG", [updated], "FLOAT32", [4]))


def prefill_and_decode() -> Interpreter:
    inputs, outputs = ["cache", "values", "at"], ["cache", "negated"]
    content = models.write(writer(2), writer(1), prefill=(0, inputs, outputs), decode=(1, inputs, outputs))
    return Interpreter(model_content=content)


def test_one_cache_serves_two_runners_and_is_neither_passed_nor_returned() -> None:
    interpreter = prefill_and_decode()
    prefill, decode = interpreter.get_signature_runner("prefill"), interpreter.get_signature_runner("decode")
    decode.link("cache", "cache")
    prefill.link("cache", "cache")
    prefill.link("cache", "cache", to=decode)

    prefill(cache=np.full(4, 9, np.float32), values=np.array([1, 2], np.float32), at=np.zeros(1, np.int32))
    results = decode(values=np.full(1, 3, np.float32), at=np.full(1, 2, np.int32))
    assert {name: value.tolist() for name, value in results.items()} == {"negated": [-1, -2, -3, -9]}
    assert interpreter.get_tensor(0, subgraph_index=1).tolist() == [1, 2, 3, 9]
    with pytest.raises(ValueError, match='"at" is not linked'):
        decode(values=np.full(1, 3, np.float32))


def test_linked_tensors_of_the_main_subgraph_are_one() -> None:
    interpreter = prefill_and_decode()
    interpreter.allocate_tensors()
    interpreter.link(3, 0)
    for at in (0, 2):
        interpreter.set_tensor(1, np.full(2, at + 1, np.float32))
        interpreter.set_tensor(2, np.array([at], np.int32))
        interpreter.invoke()
    assert interpreter.get_tensor(4).tolist() == [-1, -1, -3, -3]
    assert np.shares_memory(interpreter.tensor(0)(), interpreter.tensor(3)())


def test_a_link_that_cannot_be_made_says_why() -> None:
    interpreter = prefill_and_decode()
    with pytest.raises(RuntimeError, match="allocate_tensors"):
        interpreter.link(3, 0)
    interpreter.allocate_tensors()
    for output, given, reason in [(0, 0, "no output 0"), (3, 2, "of one type"), (3, 1, "resize the inputs")]:
        with pytest.raises(ValueError, match=reason):
            interpreter.link(output, given)
    with pytest.raises(ValueError, match="same interpreter"):
        interpreter.get_signature_runner("decode").link(
            "cache", "cache", prefill_and_decode().get_signature_runner("decode")
        )
    view = interpreter.tensor(0)()
    with pytest.raises(RuntimeError, match="reference to internal data"):
        interpreter.link(3, 0)
    del view
