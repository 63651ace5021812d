"""Stands in for `ai_edge_litert.interpreter` and `tflite_runtime.interpreter`.

The arguments, results and exception types are LiteRT's, and so is the order in which calls must come.
"""

from __future__ import annotations

import enum
import operator
import os
from collections.abc import Callable, Sequence
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _files, _native
from ._delegate import Delegate, load_delegate
from ._limits import Limits
from ._state import State

__all__ = ["Delegate", "Interpreter", "InterpreterWithCustomOps", "OpResolverType", "SignatureRunner", "load_delegate"]

_Details = dict[str, Any]

# A script that asks for more intermediate tensors than this is going through all of them.
_MOST_KEPT = 8


class OpResolverType(enum.Enum):
    """LiteRT's sets of kernels. `BUILTIN_REF` selects exact arithmetic, and the others the default."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


class Interpreter:
    """Runs a model: `allocate_tensors`, then `set_tensor`, `invoke` and `get_tensor`. For one thread at a time.

    Args:
        model_path: A file. Interpreters of one file, or of one `bytes` object, share its weights.
        model_content: The file's bytes, in place of a path.
        experimental_delegates: Those from `load_delegate`. Each takes nodes of those that earlier ones leave.
        num_threads: How many threads a run may use; one by default.
        experimental_op_resolver_type: `BUILTIN_REF` for the answers of LiteRT's reference kernels.
        experimental_preserve_all_tensors: Keeps every tensor of every run. Nothing is then fused.
        experimental_compress_quantization_zero_points: Reports a tensor's zero points as one, if they are equal.
        limits: How much the model may ask for, in place of the defaults. LiteRT has no such argument.

    The other arguments steer XNNPACK, so they change nothing.

    Raises:
        ValueError: An argument is wrong, or the file cannot be read or is no valid model.
        RuntimeError: A delegate failed.
    """

    def __init__(
        self,
        model_path: str | bytes | os.PathLike[str] | None = None,
        model_content: bytes | bytearray | memoryview | None = None,
        experimental_delegates: Sequence[Delegate] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
        experimental_compress_quantization_zero_points: bool = False,
        experimental_disable_delegate_node_fusion: bool = False,
        experimental_force_delegate_node_profiling: bool = False,
        *,
        limits: Limits | None = None,
    ) -> None:
        if experimental_op_resolver_type not in list(OpResolverType):
            raise ValueError(
                f"Unrecognized passed in op resolver type: {experimental_op_resolver_type}; "
                "pass a member of rulite.interpreter.OpResolverType"
            )
        if not isinstance(num_threads, int | None):
            raise ValueError(f"type of num_threads should be int, not {type(num_threads).__name__}")  # noqa: TRY004
        if num_threads is not None and num_threads < 1:
            raise ValueError(f"num_threads should >= 1, but is {num_threads}; leave it out for one thread")
        self._delegates = list(experimental_delegates or [])
        if not all(isinstance(delegate, Delegate) for delegate in self._delegates):
            raise ValueError("`experimental_delegates` takes only what rulite.interpreter.load_delegate returns")
        if model_path and not model_content:
            self._model = _files.load(os.fsdecode(model_path))
        elif model_content and not model_path:
            self._model = _files.load(model_content if isinstance(model_content, bytes) else memoryview(model_content))
        else:
            raise ValueError("`model_path` or `model_content` must be specified. Give one of them, and not both.")

        exact = experimental_op_resolver_type is OpResolverType.BUILTIN_REF
        self._settings = num_threads or 1, exact, limits or Limits()
        self._kept: list[int] | None = None if experimental_preserve_all_tensors else []
        plugins = [delegate._plugin for delegate in self._delegates]
        self._session = _native.Session(self._model, self._settings, self._kept, plugins)
        self._compresses_zero_points = experimental_compress_quantization_zero_points

        (_, _, inputs, outputs), *signatures = self._model.entry_points()
        self._inputs, self._outputs = [tensor for _, tensor in inputs], [tensor for _, tensor in outputs]
        self._signatures = {str(key): (subgraph, dict(ins), dict(outs)) for key, subgraph, ins, outs in signatures}

        self._has_allocated = False
        self._is_ready = False
        self._has_links = False
        # The subgraph that ran last, for as long as its inputs are those of that run.
        self._last_run: int | None = None
        # What waits for `allocate_tensors`, by tensor.
        self._new_shapes: dict[int, list[int]] = {}
        self._new_strings: dict[int, NDArray[Any]] = {}
        # The shapes of the inputs and outputs after it, for a thread that asks while another one is running.
        self._allocated_shapes: dict[int, list[int] | None] = {}

    @property
    def experimental_compress_quantization_zero_points(self) -> bool:
        """The argument of that name."""
        return self._compresses_zero_points

    def allocate_tensors(self) -> None:
        """Prepares for the inputs' shapes. If one has changed, variable tensors are reset.

        Raises:
            RuntimeError: The model cannot take the shapes or has an operator without a kernel, or a view is alive.
        """
        if self._is_ready:
            self._session.check_exclusive()
            return
        shapes, self._last_run = self._new_shapes, None
        self._session.allocate([(at, shapes[tensor]) for at, tensor in enumerate(self._inputs) if tensor in shapes])
        strings = self._new_strings
        self._note_allocation()
        for tensor, value in strings.items():
            self._session.set(tensor, value)

    def _note_allocation(self) -> None:
        self._has_allocated = self._is_ready = True
        self._new_shapes, self._new_strings = {}, {}
        self._allocated_shapes = {tensor: self._session.shape(tensor, 0) for tensor in self._inputs + self._outputs}

    def resize_tensor_input(self, input_index: SupportsIndex, tensor_size: ArrayLike, strict: bool = False) -> None:
        """Gives an input a new shape, from the next `allocate_tensors` on.

        Args:
            strict: Refuses to change a dimension unless the `shape_signature` has -1 for it.

        Raises:
            ValueError: `tensor_size` is no list of integers.
            RuntimeError: The tensor cannot have that shape, or a view is alive.
        """
        self._session.check_exclusive()
        sizes = np.array(tensor_size, np.int32)
        if sizes.ndim != 1:
            raise ValueError(f"a shape is a list of integers, not {tensor_size!r}")
        index, shape = operator.index(input_index), sizes.tolist()
        # Many scripts resize the outputs too. That holds only until they get their shapes from the inputs.
        if index not in self._inputs and index not in self._outputs:
            raise RuntimeError(f"tensor {index} is no input; the inputs are {self._inputs}")
        if any(size < 0 for size in shape):
            raise RuntimeError(f"the shape {shape} has a negative dimension; give each its real size")
        details = self._get_tensor_details(index, 0)
        allowed = details["shape_signature"].tolist()
        if strict and (
            len(shape) != len(allowed) or any(a not in (-1, b) for a, b in zip(allowed, shape, strict=True))
        ):
            raise RuntimeError(f"tensor {index} cannot have the shape {shape}: only a -1 in {allowed} may change")
        if shape != details["shape"].tolist():
            self._new_shapes[index], self._is_ready = shape, False
            self._new_strings.pop(index, None)

    def set_tensor(self, tensor_index: SupportsIndex, value: ArrayLike) -> None:
        """Copies a value to an input or a variable tensor. A string may be `bytes` or `str`.

        Raises:
            ValueError: The value has another type or shape than the tensor, or the tensor is not allocated.
        """
        self._last_run = None
        if self._is_ready or self._is_allocated(tensor_index):
            self._session.set(tensor_index, value)
            return
        # LiteRT gives strings their memory when they are set, so they need no allocation.
        details = self._get_tensor_details(tensor_index, 0)
        if details["dtype"] is not np.bytes_ or details["index"] not in self._inputs:
            raise _not_allocated(tensor_index)
        strings, shape = np.array(value, object), tuple(details["shape"].tolist())
        if strings.shape != shape or not all(isinstance(string, bytes | str) for string in strings.flat):
            raise ValueError(f"tensor {tensor_index} takes bytes or str in the shape {shape}")
        self._new_strings[details["index"]] = strings

    def _is_allocated(self, index: SupportsIndex) -> bool:
        return self._has_allocated and operator.index(index) not in self._new_shapes

    def invoke(self) -> None:
        """Runs the model, without the GIL.

        Raises:
            RuntimeError: `allocate_tensors` is due, a view is alive, or an operator failed.
        """
        if not self._is_ready:
            raise RuntimeError(
                "Invoke called on model that is not ready; call `allocate_tensors` first, and again after a resize"
            )
        self._last_run = None
        self._session.invoke()
        self._last_run = 0

    def get_tensor(self, tensor_index: SupportsIndex, subgraph_index: SupportsIndex = 0) -> Any:
        """A copy of a tensor: an array, or a NumPy scalar for rank 0.

        The first request for an intermediate tensor repeats the last run, and later runs keep it.

        Raises:
            ValueError: There is no such tensor, it is not allocated, or the run that made it cannot be repeated.
        """
        if self._new_shapes and subgraph_index == 0 and operator.index(tensor_index) in self._new_shapes:
            raise _not_allocated(tensor_index)
        try:
            return _scalar_or_array(self._session.get(tensor_index, subgraph_index))
        except _native.NotKept:
            session = self._run_again(operator.index(tensor_index), operator.index(subgraph_index))
        return _scalar_or_array(session.get(tensor_index, subgraph_index))

    def _run_again(self, tensor: int, subgraph: int) -> _native.Session:
        """Repeats the last run in a session that keeps one more tensor, and goes on with that if nothing is lost."""
        cure = "pass `experimental_preserve_all_tensors=True` to the interpreter"
        if self._kept is None:
            raise ValueError(f"tensor {tensor} has no value: no node computes it, or only a delegate has it")
        if self._has_links or not self._model.is_repeatable():
            raise ValueError(f"tensor {tensor} was not kept, and another run might give other values; {cure}")
        if self._last_run != subgraph:
            raise ValueError(
                f"tensor {tensor} was not kept; read it after a run and before any input is set, or {cure}"
            )
        entries = self._model.entry_points()
        key, _, inputs, _ = next(entry for entry in entries if entry[1] == subgraph)
        kept = None if len(self._kept) == _MOST_KEPT else [*self._kept, tensor]
        session = _native.Session(self._model, self._settings, kept, [])
        session.call(key, [self._session.get(index, subgraph) for _, index in inputs])
        if not (self._delegates or self._session.has_views() or any(entry[1] != 0 for entry in entries)):
            self._session, self._kept = session, kept
        return session

    def tensor(self, tensor_index: SupportsIndex) -> Callable[[], Any]:
        """A function that returns a view of a tensor's own memory, to read or write it without a copy.

        Keep the function, not its result: while a view or a slice of one is alive, the interpreter refuses to run or to
        resize. A view stays valid even after the interpreter is deleted.
        """

        def view() -> Any:
            index = operator.index(tensor_index)
            if index in self._new_shapes:
                raise _not_allocated(index)
            if index in self._inputs:
                self._last_run = None
            try:
                return _scalar_or_array(self._session.view(index))
            except _native.NotKept:
                session = self._run_again(index, 0)
            return _scalar_or_array(session.view(index))

        return view

    def link(self, output_index: SupportsIndex, input_index: SupportsIndex) -> None:
        """Makes an output and an input one buffer, so that each run leaves its result as the next run's input.

        LiteRT has no such method. A cache that the model updates with `DYNAMIC_UPDATE_SLICE` is then never copied.

        Raises:
            ValueError: The tensors are no output and input, or differ in type, quantization or shape.
            RuntimeError: `allocate_tensors` is due, or a view is alive.
        """
        if not self._is_ready:
            raise RuntimeError("the model is not ready; call `allocate_tensors` before linking")
        output = _position("output", operator.index(output_index), self._outputs)
        self._session.link(None, output, None, _position("input", operator.index(input_index), self._inputs))
        self._has_links = True

    def reset_all_variables(self) -> None:
        """Puts the main subgraph's variable tensors back to zero. As in LiteRT, resource variables stay."""
        self._session.reset_variable_tensors()

    def get_state(self) -> State:
        """A copy of all the model's state: variable tensors, resource variables and linked tensors. LiteRT has none."""
        return State._of(self._session.state())

    def set_state(self, state: State) -> None:
        """Goes back to a state of this interpreter, or of another of the same model. `rulite.State()` is the first.

        Raises:
            ValueError: The state is another model's, or its shapes or links were others.
            RuntimeError: `allocate_tensors` is due.
        """
        self._session.set_state(state._saved)

    def num_subgraphs(self) -> int:
        """How many subgraphs the model has."""
        return len(self._model.tensor_counts())

    def get_input_details(self) -> list[_Details]:
        """For each input: its `name`, `index`, `shape`, `shape_signature`, `dtype`, `quantization` (a scale and a zero
        point), `quantization_parameters` and `sparsity_parameters`."""
        return [self._get_tensor_details(tensor, 0) for tensor in self._inputs]

    def get_output_details(self) -> list[_Details]:
        """As `get_input_details`, for each output."""
        return [self._get_tensor_details(tensor, 0) for tensor in self._outputs]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[_Details]:
        """As `get_input_details`, for each tensor of a subgraph."""
        counts = self._model.tensor_counts()
        if not 0 <= subgraph_index < len(counts):
            raise ValueError(f"subgraph_index is out of range: {subgraph_index}, of {len(counts)} subgraphs")
        return [self._get_tensor_details(tensor, subgraph_index) for tensor in range(counts[subgraph_index])]

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        """For each signature's key, the names of its `inputs` and `outputs`."""
        return {key: {"inputs": list(ins), "outputs": list(outs)} for key, (_, ins, outs) in self._signatures.items()}

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        """A function that runs a signature. The key may be left out if there is just one.

        Raises:
            ValueError: There is no such signature.
        """
        if signature_key is None and len(self._signatures) == 1:
            (signature_key,) = self._signatures
        return SignatureRunner(self, signature_key)

    # These five are private in LiteRT too, but its own tools and many scripts call them.

    def _safe_to_run(self) -> bool:
        return not self._session.has_views()

    def _get_tensor_details(self, tensor_index: SupportsIndex, subgraph_index: SupportsIndex = 0) -> _Details:
        details = self._model.details(tensor_index, subgraph_index)
        shape = self._session.shape(tensor_index, subgraph_index)
        if subgraph_index == 0:
            shape = self._allocated_shapes.get(details["index"]) if shape is None else shape
            shape = self._new_shapes.get(details["index"], shape)
        if shape is not None:
            details["shape"] = np.array(shape, np.int32)
        if not details["shape_signature"].size:
            details["shape_signature"] = details["shape"].copy()
        parameters = details["quantization_parameters"]
        if self._compresses_zero_points and not parameters["block_size"] and len(set(parameters["zero_points"])) == 1:
            parameters["zero_points"] = parameters["zero_points"][:1]
        return details

    def _get_full_signature_list(self) -> dict[str, dict[str, dict[str, int]]]:
        return {key: {"inputs": dict(ins), "outputs": dict(outs)} for key, (_, ins, outs) in self._signatures.items()}

    def _get_op_details(self, op_index: int) -> _Details:
        nodes = self._model.nodes()
        if not 0 <= op_index < len(nodes):
            raise ValueError(f"Invalid node index {op_index}; there are {len(nodes)} nodes")
        return self._describe_node(op_index, *nodes[op_index])

    def _get_ops_details(self) -> list[_Details]:
        return [self._describe_node(index, *node) for index, node in enumerate(self._model.nodes())]

    def _describe_node(self, index: int, name: str, inputs: list[int], outputs: list[int]) -> _Details:
        def types(tensors: list[int]) -> list[type]:
            return [self._model.details(tensor, 0)["dtype"] for tensor in tensors if tensor >= 0]

        return {
            "index": int(index),
            "op_name": name,
            "inputs": np.array(inputs, np.int32),
            "outputs": np.array(outputs, np.int32),
            "operand_types": types(inputs),
            "result_types": types(outputs),
        }


