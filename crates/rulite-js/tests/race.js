// Races LiteRT.js in Chromium, on WebAssembly and one thread: node race.js FOLDER_OF_@litertjs/core MODEL...
//
// Both get the same made-up inputs, and take short turns. Each run includes copying the inputs in and the outputs out.

import { basename, dirname, resolve } from "node:path";

import { PACKAGE, launch, serve } from "./support.js";

const [core, ...models] = process.argv.slice(2).map((path) => resolve(path));
const folders = Object.fromEntries(models.map((model, index) => [index, dirname(model)]));
const [browser, server] = await Promise.all([launch(), serve({ ...folders, rulite: PACKAGE, litert: dirname(core) })]);
const page = await browser.newPage();
await page.goto(server.origin);
const imports = { "@litertjs/wasm-utils": "/litert/wasm-utils/dist/index.js" };
await page.addScriptTag({ type: "importmap", content: JSON.stringify({ imports }) });
await page.evaluate(async () => (await import("/litert/core/dist/index.js")).loadLiteRt("/litert/core/wasm/", { threads: false }));

async function race(url) {
  const [{ Model }, litert] = await Promise.all([import("/rulite/dist/index.js"), import("/litert/core/dist/index.js")]);
  const [ours, theirs] = [await Model.load(url), await litert.loadAndCompile(url, { accelerator: "wasm", cpuOptions: { numThreads: 1 } })];
  const inputs = ours.inputs.map(({ type, storedShape: shape }) => {
    const [array, scale] = { float32: [Float32Array, 1 / 256], uint8: [Uint8Array, 1], int8: [Int8Array, 1] }[type];
    return { data: array.from({ length: shape.reduce((a, b) => a * b) }, (_, at) => ((at * 7919) % 256) * scale), shape };
  });
  const engines = [
    () => ours.run(inputs).map(({ data }) => data),
    async () => {
      const given = inputs.map(({ data, shape }) => new litert.Tensor(data, shape));
      const results = await theirs.run(given);
      const outputs = results.map((result) => result.toTypedArray());
      [...given, ...results].forEach((tensor) => tensor.delete());
      return outputs;
    },
  ];
  const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
  async function turn(run) {
    const times = [];
    for (const end = performance.now() + 150; times.length < 3 || performance.now() < end; ) {
      const start = performance.now();
      await run();
      times.push(performance.now() - start);
    }
    // The engine's optimizing compiler hands over between tasks.
    await new Promise((resume) => setTimeout(resume));
    return median(times);
  }
  const pairs = [];
  for (let pair = 0; pair < 12; pair++) {
    pairs.push([await turn(engines[0]), await turn(engines[1])]);
  }
  const byLength = (outputs) => outputs.toSorted((a, b) => a.length - b.length).at(-1);
  const [own, other] = [byLength(engines[0]()), byLength(await engines[1]())];
  const norm = (of) => Math.sqrt(Array.from(other).reduce((sum, value, at) => sum + of(value, at) ** 2, 0));
  theirs.delete();
  const warm = pairs.slice(3);
  const figures = [([ours]) => ours, ([, theirs]) => theirs, ([ours, theirs]) => theirs / ours].map((of) => median(warm.map(of)));
  return [...figures, norm((value, at) => value - own[at]) / norm((value) => value)];
}

const ratios = [];
console.log("model".padEnd(40), "rulite ms  LiteRT ms      ratio  difference");
for (const [index, model] of models.entries()) {
  const name = (basename(model) === "model.tflite" ? basename(dirname(model)) : basename(model)).padEnd(40);
  try {
    const figures = await page.evaluate(race, `/${index}/${basename(model)}`);
    console.log(name, figures.map((figure) => figure.toPrecision(3).padStart(9)).join("  "));
    ratios.push(figures[2]);
  } catch (error) {
    console.log(name, error.message.split("\n")[0]);
  }
}
console.log(`Geometric mean of ${ratios.length}:`, Math.exp(ratios.reduce((sum, it) => sum + Math.log(it), 0) / ratios.length).toFixed(2));
await browser.close().then(server.close);
