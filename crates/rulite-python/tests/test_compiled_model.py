"""Tests that take `lite` run on LiteRT too, so what they assert is LiteRT's behaviour."""

import ai_edge_litert.compiled_model
import models
import numpy as np
import pytest

import rulite.compiled_model
from rulite.compiled_model import CompiledModel, CpuKernelMode, CpuOptions, HardwareAccelerator, Options, TensorBuffer

X, Y = np.float32([[1, 2]]), np.float32([[3, 5]])


@pytest.fixture(params=[rulite.compiled_model, ai_edge_litert.compiled_model], ids=["rulite", "litert"])
def lite(request):
    return request.param


def buffers(model, signature=0):
    return model.create_input_buffers(signature), model.create_output_buffers(signature)


def floats(buffer, count=2):
    return buffer.read(count, np.float32).tolist()


def test_the_usual_script_reads_the_digits(lite):
    with lite.CompiledModel.from_file(str(models.DIGITS), lite.HardwareAccelerator.CPU) as model:
        inputs, outputs = buffers(model)
        for digit in range(8):
            inputs[0].write(models.pictures()[digit])
            model.run_by_index(0, inputs, outputs)
            assert outputs[0].read(10, np.float32).argmax() == digit


def test_a_model_describes_itself_as_in_litert():
    def describe(model):
        keys = list(model.get_signature_list())
        return (
            model.get_signature_list(),
            [model.get_signature_by_index(index) for index in range(model.get_num_signatures())],
            [model.get_signature_index(key) for key in [*keys, "absent"]],
            [(model.get_input_tensor_details(key), model.get_output_tensor_details(key)) for key in keys],
            [buffer.get_tensor_details() for side in buffers(model) for buffer in side],
            model.get_output_buffer_requirements(0)["buffer_size"],
        )

    for content in models.DIGITS.read_bytes(), models.arithmetic(), models.quarter():
        theirs = ai_edge_litert.compiled_model.CompiledModel.from_buffer(content)
        assert describe(CompiledModel.from_buffer(content)) == describe(theirs)


def test_a_run_by_name_after_a_resize(lite):
    model = lite.CompiledModel.from_buffer(models.arithmetic())
    for name in "xy":
        model.resize_input_tensor_by_name("serve", name, [3, 2])
    inputs = {name: model.create_input_buffer_by_name("serve", name) for name in "xy"}
    outputs = {name: model.create_output_buffer_by_name("serve", name) for name in ("product", "negated")}
    inputs["x"].write(X.repeat(3, 0))
    inputs["y"].write(Y.repeat(3, 0))
    model.run_by_name("serve", inputs, outputs)
    assert (floats(outputs["product"], 6), floats(outputs["negated"], 6)) == ([3, 10] * 3, [-4, -7] * 3)
    with pytest.raises(RuntimeError):
        model.resize_input_tensor(0, [3, 3])
    with pytest.raises(ValueError, match="Unknown input"):
        model.resize_input_tensor_by_name("serve", "z", [3, 2])


def test_misuse_is_an_error(lite):
    with pytest.raises(RuntimeError):
        lite.CompiledModel.from_file("absent.tflite")
    model = lite.CompiledModel.from_buffer(models.arithmetic())
    inputs, outputs = buffers(model)
    with pytest.raises(RuntimeError):
        inputs[0].write(np.zeros(1000, np.float32))
    with pytest.raises(ValueError, match="dtype"):
        inputs[0].write(np.zeros(1, np.float64))
    with pytest.raises(RuntimeError):
        model.run_by_index(0, inputs[:1], outputs)
    model.run_by_index(0, inputs, outputs)
    inputs[0].destroy()
    with pytest.raises(ValueError, match="destroyed"):
        model.run_by_index(0, inputs, outputs)


