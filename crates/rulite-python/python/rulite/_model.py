"""A model as a function: arrays in, arrays out."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, SupportsIndex, final, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _files, _native
from ._limits import Limits
from ._state import State


@dataclass(frozen=True)
class Port:
    """An input or an output, as the model declares it."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | None, ...]
    """With None for each dimension that is meant to vary."""
    quantization: tuple[float, int] | None
    """A scale and a zero point, if an element stands for `scale * (element - zero_point)`."""
    description: str = ""
    """What the model's metadata says that it holds, as the fields below do."""
    content: str | None = None
    """`"image"`, `"audio"`, `"bounding_boxes"` or `"features"`."""
    normalization: tuple[tuple[float, ...], tuple[float, ...]] | None = None
    """A mean and a deviation, for all channels or for each: the model expects `(raw - mean) / deviation`."""
    sample_rate: int | None = None


@dataclass(frozen=True)
class Metadata:
    """What a model's publisher says of it. A text that it leaves out is empty."""

    name: str
    description: str
    version: str
    author: str
    license: str


@final
class Outputs(tuple[NDArray[Any], ...]):
    """A model's several results: a tuple that can be indexed by name too."""

    _names: tuple[str, ...]
    # Positions, by the other names that the model has for them.
    _aliases: Mapping[str, int] = {}

    def __new__(cls, arrays: Iterable[NDArray[Any]], names: Iterable[str] = ()) -> Outputs:
        outputs = super().__new__(cls, arrays)
        outputs._names = tuple(names)
        return outputs

    def keys(self) -> tuple[str, ...]:
        """The names, in order. With this, `dict(outputs)` works."""
        return self._names

    def __contains__(self, key: object) -> bool:
        return key in self._names or key in self._aliases if isinstance(key, str) else super().__contains__(key)

    @overload
    def __getitem__(self, key: SupportsIndex | str) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, key: slice) -> tuple[NDArray[Any], ...]: ...
    def __getitem__(self, key: SupportsIndex | str | slice) -> NDArray[Any] | tuple[NDArray[Any], ...]:
        if isinstance(key, str):
            if key not in self:
                raise KeyError(f"there is no output {key!r}; the outputs are {list(self._names)}")
            key = self._names.index(key) if key in self._names else self._aliases[key]
        return super().__getitem__(key)


