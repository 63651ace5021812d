/**
 * Draws the photo with its background faded. The model takes RGB pixels, from 0 to 1 or as bytes. For each pixel it gives
 * the foreground's score, or a score for each class with the background first.
 *
 * @param {import("../dist/index.js").Model} model
 * @param {ImageBitmap} photo
 * @param {HTMLCanvasElement} canvas
 * @returns {number} the foreground's share of the photo
 */
export function segment(model, photo, canvas) {
  const [, height = 0, width = 0, colours] = model.inputs[0]?.storedShape ?? [];
  if (colours !== 3) {
    throw new Error("this model takes no RGB picture; drop a segmentation model");
  }
  const small = scratch(width, height);
  small.drawImage(photo, 0, 0, width, height);
  const rgb = small.getImageData(0, 0, width, height).data.filter((_, index) => index % 4 < 3);
  const pixels = model.inputs[0]?.type === "uint8" ? rgb : Float32Array.from(rgb, (value) => value / 255);

  const [{ data, shape }] = model.run(pixels);
  const [, rows = 0, columns = 0, classes = 1] = shape;
  if (rows < 2 || columns < 2) {
    throw new Error("this model gives no mask; drop a segmentation model");
  }
  const veil = new ImageData(columns, rows);
  let foreground = 0;
  for (let pixel = 0; pixel < rows * columns; pixel++) {
    const [first = 0, ...others] = Array.from({ length: classes }, (_, at) => Number(data[pixel * classes + at]));
    const isForeground = classes === 1 ? first > 0.5 : Math.max(...others) > first;
    veil.data.set([255, 255, 255, isForeground ? 0 : 220], 4 * pixel);
    foreground += Number(isForeground);
  }
  const mask = scratch(columns, rows);
  mask.putImageData(veil, 0, 0);

  [canvas.width, canvas.height] = [photo.width, photo.height];
  for (const layer of [photo, mask.canvas]) {
    canvas.getContext("2d")?.drawImage(layer, 0, 0, photo.width, photo.height);
  }
  return foreground / (rows * columns);
}

/**
 * @param {number} width
 * @param {number} height
 * @returns {OffscreenCanvasRenderingContext2D}
 */
function scratch(width, height) {
  const context = /** @type {OffscreenCanvasRenderingContext2D} */ (new OffscreenCanvas(width, height).getContext("2d"));
  context.imageSmoothingQuality = "high";
  return context;
}
