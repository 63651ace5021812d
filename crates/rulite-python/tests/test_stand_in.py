"""Programs that import LiteRT, each in a process of its own. Here LiteRT is installed, and TensorFlow is not."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

WHO = "print(Interpreter.__module__)"


def python(folder, *arguments, **options):
    return subprocess.run(
        [sys.executable, *arguments], cwd=folder, capture_output=True, text=True, check=False, **options
    )


def output(folder, script, *arguments):
    (folder / "script.py").write_text(script)
    done = python(folder, "-m", "rulite", "script.py", *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_each_name_is_served(tmp_path):
    imports = [
        "from tflite_runtime.interpreter import Interpreter",
        "from ai_edge_litert.interpreter import Interpreter",
        "from ai_edge_litert import interpreter; Interpreter = interpreter.Interpreter",
        "import tensorflow as tf; Interpreter = tf.lite.Interpreter; tf.lite.experimental.load_delegate",
        "from tensorflow.lite.python.interpreter import Interpreter",
    ]
    assert output(tmp_path, "".join(f"{line}\n{WHO}\n" for line in imports)) == ["rulite.interpreter"] * 5


def test_the_rest_of_litert_stays_in_reach(tmp_path):
    script = (
        "from ai_edge_litert import schema_py_generated as schema\n"
        "from ai_edge_litert.compiled_model import CompiledModel\n"
        "from ai_edge_litert.tensor_buffer import TensorBuffer\n"
        "print(*(it.__module__.split('.')[0] for it in (schema.Model, CompiledModel, TensorBuffer)))"
    )
    assert output(tmp_path, script) == ["ai_edge_litert", "rulite", "rulite"]


def test_a_library_that_only_looks_for_tensorflow_finds_none(tmp_path):
    (tmp_path / "curious.py").write_text("try:\n import tensorflow\nexcept ImportError:\n print('absent')")
    (tmp_path / "needy.py").write_text("import tensorflow as tf\ndef f():\n return tf.lite.Interpreter")
    assert output(tmp_path, f"import curious, needy\nInterpreter = needy.f()\n{WHO}") == [
        "absent",
        "rulite.interpreter",
    ]


def test_an_installed_tensorflow_is_left_alone(tmp_path):
    (tmp_path / "tensorflow.py").write_text("lite = 'theirs'")
    assert output(tmp_path, "import tensorflow\nprint(tensorflow.lite)") == ["theirs"]


def test_spawned_workers_are_served_too(tmp_path):
    script = (
        "import multiprocessing\nfrom tflite_runtime.interpreter import Interpreter\n"
        f"def work():\n {WHO}\n"
        "if __name__ == '__main__':\n multiprocessing.get_context('spawn').Process(target=work).start()"
    )
    assert output(tmp_path, script) == ["rulite.interpreter"]


@pytest.mark.parametrize("program", [["tools/script.py"], ["-m", "tools.script"]])
def test_a_program_gets_what_python_would_give_it(tmp_path, program):
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools/script.py").write_text("import sys\nprint(__name__, sys.argv, sys.path[0])\nsys.exit(7)")
    direct, served = (python(tmp_path, *prefix, *program, "-h", "a b") for prefix in ([], ["-m", "rulite"]))
    assert (served.returncode, served.stdout) == (7, direct.stdout)


def test_wrong_usage_is_explained(tmp_path):
    for arguments, words in ([], "usage"), (["absent.py"], "no file"):
        done = python(tmp_path, "-m", "rulite", *arguments)
        assert done.returncode == 2 and words in done.stderr


def test_only_the_call_shadows_anything(tmp_path):
    line = f"from ai_edge_litert.interpreter import Interpreter; {WHO}"
    done = python(tmp_path, "-c", f"import rulite; {line}; rulite.stand_in(); {line}")
    assert done.stdout.split() == ["ai_edge_litert.interpreter", "rulite.interpreter"]


def test_the_extra_distribution_needs_no_call(tmp_path):
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[1] / "tflite-runtime")}
    done = python(tmp_path, "-c", f"from tflite_runtime.interpreter import Interpreter; {WHO}", env=environment)
    assert done.stdout.split() == ["rulite.interpreter"]
