"""What programs rely on, compared with `api.txt`. A line there may be added, but never changed or removed."""

import enum
import inspect
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import rulite

# Private by their names, in LiteRT too, but its tools and many scripts call them.
LITERT_PRIVATE = {
    "_get_full_signature_list",
    "_get_op_details",
    "_get_ops_details",
    "_get_tensor_details",
    "_safe_to_run",
}
PROTOCOLS = {"__call__", "__contains__", "__getitem__", "__reduce__"}


def is_offered(name: str) -> bool:
    return not name.startswith("_") or name in LITERT_PRIVATE | PROTOCOLS


def describe_function(path: str, function: Any) -> Iterator[str]:
    """A line for each parameter, so that a new one changes no other."""
    signature = inspect.signature(function)
    yield f"{path}() -> {signature.return_annotation}"
    parameters = [parameter for parameter in signature.parameters.values() if parameter.name not in ("self", "cls")]
    for position, parameter in enumerate(parameters):
        place = "keyword" if parameter.kind in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD) else position
        yield f"{path}() {place}: {parameter}".replace("'", "")


def describe_class(path: str, kind: type) -> Iterator[str]:
    yield f"{path}: class({', '.join(base.__name__ for base in kind.__bases__)})"
    if issubclass(kind, enum.Enum):
        yield from (f"{path}.{member.name} = {member.value}" for member in kind)
        return
    attributes = inspect.get_annotations(kind)
    for name, annotation in attributes.items():
        if is_offered(name):
            annotation = getattr(annotation, "__forward_arg__", annotation)
            yield f"{path}.{name}: {getattr(annotation, '__name__', annotation)}"
    for name, member in vars(kind).items():
        if name in ("__init__", "__new__"):
            yield from describe_function(path, getattr(kind, name))
        elif is_offered(name) and name not in attributes:
            yield from describe(f"{path}.{name}", member)


def describe(path: str, item: object) -> Iterator[str]:
    if isinstance(item, ModuleType):
        for name in item.__all__:
            yield from describe(f"{path}.{name}", getattr(item, name))
    elif isinstance(item, type):
        yield from describe_class(path, item)
    elif callable(item):
        yield from describe_function(path, item)
    else:
        yield f"{path}: {type(item).__name__}"


def test_the_api_is_the_one_promised() -> None:
    snapshot = Path(__file__).with_name("api.txt")
    promised, offered = set(snapshot.read_text().splitlines()), set(describe("rulite", rulite))
    changes = [f"-{line}" for line in sorted(promised - offered)] + [f"+{line}" for line in sorted(offered - promised)]
    assert not changes, "\n".join([f"{snapshot} differs; add what is new, and restore what is gone:", *changes])
