"""Each test runs on LiteRT too, so what it asserts is LiteRT's behaviour."""

from typing import Any

import ai_edge_litert.interpreter
import ml_dtypes
import models
import numpy as np
import pytest

import rulite.interpreter

X, Y = np.array([[1, 2]], np.float32), np.array([[3, 5]], np.float32)


@pytest.fixture(params=[rulite.interpreter, ai_edge_litert.interpreter], ids=["rulite", "litert"])
def lite(request: pytest.FixtureRequest) -> Any:
    return request.param


def loaded(lite: Any, content: bytes, **options: Any) -> Any:
    kernels = lite.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return lite.Interpreter(model_content=content, **{"experimental_op_resolver_type": kernels, **options})


def allocated(lite: Any, content: bytes, **options: Any) -> Any:
    interpreter = loaded(lite, content, **options)
    interpreter.allocate_tensors()
    return interpreter


def run(interpreter: Any, *values: Any) -> list[Any]:
    for details, value in zip(interpreter.get_input_details(), values, strict=False):
        interpreter.set_tensor(details["index"], value)
    interpreter.invoke()
    return [interpreter.get_tensor(details["index"]).tolist() for details in interpreter.get_output_details()]


@pytest.mark.parametrize("path", [models.DIGITS, str(models.DIGITS), bytes(models.DIGITS)])
def test_the_usual_batch_script_reads_the_digits(lite: Any, path: Any) -> None:
    interpreter = lite.Interpreter(path, num_threads=2)
    (given,), (scores,) = interpreter.get_input_details(), interpreter.get_output_details()
    interpreter.resize_tensor_input(given["index"], (10, 8, 8, 1))
    interpreter.resize_tensor_input(scores["index"], (10, 10))
    interpreter.allocate_tensors()
    interpreter.set_tensor(np.int32(given["index"]), models.pictures().astype(given["dtype"]))
    interpreter.invoke()
    assert interpreter.get_tensor(scores["index"]).argmax(1).tolist() == list(range(10))


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({}, ValueError),
        ({"model_content": b""}, ValueError),
        ({"model_content": b"not a model at all"}, ValueError),
        ({"model_content": models.DIGITS.read_bytes()[:999]}, ValueError),
        ({"model_content": "text"}, TypeError),
        ({"model_path": models.DEMO / "missing.tflite"}, ValueError),
        ({"model_path": 3}, TypeError),
        ({"model_path": models.DIGITS, "model_content": b"both"}, ValueError),
        ({"model_path": models.DIGITS, "num_threads": 0}, ValueError),
        ({"model_path": models.DIGITS, "num_threads": 2.0}, ValueError),
        ({"model_path": models.DIGITS, "experimental_op_resolver_type": 1}, ValueError),
    ],
)
def test_the_constructor_refuses(lite: Any, arguments: dict[str, Any], error: type[Exception]) -> None:
    with pytest.raises(error):
        lite.Interpreter(**arguments)


@pytest.mark.parametrize(
    ("method", "arguments", "error"),
    [
        ("get_tensor", (-1,), ValueError),
        ("get_tensor", (5,), ValueError),
        ("get_tensor", (0, 1), ValueError),
        ("get_tensor", ("x",), TypeError),
        ("get_tensor_details", (1,), ValueError),
        ("set_tensor", (5, X), ValueError),
        ("set_tensor", (0, X.astype(np.float64)), ValueError),
        ("set_tensor", (0, X.tolist()), ValueError),
        ("set_tensor", (0, X[0]), ValueError),
        ("set_tensor", (0, X.T), ValueError),
        ("set_tensor", (0, None), ValueError),
        ("set_tensor", (0, [[1], [1, 2]]), ValueError),
        ("resize_tensor_input", (5, [1, 2]), RuntimeError),
        ("resize_tensor_input", (0, [-1, 2]), RuntimeError),
        ("resize_tensor_input", (0, [[1, 2]]), ValueError),
        ("resize_tensor_input", (0, 2), ValueError),
        ("resize_tensor_input", (0, [1, 3], True), RuntimeError),
        ("resize_tensor_input", (0, [2], True), RuntimeError),
        ("get_signature_runner", ("missing",), ValueError),
    ],
)
def test_a_method_refuses(lite: Any, method: str, arguments: tuple[Any, ...], error: type[Exception]) -> None:
    with pytest.raises(error):
        getattr(allocated(lite, models.arithmetic()), method)(*arguments)


def test_nothing_works_before_allocation(lite: Any) -> None:
    interpreter = loaded(lite, models.arithmetic())
    interpreter.reset_all_variables()
    with pytest.raises(RuntimeError):
        interpreter.invoke()
    for call in lambda: interpreter.set_tensor(0, X), lambda: interpreter.get_tensor(3), interpreter.tensor(0):
        with pytest.raises(ValueError, match="allocate_tensors"):
            call()


