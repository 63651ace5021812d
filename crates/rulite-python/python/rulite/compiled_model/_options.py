"""The settings of a compiled model. rulite heeds the accelerators, the threads and the kernel mode."""

from __future__ import annotations

import dataclasses
import enum
import types
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from typing_extensions import Self


class HardwareAccelerator(enum.IntFlag):
    """Where a model may run. The choice must include `CPU`."""

    CPU = 1
    GPU = 2
    NPU = 4


class CpuKernelMode(enum.IntEnum):
    """LiteRT's sets of kernels. `REFERENCE` selects exact arithmetic, and the others the default."""

    DELEGATE = 0
    XNNPACK = 0
    REFERENCE = 1
    BUILTIN = 2


@dataclasses.dataclass
class CpuOptions:
    """Zero threads means one."""

    num_threads: int = 0
    kernel_mode: CpuKernelMode | None = None
    enable_ynnpack: bool = False
    xnnpack_flags: int | None = None
    xnnpack_weight_cache_path: str = ""


@dataclasses.dataclass
class GpuOptions:
    """For programs that ask for a GPU or else the CPU. None has an effect."""

    enforce_f32: bool = False
    constant_tensor_sharing: bool = False
    infinite_float_capping: bool = False
    benchmark_mode: bool = False
    allow_src_quantized_fc_conv_ops: bool = False
    hint_waiting_for_completion: bool = False


class QualcommOptions(types.SimpleNamespace):
    """Takes any settings, and none has an effect."""


class IntelOpenVinoOptions(types.SimpleNamespace):
    """Takes any settings, and none has an effect."""


class Options:
    """All the settings of a `CompiledModel`."""

    def __init__(
        self,
        hardware_accelerators: HardwareAccelerator = HardwareAccelerator.CPU,
        cpu_options: CpuOptions | None = None,
        gpu_options: GpuOptions | None = None,
        qualcomm_options: QualcommOptions | None = None,
        intel_openvino_options: IntelOpenVinoOptions | None = None,
    ) -> None:
        self.hardware_accelerators = hardware_accelerators
        self.cpu_options = cpu_options or CpuOptions()
        self.gpu_options = gpu_options or GpuOptions()
        self.qualcomm_options = qualcomm_options or QualcommOptions()
        self.intel_openvino_options = intel_openvino_options or IntelOpenVinoOptions()

    @classmethod
    def create(cls) -> Options:
        """The defaults."""
        return cls()


@dataclasses.dataclass(frozen=True)
class EnvironmentOptions:
    """Where LiteRT finds its accelerators' libraries. rulite loads none of them."""

    runtime_path: str | None = None
    compiler_plugin_path: str = ""
    dispatch_library_path: str = ""


class Environment:
    """What LiteRT's models must have in common to share buffers. rulite's can share them in any case."""

    def __init__(self, options: EnvironmentOptions) -> None:
        self.options = options

    @classmethod
    def create(
        cls,
        *,
        options: EnvironmentOptions | str | None = None,
        runtime_path: str | None = None,
        compiler_plugin_path: str = "",
        dispatch_library_path: str = "",
    ) -> Environment:
        """From options, or from their fields."""
        if isinstance(options, EnvironmentOptions):
            return cls(options)
        return cls(EnvironmentOptions(options or runtime_path, compiler_plugin_path, dispatch_library_path))

    def close(self) -> None:
        """There is nothing to release."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
