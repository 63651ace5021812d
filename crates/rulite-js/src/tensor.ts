/** The typed array that holds each type of element. `float16` and `bfloat16` are their bits, and `bool` is 0 or 1. */
const ARRAYS = {
  float32: Float32Array,
  float64: Float64Array,
  float16: Uint16Array,
  bfloat16: Uint16Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  bool: Uint8Array,
};

/** The elements of a tensor, with the last axis running fastest. */
export type Data =
  | Float32Array
  | Float64Array
  | Int8Array
  | Int16Array
  | Int32Array
  | BigInt64Array
  | Uint8Array
  | Uint8ClampedArray
  | Uint16Array
  | Uint32Array
  | BigUint64Array
  | string[];

export interface Tensor<T extends Data = Data> {
  data: T;
  shape: readonly number[];
}

/** An input or an output. */
export interface Port {
  readonly name: string;
  /** Such as `float32`, `uint8` or `string`. */
  readonly type: string;
  /** With `null` for each dimension that the model leaves free. It is `null` itself if even the rank is unknown. */
  readonly shape: readonly (number | null)[] | null;
  /** The shape that the file gives it to begin with. */
  readonly storedShape: readonly number[];
  /** A stored value `q` stands for `(q - zeroPoint) * scale`. */
  readonly quantization: { readonly scale: number; readonly zeroPoint: number } | null;
}

function arrayFor(port: Port): (typeof ARRAYS)[keyof typeof ARRAYS] {
  if (!Object.hasOwn(ARRAYS, port.type)) {
    throw new TypeError(`"${port.name}" is ${port.type}, which no typed array holds; export the model with another type`);
  }
  return ARRAYS[port.type as keyof typeof ARRAYS];
}

function count(shape: readonly (number | null)[]): number {
  return shape.reduce((product: number, size) => product * (size ?? 1), 1);
}

/** Checks a value for an input. Bare data has the stored shape, but for the first free dimension, which fits its length. */
export function fit(value: Data | Tensor, port: Port): Tensor {
  const data = value !== null && typeof value === "object" && "data" in value ? value.data : value;
  const wanted = port.type === "string" ? "an array of strings" : arrayFor(port).name;
  // By name, since an array from another realm is no instance of this one's class.
  const given = Array.isArray(data)
    ? `an array of ${data.every((item) => typeof item === "string") ? "strings" : "other values"}`
    : Object.prototype.toString.call(data).slice("[object ".length, -1).replace("Clamped", "");
  if (given !== wanted) {
    throw new TypeError(`input "${port.name}" takes ${wanted}, but got ${given}`);
  }
  const free = port.shape?.indexOf(null) ?? -1;
  const others = count(port.storedShape.filter((_, axis) => axis !== free));
  const fitted = port.storedShape.map((size, axis) => (axis === free && others > 0 ? Math.ceil(data.length / others) : size));
  const shape = "data" in value ? value.shape : fitted;
  if (!Array.isArray(shape) || !shape.every((size) => Number.isInteger(size) && size >= 0 && size < 2 ** 31)) {
    throw new RangeError(`the shape of input "${port.name}" must be a list of sizes, not ${JSON.stringify(shape)}`);
  }
  if (count(shape) !== data.length) {
    throw new RangeError(
      `input "${port.name}" has ${data.length} elements, but the shape [${shape.join(", ")}] has ${count(shape)}; ` +
        "pass `{ data, shape }` to resize it",
    );
  }
  return { data, shape };
}

/** A copy of an output's bytes, as its elements. */
export function copy(bytes: Uint8Array<ArrayBuffer>, port: Port): Data {
  if (port.type === "string") {
    return JSON.parse(new TextDecoder().decode(bytes)) as string[];
  }
  const array: new (buffer: ArrayBuffer) => Data = arrayFor(port);
  return new array(bytes.slice().buffer);
}

export function bytesOf(data: ArrayBufferView): Uint8Array {
  return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
}
