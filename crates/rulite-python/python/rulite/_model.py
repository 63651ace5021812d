"""A model as a function: arrays in, arrays out."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, SupportsIndex, final, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._limits import Limits


@dataclass(frozen=True)
class Port:
    """An input or an output, as the model declares it."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | None, ...]
    """With None for each dimension that is meant to vary."""
    quantization: tuple[float, int] | None
    """A scale and a zero point, if an element stands for `scale * (element - zero_point)`."""


@final
class Outputs(tuple[NDArray[Any], ...]):
    """A model's several results: a tuple that can be indexed by name too."""

    _names: tuple[str, ...]

    def __new__(cls, arrays: Iterable[NDArray[Any]], names: Iterable[str] = ()) -> Outputs:
        outputs = super().__new__(cls, arrays)
        outputs._names = tuple(names)
        return outputs

    def keys(self) -> tuple[str, ...]:
        """The names, in order. With this, `dict(outputs)` works."""
        return self._names

    def __contains__(self, key: object) -> bool:
        return key in self._names if isinstance(key, str) else super().__contains__(key)

    @overload
    def __getitem__(self, key: SupportsIndex | str) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, key: slice) -> tuple[NDArray[Any], ...]: ...
    def __getitem__(self, key: SupportsIndex | str | slice) -> NDArray[Any] | tuple[NDArray[Any], ...]:
        if isinstance(key, str):
            if key not in self._names:
                raise KeyError(f"there is no output {key!r}; the outputs are {list(self._names)}")
            key = self._names.index(key)
        return super().__getitem__(key)


