"""Threads, signals, forks and clusters."""

import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
import sysconfig
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import models
import numpy as np
import pytest

import rulite
from rulite.interpreter import Interpreter

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork or kill")


def test_threads_share_a_model_with_batches_of_their_own() -> None:
    model, pictures = rulite.Model(models.DIGITS), models.pictures()
    starts = list(range(10)) * 10
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda start: model.run(pictures[start:]), starts))
    assert [scores.argmax(1).tolist() for scores in results] == [list(range(start, 10)) for start in starts]


def interrupt_an_endless_run() -> None:
    """Another thread finds the interpreter busy, which it could not if the run kept the GIL, and presses Ctrl-C."""
    interpreter = Interpreter(model_content=models.loop())
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, True)
    seen: list[str] = []

    def watch() -> None:
        with pytest.raises(RuntimeError, match="already running"):
            while True:
                interpreter.get_tensor(0)
                time.sleep(0.001)
        seen.extend(details["name"] for details in interpreter.get_input_details())
        os.kill(os.getpid(), signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=watch, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        interpreter.invoke()
    interpreter.set_tensor(0, False)
    interpreter.invoke()
    assert seen == ["t0"] and not interpreter.get_tensor(1)


@posix_only
def test_a_run_releases_the_gil_and_ctrl_c_stops_it() -> None:
    # In a process of its own, which the timeout can end if the run never does.
    subprocess.run([sys.executable, __file__], check=True, timeout=300)


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_uses_what_its_parent_s_threads_did() -> None:
    model, interpreter = rulite.Model(models.DIGITS, threads=2), Interpreter(models.DIGITS, num_threads=2)
    pictures = np.tile(models.pictures(), (20, 1, 1, 1))

    def check() -> None:
        for scores in model.run(pictures), *interpreter.get_signature_runner()(picture=pictures).values():
            assert scores.argmax(1).tolist() == list(range(10)) * 20

    check()
    child = multiprocessing.get_context("fork").Process(target=check, daemon=True)
    child.start()
    child.join(300)
    assert child.exitcode == 0
    check()


def python(code: str, *flags: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [sys.executable, *flags, "-c", code], capture_output=True, text=True, check=False, timeout=300
    )


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs a free-threaded Python")
def test_a_free_threaded_python_turns_the_gil_on() -> None:
    assert python("import sys, rulite; print(sys._is_gil_enabled())").stdout.strip() == "True"
    assert "rulite needs the GIL" in python("import rulite", "-X", "gil=0").stderr


def test_the_import_fails_if_python_says_that_the_gil_is_off() -> None:
    refusal = python("import sys; sys._is_gil_enabled = lambda: False; import rulite").stderr
    assert "ImportError: rulite needs the GIL" in refusal


def test_dask_scores_batches_in_other_processes() -> None:
    distributed = pytest.importorskip("distributed")
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "score_with_dask.py"))
    with example["local_cluster"]() as cluster, distributed.Client(cluster) as client:
        scores = example["score"](client, rulite.Model(models.DIGITS), models.pictures(), batch=3)
    assert scores.argmax(1).tolist() == list(range(10))


if __name__ == "__main__":
    interrupt_an_endless_run()