class InterpreterWithCustomOps(Interpreter):
    """An `Interpreter`, provided that there are no registerers: those are C++ that works only inside LiteRT."""

    def __init__(self, custom_op_registerers: Sequence[object] | None = None, **kwargs: Any) -> None:
        if custom_op_registerers:
            name = getattr(custom_op_registerers[0], "__name__", custom_op_registerers[0])
            raise ValueError(
                f"Looking up symbol '{name}' failed: rulite cannot call LiteRT's registerers; "
                "add custom operators from Rust or C"
            )
        super().__init__(**kwargs)


class SignatureRunner:
    """Runs one signature of an interpreter, from `Interpreter.get_signature_runner`."""

    def __init__(self, interpreter: Interpreter | None = None, signature_key: str | None = None) -> None:
        if interpreter is None:
            raise ValueError("a signature runner needs an interpreter")
        if signature_key not in interpreter._signatures:
            raise ValueError(
                f"the signature's key must be one of {list(interpreter._signatures)}, not {signature_key!r}"
            )
        self._interpreter, self._key = interpreter, signature_key
        self._subgraph_index, self._inputs, self._outputs = interpreter._signatures[signature_key]

    def __call__(self, /, **kwargs: ArrayLike) -> dict[str, Any]:
        """Resizes each input to the value of its name, runs, and returns a copy of each output by its name.

        A linked input may be left out, and keeps its value. A linked output is not returned.

        Raises:
            ValueError: An input is missing or unknown, or a value has the wrong type.
            RuntimeError: The model cannot take the shapes, a view is alive, or an operator failed.
        """
        interpreter = self._interpreter
        # Which inputs are linked is the session's to say.
        if kwargs.keys() != self._inputs.keys() and not (
            interpreter._has_links and kwargs.keys() < self._inputs.keys()
        ):
            raise ValueError(f"signature {self._key!r} takes {list(self._inputs)}, but got {list(kwargs)}")
        interpreter._last_run = None
        results = interpreter._session.call(self._key, [kwargs.get(name) for name in self._inputs])
        interpreter._last_run = self._subgraph_index
        if self._subgraph_index == 0 and not interpreter._is_ready:
            interpreter._note_allocation()
        pairs = zip(self._outputs, results, strict=True)
        return {name: _scalar_or_array(result) for name, result in pairs if result is not None}

    def link(self, output_name: str, input_name: str, to: SignatureRunner | None = None) -> None:
        """As `Interpreter.link`, to an input of this signature or of the runner `to`.

        Links that have a tensor in common share one buffer. `Interpreter.get_tensor` reads it.

        Raises:
            ValueError: There are no such tensors in one interpreter, or they differ in type, quantization or shape.
            RuntimeError: The model cannot take its present shapes, or a view is alive.
        """
        target, interpreter = to or self, self._interpreter
        if target._interpreter is not interpreter:
            raise ValueError("the two runners must be of the same interpreter")
        output = _position("output", output_name, list(self._outputs))
        position = _position("input", input_name, list(target._inputs))
        interpreter._session.link(self._key, output, target._key, position)
        interpreter._has_links = True

    def get_input_details(self) -> dict[str, _Details]:
        """As `Interpreter.get_input_details`, by the signature's names."""
        return self._details(self._inputs)

    def get_output_details(self) -> dict[str, _Details]:
        """As `Interpreter.get_output_details`, by the signature's names."""
        return self._details(self._outputs)

    def _details(self, ports: dict[str, int]) -> dict[str, _Details]:
        return {
            name: self._interpreter._get_tensor_details(tensor, self._subgraph_index) for name, tensor in ports.items()
        }


def _scalar_or_array(array: NDArray[Any]) -> Any:
    return array if array.ndim or array.dtype.hasobject else array[()]


def _position(end: str, key: object, keys: Sequence[object]) -> int:
    if key not in keys:
        raise ValueError(f"there is no {end} {key!r}; the {end}s are {keys}")
    return keys.index(key)


def _not_allocated(index: SupportsIndex) -> ValueError:
    return ValueError(f"tensor {index} is not allocated; call `allocate_tensors` first, and again after a resize")
