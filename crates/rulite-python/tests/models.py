"""Small models, written with the schema classes that come with LiteRT."""

import io
import zipfile
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

DEMO = Path(__file__).parents[2] / "rulite-cli" / "demo"
DIGITS = DEMO / "digits.tflite"


def pictures() -> NDArray[np.float32]:
    """One of each digit, in order, for `DIGITS`."""
    return np.fromfile(DEMO / "samples.bin", np.uint8).reshape(10, 8, 8, 1).astype(np.float32) / np.float32(16)


def table(kind: str, **fields: Any) -> Any:
    made = getattr(schema, f"{kind}T")()
    for name, value in fields.items():
        assert hasattr(made, name), name
        setattr(made, name, value)
    return made


class Graph:
    """A subgraph. In a shape, -1 is a free dimension."""

    def __init__(self) -> None:
        self.table = table("SubGraph", tensors=[], operators=[], inputs=[], outputs=[])
        self.constants: dict[int, bytes] = {}
        self.codes: list[str] = []

    def tensor(self, kind: str, shape: list[int], **fields: Any) -> int:
        index = len(self.table.tensors)
        fields = {"name": f"t{index}", "shapeSignature": shape if -1 in shape else None, **fields}
        stored = [abs(size) for size in shape]
        self.table.tensors.append(table("Tensor", type=getattr(schema.TensorType, kind), shape=stored, **fields))
        return index

    def input(self, kind: str, shape: list[int], **fields: Any) -> int:
        index = self.tensor(kind, shape, **fields)
        self.table.inputs.append(index)
        return index

    def constant(self, value: NDArray[Any], shape: list[int] | None = None, kind: str = "", **fields: Any) -> int:
        index = self.tensor(kind or value.dtype.name.upper(), shape or list(value.shape), **fields)
        self.constants[index] = value.tobytes()
        return index

    def node(self, code: str, inputs: list[int], outputs: list[int], options: str = "", **fields: Any) -> None:
        node = table("Operator", inputs=inputs, outputs=outputs)
        if options:
            node.builtinOptionsType = getattr(schema.BuiltinOptions, options)
            node.builtinOptions = table(options, **fields)
        self.table.operators.append(node)
        self.codes.append(code)

    def apply(self, code: str, inputs: list[int], kind: str, shape: list[int], options: str = "", **fields: Any) -> int:
        output = self.tensor(kind, shape)
        self.node(code, inputs, [output], options, **fields)
        return output

    def returning(self, *outputs: int) -> "Graph":
        self.table.outputs = list(outputs)
        return self


def write(*graphs: Graph, **signatures: tuple[int, list[str], list[str]]) -> bytes:
    """A signature is its subgraph, and names for all of that one's inputs and outputs."""
    model = table("Model", version=3, buffers=[table("Buffer")], operatorCodes=[], signatureDefs=[])
    model.subgraphs = [graph.table for graph in graphs]
    for graph in graphs:
        for index, data in graph.constants.items():
            graph.table.tensors[index].buffer = len(model.buffers)
            model.buffers.append(table("Buffer", data=np.frombuffer(data, np.uint8)))
        for node, name in zip(graph.table.operators, graph.codes, strict=True):
            node.opcodeIndex, code = len(model.operatorCodes), getattr(schema.BuiltinOperator, name, None)
            code, custom = (schema.BuiltinOperator.CUSTOM, name) if code is None else (code, None)
            fields = {"builtinCode": code, "deprecatedBuiltinCode": min(code, 127), "customCode": custom}
            model.operatorCodes.append(table("OperatorCode", version=1, **fields))

    def ports(names: list[str], tensors: list[int]) -> list[Any]:
        return [table("TensorMap", name=name, tensorIndex=at) for name, at in zip(names, tensors, strict=True)]

    for key, (subgraph, inputs, outputs) in signatures.items():
        of = graphs[subgraph].table
        fields = {"inputs": ports(inputs, of.inputs), "outputs": ports(outputs, of.outputs)}
        model.signatureDefs.append(table("SignatureDef", signatureKey=key, subgraphIndex=subgraph, **fields))
    return pack(model)


def pack(model: Any) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def identity(kind: str, shape: list[int]) -> bytes:
    graph = Graph()
    return write(graph.returning(graph.input(kind, shape)))


