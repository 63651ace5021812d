"""Serves LiteRT's import names with rulite's modules."""

from __future__ import annotations

import importlib
import importlib.abc
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import CodeType, FrameType, ModuleType

from . import compiled_model, interpreter

# The attributes of each module.
_Contents = dict[str, dict[str, object]]

_INTERPRETER = {name: getattr(interpreter, name) for name in interpreter.__all__}
_COMPILED = {name: getattr(compiled_model, name) for name in compiled_model.__all__}
_COMPILED_PARTS = "compiled_model cpu_kernel_mode cpu_options environment gpu_options hardware_accelerator options"

# Served even if they are installed.
_REPLACED: _Contents = {
    "tflite_runtime": {"__path__": [], "__version__": "2.14.0"},
    "tflite_runtime.interpreter": _INTERPRETER,
    "ai_edge_litert.interpreter": _INTERPRETER,
    "ai_edge_litert.tensor_buffer": _COMPILED,
    **{f"ai_edge_litert.{name}": _COMPILED for name in _COMPILED_PARTS.split()},
}

# Served if they are not. The real `ai_edge_litert` has more modules, such as the schema's, which stay in reach.
_SUPPLIED: _Contents = {
    "ai_edge_litert": {"__path__": [], "__version__": "2.4.1"},
    "tensorflow": {"__path__": [], "__version__": "2.19.0"},
    "tensorflow.lite": {"__path__": [], "Interpreter": interpreter.Interpreter},
    "tensorflow.lite.experimental": {name: _INTERPRETER[name] for name in ("OpResolverType", "load_delegate")},
    "tensorflow.lite.python": {"__path__": []},
    "tensorflow.lite.python.interpreter": _INTERPRETER,
}

# Programs reach these as attributes, without importing them.
_CHILDREN = {"tensorflow": ["lite"], "tensorflow.lite": ["experimental"]}


class _Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, contents: _Contents) -> None:
        self._contents = contents

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self._contents or (name == "tensorflow" and not _wants_lite(sys._getframe(1))):
            return None
        return ModuleSpec(name, self, origin="rulite", is_package="__path__" in self._contents[name])

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(self._contents[module.__name__])
        for child in _CHILDREN.get(module.__name__, []):
            importlib.import_module(f"{module.__name__}.{child}")


def _wants_lite(frame: FrameType) -> bool:
    """Whether the importer is the program itself or names `lite`. Other libraries import TensorFlow to see if it is there."""
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in ("importlib", "_frozen_importlib"):
        frame = frame.f_back
    return frame.f_globals.get("__name__") == "__main__" or _names_lite(frame.f_code)


def _names_lite(item: object) -> bool:
    if isinstance(item, CodeType):
        return _names_lite(item.co_names + item.co_consts)
    if isinstance(item, tuple):
        return any(map(_names_lite, item))
    return isinstance(item, str) and (item == "lite" or item.startswith("tensorflow.lite"))


class _Heir(str):
    """An entry of `sys.path` that finds nothing. `multiprocessing` pickles that list for the workers that it spawns."""

    def __reduce__(self) -> tuple[Callable[[], str], tuple[()]]:
        return _inherit, ()


def _inherit() -> str:
    stand_in()
    return _HEIR


_FIRST, _LAST, _HEIR = _Finder(_REPLACED), _Finder(_SUPPLIED), _Heir("<rulite>")


def stand_in() -> None:
    """From now on, imports of LiteRT get rulite, in this process and in its `multiprocessing` workers.

    That is `tflite_runtime`, `ai_edge_litert.interpreter`, `ai_edge_litert.compiled_model` and, unless TensorFlow is
    installed, `tensorflow.lite`. Call it before importing the packages that use them.
    """
    if _FIRST in sys.meta_path:
        return
    for name in _REPLACED:
        parent, _, child = name.rpartition(".")
        if sys.modules.pop(name, None) and parent in sys.modules:
            vars(sys.modules[parent]).pop(child, None)
    sys.meta_path[:] = [_FIRST, *sys.meta_path, _LAST]
    sys.path.append(_HEIR)