class Model:
    """A `.tflite` model that any number of threads can run at once. It can be pickled.

    Args:
        source: A path, or the file's bytes.
        signature: The signature to run, in place of the main subgraph.
        threads: How many threads a run may use.
        exact: Whether quantized operators equal LiteRT's reference kernels bit for bit.
        limits: How much each run may ask for, in place of the defaults.
        mmap: Whether to map the path instead of reading it. That starts sooner, but the file must not change while
            the model is alive, or the process may crash.

    Raises:
        ValueError: The file cannot be read or is no valid model, or it has no such signature.
    """

    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    signatures: tuple[str, ...]
    """The keys of all the file's signatures."""

    def __init__(
        self,
        source: str | os.PathLike[str] | bytes | bytearray | memoryview,
        *,
        signature: str | None = None,
        threads: int = 1,
        exact: bool = False,
        limits: Limits | None = None,
        mmap: bool = False,
    ) -> None:
        if threads < 1:
            raise ValueError(f"threads must be at least 1, not {threads}")
        if isinstance(source, bytes | bytearray | memoryview):
            self._path, self._file = None, _native.Model.from_bytes(bytes(source))
        else:
            load = _native.Model.map_file if mmap else _native.Model.from_file
            self._path, self._file = os.path.abspath(source), load(source)
        self._signature = signature
        self._options: dict[str, Any] = {"threads": threads, "exact": exact, "limits": limits}

        entries = self._file.entry_points()
        self.signatures = tuple(key for key, *_ in entries if key is not None)
        if signature is not None and signature not in self.signatures:
            raise ValueError(f"there is no signature {signature!r}; the model's are {list(self.signatures)}")
        _, subgraph, inputs, outputs = next(entry for entry in entries if entry[0] == signature)
        # A signature has better names for the main subgraph's tensors than their own.
        named = next((entry for entry in entries[1:] if entry[1] == 0), None) if signature is None else None
        self.inputs = self._ports(subgraph, inputs, named[2] if named else [])
        self.outputs = self._ports(subgraph, outputs, named[3] if named else [])
        self._positions = {name: position for position, (name, _) in enumerate(inputs)}
        self._positions.update((port.name, position) for position, port in enumerate(self.inputs))

        self._has_state = self._file.has_state()
        self._prototype = _native.Session(self._file, threads, exact, False, limits or Limits())
        # A run takes a session out, and puts it back. Both steps are atomic, so a fork finds no lock held.
        self._idle: list[_native.Session] = []

    def _ports(self, subgraph: int, ports: list[tuple[str, int]], names: list[tuple[str, int]]) -> tuple[Port, ...]:
        better = {tensor: name for name, tensor in names}

        def describe(name: str, tensor: int) -> Port:
            details = self._file.details(tensor, subgraph)
            sizes = details["shape_signature"].tolist() or details["shape"].tolist()
            shape = tuple(size if size >= 0 else None for size in sizes)
            quantization = details["quantization"] if details["quantization"][0] else None
            return Port(better.get(tensor, name), np.dtype(details["dtype"]), shape, quantization)

        return tuple(describe(name, tensor) for name, tensor in ports)

    def run(self, /, *values: ArrayLike, **named: ArrayLike) -> Any:
        """Runs the model on a value for each of its `inputs`, by position or by name.

        The inputs take the values' shapes. Floats are rounded to an input's type, and integers converted if they fit.
        Every run starts from the model's first state; to carry state on, use `rulite.interpreter`.

        Returns:
            A new array for a model with one output, and otherwise `Outputs`.

        Raises:
            TypeError: An input is missing, unknown or given twice.
            ValueError: A value has the wrong type or shape.
            RuntimeError: The model cannot run.
        """
        if named or len(values) != len(self.inputs):
            values = self._in_order(values, named)
        arrays = [_converted(value, port) for value, port in zip(values, self.inputs, strict=True)]
        try:
            session = self._idle.pop()
        except IndexError:
            session = self._prototype.sibling()
        try:
            results = session.call(self._signature, arrays, self._has_state)
        except RuntimeError as error:
            # Many models take other shapes than they declare, so these are blamed only now.
            for array, port in zip(arrays, self.inputs, strict=True):
                if any(size not in (None, given) for size, given in zip(port.shape, array.shape, strict=False)):
                    raise _wrong_shape(array, port) from error
            raise
        finally:
            self._idle.append(session)
        return results[0] if len(results) == 1 else Outputs(results, (port.name for port in self.outputs))

    def _in_order(self, values: Sequence[ArrayLike], named: dict[str, ArrayLike]) -> tuple[ArrayLike, ...]:
        given = dict(enumerate(values))
        for name, value in named.items():
            if name not in self._positions:
                raise TypeError(f"there is no input {name!r}; the inputs are {[port.name for port in self.inputs]}")
            if self._positions[name] in given:
                raise TypeError(f"input {name!r} is given twice")
            given[self._positions[name]] = value
        if len(given) != len(self.inputs) or len(values) > len(self.inputs):
            raise TypeError(f"the model takes {[port.name for port in self.inputs]}, but got {len(given)} values")
        return tuple(given[position] for position in range(len(given)))

    def __reduce__(self) -> tuple[Any, ...]:
        # The bytes travel, since the other side may not have the file. Weights in files of their own cannot.
        load = functools.partial(type(self), signature=self._signature, **self._options)
        return load, (self._file.content() or self._path,)

    def __repr__(self) -> str:
        def listed(ports: tuple[Port, ...]) -> str:
            return ", ".join(f"{port.name!r}: {port.dtype.name}{list(port.shape)}" for port in ports)

        return f"<rulite.Model ({listed(self.inputs)}) -> ({listed(self.outputs)})>"


def _converted(value: ArrayLike, port: Port) -> NDArray[Any]:
    """The value in the input's type, if that keeps its meaning. The session refuses any other type."""
    array = np.asarray(value, object if port.dtype.kind == "S" else None)
    # Old files do not tell a scalar from a tensor of unknown rank.
    if port.shape and array.ndim != len(port.shape):
        raise _wrong_shape(array, port)
    if array.dtype == port.dtype:
        return array
    given, wanted = array.dtype.kind, "f" if port.dtype.name == "bfloat16" else port.dtype.kind
    if given in "iu" and wanted in "iu":
        narrowed = array.astype(port.dtype)
        if not np.array_equal(narrowed, array):
            raise ValueError(f"input {port.name!r} takes {port.dtype}, and the value is out of its range")
        return narrowed
    # An array of integers may be pixels that still need scaling, but `[1, 2]` is just how Python spells numbers.
    is_literal = isinstance(value, int | float | list | tuple) and given in "if"
    return array.astype(port.dtype) if wanted in "fc" and (given == wanted or is_literal) else array


def _wrong_shape(array: NDArray[Any], port: Port) -> ValueError:
    return ValueError(f"input {port.name!r} takes the shape {port.shape}, but the value has {array.shape}")
