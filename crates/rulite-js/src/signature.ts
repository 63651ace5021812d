import type { Instance } from "./instance.js";
import { bytesOf, copy, fit, type Data, type Port, type Tensor } from "./tensor.js";

/** A value for each input, by name or in order; or the value of the only one. */
export type Inputs = Readonly<Record<string, Data | Tensor>> | readonly (Data | Tensor)[] | Exclude<Data, string[]> | Tensor;

/** The outputs in order, and each under its name too, unless arrays have a property of that name. */
export type Outputs<T extends Data = Data> = [Tensor<T>, ...Tensor<T>[]] & Record<string, Tensor<T>>;

/** @internal */
export interface Description {
  key: string | null;
  inputs: Port[];
  outputs: Port[];
}

/** One way to run a model. */
export class Signature {
  /** `null` for a model without signatures. */
  readonly key: string | null;
  readonly inputs: readonly Port[];
  readonly outputs: readonly Port[];
  readonly #instance: () => Instance;
  readonly #entry: number;

  /** @internal */
  constructor(instance: () => Instance, entry: number, description: Description) {
    ({ key: this.key, inputs: this.inputs, outputs: this.outputs } = description);
    this.#instance = instance;
    this.#entry = entry;
  }

  /** Resizes the inputs to these values and runs, on the calling thread. The results are the caller's. */
  run<T extends Data = Data>(inputs: Inputs): Outputs<T> {
    const [instance, entry, values] = [this.#instance(), this.#entry, this.#inOrder(inputs)];
    const tensors = this.inputs.map((port, position) => fit(values[position] as Data | Tensor, port));
    instance.send(bytesOf(Uint32Array.from(tensors.flatMap(({ shape }) => [shape.length, ...shape])))).call("resize", entry);
    tensors.forEach(({ data }, position) => {
      if (Array.isArray(data)) {
        instance.send(new TextEncoder().encode(JSON.stringify(data))).call("set_strings", entry, position);
      } else {
        instance.call("input", entry, position).set(bytesOf(data));
      }
    });
    instance.call("invoke", entry);

    const outputs = this.outputs.map((port, position) => ({
      data: copy(instance.call("output", entry, position), port),
      shape: [...new Uint32Array(instance.call("output_shape", entry, position).slice().buffer)],
    }));
    this.outputs.forEach(({ name }, position) => {
      if (!(name in outputs) && !/^\d+$/.test(name)) {
        Object.defineProperty(outputs, name, { value: outputs[position] });
      }
    });
    return outputs as unknown as Outputs<T>;
  }

  #inOrder(inputs: Inputs): readonly unknown[] {
    const names = this.inputs.map(({ name }) => name);
    const takes = (): string => `the model takes ${JSON.stringify(names)}`;
    if (inputs === null || typeof inputs !== "object") {
      throw new TypeError(`${takes()}, as typed arrays by name or in a list`);
    }
    const isTensor = "data" in inputs && "shape" in inputs && !names.includes("shape");
    const isOne = ArrayBuffer.isView(inputs) || isTensor;
    if (isOne || Array.isArray(inputs)) {
      const values: readonly unknown[] = isOne ? [inputs] : (inputs as unknown[]);
      if (values.length !== names.length) {
        throw new TypeError(`${takes()}, but got ${values.length} values`);
      }
      return values;
    }
    const byName = new Map(Object.entries(inputs));
    if (byName.size !== names.length || !names.every((name) => byName.has(name))) {
      throw new TypeError(`${takes()}, but got ${JSON.stringify([...byName.keys()])}`);
    }
    return names.map((name) => byName.get(name));
  }
}
