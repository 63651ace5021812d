"""The memory that a compiled model works in."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Bytes = NDArray[np.uint8]

# A cache line, and the widest vector.
_ALIGNMENT = 64


def zeros(size: int) -> Bytes:
    spacious = np.zeros(size + _ALIGNMENT, np.uint8)
    return spacious[-spacious.ctypes.data % _ALIGNMENT :][:size]


def bytes_of(array: NDArray[Any]) -> Bytes:
    """Those of a contiguous array are its own."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


class TensorBuffer:
    """The elements of an input or an output. Leave it alone while another thread runs a model in it."""

    def __init__(self, memory: Bytes, dtype: np.dtype[Any], shape: Sequence[int]) -> None:
        self._memory: Bytes | None = memory
        self._dtype, self._shape = dtype, list(shape)

    @classmethod
    def _zeros(cls, dtype: np.dtype[Any], shape: Sequence[int]) -> TensorBuffer:
        return cls(zeros(math.prod(shape) * dtype.itemsize), dtype, shape)

    @classmethod
    def create_from_host_memory(cls, data_array: NDArray[Any]) -> TensorBuffer:
        """A buffer in an array's own memory, so that runs read or write the array.

        Raises:
            ValueError: The array is not contiguous, or holds no numbers.
        """
        _check_array(data_array)
        if not data_array.flags.c_contiguous:
            raise ValueError("data_array must be C-contiguous; pass `numpy.ascontiguousarray` of it")
        aligned = data_array if data_array.flags.aligned else data_array.copy()
        return cls(bytes_of(aligned), data_array.dtype, [data_array.size])

    def write(self, data_array: NDArray[Any]) -> None:
        """Copies an array's bytes to the start of the buffer.

        Raises:
            ValueError: It is no array, or has NumPy's default 64-bit type where the buffer has another.
            RuntimeError: It is larger than the buffer.
        """
        _check_array(data_array)
        self._check_type(data_array.dtype)
        self._fill(bytes_of(data_array))

    def read(self, num_elements: int, output_dtype: DTypeLike) -> NDArray[Any]:
        """A flat copy of the first elements.

        Raises:
            ValueError: The type is a 64-bit one where the buffer has another.
            RuntimeError: The buffer has fewer.
        """
        result = np.empty(num_elements, output_dtype)
        self._check_type(result.dtype)
        bytes_of(result)[:] = self._start(result.nbytes)
        return result

    def get_tensor_details(self) -> dict[str, Any]:
        """Its `dtype`, by name, and its `shape`."""
        self._bytes()
        return {"dtype": self._dtype.name, "shape": list(self._shape)}

    def destroy(self) -> None:
        """Lets go of the memory."""
        self._memory = None

    def _bytes(self) -> Bytes:
        if self._memory is None:
            raise ValueError("TensorBuffer has been destroyed; make a new one")
        return self._memory

    def _start(self, size: int) -> Bytes:
        memory = self._bytes()
        if size > memory.size:
            raise RuntimeError(f"{size} bytes are needed, but the buffer has {memory.size}; check the shape and type")
        return memory[:size]

    def _fill(self, data: Bytes) -> None:
        self._start(data.size)[:] = data

    def _check_type(self, dtype: np.dtype[Any]) -> None:
        # LiteRT has no 64-bit buffers in Python, so programs write those through views of other types.
        if dtype != self._dtype and (dtype.itemsize >= 8 or dtype.kind in "OSU"):
            raise ValueError(f"Unsupported dtype: {dtype}; the buffer holds {self._dtype}, so convert with `astype`")


def _check_array(given: object) -> None:
    if not isinstance(given, np.ndarray) or given.dtype.hasobject or given.dtype.kind in "SU":
        raise ValueError("data_array must be a NumPy array of numbers")
