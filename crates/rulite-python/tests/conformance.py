"""Runs the conformance suite through the suite's own driver for LiteRT, with only its import changed.

python conformance.py SUITE [FOLDER...]
"""

import importlib
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import rulite.interpreter

SUITE = Path(sys.argv[1])
sys.path.insert(0, str(SUITE / "tools"))
sys.modules["ai_edge_litert.interpreter"] = rulite.interpreter
cases, record = importlib.import_module("cases"), importlib.import_module("record")
assert record.Interpreter is rulite.interpreter.Interpreter


def failure(case: Any) -> str | None:
    """The default kernels must be within the tolerance; on an integer-only case the exact ones must match bit for bit."""
    spec = case.spec
    checks = [("reference" if spec["agreeing"] == ["reference"] else "xnnpack", False)]
    for kernels, exact in checks + [("reference", True)] * spec["exact"]:
        try:
            outputs = record.run_litert(
                case.model.read_bytes(), case.inputs(), kernels, spec["signature"], spec["runs"]
            )
        except (RuntimeError, ValueError) as error:
            return f"{case.name} ({kernels}): {error}"
        if problem := case.judge(outputs, exact):
            return f"{case.name} ({kernels}): {problem}"
    return None


def main() -> int:
    named = [SUITE / "conformance" / folder for folder in sys.argv[2:]]
    found = cases.find_cases(named or filter(Path.is_dir, [SUITE / "conformance", SUITE / "reported"]))
    with ProcessPoolExecutor() as pool:
        failures = list(filter(None, pool.map(failure, found, chunksize=4)))
    print(*failures, f"{len(found) - len(failures)} passed, {len(failures)} failed", sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
