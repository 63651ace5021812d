"""Where rulite departs from LiteRT: mostly where that would crash, dangle or give garbage."""

import gc

import models
import numpy as np
import pytest

from rulite.interpreter import Interpreter, InterpreterWithCustomOps

X = np.array([[1, 2]], np.float32)


def allocated(content: bytes) -> Interpreter:
    interpreter = Interpreter(model_content=content)
    interpreter.allocate_tensors()
    return interpreter


def test_registerers_are_refused() -> None:
    with pytest.raises(ValueError, match="registerers"):
        InterpreterWithCustomOps(["RegisterMine"], model_path=models.DIGITS)
    assert InterpreterWithCustomOps(model_path=models.DIGITS, experimental_delegates=[]).num_subgraphs() == 1


def test_a_view_outlives_its_interpreter_and_its_model() -> None:
    interpreter = Interpreter(model_content=bytearray(models.arithmetic()))
    interpreter.get_signature_runner()(x=np.full((100_000, 2), 2, np.float32), y=X)
    views = [interpreter.tensor(index)() for index in (1, 4)]
    del interpreter
    gc.collect()
    assert [view[-1].tolist() for view in views] == [[2, 2], [2, 4]]


def test_a_view_stops_a_runner_but_a_runner_stops_nothing() -> None:
    interpreter = allocated(models.arithmetic())
    runner, view = interpreter.get_signature_runner(), interpreter.tensor(0)()
    with pytest.raises(RuntimeError, match="tensor"):
        runner(x=X, y=X.repeat(9, 0))
    del view
    interpreter.invoke()


def test_a_tensor_can_be_set_from_a_view_of_itself() -> None:
    interpreter = allocated(models.arithmetic())
    view = interpreter.tensor(0)()
    view[:] = X
    for value, expected in (view, [[1, 2]]), (view[:, ::-1], [[2, 1]]):
        interpreter.set_tensor(0, value)
        assert view.tolist() == expected


def test_what_cannot_be_written_in_place_is_read_only() -> None:
    counted = allocated(models.count_up())
    counted.set_tensor(0, np.int32(2))
    counted.invoke()
    for why, view in [
        ("a constant", allocated(models.running_sum()).tensor(2)()),
        ("strings", allocated(models.pick_strings()).tensor(0)()),
        ("packed integers", allocated(models.identity("INT4", [2])).tensor(0)()),
        ("a size that depends on data", counted.tensor(3)()),
    ]:
        assert not view.flags.writeable, why
    with pytest.raises(ValueError, match="constant"):
        allocated(models.running_sum()).set_tensor(2, np.zeros((1, 1), np.float32))


def test_an_intermediate_tensor_is_computed_again_and_then_kept() -> None:
    interpreter = allocated(models.arithmetic())
    with pytest.raises(ValueError, match="after a run"):
        interpreter.get_tensor(2)
    for factor in 1, 2:
        interpreter.set_tensor(0, X * factor)
        interpreter.set_tensor(1, X)
        interpreter.invoke()
        assert interpreter.get_tensor(2).tolist() == interpreter.tensor(2)().tolist() == (X * (factor + 1)).tolist()
        assert interpreter.get_tensor(3).tolist() == (X * -(factor + 1)).tolist()
    assert interpreter._kept == [2]


def test_an_intermediate_tensor_can_be_read_while_a_view_is_alive() -> None:
    interpreter = allocated(models.arithmetic())
    interpreter.get_signature_runner()(x=X.repeat(3, 0), y=X)
    negated = interpreter.tensor(3)()
    assert interpreter.get_tensor(2).tolist() == (-negated).tolist() == [[2, 4]] * 3
    assert not interpreter._safe_to_run()


def test_every_tensor_of_a_real_model_is_what_preserving_all_gives() -> None:
    plain, preserving = (Interpreter(models.DIGITS, experimental_preserve_all_tensors=it) for it in (False, True))
    for interpreter in plain, preserving:
        interpreter.allocate_tensors()
        interpreter.set_tensor(0, models.pictures()[3:4])
        interpreter.invoke()
    for details in preserving.get_tensor_details():
        np.testing.assert_array_equal(plain.get_tensor(details["index"]), preserving.get_tensor(details["index"]))


def test_a_run_that_cannot_be_repeated_gives_an_error_and_not_garbage() -> None:
    changed, stateful = allocated(models.arithmetic()), allocated(models.negated_running_sum())
    changed.invoke()
    changed.set_tensor(0, X)
    stateful.invoke()
    for interpreter, tensor in (changed, 2), (stateful, 4):
        with pytest.raises(ValueError, match="experimental_preserve_all_tensors"):
            interpreter.get_tensor(tensor)


@pytest.mark.parametrize("value", ["é\0", "é\0".encode(), np.array("é\0".encode(), object), np.array("é\0".encode())])
def test_a_scalar_string_arrives_whole(value: str) -> None:
    interpreter = allocated(models.identity("STRING", []))
    interpreter.set_tensor(0, value)
    assert interpreter.get_tensor(0).item() == "é\0".encode()


def test_sizes_that_cannot_be_are_refused() -> None:
    interpreter = allocated(models.arithmetic())
    for shape in [2**31 - 1] * 3, [2**20, 2**20], [1] * 33:
        interpreter.resize_tensor_input(0, shape)
        with pytest.raises(RuntimeError):
            interpreter.allocate_tensors()


def test_a_result_that_has_become_empty_can_be_read() -> None:
    interpreter = allocated(models.count_up())
    for limit in 3, 0:
        interpreter.set_tensor(0, np.int32(limit))
        interpreter.invoke()
        assert interpreter.get_tensor(3).shape == interpreter.tensor(3)().shape == (limit,)


def test_an_int2_input_can_be_set() -> None:
    interpreter = allocated(models.identity("INT2", [5]))
    interpreter.set_tensor(0, np.array([-2, -1, 0, 1, -2], np.int8))
    assert interpreter.get_tensor(0).tolist() == [-2, -1, 0, 1, -2]
