"""Delegates from LiteRT's plug-ins."""

from __future__ import annotations

import ctypes
import functools
import os
from collections.abc import Mapping
from typing import Any

from . import _native


class _LoadError(ValueError, OSError):
    """Scripts fall back on the CPU after either: LiteRT's error for a plug-in that fails, or for one that is missing."""


class Delegate:
    """A delegate for `experimental_delegates`, with the arguments of `load_delegate`. Interpreters may share one."""

    def __init__(self, library: str | os.PathLike[str], options: Mapping[str, Any] | None = None) -> None:
        self._path = os.fsdecode(library)
        try:
            self._plugin = _native.Plugin(self._path, [(str(key), str(it)) for key, it in (options or {}).items()])
        except ValueError as error:
            raise _LoadError(f"Failed to load delegate from {self._path}\n{error}") from None

    @functools.cached_property
    def _library(self) -> ctypes.PyDLL:
        """Private in LiteRT too, but it is the only way to a plug-in's other functions."""
        return ctypes.PyDLL(self._path)


def load_delegate(library: str | os.PathLike[str], options: Mapping[str, Any] | None = None) -> Delegate:
    """Makes a delegate with a shared library, such as `libedgetpu.so.1`. The options reach it as text.

    Raises:
        ValueError: The library is missing or no plug-in, or it made no delegate. The error is an `OSError` too.
    """
    return Delegate(library, options)