def test_a_resize_waits_for_allocation(lite: Any) -> None:
    def shapes() -> list[list[int]]:
        return [
            details["shape"].tolist() for details in interpreter.get_input_details() + interpreter.get_output_details()
        ]

    interpreter = allocated(lite, models.arithmetic())
    interpreter.resize_tensor_input(0, [1, 2])
    assert run(interpreter, X, Y) == [[[-4, -7]], [[3, 10]]], "the same shape changes nothing"

    interpreter.resize_tensor_input(0, np.array([3, 2]), strict=True)
    assert shapes() == [[3, 2], [1, 2], [1, 2], [1, 2]]
    with pytest.raises(RuntimeError):
        interpreter.invoke()
    with pytest.raises(ValueError, match="allocate_tensors"):
        interpreter.set_tensor(0, X.repeat(3, 0))
    interpreter.allocate_tensors()
    assert shapes() == [[3, 2], [1, 2], [3, 2], [3, 2]]
    assert run(interpreter, X.repeat(3, 0), Y)[1] == [[3, 10]] * 3
    interpreter.allocate_tensors()
    assert run(interpreter)[1] == [[3, 10]] * 3, "inputs outlast a run, and an allocation that has nothing to do"


def test_shapes_that_do_not_fit_fail_at_allocation_and_can_be_mended(lite: Any) -> None:
    interpreter = loaded(lite, models.placeholders())
    for size in 1, 4, 3, 2:
        interpreter.resize_tensor_input(0, [size])
        if size % 2 == 0:
            interpreter.allocate_tensors()
            assert run(interpreter, np.ones(size, np.float32)) == [[[1] * (size // 2)] * 2]
            continue
        for call in interpreter.allocate_tensors, interpreter.invoke:
            with pytest.raises(RuntimeError):
                call()


def test_an_unknown_operator_fails_at_allocation(lite: Any) -> None:
    interpreter = loaded(lite, models.unknown_operator())
    with pytest.raises(RuntimeError, match="Mystery"):
        interpreter.allocate_tensors()


def test_a_failed_run_leaves_the_interpreter_usable(lite: Any) -> None:
    interpreter = allocated(lite, models.count_up())
    with pytest.raises(RuntimeError):
        run(interpreter, np.int32(-1))
    assert run(interpreter, np.int32(3)) == [[0, 1, 2]]
    assert interpreter.get_output_details()[0]["shape"].tolist() == [3]
    assert interpreter.tensor(3)().tolist() == [0, 1, 2]
    assert type(interpreter.get_tensor(0)) is type(interpreter.tensor(0)()) is np.int32


@pytest.mark.parametrize(
    ("kind", "dtype"),
    [(name.upper(), name) for name in ["float16", "float32", "float64", "complex64", "complex128", "bool"]]
    + [(f"{sign}int{bits}".upper(), f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
    + [("BFLOAT16", ml_dtypes.bfloat16), ("INT4", "int8"), ("UINT4", "uint8"), ("FLOAT8_E5M2", "int8")],
)
def test_every_type_goes_in_and_out_in_any_layout(lite: Any, kind: str, dtype: Any) -> None:
    interpreter = allocated(lite, models.identity(kind, [3, 3]))
    value = (np.arange(9).reshape(3, 3) - (8 if kind == "INT4" else 0)).astype(dtype)
    misaligned = np.frombuffer(b"\0" + value.tobytes(), dtype, offset=1).reshape(3, 3)
    for given in value, value.T, value[::-1], misaligned:
        assert run(interpreter, given) == [given.tolist()]
    result = interpreter.get_tensor(0)
    assert result.dtype == value.dtype and result.flags.owndata and result.flags.writeable


@pytest.mark.parametrize(("kind", "value"), [("INT4", np.int8(8)), ("INT4", np.int8(-9)), ("UINT4", np.uint8(16))])
def test_packed_integers_must_fit(lite: Any, kind: str, value: Any) -> None:
    with pytest.raises(ValueError):
        allocated(lite, models.identity(kind, [2])).set_tensor(0, np.full(2, value))


@pytest.mark.parametrize("words", [np.array(["", "é"]), np.array([b"", "é".encode()]), np.array([b"", "é"], object)])
def test_strings_go_in_as_text_or_bytes_and_come_out_as_bytes(lite: Any, words: Any) -> None:
    interpreter = loaded(lite, models.pick_strings())
    interpreter.resize_tensor_input(0, [2])
    interpreter.set_tensor(0, words)
    interpreter.allocate_tensors()
    interpreter.set_tensor(1, np.array([1, 0], np.int32))
    assert run(interpreter) == [["é".encode(), b""]], "they may be set before allocation"
    assert run(interpreter, words[::-1]) == [[b"", "é".encode()]]
    assert interpreter.get_tensor(2).dtype == object
    for wrong in words[:1], np.zeros(2), np.array([1, 2], object):
        with pytest.raises(ValueError):
            interpreter.set_tensor(0, wrong)


def test_views_write_inputs_and_read_outputs(lite: Any) -> None:
    interpreter = allocated(lite, models.arithmetic())
    y, x, product = map(interpreter.tensor, (0, 1, 4))
    address = product().ctypes.data
    for value in 2, 3:
        y()[0][:] = value
        x().fill(value)
        interpreter.invoke()
        assert (product().tolist(), product().ctypes.data) == ([[value**2] * 2], address)


def test_a_live_view_stops_whatever_could_move_it(lite: Any) -> None:
    interpreter = allocated(lite, models.arithmetic())
    part = interpreter.tensor(0)()[0, 1:]
    for call in interpreter.invoke, interpreter.allocate_tensors, lambda: interpreter.resize_tensor_input(0, [2, 2]):
        with pytest.raises(RuntimeError, match="reference to internal data"):
            call()
    interpreter.set_tensor(0, X)
    assert part.tolist() == [2]
    del part
    interpreter.invoke()


def test_variable_tensors_can_be_read_written_and_reset(lite: Any) -> None:
    interpreter, one = allocated(lite, models.running_sum()), np.ones((1, 1), np.float32)
    assert [run(interpreter, one), run(interpreter, one)] == [[[[1]]], [[[2]]]]
    interpreter.set_tensor(1, 10 * interpreter.get_tensor(1))
    interpreter.allocate_tensors()
    assert run(interpreter, one) == [[[21]]]
    interpreter.reset_all_variables()
    assert run(interpreter, one) == [[[1]]]
    interpreter.resize_tensor_input(5, [2])
    interpreter.allocate_tensors()
    assert run(interpreter, one) == [[[1]]], "an allocation that has something to do resets them"


@pytest.mark.parametrize("first", ["load", "swap"])
def test_signatures_share_resource_variables_which_no_reset_touches(lite: Any, first: str) -> None:
    interpreter = loaded(lite, models.memory_cell())
    swap, load = map(interpreter.get_signature_runner, ("swap", "load"))
    if first == "load":
        assert load()["value"].tolist() == [5]
    assert swap(x=np.array([7], np.int32))["old"].tolist() == [5]
    interpreter.reset_all_variables()
    assert load()["value"].tolist() == interpreter.get_tensor(1, subgraph_index=1).tolist() == [7]
    with pytest.raises(ValueError):
        interpreter.get_signature_runner()


def test_a_runner_resizes_and_allocates_by_itself(lite: Any) -> None:
    interpreter = loaded(lite, models.arithmetic())
    runner = interpreter.get_signature_runner()
    for rows in 3, 1, 0:
        results = runner(x=X.repeat(rows, 0), y=Y)
        assert list(results) == ["negated", "product"] and results["product"].tolist() == [[3, 10]] * rows
        assert runner.get_output_details()["product"]["shape"].tolist() == [rows, 2]
    for wrong in {"x": X}, {"x": X, "z": Y}, {"x": X, "y": Y.astype(np.int32)}:
        with pytest.raises(ValueError):
            runner(**wrong)
    with pytest.raises(RuntimeError):
        runner(x=X.repeat(3, 0), y=Y.repeat(2, 0))
    runner(x=X, y=Y)
    del runner  # LiteRT takes it for a view.
    assert run(interpreter, Y, Y)[1] == [[9, 25]]
    assert loaded(lite, models.placeholders()).get_signature_runner()(x=X[0])["halves"].tolist() == [[1], [2]]


def test_preserving_keeps_intermediate_tensors(lite: Any) -> None:
    interpreter = allocated(lite, models.arithmetic(), experimental_preserve_all_tensors=True)
    run(interpreter, X, Y)
    assert interpreter.get_tensor(2).tolist() == [[4, 7]]


def test_the_reference_kernels_round_otherwise_than_the_default(lite: Any) -> None:
    sums = np.array([-10, -6, -2, 1, 2, 5, 10], np.int8).reshape(1, 1, 7, 1)
    for kernels, expected in ("BUILTIN_REF", [-3, -2, -1, 1, 1, 2, 3]), ("AUTO", [-2, -2, 0, 0, 0, 1, 2]):
        interpreter = allocated(lite, models.quarter(), experimental_op_resolver_type=lite.OpResolverType[kernels])
        assert np.ravel(run(interpreter, sums)).tolist() == expected