def test_runs_work_in_the_callers_arrays_and_in_no_earlier_ones():
    model = CompiledModel.from_buffer(models.arithmetic())
    first, second = ([X.copy(), Y.copy(), X * 0, X * 0] for _ in range(2))
    for arrays in first, second:
        given = [TensorBuffer.create_from_host_memory(array) for array in arrays]
        model.run_by_index(0, given[:2], given[2:])
    second[0] *= 2
    model.run_by_index(0, given[:2], given[2:])
    assert (first[3].tolist(), second[3].tolist()) == ([[3, 10]], [[6, 20]])
    assert model._session.view(4).ctypes.data == second[3].ctypes.data


def test_a_buffer_that_is_input_and_output_is_linked_until_it_is_not():
    model = CompiledModel.from_buffer(models.arithmetic())
    (y, x), (negated, product) = buffers(model)
    x.write(X)
    y.write(Y)
    for _ in range(2):
        model.run_by_index(0, [y, x], [negated, x])
    assert (floats(x), floats(negated)) == ([9, 50], [-6, -15])
    assert model._signatures[0].linked_outputs == {1}
    model.run_by_index(0, [y, x], [negated, product])
    assert (floats(x), floats(product)) == ([9, 50], [27, 250])
    y.write(Y * 0)
    model.run_by_index(0, [y, x], [negated, x])
    assert (floats(x), floats(product)) == ([0, 0], [27, 250])


def test_buffers_that_overlap_otherwise_get_the_right_results():
    model = CompiledModel.from_buffer(models.arithmetic())
    memory = np.float32([1, 2, 3, 0, 0])
    start, shifted, end = (TensorBuffer.create_from_host_memory(memory[at : at + 2]) for at in (0, 1, 3))
    model.run_by_index(0, [start, start], [shifted, end])
    assert memory.tolist() == [1, -2, -4, 1, 4]


def test_state_outlasts_a_change_of_links():
    model = CompiledModel.from_buffer(models.memory_cell())
    swap = model.get_signature_index("swap")
    (x,), (old,) = buffers(model, swap)
    x.write(np.int32([7]))
    model.run_by_index(swap, [x], [x])
    model.run_by_index(swap, [x], [old])
    assert (x.read(1, np.int32).tolist(), old.read(1, np.int32).tolist()) == ([5], [7])


def test_an_output_that_is_an_input_or_sized_by_data_is_copied():
    for content, value, expected in [(models.identity("INT32", [1]), [4], [4]), (models.count_up(), 3, [0, 1, 2])]:
        model, result = CompiledModel.from_buffer(content), np.zeros(len(expected), np.int32)
        given = [[TensorBuffer.create_from_host_memory(array)] for array in (np.array(value, np.int32), result)]
        model.run_by_index(0, *given)
        assert result.tolist() == expected
    with pytest.raises(RuntimeError, match="12 bytes are needed"):
        model.run_by_index(0, given[0], model.create_output_buffers(0))


def test_buffers_that_a_run_cannot_use_are_refused():
    model = CompiledModel.from_buffer(models.arithmetic())
    inputs, outputs = buffers(model)
    frozen = TensorBuffer.create_from_host_memory(np.frombuffer(X.tobytes(), np.float32))
    with pytest.raises(RuntimeError, match="read-only"):
        model.run_by_index(0, [frozen, inputs[1]], [frozen, outputs[1]])
    model.resize_input_tensor(0, [2, 2])
    with pytest.raises(RuntimeError, match="needs 16 bytes"):
        model.run_by_index(0, inputs, outputs)


def test_the_options_choose_the_arithmetic_and_must_allow_the_cpu():
    def quarters(mode):
        model = CompiledModel.from_buffer(models.quarter(), options=Options(cpu_options=CpuOptions(2, mode)))
        inputs, outputs = buffers(model)
        inputs[0].write(np.arange(-3, 4, dtype=np.int8) * 2)
        model.run_by_index(0, inputs, outputs)
        return outputs[0].read(7, np.int8).tolist()

    assert quarters(CpuKernelMode.REFERENCE) != quarters(None) == quarters(CpuKernelMode.XNNPACK)
    with pytest.raises(RuntimeError, match="CPU"):
        CompiledModel.from_buffer(models.quarter(), HardwareAccelerator.GPU)
