"""Stands in for `ai_edge_litert.compiled_model`, on the CPU.

model = CompiledModel.from_file("model.tflite")
inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
inputs[0].write(image)
model.run_by_index(0, inputs, outputs)
scores = outputs[0].read(1000, numpy.float32)
"""

from ._buffer import TensorBuffer
from ._model import CompiledModel
from ._options import (
    CpuKernelMode,
    CpuOptions,
    Environment,
    EnvironmentOptions,
    GpuOptions,
    HardwareAccelerator,
    IntelOpenVinoOptions,
    Options,
    QualcommOptions,
)

__all__ = [
    "CompiledModel",
    "CpuKernelMode",
    "CpuOptions",
    "Environment",
    "EnvironmentOptions",
    "GpuOptions",
    "HardwareAccelerator",
    "IntelOpenVinoOptions",
    "Options",
    "QualcommOptions",
    "TensorBuffer",
]
