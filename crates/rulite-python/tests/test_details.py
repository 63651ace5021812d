"""What the two packages say of themselves and of models, compared key by key."""

import inspect
from typing import Any

import ai_edge_litert.interpreter as litert
import ml_dtypes  # noqa: F401 (LiteRT finds bfloat16 only once this is imported)
import models
import numpy as np
import pytest

import rulite.interpreter as ours

TYPES = "FLOAT16 FLOAT32 FLOAT64 BFLOAT16 INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 BOOL COMPLEX64 COMPLEX128"
TYPES += " INT2 INT4 UINT4 FLOAT8_E4M3FN FLOAT8_E5M2 STRING"
MODELS = {
    "digits": models.DIGITS.read_bytes(),
    **{name: getattr(models, name)() for name in ["arithmetic", "pick_strings", "running_sum", "memory_cell", "loop"]},
    **{name: getattr(models, name)() for name in ["count_up", "unknown_operator", "quarter", "odd_constants"]},
    **{kind: models.identity(kind, [-1, 4]) for kind in TYPES.split()},
}


def assert_same(actual: Any, expected: Any, path: str = "") -> None:
    """Equal in type, order and value, all the way down."""
    assert type(actual) is type(expected), path
    if isinstance(expected, dict):
        assert list(actual) == list(expected), path
        for key in expected:
            assert_same(actual[key], expected[key], f"{path}[{key!r}]")
    elif isinstance(expected, list | tuple):
        assert len(actual) == len(expected), path
        for position, pair in enumerate(zip(actual, expected, strict=True)):
            assert_same(pair[0], pair[1], f"{path}[{position}]")
    elif isinstance(expected, np.ndarray):
        assert (actual.dtype, actual.shape, actual.tolist()) == (expected.dtype, expected.shape, expected.tolist()), (
            path
        )
    else:
        assert actual == expected, path


def both(content: bytes, **options: bool) -> list[Any]:
    return [
        lite.Interpreter(
            model_content=content, experimental_op_resolver_type=lite.OpResolverType.BUILTIN_REF, **options
        )
        for lite in (ours, litert)
    ]


def test_every_public_name_has_litert_s_parameters_and_defaults() -> None:
    def parameters(function: Any) -> list[tuple[str, bool, str]]:
        # `limits` is rulite's own, and goes only by name.
        listed = [each for each in inspect.signature(function).parameters.values() if each.name != "limits"]
        return [(each.name, each.kind is each.VAR_KEYWORD, str(each.default)) for each in listed]

    defined = {name: item for name, item in vars(litert).items() if getattr(item, "__module__", "") == litert.__name__}
    assert sorted(name for name in defined if not name.startswith("_")) == ours.__all__
    assert parameters(ours.load_delegate) == parameters(litert.load_delegate)
    assert [(it.name, it.value) for it in ours.OpResolverType] == [(it.name, it.value) for it in litert.OpResolverType]
    for owner in "Delegate", "Interpreter", "InterpreterWithCustomOps", "SignatureRunner":
        for name, member in vars(defined[owner]).items():
            if not name.startswith("_") or name in ("__init__", "__call__"):
                mine = getattr(getattr(ours, owner), name)
                assert isinstance(member, property) or parameters(mine) == parameters(member), name


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("compress", [False, True])
def test_a_model_is_described_as_litert_describes_it(name: str, compress: bool) -> None:
    def describe(interpreter: Any) -> dict[str, Any]:
        runners = [interpreter.get_signature_runner(key) for key in interpreter.get_signature_list()]
        return {
            "inputs": interpreter.get_input_details(),
            "outputs": interpreter.get_output_details(),
            "tensors": [interpreter.get_tensor_details(subgraph) for subgraph in range(interpreter.num_subgraphs())],
            "signatures": (interpreter.get_signature_list(), interpreter._get_full_signature_list()),
            "runners": [(runner.get_input_details(), runner.get_output_details()) for runner in runners],
            "operators": interpreter._get_ops_details(),
            "compress": interpreter.experimental_compress_quantization_zero_points,
        }

    actual, expected = map(describe, both(MODELS[name], experimental_compress_quantization_zero_points=compress))
    assert_same(actual, expected)


def test_constants_need_no_allocation() -> None:
    actual, expected = ([each.get_tensor(index) for index in range(5)] for each in both(models.odd_constants()))
    assert_same(actual, expected)


def test_preserved_tensors_equal_those_of_the_reference_kernels() -> None:
    def everything(interpreter: Any) -> list[Any]:
        count = len(interpreter.get_tensor_details())  # LiteRT's allocation appends its kernels' temporaries.
        interpreter.resize_tensor_input(0, [10, 8, 8, 1])
        interpreter.allocate_tensors()
        interpreter.set_tensor(0, models.pictures())
        interpreter.invoke()
        return [
            (details, interpreter.get_tensor(details["index"])) for details in interpreter.get_tensor_details()[:count]
        ]

    actual, expected = map(everything, both(MODELS["digits"], experimental_preserve_all_tensors=True))
    assert_same(actual, expected)
