// @ts-check
// Reads the ten handwritten digits of `rulite demo` under Node. docs/platforms.md says how to build the module.

import { readFileSync } from "node:fs";

import { Interpreter } from "./rulite.mjs";

const PIXELS = 8 * 8;
const FULL_INK = 16;

if (process.argv.length !== 3) {
  console.error("usage: node digits.mjs wasm_example.wasm");
  process.exit(2);
}
const demo = new URL("../../../rulite-cli/demo/", import.meta.url);
const { instance } = await WebAssembly.instantiate(readFileSync(process.argv[2]));
const interpreter = new Interpreter(instance, readFileSync(new URL("digits.tflite", demo)));

const pictures = readFileSync(new URL("samples.bin", demo));
const digits = [];
for (let start = 0; start < pictures.length; start += PIXELS) {
  const picture = Float32Array.from(pictures.subarray(start, start + PIXELS), (ink) => ink / FULL_INK);
  interpreter.setInput(0, picture);
  interpreter.invoke();
  const scores = new Float32Array(interpreter.output(0));
  digits.push(scores.indexOf(Math.max(...scores)));
}
console.log(digits.join(" "));