def arithmetic(shape: tuple[int, ...] = (-1, 2)) -> bytes:
    """From tensors 0 and 1, `y` and `x`: 2 is their sum, 3 is `negated`, that sum's negative, and 4 is their `product`."""
    graph, sizes = Graph(), list(shape)
    inputs = [graph.input("FLOAT32", sizes), graph.input("FLOAT32", sizes)]
    negated = graph.apply("NEG", [graph.apply("ADD", inputs, "FLOAT32", sizes)], "FLOAT32", sizes)
    product = graph.apply("MUL", inputs, "FLOAT32", sizes)
    return write(graph.returning(negated, product), serve=(0, ["y", "x"], ["negated", "product"]))


def placeholders() -> bytes:
    """Splits its input in halves, which its stored shape does not allow."""
    graph = Graph()
    inputs = [graph.input("FLOAT32", [-1]), graph.constant(np.array([2, -1], np.int32))]
    return write(graph.returning(graph.apply("RESHAPE", inputs, "FLOAT32", [2, -1])), serve=(0, ["x"], ["halves"]))


def count_up() -> bytes:
    """From tensor 0, a limit, to tensor 3, whose size depends on it."""
    graph = Graph()
    limit, start, step = graph.input("INT32", []), *(graph.constant(np.array(n, np.int32)) for n in (0, 1))
    return write(graph.returning(graph.apply("RANGE", [start, limit, step], "INT32", [-1])))


def pick_strings() -> bytes:
    """Tensor 2 is the strings of tensor 0 at the positions in tensor 1."""
    graph = Graph()
    inputs = [graph.input("STRING", [-1]), graph.input("INT32", [2])]
    picked = graph.apply("GATHER", inputs, "STRING", [2], "GatherOptions")
    return write(graph.returning(picked), serve=(0, ["words", "at"], ["picked"]))


def running_sum() -> bytes:
    """A recurrent cell that adds tensor 0 to tensor 1, a variable, and returns that as tensor 4."""
    graph = Graph()
    x, state = graph.input("FLOAT32", [1, 1]), graph.tensor("FLOAT32", [1, 1], isVariable=True)
    one, zero = graph.constant(np.ones((1, 1), np.float32)), graph.constant(np.zeros(1, np.float32))
    total = graph.apply("RNN", [x, one, one, zero, state], "FLOAT32", [1, 1], "RNNOptions")
    graph.input("FLOAT32", [-1])  # Tensor 5, there to be resized.
    return write(graph.returning(total))


def negated_running_sum() -> bytes:
    """The cell of `running_sum`, whose tensor 4 is here an intermediate one."""
    graph = Graph()
    x, state = graph.input("FLOAT32", [1, 1]), graph.tensor("FLOAT32", [1, 1], isVariable=True)
    one, zero = graph.constant(np.ones((1, 1), np.float32)), graph.constant(np.zeros(1, np.float32))
    total = graph.apply("RNN", [x, one, one, zero, state], "FLOAT32", [1, 1], "RNNOptions")
    return write(graph.returning(graph.apply("NEG", [total], "FLOAT32", [1, 1])))


def memory_cell() -> bytes:
    """The signature `swap` stores `x` in a resource variable that starts at 5 and returns the `old` value; `load` reads it."""
    swap, load, initialize = graphs = Graph(), Graph(), Graph()
    for graph in swap, load:
        graph.node("CALL_ONCE", [], [], "CallOnceOptions", initSubgraphIndex=2)
    handles = [graph.apply("VAR_HANDLE", [], "RESOURCE", [], "VarHandleOptions", sharedName="v") for graph in graphs]
    for graph, handle in zip((swap, load), handles, strict=False):
        graph.returning(graph.apply("READ_VARIABLE", [handle], "INT32", [1]))
    swap.node("ASSIGN_VARIABLE", [handles[0], swap.input("INT32", [1])], [])
    initialize.node("ASSIGN_VARIABLE", [handles[2], initialize.constant(np.array([5], np.int32))], [])
    return write(*graphs, swap=(0, ["x"], ["old"]), load=(1, [], ["value"]))


def loop() -> bytes:
    """Returns its input, tensor 0, if that is false, and otherwise never returns."""
    main, condition, body = graphs = Graph(), Graph(), Graph()
    for graph in condition, body:
        graph.returning(graph.input("BOOL", []))
    subgraphs = {"condSubgraphIndex": 1, "bodySubgraphIndex": 2}
    main.returning(main.apply("WHILE", [main.input("BOOL", [])], "BOOL", [], "WhileOptions", **subgraphs))
    return write(*graphs)


def tiled() -> bytes:
    """Repeats one float to fill 2 GiB."""
    graph = Graph()
    inputs = [graph.input("FLOAT32", [1]), graph.constant(np.array([1 << 29], np.int32))]
    return write(graph.returning(graph.apply("TILE", inputs, "FLOAT32", [-1])))


