"""Times LiteRT, with its default XNNPACK delegate, and prints the figures of `rulite bench --json`.

    litert.py inputs MODEL INPUT.npz
    litert.py time MODEL INPUT.npz THREADS SECONDS

The first form writes seeded inputs, so that both engines run on the same values.
"""

import json
import statistics
import sys
import time
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

FEWEST_RUNS = 3


def write_inputs(model: str, path: str) -> None:
    rng = np.random.default_rng(0)
    arrays = []
    for port in Interpreter(model).get_input_details():
        dtype, shape = np.dtype(port["dtype"]), port["shape"]
        if dtype.kind == "f":
            arrays.append(rng.uniform(-1, 1, shape).astype(dtype))
        elif dtype.kind in "iu" and port["quantization"][0]:
            arrays.append(rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape).astype(dtype))
        else:  # Usually indices, of which only zero is sure to be in range.
            arrays.append(np.zeros(shape, dtype))
    np.savez(path, *arrays)


def resident_bytes(field: str) -> int | None:
    if sys.platform != "linux":
        return None
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[field].split()[0]) * 1024


def measure(model: str, path: str, threads: int, seconds: float) -> dict[str, float | None]:
    with np.load(path) as archive:
        inputs = list(archive.values())

    before, start = resident_bytes("VmRSS"), time.perf_counter()
    interpreter = Interpreter(model, num_threads=threads)
    interpreter.allocate_tensors()
    for port, array in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(port["index"], array)
    interpreter.invoke()
    startup = time.perf_counter() - start

    interpreter.invoke()
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < FEWEST_RUNS or time.perf_counter() < deadline:
        start = time.perf_counter()
        interpreter.invoke()
        times.append(time.perf_counter() - start)

    peak = resident_bytes("VmHWM")
    memory = None if peak is None or before is None else peak - before
    return {"median_us": statistics.median(times) * 1e6, "startup_us": startup * 1e6, "memory_bytes": memory}


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["inputs", model, path]:
            write_inputs(model, path)
        case ["time", model, path, threads, seconds]:
            print(json.dumps(measure(model, path, int(threads), float(seconds))))
        case _:
            sys.exit(__doc__)
