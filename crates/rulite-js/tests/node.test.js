import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { pathToFileURL } from "node:url";

import { Model } from "../dist/index.js";
import { DEMO, MODELS, serve } from "./support.js";

const DIGITS = `${DEMO}/digits.tflite`;
const floats = (...values) => Float32Array.from(values);

function read(model, digit) {
  const picture = Float32Array.from(readFileSync(`${DEMO}/samples.bin`).subarray(64 * digit, 64 * digit + 64), (ink) => ink / 16);
  const [{ data }] = model.run(picture);
  return data.indexOf(Math.max(...data));
}

test("a model loads from any source, and reads its digits", async (t) => {
  const [bytes, server] = [readFileSync(DIGITS), await serve({ demo: DEMO })];
  t.after(server.close);
  const url = `${server.origin}/demo/digits.tflite`;
  const inMiddle = Buffer.concat([Buffer.of(1, 2, 3), bytes]).subarray(3);
  const sources = [DIGITS, pathToFileURL(DIGITS), url, await fetch(url), inMiddle, Uint8Array.from(bytes).buffer, new Blob([bytes])];
  for (const [digit, source] of sources.entries()) {
    assert.equal(read(await Model.load(source), digit), digit);
  }
  await assert.rejects(Model.load(`${server.origin}/demo/absent.tflite`), /answered 404/);
  await assert.rejects(Model.load(bytes.subarray(0, 2000)), /truncated|damaged/);
  await assert.rejects(Model.load(7), TypeError);
});

test("a model with one signature goes by its names", async () => {
  const model = await Model.load(DIGITS);
  const picture = { name: "picture", type: "float32", shape: [null, 8, 8, 1], storedShape: [1, 8, 8, 1], quantization: null };
  assert.deepEqual(model.inputs, [picture]);
  assert.deepEqual(model.run({ picture: new Float32Array(3 * 64) }).output_0.shape, [3, 10]);
});

test("each signature runs by name or in order, in any shape", async () => {
  const model = await Model.load(`${MODELS}/signatures.tflite`);
  assert.deepEqual([...model.signatures.keys()], ["add", "subtract"]);
  const { difference } = model.signature("subtract").run({ minuend: floats(5, 6, 7, 8), less: floats(1, 3) });
  const [sum] = model.run([{ data: floats(1, 2, 3), shape: [3, 1] }, floats(10, 20)]);
  assert.deepEqual(difference, { data: floats(4, 3, 6, 5), shape: [2, 2] });
  assert.deepEqual(sum, { data: floats(11, 21, 12, 22, 13, 23), shape: [3, 2] });
});

test("results outlast the growth of memory", async () => {
  const model = await Model.load(`${MODELS}/signatures.tflite`);
  const [small] = model.run([floats(1, 2), floats(3, 4)]);
  const [large] = model.run([new Float32Array(1 << 22), floats(3, 4)]);
  assert.deepEqual([small.data, large.data.at(-1)], [floats(4, 6), 4]);
});

test("strings and 64-bit integers pass", async () => {
  const model = await Model.load(`${MODELS}/strings.tflite`);
  assert.deepEqual(model.run([["a", "猫\0", ""], BigInt64Array.of(1n, 2n)])[0].data, ["猫\0", ""]);
  assert.throws(() => model.run([["a"], BigInt64Array.of(5n)]), /GATHER/);
});

test("state carries over until it is reset", async () => {
  const model = await Model.load(`${MODELS}/stateful.tflite`);
  const add = (value) => model.run(floats(value))[0].data[0];
  assert.deepEqual([add(1), add(2), model.reset(), add(5)], [1, 3, undefined, 5]);
});

test("a mistake is named, and leaves the model usable", async () => {
  const [model, pair] = [await Model.load(`${MODELS}/signatures.tflite`, { memoryLimit: 1 << 20 }), floats(1, 2)];
  for (const [inputs, message] of [
    [undefined, /takes \["a","b"\]/],
    [pair, /got 1 values/],
    [{ a: pair, c: pair }, /got \["a","c"\]/],
    [[pair, null], /takes Float32Array, but got Null/],
    [[pair, [1, 2]], /takes Float32Array/],
    [[pair, Int32Array.of(1, 2)], /but got Int32Array/],
    [[pair, floats(1, 2, 3)], /has 3 elements/],
    [[pair, { data: pair, shape: [-1, -2] }], /list of sizes/],
    [[pair, { data: floats(1, 2, 3), shape: [1, 3] }], /broadcast/],
    [[pair, new Float32Array(1 << 20)], /memoryLimit/],
  ]) {
    assert.throws(() => model.run(inputs), message);
    assert.deepEqual(model.run([pair, pair])[0].data, floats(2, 4));
  }
  assert.throws(() => model.signature("divide"), /"add","subtract"/);
  model.dispose();
  assert.throws(() => model.run([pair, pair]), /disposed/);
});