def unknown_operator() -> bytes:
    graph = Graph()
    return write(graph.returning(graph.apply("Mystery", [graph.input("FLOAT32", [1])], "FLOAT32", [1])))


def quarter() -> bytes:
    """A quantized convolution from tensor 0 to 3 that divides by four, where LiteRT's kernel sets round differently."""

    def scale(size: float) -> Any:
        return table("QuantizationParameters", scale=[size], zeroPoint=[0])

    graph = Graph()
    inputs = [
        graph.input("INT8", [1, 1, 7, 1], quantization=scale(1)),
        graph.constant(np.ones((1, 1, 1, 1), np.int8), quantization=scale(1)),
        graph.constant(np.zeros(1, np.int32), quantization=scale(1)),
    ]
    output = graph.tensor("INT8", [1, 1, 7, 1], quantization=scale(4))
    graph.node("CONV_2D", inputs, [output], "Conv2DOptions", strideW=1, strideH=1)
    return write(graph.returning(output))


def external_weight() -> bytes:
    """Returns the negative of the float32 in the file `weights.bin` beside it."""
    graph = Graph()
    graph.returning(graph.apply("NEG", [graph.tensor("FLOAT32", [1], externalBuffer=1)], "FLOAT32", [1]))
    model = schema.ModelT.InitFromPackedBuf(write(graph), 0)
    model.externalBufferGroups = [table("ExternalBufferGroup", name="weights.bin")]
    model.externalBuffers = [table("ExternalBuffer", id=1, length=4)]
    return pack(model)


def odd_constants() -> bytes:
    """Constants that are sparse, packed, or quantized by blocks."""
    graph = Graph()
    vectors = {"arraySegments": [0, 1, 2], "arrayIndices": [2, 0]}
    fields = {name: table("Int32Vector", values=values) for name, values in vectors.items()}
    types = {f"{name}Type": schema.SparseIndexVector.Int32Vector for name in vectors}
    rows = [table("DimensionMetadata", denseSize=2), table("DimensionMetadata", format=1, **fields, **types)]
    sparsity = table("SparsityParameters", traversalOrder=[0, 1], dimMetadata=rows)
    graph.constant(np.array([1.5, 2.5], np.float32), [2, 3], sparsity=sparsity)

    blocks = table("BlockwiseQuantization", scales=graph.constant(np.array([[1, 2]], np.float16)), blockSize=2)
    blocks.zeroPoints, kind = -1, schema.QuantizationDetails.BlockwiseQuantization
    quantization = table("QuantizationParameters", details=blocks, detailsType=kind)
    packed = np.array([0x8F, 0x72], np.uint8)
    graph.constant(packed, [1, 4], "INT4", quantization=quantization)
    graph.constant(packed, [4], "UINT4")
    graph.constant(packed, [2, 4], "INT2")
    return write(graph.returning(graph.input("FLOAT32", [1])))


def described() -> bytes:
    """Negates two floats. Its metadata, laid out as `metadata.fbs` says, names them and has labels for the results."""
    builder = flatbuffers.Builder()

    def record(*fields: int | bytes | None) -> int:
        """A table of offsets, and of single bytes."""
        builder.StartObject(len(fields))
        for slot, field in enumerate(fields):
            if isinstance(field, bytes):
                builder.PrependUint8Slot(slot, field[0], 0)
            elif field is not None:
                builder.PrependUOffsetTRelativeSlot(slot, field, 0)
        return int(builder.EndObject())

    def one(item: int) -> int:
        builder.StartVector(4, 1, 4)
        builder.PrependUOffsetTRelative(item)
        return int(builder.EndVector())

    text = builder.CreateString
    scaling = record(b"\1", record(*(builder.CreateNumpyVector(np.array([it], np.float32)) for it in (127.5, 64))))
    pixels = record(text("pixels"), None, None, None, one(scaling))
    chances = record(text("chances"), *[None] * 5, one(record(text("labels.txt"), None, b"\2")))
    builder.Finish(record(text("pets"), None, None, one(record(None, None, one(pixels), one(chances)))), b"M001")

    graph = Graph()
    plain = write(graph.returning(graph.apply("NEG", [graph.input("FLOAT32", [2])], "FLOAT32", [2])))
    model = schema.ModelT.InitFromPackedBuf(plain, 0)
    model.metadata = [table("Metadata", name="TFLITE_METADATA", buffer=len(model.buffers))]
    model.buffers.append(table("Buffer", data=list(builder.Output())))
    with zipfile.ZipFile(content := io.BytesIO(pack(model)), "a") as archive:
        archive.writestr("labels.txt", "cat\r\ndog\r\n")
    return content.getvalue()