class Model:
    """A `.tflite` model that any number of threads can run at once. It can be pickled.

    Args:
        source: A path, or the file's bytes. It may be a zip bundle, such as MediaPipe's `.task`.
        signature: The signature to run, in place of the main subgraph.
        threads: How many threads a run may use.
        exact: Whether quantized operators equal LiteRT's reference kernels bit for bit.
        limits: How much each run may ask for, in place of the defaults.
        mmap: Whether to map the path instead of reading it. That starts sooner, but the file must not change while
            the model is alive, or the process may crash.
        member: The model to take from a bundle of several.
        keep: Intermediate tensors, by index or by name, that runs are to return after the outputs.
        timeout: The seconds after which a run stops, between two steps, with a `TimeoutError`.

    Raises:
        ValueError: The file cannot be read or is no valid model, or it has no such signature, member or tensor.
    """

    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    signatures: tuple[str, ...]
    """The keys of all the file's signatures."""
    metadata: Metadata | None
    variables: tuple[str, ...]
    """The names of the variables that runs change. It is empty if the model has no state."""

    def __init__(
        self,
        source: str | os.PathLike[str] | bytes | bytearray | memoryview,
        *,
        signature: str | None = None,
        threads: int = 1,
        exact: bool = False,
        limits: Limits | None = None,
        mmap: bool = False,
        member: str | None = None,
        keep: Iterable[int | str] = (),
        timeout: float | None = None,
    ) -> None:
        if threads < 1:
            raise ValueError(f"threads must be at least 1, not {threads}")
        if timeout is not None and not timeout > 0:
            raise ValueError(f"timeout must be a positive number of seconds, or None, not {timeout}")
        self._path = None if isinstance(source, bytes | bytearray | memoryview) else os.path.abspath(source)
        self._file = _files.load(source, member, mmap)
        self._signature = signature

        entries = self._file.entry_points()
        self.signatures = tuple(key for key, *_ in entries if key is not None)
        if signature is not None and signature not in self.signatures:
            raise ValueError(f"there is no signature {signature!r}; the model's are {list(self.signatures)}")
        _, self._subgraph, inputs, outputs = next(entry for entry in entries if entry[0] == signature)
        kept = [self._kept(key) for key in ([keep] if isinstance(keep, str) else keep)]
        self._options: dict[str, Any] = {"threads": threads, "exact": exact, "limits": limits}
        self._options |= {"keep": [tensor for _, tensor in kept], "timeout": timeout}

        self.metadata, self.variables = None, tuple(self._file.variables())
        meanings: tuple[dict[int, _native._Meaning], ...] = ({}, {})
        # A model runs without its metadata, so a fault there is none here.
        with contextlib.suppress(ValueError):
            if published := self._file.metadata():
                self.metadata = Metadata(*published[0])
                pairs = zip(entries[0][2:], published[1:], strict=True)
                if self._subgraph == 0:
                    meanings = tuple({t: it for (_, t), it in zip(main, said, strict=False)} for main, said in pairs)
        # A signature has better names for the main subgraph's tensors than their own.
        named = next((entry for entry in entries[1:] if entry[1] == 0), None) if signature is None else None
        self.inputs = self._ports(inputs, named[2] if named else [], meanings[0])
        self.outputs = self._ports(outputs + kept, named[3] if named else [], meanings[1])
        self._positions, self._aliases = map(_positions, self._file.names(signature))
        self._positions.update((port.name, position) for position, port in enumerate(self.inputs))
        main = [tensor for _, tensor in entries[0][3]] if self._subgraph == 0 else []
        self._main_positions = [main.index(tensor) if tensor in main else None for _, tensor in outputs + kept]

        settings = (threads, exact, limits or Limits())
        self._pool = _native.Pool(self._file, signature, settings, self._options["keep"], timeout)

    def _kept(self, key: int | str) -> tuple[str, int]:
        names = self._file.tensor_names(self._subgraph)
        if key not in (names if isinstance(key, str) else range(len(names))):
            raise ValueError(f"there is no tensor {key!r} to keep; give one's name, or an index below {len(names)}")
        return (key, names.index(key)) if isinstance(key, str) else (names[key], int(key))

    def _ports(
        self, ports: list[tuple[str, int]], names: list[tuple[str, int]], meanings: dict[int, _native._Meaning]
    ) -> tuple[Port, ...]:
        better = {tensor: name for name, tensor in names}

        def describe(name: str, tensor: int) -> Port:
            details = self._file.details(tensor, self._subgraph)
            sizes = details["shape_signature"].tolist() or details["shape"].tolist()
            shape = tuple(size if size >= 0 else None for size in sizes)
            quantization = details["quantization"] if details["quantization"][0] else None
            description, content, scaling, sample_rate = meanings.get(tensor, ("", None, None, None))
            meaning = (description, content, (tuple(scaling[0]), tuple(scaling[1])) if scaling else None, sample_rate)
            return Port(better.get(tensor, name), np.dtype(details["dtype"]), shape, quantization, *meaning)

        return tuple(describe(name, tensor) for name, tensor in ports)

    def labels(self, output: int | str | None = None) -> list[str] | None:
        """The names of an output's classes, if the model carries them. By default, those of the first that has any.

        Raises:
            ValueError: There is no such output, or the attached file cannot be read.
        """
        if output is None:
            return next(filter(None, map(self.labels, range(len(self.outputs)))), None)
        names = [port.name for port in self.outputs]
        known: dict[int | str, int] = {position: position for position in range(len(names))}
        known.update(self._aliases.items())
        known.update((name, position) for position, name in enumerate(names))
        if output not in known:
            raise ValueError(f"there is no output {output!r}; the outputs are {names}")
        position = self._main_positions[known[output]]
        return None if position is None else self._file.labels(position)

    def attached_files(self) -> dict[str, bytes]:
        """The labels, vocabularies and other files that follow the model, by name."""
        return dict(self._file.attached_files())

    def run(self, /, *values: ArrayLike, **named: ArrayLike) -> Any:
        """Runs the model on a value for each of its `inputs`, by position or by name.

        The inputs take the values' shapes. Floats are rounded to an input's type, and integers converted if they fit.
        Every run starts from the model's first state; to carry state on, use `run_from`.

        Returns:
            A new array for a model with one output, and otherwise `Outputs`.

        Raises:
            TypeError: An input is missing, unknown or given twice.
            ValueError: A value has the wrong type or shape.
            RuntimeError: The model cannot run.
            TimeoutError: The run took longer than `timeout`.
        """
        return self._run(None, values, named)

    def run_from(self, state: State, /, *values: ArrayLike, **named: ArrayLike) -> Any:
        """`run`, going on from a stream's state. If the run succeeds, `state` becomes what it has left."""
        if not isinstance(state, State):
            raise TypeError(f"the first argument must be a rulite.State, not {type(state).__name__}")
        return self._run(state, values, named)

    def _run(self, state: State | None, values: Sequence[ArrayLike], named: dict[str, ArrayLike]) -> Any:
        if named or len(values) != len(self.inputs):
            values = self._in_order(values, named)
        arrays = [_converted(value, port) for value, port in zip(values, self.inputs, strict=True)]
        try:
            results, saved = self._pool.run(arrays, None if state is None else state._saved)
        except RuntimeError as error:
            # Many models take other shapes than they declare, so these are blamed only now.
            for array, port in zip(arrays, self.inputs, strict=True):
                if any(size not in (None, given) for size, given in zip(port.shape, array.shape, strict=False)):
                    raise ValueError(f"{_wrong_shape(array, port)}: {error}") from None
            raise
        if state is not None and saved is not None:
            state._saved = saved
        if len(results) == 1:
            return results[0]
        outputs = Outputs(results, (port.name for port in self.outputs))
        outputs._aliases = self._aliases
        return outputs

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


def _positions(names: list[list[str]]) -> dict[str, int]:
    """From each name of some ports to the first that has it, and to one whose own name it is before any other."""
    pairs = [(port[0], position) for position, port in enumerate(names)]
    pairs += [(alias, position) for position, port in enumerate(names) for alias in port[1:]]
    return dict(reversed(pairs))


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
