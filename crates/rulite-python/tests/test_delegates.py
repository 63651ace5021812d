"""Plug-ins, with the one that the C tests use. Tests that take `lite` run on LiteRT too."""

import gc
import subprocess
from pathlib import Path

import ai_edge_litert.interpreter
import models
import numpy as np
import pytest

import rulite.interpreter
from rulite.interpreter import Interpreter, load_delegate

C = Path(__file__).parents[2] / "rulite-c"
X = np.array([[1, 2]], np.float32)


@pytest.fixture(scope="module")
def negator(tmp_path_factory):
    library = tmp_path_factory.mktemp("plugin") / "negator.so"
    source = C / "tests/plugin/negator.c"
    subprocess.run(["cc", "-shared", "-fPIC", f"-I{C / 'include'}", source, "-o", library], check=True)
    return str(library)


@pytest.fixture(params=[rulite.interpreter, ai_edge_litert.interpreter], ids=["rulite", "litert"])
def lite(request):
    return request.param


def test_a_plug_in_runs_its_nodes_in_any_shape(lite, negator):
    delegate = lite.load_delegate(negator, {"bias": 0.5})
    runner = lite.Interpreter(
        model_content=models.arithmetic(), experimental_delegates=[delegate]
    ).get_signature_runner()
    for rows in 1, 3:
        assert runner(x=X.repeat(rows, 0), y=X.repeat(rows, 0))["negated"].tolist() == [[-1.5, -3.5]] * rows


def test_a_plug_in_runs_an_operator_that_has_no_kernel(lite, negator):
    delegates = [lite.load_delegate(negator)]
    interpreter = lite.Interpreter(model_content=models.unknown_operator(), experimental_delegates=delegates)
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, np.float32([3]))
    interpreter.invoke()
    assert interpreter.get_tensor(1).tolist() == [-3]


@pytest.mark.parametrize("step", ["claim", "prepare"])
def test_a_plug_in_that_refuses_is_heard(lite, negator, step):
    delegates = [lite.load_delegate(negator, {"fail": step})]
    with pytest.raises(RuntimeError, match=f"told to fail in {step}, with code 42"):
        lite.Interpreter(model_content=models.arithmetic(), experimental_delegates=delegates).allocate_tensors()


def test_a_failed_run_leaves_the_interpreter_usable(lite, negator):
    delegates = [lite.load_delegate(negator, {"fail": "invoke"})]
    runner = lite.Interpreter(
        model_content=models.arithmetic(), experimental_delegates=delegates
    ).get_signature_runner()
    with pytest.raises(RuntimeError, match="told to fail in invoke"):
        runner(x=X * 200, y=X)
    assert runner(x=X, y=X)["negated"].tolist() == [[-2, -4]]


@pytest.mark.parametrize("error", [ValueError, OSError])
def test_a_failure_to_load_is_what_a_fallback_catches(negator, error):
    for library, options, cause in [
        ("libabsent.so.1", {}, "libabsent.so.1"),
        ("libm.so.6", {}, "no LiteRT delegate"),
        (negator, {"fail": "create"}, "no device"),
    ]:
        with pytest.raises(error, match=f"(?s)^Failed to load delegate from .*{cause}"):
            load_delegate(library, options)


def test_a_delegate_lasts_as_long_as_its_interpreters(negator):
    gc.collect()
    delegate = load_delegate(negator)
    alive = delegate._library.negator_alive
    others = alive() - 1
    both = [Interpreter(model_content=models.arithmetic(), experimental_delegates=[delegate]) for _ in range(2)]
    del delegate
    assert alive() == others + 3
    both.clear()
    assert alive() == others
