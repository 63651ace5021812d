"""One signature of a compiled model, and how a run uses the buffers that it is given."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _native
from ._buffer import Bytes, TensorBuffer, zeros

# The positions of an output and of an input.
Link = tuple[int, int]


@dataclasses.dataclass
class Port:
    name: str
    # Among the session's, which go by name.
    position: int
    tensor: int
    tensor_name: str
    dtype: np.dtype[Any]
    shape: list[int]
    # With -1 for what may change.
    free_shape: list[int]
    # Whether `shape` is known before a run.
    is_sized: bool = True

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


@dataclasses.dataclass
class Placement:
    """Where a run has its tensors."""

    lent: list[tuple[int, Bytes]]
    # The outputs that cannot be written where the caller wants them.
    copied: list[tuple[int, TensorBuffer]]


class Signature:
    def __init__(
        self,
        model: _native.Model,
        key: str | None,
        subgraph: int,
        inputs: list[tuple[str, int]],
        outputs: list[tuple[str, int]],
    ) -> None:
        def port(position: int, name: str, tensor: int) -> Port:
            details = model.details(tensor, subgraph)
            shape = details["shape"].tolist()
            free_shape = details["shape_signature"].tolist() or shape
            return Port(name, position, tensor, details["name"], np.dtype(details["dtype"]), shape, free_shape)

        def ordered(ports: list[tuple[str, int]], tensors: list[int]) -> list[Port]:
            """LiteRT's buffers go by the subgraph's order."""
            places = {tensor: place for place, tensor in enumerate(tensors)}
            return sorted((port(at, *it) for at, it in enumerate(ports)), key=lambda it: places.get(it.tensor, 0))

        self.key, self.subgraph = key, subgraph
        self.name = "<placeholder signature>" if key is None else key
        self.inputs, self.outputs = map(ordered, (inputs, outputs), model.ends()[subgraph])
        self.is_prepared = False
        # Those that the buffers of its runs called for. `None` until the present interpreter has run it.
        self.links: list[Link] | None = None
        self.linked_outputs: set[int] = set()
        # The buffers of the last run, and where they went.
        self.last: tuple[list[TensorBuffer], Placement] | None = None

    def names(self) -> dict[str, list[str]]:
        return {"inputs": [port.name for port in self.inputs], "outputs": [port.name for port in self.outputs]}

    def prepare(self, session: _native.Session) -> None:
        if self.is_prepared:
            return
        shapes = session.resize(self.key, [it.shape for it in sorted(self.inputs, key=lambda it: it.position)])
        for port in self.outputs:
            shape = shapes[port.position]
            port.is_sized, port.shape = shape is not None, port.shape if shape is None else shape
        self.is_prepared, self.last = True, None

    def links_of(self, inputs: Sequence[TensorBuffer], outputs: Sequence[TensorBuffer]) -> list[Link]:
        """The outputs whose memory is that of one input, and nothing else's."""
        memories = [buffer._bytes() for buffer in (*inputs, *outputs)]
        links = []
        for position, port in enumerate(self.outputs):
            match _overlaps(memories, len(inputs) + position):
                case [other] if other < len(inputs) and self._can_lend(position):
                    same_start = memories[other].ctypes.data == outputs[position]._bytes().ctypes.data
                    if same_start and (port.dtype, port.shape) == (self.inputs[other].dtype, self.inputs[other].shape):
                        links.append((position, other))
        return links

    def place(self, inputs: Sequence[TensorBuffer], outputs: Sequence[TensorBuffer]) -> Placement:
        memories = [buffer._bytes() for buffer in (*inputs, *outputs)]
        for port, memory in zip(self.inputs + self.outputs, memories, strict=True):
            if not port.dtype.itemsize or port.dtype.hasobject:
                raise RuntimeError(f"{port.name!r} holds no numbers, so it fits no buffer; use `rulite.Model`")
            if port.is_sized and port.size > memory.size:
                raise RuntimeError(
                    f"{port.name!r} needs {port.size} bytes, but its buffer has {memory.size}; "
                    "make the buffers again after a resize"
                )
        placement = Placement([(port.tensor, memory) for port, memory in zip(self.inputs, memories, strict=False)], [])
        for position, (port, buffer) in enumerate(zip(self.outputs, outputs, strict=True)):
            if not buffer._bytes().flags.writeable:
                raise RuntimeError(f"the buffer for {port.name!r} is read-only; make it from a copy of the array")
            if position in self.linked_outputs:
                continue
            is_shared = bool(_overlaps(memories, len(inputs) + position))
            if self._can_lend(position):
                # Without other memory, the run would write to the buffer of an earlier one.
                placement.lent.append((port.tensor, zeros(port.size) if is_shared else buffer._bytes()))
            if is_shared or not self._can_lend(position):
                placement.copied.append((port.tensor, buffer))
        return placement

    def _can_lend(self, output: int) -> bool:
        port = self.outputs[output]
        return port.is_sized and all(it.tensor != port.tensor for it in self.inputs + self.outputs[:output])


def _overlaps(memories: list[Bytes], one: int) -> list[int]:
    return [at for at, memory in enumerate(memories) if at != one and np.may_share_memory(memory, memories[one])]
