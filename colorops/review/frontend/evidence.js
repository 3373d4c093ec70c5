/** Figures of what an operator has measured. */

import { createElement, createSection, createSvgElement, getElement } from "review/dom.js";
import { library } from "review/library.js";

const CHANNEL_COLORS = ["#3a3a3a", "#f55", "#4c4", "#58f"];

/** @param {number[][]} channels */
function createCurves(channels) {
  const lines = [[0, 1], ...channels].map((values, index) =>
    createSvgElement("polyline", {
      points: values.map((value, step) => `${(100 * step) / (values.length - 1)},${100 * (1 - value)}`).join(" "),
      stroke: CHANNEL_COLORS[index] ?? "#fff",
    }),
  );
  const attributes = { class: "curves", viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img" };
  const label = { "aria-label": "Tone curves for red, green and blue" };
  return createSection("Curves: output for each gray", createSvgElement("svg", { ...attributes, ...label }, ...lines));
}

/**
 * @param {number} fraction
 * @param {boolean} isStrong
 */
function createBar(fraction, isStrong) {
  const bar = createElement("div", { className: isStrong ? "bar strong" : "bar" });
  bar.style.width = `${100 * fraction}%`;
  return bar;
}

/** @param {NonNullable<Evidence["seams"]>} seams */
function createSeams(seams) {
  const worst = Math.max(2, ...seams.flatMap((seam) => [seam.before, seam.after]));
  const rows = seams.map(({ with: name, before, after }) => {
    const label = `${name}: ${before.toFixed(1)} → ${after.toFixed(1)}`;
    return createElement("div", {}, label, createBar(before / worst, false), createBar(after / worst, true));
  });
  return createSection("Seams, ΔE before and after", ...rows);
}

/** @param {Row} current */
function createStops(current) {
  const frames = [...library.rows.values()]
    .flatMap((row) =>
      row.exposure && row.exposure.anchor === current.exposure?.anchor ? { ...row, ...row.exposure } : [],
    )
    .sort((a, b) => a.stops - b.stops);
  const [darkest, brightest] = [frames[0]?.stops ?? 0, frames.at(-1)?.stops ?? 0];
  const rows = frames.map(({ id, name, stops }) => {
    const bar = createBar((stops - darkest + 1) / (brightest - darkest + 1), id === current.id);
    return createElement("div", {}, `${stops > 0 ? "+" : ""}${stops.toFixed(2)}  ${name}`, bar);
  });
  return createSection("Stops of this bracket", ...rows);
}

/**
 * @param {Row} row
 * @param {Evidence} evidence
 */
export function createFigures(row, { curves, seams }) {
  return [curves && createCurves(curves), seams?.length && createSeams(seams), row.exposure && createStops(row)].filter(
    (figure) => figure instanceof Node,
  );
}

/**
 * Tint the pixels that `overlay` marks, or clear the tint.
 * @param {Evidence["overlay"]} overlay
 */
export async function drawOverlay(overlay) {
  const [canvas, details] = [/** @type {HTMLCanvasElement} */ (getElement("overlay")), library.details];
  canvas.hidden = true;
  if (!overlay) return;
  const mask = createElement("img", { src: `data:image/png;base64,${overlay.png}` });
  await mask.decode();
  const context = canvas.getContext("2d", { willReadFrequently: true });
  if (!context || details !== library.details) return;
  Object.assign(canvas, { width: mask.width, height: mask.height, hidden: false });
  context.drawImage(mask, 0, 0);
  const image = context.getImageData(0, 0, mask.width, mask.height);
  for (let index = 0; index < image.data.length; index += 4) {
    image.data.set([255, 0, 170, 0.6 * (image.data[index] ?? 0)], index);
  }
  context.putImageData(image, 0, 0);
}

/**
 * Mark where a print lay on its scan.
 * @param {Point[] | undefined} outline
 */
export function drawOutline(outline) {
  document.getElementById("outline")?.remove();
  if (!outline) return;
  const polygon = createSvgElement("polygon", { points: outline.join(" ") });
  getElement("before").append(
    createSvgElement("svg", { id: "outline", viewBox: "0 0 1 1", preserveAspectRatio: "none" }, polygon),
  );
}
