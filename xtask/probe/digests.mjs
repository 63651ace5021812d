// @ts-check
// Runs the WebAssembly build of `digests`, whose path is the argument, on this process's standard streams.

import { readFileSync, readSync, writeSync } from "node:fs";

/**
 * @param {(descriptor: number, bytes: Uint8Array) => number} transfer
 * @returns {(descriptor: number, address: number, len: number) => number}
 */
function onMemory(transfer) {
  return (descriptor, address, len) => {
    const { buffer } = /** @type {WebAssembly.Memory} */ (instance.exports.memory);
    return transfer(descriptor, new Uint8Array(buffer, address >>> 0, len));
  };
}

const node = { read: onMemory(readSync), write: onMemory(writeSync) };
const { instance } = await WebAssembly.instantiate(readFileSync(process.argv[2]), { node });
process.exitCode = /** @type {() => number} */ (instance.exports.main)();
