import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { after, test } from "node:test";

import { DEMO, MODELS, PACKAGE, launch, serve } from "./support.js";

const [browser, server] = await Promise.all([launch(), serve({ rulite: PACKAGE, demo: DEMO, models: MODELS })]);
after(() => browser.close().then(server.close));

async function open(path = "/") {
  const page = await browser.newPage();
  await page.goto(server.origin + path);
  return page;
}

test("a page and its worker read the digits, with relaxed SIMD", async () => {
  async function readDigits(origin) {
    const { Model, hasRelaxedSimd } = await import(`${origin}/rulite/dist/index.js`);
    const model = await Model.load(`${origin}/demo/digits.tflite`);
    const ink = new Uint8Array(await (await fetch(`${origin}/demo/samples.bin`)).arrayBuffer());
    const [{ data }] = model.run(Float32Array.from(ink, (value) => value / 16));
    const rows = Array.from({ length: 10 }, (_, row) => data.subarray(10 * row, 10 * row + 10));
    return [hasRelaxedSimd, rows.map((scores) => scores.indexOf(Math.max(...scores))).join("")];
  }
  const page = await open();
  const inWorker = await page.evaluate((code) => {
    const worker = new Worker(URL.createObjectURL(new Blob([code], { type: "text/javascript" })), { type: "module" });
    return new Promise((resolve, reject) => Object.assign(worker, { onmessage: ({ data }) => resolve(data), onerror: reject }));
  }, `postMessage(await (${readDigits})("${server.origin}"))`);
  assert.deepEqual([await page.evaluate(readDigits, server.origin), inWorker], Array(2).fill([true, "0123456789"]));
});

test("integer networks give the same bytes with and without relaxed SIMD", async () => {
  const networks = readdirSync(`${MODELS}/networks`).filter((name) => !name.startsWith("float"));
  const differing = await (await open()).evaluate(async (networks) => {
    const { Model } = await import("/rulite/dist/index.js");
    const compile = (name) => WebAssembly.compileStreaming(fetch(`/rulite/dist/${name}.wasm`));
    const modules = await Promise.all(["rulite", "rulite-relaxed"].map(compile));
    const arrays = { int8: Int8Array, uint8: Uint8Array, int16: Int16Array };
    const value = ({ type, storedShape }) => arrays[type].from({ length: storedShape.reduce((a, b) => a * b) }, (_, at) => at * 7919);
    const differing = [];
    for (const [name, exact] of networks.flatMap((name) => [[name, false], [name, true]])) {
      const models = await Promise.all(modules.map((wasm) => Model.load(`/models/networks/${name}`, { wasm, exact })));
      const [plain, relaxed] = models.map((model) => model.run(model.inputs.map(value)).map(({ data }) => data.join()).join());
      differing.push(...(plain === relaxed ? [] : [name]));
    }
    return differing;
  }, networks);
  assert.ok(networks.length > 0);
  assert.deepEqual(differing, []);
});

test("the demo fades the background of a photo that is dropped on it", async () => {
  const page = await open("/rulite/demo/index.html");
  await page.setInputFiles("input", `${MODELS}/bright.tflite`);
  await page.getByText("Now drop a photo").waitFor();
  await page.evaluate(async () => {
    const context = new OffscreenCanvas(160, 80).getContext("2d");
    context.fillRect(0, 0, 160, 80);
    context.fillStyle = "yellow";
    context.fillRect(0, 0, 40, 80);
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([await context.canvas.convertToBlob()], "photo.png"));
    dispatchEvent(new DragEvent("drop", { dataTransfer }));
  });
  await page.getByText("The foreground is 25%").waitFor();
  const pixel = (x) => page.evaluate((x) => [...document.querySelector("canvas").getContext("2d").getImageData(x, 40, 1, 1).data], x);
  assert.deepEqual([await pixel(10), await pixel(150)], [[255, 255, 0, 255], [220, 220, 220, 255]]);
});
