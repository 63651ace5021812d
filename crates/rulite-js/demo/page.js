import { Model } from "../dist/index.js";
import { segment } from "./segment.js";

const status = /** @type {HTMLElement} */ (document.querySelector("[role=status]"));
const canvas = /** @type {HTMLCanvasElement} */ (document.querySelector("canvas"));
const chooser = /** @type {HTMLInputElement} */ (document.querySelector("input"));

/** @type {Promise<Model | undefined>} */
let loading = Model.load("model.tflite").catch(() => undefined);
/** @type {ImageBitmap | undefined} */
let photo;

/**
 * @param {FileList | null | undefined} files
 * @returns {Promise<void>}
 */
async function take(files) {
  try {
    for (const file of Array.from(files ?? [])) {
      if (file.name.toLowerCase().endsWith(".tflite")) {
        loading = Promise.resolve(await Model.load(file));
      } else {
        photo = await createImageBitmap(file).catch(() => {
          throw new Error(`${file.name} is no picture that this browser reads, and no .tflite model`);
        });
      }
    }
    const model = await loading;
    if (model && photo) {
      const start = performance.now();
      const share = segment(model, photo, canvas);
      status.textContent = `The foreground is ${Math.round(100 * share)}% of the photo. It took ${Math.round(performance.now() - start)} ms.`;
    } else {
      status.textContent = `Now drop a ${model ? "photo" : "segmentation model"}.`;
    }
  } catch (error) {
    status.textContent = String(error);
  }
}

chooser.addEventListener("change", () => take(chooser.files));
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  take(event.dataTransfer?.files);
});
