"""Loads each file once, so that all who run it share its weights."""

from __future__ import annotations

import os
import time
import weakref
from collections.abc import Hashable

from . import _native

Source = str | os.PathLike[str] | bytes | bytearray | memoryview

_in_use: weakref.WeakValueDictionary[Hashable, _native.Model] = weakref.WeakValueDictionary()


def load(source: Source, member: str | None = None, mmap: bool = False) -> _native.Model:
    """The model at a path or in some bytes: the one in use already, if it is of the same file or `bytes` object."""
    if isinstance(source, bytes | bytearray | memoryview):
        content = bytes(source)
        # A model keeps its bytes alive, and so their identity. That of a bundle's member may keep a copy instead.
        key: Hashable = id(content) if member is None and content[4:8] == b"TFL3" else object()
        model = _in_use.get(key) or _native.Model.from_bytes(content, member)
    else:
        key = (_version(source), member, mmap)
        model = _in_use.get(key) or (_native.Model.map_file if mmap else _native.Model.from_file)(source, member)
    if model.is_whole():
        _in_use[key] = model
    return model


def _version(path: str | os.PathLike[str]) -> Hashable:
    """What changes whenever a file does. It equals nothing if the file is so new that its clock might not tell."""
    try:
        facts = os.stat(path)
    except OSError:
        return object()
    changed = max(facts.st_mtime_ns, facts.st_ctime_ns)
    tick = 2 if changed % 10**9 == 0 else 0.05
    if time.time() - changed / 1e9 <= tick:
        return object()
    return os.path.realpath(path), facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns
