// The other side of native/lib.rs.

import { read, type Source } from "./source.js";

type Export = "reserve" | "load" | "resize" | "input" | "set_strings" | "invoke" | "output" | "output_shape" | "reset";
type Exports = Record<Export | "error", (...parameters: number[]) => bigint> & { memory: WebAssembly.Memory };

/** A module of one function, which applies `f32x4.relaxed_madd` to its argument. */
const RELAXED_PROBE = Uint8Array.of(
  ...[0, 0x61, 0x73, 0x6d, 1, 0, 0, 0],
  ...[1, 6, 1, 0x60, 1, 0x7b, 1, 0x7b],
  ...[3, 2, 1, 0],
  ...[10, 13, 1, 11, 0, 0x20, 0, 0x20, 0, 0x20, 0, 0xfd, 0x85, 2, 0x0b],
);

/** Whether this engine has relaxed SIMD, and so which of the package's two modules it loads. */
export const hasRelaxedSimd: boolean = WebAssembly.validate(RELAXED_PROBE);

let own: Promise<WebAssembly.Module> | undefined;

async function compile(source: Source): Promise<WebAssembly.Module> {
  return WebAssembly.compile((await read(source)) as BufferSource);
}

function ownModule(): Promise<WebAssembly.Module> {
  // Bundlers copy a file only if its URL is written out so.
  const url = hasRelaxedSimd
    ? new URL("./rulite-relaxed.wasm", import.meta.url)
    : new URL("./rulite.wasm", import.meta.url);
  own ??= compile(url).catch((error: unknown) => {
    own = undefined;
    throw error;
  });
  return own;
}

/** Each model has one, so its memory goes when the model does. */
export class Instance {
  readonly #exports: Exports;

  private constructor(exports: Exports) {
    this.#exports = exports;
  }

  static async create(wasm?: Source | WebAssembly.Module): Promise<Instance> {
    const module = wasm instanceof WebAssembly.Module ? wasm : await (wasm ? compile(wasm as Source) : ownModule());
    return new Instance((await WebAssembly.instantiate(module)).exports as Exports);
  }

  /** The result is good until the next call, which may make the memory grow. */
  call(name: Export, ...parameters: number[]): Uint8Array<ArrayBuffer> {
    const result = this.#exports[name](...parameters);
    const error = this.#exports.error();
    if (error >> 32n) {
      throw new Error(new TextDecoder().decode(this.#view(error)));
    }
    return this.#view(result);
  }

  /** Leaves a message for the next call. */
  send(message: Uint8Array): this {
    this.call("reserve", message.length).set(message);
    return this;
  }

  #view(span: bigint): Uint8Array<ArrayBuffer> {
    const [start, length] = [span, span >> 32n].map((half) => Number(BigInt.asUintN(32, half)));
    return new Uint8Array(this.#exports.memory.buffer, start, length);
  }
}
