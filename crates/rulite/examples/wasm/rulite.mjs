// @ts-check
// The JavaScript side of lib.rs. It uses nothing of Node's.

/** One model, in an instance of the module of its own. */
export class Interpreter {
  /** @type {WebAssembly.Exports} */
  #exports;

  /**
   * @param {WebAssembly.Instance} instance a new instance of the module
   * @param {Uint8Array} model the bytes of a .tflite file
   */
  constructor(instance, model) {
    this.#exports = instance.exports;
    this.#call("reserve", model.length).set(model);
    this.#call("load");
  }

  /**
   * @param {number} position
   * @param {ArrayBufferView} values all the input's elements, in its type
   * @returns {void}
   */
  setInput(position, values) {
    const input = this.#call("input", position);
    if (values.byteLength !== input.length) {
      throw new RangeError(`input ${position} takes ${input.length} bytes, but got ${values.byteLength}`);
    }
    input.set(new Uint8Array(values.buffer, values.byteOffset, values.byteLength));
  }

  /** @returns {void} */
  invoke() {
    this.#call("invoke");
  }

  /**
   * @param {number} position
   * @returns {ArrayBuffer} a copy of the output's elements
   */
  output(position) {
    return this.#call("output", position).slice().buffer;
  }

  /**
   * @param {string} name
   * @param {number[]} parameters
   * @returns {Uint8Array<ArrayBuffer>} a view that is good until the next call, which may make the memory grow
   */
  #call(name, ...parameters) {
    const result = this.#view(name, parameters);
    const error = this.#view("error", []);
    if (error.length > 0) {
      throw new Error(new TextDecoder().decode(error));
    }
    return result;
  }

  /**
   * @param {string} name
   * @param {number[]} parameters
   * @returns {Uint8Array<ArrayBuffer>}
   */
  #view(name, parameters) {
    const span = /** @type {(...parameters: number[]) => bigint} */ (this.#exports[name])(...parameters);
    const { buffer } = /** @type {WebAssembly.Memory} */ (this.#exports.memory);
    return new Uint8Array(buffer, Number(BigInt.asUintN(32, span)), Number(span >> 32n));
  }
}
