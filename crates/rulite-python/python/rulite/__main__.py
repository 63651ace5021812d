"""`python -m rulite script.py`: runs a program that was written for LiteRT."""

import os
import runpy
import sys

from . import stand_in

_USAGE = """usage: python -m rulite SCRIPT [ARGUMENT ...]
       python -m rulite -m MODULE [ARGUMENT ...]

Runs a program with rulite in the place of tflite_runtime, ai_edge_litert and tensorflow.lite."""


def _main() -> None:
    match sys.argv[1:]:
        case ["-m", module, *arguments]:
            stand_in()
            sys.argv[:] = [module, *arguments]
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case [script, *arguments] if not script.startswith("-"):
            if not os.path.exists(script):
                _refuse(f"python -m rulite: there is no file {script!r}; for a module, put -m before its name")
            stand_in()
            sys.argv[:] = [script, *arguments]
            # As Python does for a script, unless it was told to be safe.
            if not (sys.flags.isolated or getattr(sys.flags, "safe_path", False)):
                sys.path[0] = os.path.dirname(os.path.realpath(script))
            runpy.run_path(script, run_name="__main__")
        case ["-h" | "--help"]:
            print(_USAGE)
        case _:
            _refuse(_USAGE)


def _refuse(message: str) -> None:
    print(message, file=sys.stderr)
    sys.exit(2)


if __name__ == "__main__":
    _main()
