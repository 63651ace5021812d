"""A model that runs in its caller's buffers."""

from __future__ import annotations

import contextlib
import operator
import os
import threading
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from .. import _files, _native
from .._limits import Limits
from ._buffer import TensorBuffer, bytes_of
from ._options import CpuKernelMode, Environment, HardwareAccelerator, Options
from ._signature import Placement, Port, Signature

if TYPE_CHECKING:
    from typing_extensions import Self

_T = TypeVar("_T")

# LiteRT's number for that kind of buffer.
_HOST_MEMORY = 1


class CompiledModel:
    """From `from_file` or `from_buffer`. Failures are `RuntimeError`s. Threads take turns to run it."""

    def __init__(
        self,
        source: _files.Source,
        hardware_accel: HardwareAccelerator | None,
        environment: Environment | None,
        options: Options | None,
    ) -> None:
        if options is not None and hardware_accel is not None:
            raise ValueError("Pass either options or hardware_accel, not both.")
        options = options or Options(HardwareAccelerator.CPU if hardware_accel is None else hardware_accel)
        if not options.hardware_accelerators & HardwareAccelerator.CPU:
            raise RuntimeError("rulite's CompiledModel runs on the CPU alone; include `HardwareAccelerator.CPU`")
        try:
            self._model = _files.load(source)
        except ValueError as error:
            raise RuntimeError(str(error)) from None
        cpu = options.cpu_options
        self._settings = max(cpu.num_threads, 1), cpu.kernel_mode == CpuKernelMode.REFERENCE, Limits()
        self._session: _native.Session | None = _native.Session(self._model, self._settings, [], [])
        self._turn = threading.RLock()
        main, *signatures = self._model.entry_points()
        self._signatures = [Signature(self._model, *entry) for entry in signatures or [main]]
        self.environment = environment or Environment.create()

    @classmethod
    def from_file(
        cls,
        model_path: str | os.PathLike[str],
        hardware_accel: HardwareAccelerator | None = None,
        environment: Environment | None = None,
        options: Options | None = None,
    ) -> CompiledModel:
        """Loads a file."""
        return cls(os.fsdecode(model_path), hardware_accel, environment, options)

    @classmethod
    def from_buffer(
        cls,
        model_data: bytes | bytearray | memoryview,
        hardware_accel: HardwareAccelerator | None = None,
        environment: Environment | None = None,
        options: Options | None = None,
    ) -> CompiledModel:
        """Loads a file's bytes."""
        return cls(bytes(model_data), hardware_accel, environment, options)

    def close(self) -> None:
        """Frees the working memory. The model cannot run again."""
        with self._turn:
            self._session, self._signatures = None, []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        """For each signature's key, the names of its `inputs` and `outputs`."""
        return {signature.name: signature.names() for signature in self._signatures}

    def get_signature_by_index(self, index: int) -> dict[str, Any]:
        """A signature's `key`, and the names of its `inputs` and `outputs`."""
        signature = self._at(index)
        return {"key": signature.name, **signature.names()}

    def get_num_signatures(self) -> int:
        """A model without signatures has one, for its main subgraph."""
        return len(self._signatures)

    def get_signature_index(self, key: str) -> int:
        """A signature's position, or -1."""
        return next((at for at, signature in enumerate(self._signatures) if signature.name == key), -1)

    def get_input_tensor_details(self, signature_key: str) -> dict[str, Any]:
        """For each input's name: its tensor's `name`, `index`, `dtype` and `shape`."""
        return _details(self._named(signature_key).inputs)

    def get_output_tensor_details(self, signature_key: str) -> dict[str, Any]:
        """As `get_input_tensor_details`, for each output."""
        return _details(self._outputs(self._named(signature_key)))

    def get_input_buffer_requirements(self, input_index: int, signature_index: int = 0) -> dict[str, Any]:
        """The `buffer_size` in bytes, and the `supported_types` of buffer."""
        return _requirements(_item("input", self._at(signature_index).inputs, input_index))

    def get_output_buffer_requirements(self, output_index: int, signature_index: int = 0) -> dict[str, Any]:
        """As `get_input_buffer_requirements`, for an output."""
        return _requirements(_item("output", self._outputs(self._at(signature_index)), output_index))

    def is_fully_accelerated(self) -> bool:
        """Always so: LiteRT means by it that no node is left to its slower kernels, and rulite has only one set."""
        return True

    def create_input_buffer_by_name(self, signature_key: str, input_name: str) -> TensorBuffer:
        """A buffer of zeros in an input's present shape."""
        return _buffer(_port("input", self._named(signature_key).inputs, input_name))

    def create_output_buffer_by_name(self, signature_key: str, output_name: str) -> TensorBuffer:
        """A buffer in the shape that an output has for the inputs' present ones."""
        return _buffer(_port("output", self._outputs(self._named(signature_key)), output_name))

    def create_input_buffers(self, signature_index: int) -> list[TensorBuffer]:
        """A buffer for each input."""
        return [_buffer(port) for port in self._at(signature_index).inputs]

    def create_output_buffers(self, signature_index: int) -> list[TensorBuffer]:
        """A buffer for each output."""
        return [_buffer(port) for port in self._outputs(self._at(signature_index))]

    def resize_input_tensor(
        self, input_index: int, dims: Sequence[int], signature_index: int = 0, strict: bool = True
    ) -> None:
        """Gives an input a new shape. Make the buffers afterwards.

        Args:
            strict: Refuses to change a dimension unless the model leaves it free.
        """
        signature = self._at(signature_index)
        port, shape = _item("input", signature.inputs, input_index), [operator.index(size) for size in dims]
        if any(size < 0 for size in shape):
            raise RuntimeError(f"the shape {shape} has a negative dimension; give each its real size")
        pairs = zip(port.free_shape, shape, strict=False)
        if strict and (len(shape) != len(port.free_shape) or any(free not in (-1, size) for free, size in pairs)):
            raise RuntimeError(
                f"{port.name!r} cannot have the shape {shape}: only a -1 in {port.free_shape} may change; "
                "pass `strict=False` to try another"
            )
        with self._turn:
            if shape != port.shape:
                if signature.links:
                    self._renew()
                port.shape, signature.is_prepared, signature.last = shape, False, None

    def resize_input_tensor_by_name(
        self, signature_key: str, input_name: str, dims: Sequence[int], strict: bool = True
    ) -> None:
        """As `resize_input_tensor`. A name that is unknown is a `ValueError`."""
        names = self.get_signature_list().get(signature_key)
        if names is None:
            raise ValueError(f"Unknown signature: {signature_key}; there are {list(self.get_signature_list())}")
        if input_name not in names["inputs"]:
            raise ValueError(f"Unknown input '{input_name}' for signature '{signature_key}'; it has {names['inputs']}")
        position = names["inputs"].index(input_name)
        self.resize_input_tensor(position, dims, self.get_signature_index(signature_key), strict)

    def run_by_name(
        self, signature_key: str, input_map: Mapping[str, TensorBuffer], output_map: Mapping[str, TensorBuffer]
    ) -> None:
        """As `run_by_index`, with a buffer for each name."""
        signature = self._named(signature_key)
        self._run(signature, _ordered(signature.inputs, input_map), _ordered(signature.outputs, output_map))

    def run_by_index(
        self, signature_index: int, input_buffers: Sequence[TensorBuffer], output_buffers: Sequence[TensorBuffer]
    ) -> None:
        """Runs in the buffers, without the GIL. One that is both an input and an output is updated in place."""
        signature = self._at(signature_index)
        if (len(input_buffers), len(output_buffers)) != (len(signature.inputs), len(signature.outputs)):
            raise RuntimeError(f"give a buffer for each of {signature.names()}")
        self._run(signature, input_buffers, output_buffers)

    def _run(self, signature: Signature, inputs: Sequence[TensorBuffer], outputs: Sequence[TensorBuffer]) -> None:
        buffers = [*inputs, *outputs]
        with self._turn:
            if signature.last is None or signature.last[0] != buffers or any(it._memory is None for it in buffers):
                signature.last = buffers, self._place(signature, inputs, outputs)
            session, (_, placement) = self._open(), signature.last
            session.run_in(signature.subgraph, placement.lent)
            # All are read first, since one's buffer may be where another lies.
            results = [session.get(tensor, signature.subgraph) for tensor, _ in placement.copied]
            for (_, buffer), result in zip(placement.copied, results, strict=True):
                buffer._fill(bytes_of(result))

    def _place(
        self, signature: Signature, inputs: Sequence[TensorBuffer], outputs: Sequence[TensorBuffer]
    ) -> Placement:
        signature.last = None
        signature.prepare(self._open())
        links = signature.links_of(inputs, outputs)
        if signature.links not in (None, links):
            self._renew()
        if signature.links is None:
            signature.links, signature.linked_outputs = links, set()
            for output, source in links:
                # A link is refused between different quantizations. That output is then copied.
                with contextlib.suppress(ValueError):
                    ends = signature.outputs[output].position, signature.inputs[source].position
                    self._open().link(signature.key, ends[0], signature.key, ends[1])
                    signature.linked_outputs.add(output)
        return signature.place(inputs, outputs)

    def _renew(self) -> None:
        """Moves the state to a new session. The old one would keep its links, and write to the buffers that it knows."""
        state = self._open().state().without_links()
        self._session = session = _native.Session(self._model, self._settings, [], [])
        for signature in self._signatures:
            was_prepared, signature.is_prepared, signature.links = signature.is_prepared, False, None
            if was_prepared:
                signature.prepare(session)
        if self._model.variables():
            session.set_state(state)

    def _open(self) -> _native.Session:
        if self._session is None:
            raise RuntimeError("the model has been closed; load it again")
        return self._session

    def _outputs(self, signature: Signature) -> list[Port]:
        with self._turn:
            signature.prepare(self._open())
        return signature.outputs

    def _at(self, index: int) -> Signature:
        self._open()
        return _item("signature", self._signatures, index)

    def _named(self, key: str) -> Signature:
        self._open()
        # An empty key means the first.
        index = self.get_signature_index(key) if key else 0
        if index < 0:
            raise RuntimeError(f"there is no signature {key!r}; there are {list(self.get_signature_list())}")
        return self._signatures[index]


def _item(kind: str, items: list[_T], index: int) -> _T:
    if not 0 <= index < len(items):
        raise RuntimeError(f"there is no {kind} {index}; there are {len(items)}")
    return items[index]


def _port(end: str, ports: list[Port], name: str) -> Port:
    for port in ports:
        if port.name == name:
            return port
    raise RuntimeError(f"there is no {end} {name!r}; there are {[port.name for port in ports]}")


def _ordered(ports: list[Port], buffers: Mapping[str, TensorBuffer]) -> list[TensorBuffer]:
    if missing := [port.name for port in ports if port.name not in buffers]:
        raise RuntimeError(f"give a buffer for each of {missing} too")
    return [buffers[port.name] for port in ports]


def _buffer(port: Port) -> TensorBuffer:
    return TensorBuffer._zeros(port.dtype, port.shape)


def _requirements(port: Port) -> dict[str, Any]:
    return {"buffer_size": port.size, "supported_types": [_HOST_MEMORY]}


def _details(ports: list[Port]) -> dict[str, Any]:
    return {
        port.name: {"name": port.tensor_name, "index": port.tensor, "dtype": port.dtype.name, "shape": list(port.shape)}
        for port in ports
    }
