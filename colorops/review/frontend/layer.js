/** One side of the comparison: a reduced image of the whole, and over it the visible region at full resolution. */

import { createElement } from "review/dom.js";
import { source } from "review/library.js";
import { getVisibleBox, viewport } from "review/viewport.js";

const DETAIL_DELAY_MILLISECONDS = 120;
const MAX_DETAIL_SIZE = 8192;

export class Layer {
  /** @type {HTMLImageElement | null} */
  image = null;
  /** @type {HTMLImageElement | null} */
  #detail = null;
  /** @type {{ row: Row, side: Side } | null} */
  #content = null;
  #controller = new AbortController();
  #detailController = new AbortController();
  #detailKey = "";
  #element;

  /** @param {HTMLElement} element */
  constructor(element) {
    this.#element = element;
  }

  clear() {
    this.#controller.abort();
    this.#content = null;
    this.#replaceImage(null);
  }

  /**
   * Replace the image once the new one is decoded, so that nothing flickers. Resolves to false if superseded.
   * @param {Row} row
   * @param {Side} side
   * @param {number} [size]
   */
  async load(row, side, size) {
    this.#controller.abort();
    this.#controller = new AbortController();
    const image = await loadImage(row, side, { size, signal: this.#controller.signal });
    if (image) {
      this.#content = { row, side };
      this.#element.dataset.side = side;
      this.#replaceImage(image);
    }
    return Boolean(image);
  }

  /** Load the visible region if the reduced image is shown enlarged. */
  async updateDetail() {
    const { fullSize, frame } = viewport;
    const shownSize = Math.min(fullSize, Math.max(frame.width, frame.height) * devicePixelRatio);
    const loadedSize = Math.max(this.image?.naturalWidth ?? 0, this.image?.naturalHeight ?? 0);
    if (!this.#content || viewport.zoom === null || shownSize <= 1.02 * loadedSize) return;
    const scale = fullSize / Math.max(frame.width, frame.height);
    const [width, height] = [Math.round(frame.width * scale), Math.round(frame.height * scale)];
    const [left, top, right, bottom] = getVisibleBox();
    /** @type {Box} */
    const box = [
      Math.floor(left * width) / width,
      Math.floor(top * height) / height,
      Math.ceil(right * width) / width,
      Math.ceil(bottom * height) / height,
    ];
    const length = (Math.max((box[2] - box[0]) * width, (box[3] - box[1]) * height) * shownSize) / fullSize;
    const size = Math.min(MAX_DETAIL_SIZE, Math.max(16, Math.ceil(length)));
    if (this.#detailKey === `${box} ${size}`) return;
    this.#detailKey = `${box} ${size}`;
    this.#detailController.abort();
    this.#detailController = new AbortController();
    const [{ row, side }, { signal }] = [this.#content, this.#detailController];
    await new Promise((resolve) => setTimeout(resolve, DETAIL_DELAY_MILLISECONDS));
    const detail = signal.aborted ? null : await loadImage(row, side, { box, size, signal });
    if (!detail) return;
    detail.className = "detail";
    const [x, y, w, h] = [box[0], box[1], box[2] - box[0], box[3] - box[1]].map((value) => `${100 * value}%`);
    Object.assign(detail.style, { left: x, top: y, width: w, height: h });
    releaseImage(this.#detail);
    this.#detail = this.#element.appendChild(detail);
  }

  /** @param {HTMLImageElement | null} image */
  #replaceImage(image) {
    this.#detailController.abort();
    for (const old of [this.image, this.#detail]) releaseImage(old);
    [this.image, this.#detail, this.#detailKey] = [image, null, ""];
    if (image) this.#element.append(image);
  }
}

/** @param {HTMLImageElement | null} image */
function releaseImage(image) {
  image?.remove();
  if (image) URL.revokeObjectURL(image.src);
}

/**
 * Resolve to null if the request is aborted.
 * @param {Row} row
 * @param {Side} side
 * @param {{ size?: number, box?: Box, signal: AbortSignal }} options
 */
async function loadImage(row, side, options) {
  const image = createElement("img", { alt: side === "before" ? "Before" : "After", draggable: false });
  try {
    image.src = URL.createObjectURL(await source.loadImage(row, side, options));
    await image.decode();
  } catch (error) {
    if (!options.signal.aborted) throw error;
  }
  if (!options.signal.aborted) return image;
  releaseImage(image);
  return null;
}
