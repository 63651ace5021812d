import { Instance } from "./instance.js";
import { Signature, type Description, type Inputs, type Outputs } from "./signature.js";
import { read, type Source } from "./source.js";
import type { Data, Port } from "./tensor.js";

export { hasRelaxedSimd } from "./instance.js";
export type { Inputs, Outputs, Signature } from "./signature.js";
export type { Source } from "./source.js";
export type { Data, Port, Tensor } from "./tensor.js";

export interface Options {
  /** Round quantized operators bit for bit as LiteRT's reference kernels do. */
  exact?: boolean;
  /** The most bytes for the model's tensors, without its weights. WebAssembly itself allows less than 4 GiB. */
  memoryLimit?: number;
  /** The package's `rulite.wasm` or `rulite-relaxed.wasm`, if it does not lie beside the script. */
  wasm?: Source | WebAssembly.Module;
}

const MOST_BYTES = 2 ** 32 - 1;

/**
 * A `.tflite` model. Every failure is an exception, after which it still works.
 *
 * ```js
 * const model = await Model.load("mobilenet.tflite");
 * const [scores] = model.run(pixels);
 * ```
 */
export class Model {
  /** Each signature by its key. They share the model's state. */
  readonly signatures: ReadonlyMap<string, Signature>;
  /** The model's only signature, or else its main subgraph. */
  readonly #main: Signature;
  #instance: Instance | undefined;

  private constructor(instance: Instance, entries: Description[]) {
    this.#instance = instance;
    const [main, ...signatures] = entries.map((entry, position) => new Signature(() => this.#open(), position, entry));
    this.signatures = new Map(signatures.map((signature) => [signature.key ?? "", signature]));
    this.#main = (signatures.length === 1 ? signatures[0] : main) as Signature;
  }

  /** Fetches and verifies a model. It is prepared by its first run. */
  static async load(source: Source, { exact = false, memoryLimit = MOST_BYTES, wasm }: Options = {}): Promise<Model> {
    if (!(memoryLimit >= 0)) {
      throw new RangeError(`memoryLimit must be a number of bytes, not ${memoryLimit}`);
    }
    const [file, instance] = await Promise.all([read(source), Instance.create(wasm)]);
    const entries = instance.send(file).call("load", Number(exact), Math.min(memoryLimit, MOST_BYTES));
    return new Model(instance, JSON.parse(new TextDecoder().decode(entries)) as Description[]);
  }

  get inputs(): readonly Port[] {
    return this.#main.inputs;
  }

  get outputs(): readonly Port[] {
    return this.#main.outputs;
  }

  /** Runs the model's only signature, or else its main subgraph. State carries over from run to run. */
  run<T extends Data = Data>(inputs: Inputs): Outputs<T> {
    return this.#main.run(inputs);
  }

  signature(key: string): Signature {
    const signature = this.signatures.get(key);
    if (!signature) {
      throw new RangeError(`there is no signature "${key}"; there are ${JSON.stringify([...this.signatures.keys()])}`);
    }
    return signature;
  }

  /** Puts the model's state back to how it began. */
  reset(): void {
    this.#open().call("reset");
  }

  /** Lets go of the memory, even while something still refers to the model. Otherwise the garbage collector frees it. */
  dispose(): void {
    this.#instance = undefined;
  }

  #open(): Instance {
    if (!this.#instance) {
      throw new Error("the model has been disposed of; load it again");
    }
    return this.#instance;
  }
}
