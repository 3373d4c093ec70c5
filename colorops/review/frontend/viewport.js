/** The position and the scale of the image on the stage, and the divider between before and after. */

import { clamp, getElement, pressButton } from "review/dom.js";
import { publish } from "review/library.js";

const MARGIN = 16;
const MAX_ZOOM = 4;
const stage = getElement("stage");

export const viewport = {
  aspectRatio: 1.5,
  /** The longer side of the image, in its own pixels. */
  fullSize: 1,
  /** @type {number | null} Device pixels for each of the image's; null fits it to the stage. */
  zoom: null,
  /** @type {Point} The point of the image in the middle of the stage. */
  center: [0.5, 0.5],
  /** @type {Comparison} */
  comparison: "split",
  /** Whether before and after have the same shape, so that a divider between them has a meaning. */
  canSplit: true,
  dividerPosition: 0.5,
  frame: { left: 0, top: 0, width: 1, height: 1 },
};

function getFittedZoom() {
  const width = Math.min(stage.clientWidth - 2 * MARGIN, (stage.clientHeight - 2 * MARGIN) * viewport.aspectRatio);
  return (Math.max(width, width / viewport.aspectRatio, 1) * devicePixelRatio) / viewport.fullSize;
}

/** Return a longer side, in few steps, at which a preview fills the stage with device pixels. */
export function getPreviewSize() {
  return clamp(256 * Math.ceil((getFittedZoom() * viewport.fullSize) / 256), 512, 2048);
}

export function getComparison() {
  return viewport.comparison === "split" && !viewport.canSplit ? "after" : viewport.comparison;
}

export function updateLayout() {
  const { aspectRatio, fullSize, zoom, center } = viewport;
  const length = ((zoom ?? getFittedZoom()) * fullSize) / devicePixelRatio;
  const [width, height] = aspectRatio > 1 ? [length, length / aspectRatio] : [length * aspectRatio, length];
  /** @type {(position: number, size: number, limit: number) => number} */
  const getOffset = (position, size, limit) => {
    const offset = size <= limit ? (limit - size) / 2 : clamp(limit / 2 - position * size, limit - size, 0);
    return Math.round(offset * devicePixelRatio) / devicePixelRatio;
  };
  const [left, top] = [
    getOffset(center[0], width, stage.clientWidth),
    getOffset(center[1], height, stage.clientHeight),
  ];
  viewport.frame = { left, top, width, height };
  viewport.center = [(stage.clientWidth / 2 - left) / width, (stage.clientHeight / 2 - top) / height];
  const style = getElement("frame").style;
  for (const [name, value] of Object.entries(viewport.frame)) style.setProperty(name, `${value}px`);

  // The divider stays in view while the image is panned.
  const [start, , end] = getVisibleBox();
  const split = { before: 1, after: 0, split: start + viewport.dividerPosition * (end - start) }[getComparison()];
  style.setProperty("--split", `${100 * split}%`);
  stage.dataset.comparison = getComparison();
  stage.classList.toggle("zoomed", zoom !== null);
  pressButton(getElement("compare"), getComparison());
  getElement("zoom").textContent = zoom === null ? "Fit" : `${Math.round(100 * zoom)} %`;
  publish("layout");
}

/** @returns {Box} */
export function getVisibleBox() {
  const { left, top, width, height } = viewport.frame;
  const [right, bottom] = [(stage.clientWidth - left) / width, (stage.clientHeight - top) / height];
  return [Math.max(0, -left / width), Math.max(0, -top / height), Math.min(1, right), Math.min(1, bottom)];
}

/**
 * Return the pointer's position as fractions of the image, which may lie outside 0 to 1.
 * @param {MouseEvent} event
 * @returns {Point}
 */
export function locatePointer(event) {
  const [bounds, { left, top, width, height }] = [stage.getBoundingClientRect(), viewport.frame];
  return [(event.clientX - bounds.left - left) / width, (event.clientY - bounds.top - top) / height];
}

/**
 * @param {number | null} zoom
 * @param {Point} fixedPoint The point of the image that stays where it is.
 */
export function setZoom(zoom, fixedPoint = viewport.center) {
  const ratio = (viewport.zoom ?? getFittedZoom()) / (zoom ?? getFittedZoom());
  const [[x, y], [centerX, centerY]] = [fixedPoint, viewport.center];
  Object.assign(viewport, { zoom, center: [x + (centerX - x) * ratio, y + (centerY - y) * ratio] });
  updateLayout();
}

/** @param {Point} [fixedPoint] */
export function toggleZoom(fixedPoint) {
  setZoom(viewport.zoom === null ? 1 : null, fixedPoint);
}

/** @param {WheelEvent} event */
export function zoomByWheel(event) {
  event.preventDefault();
  const zoom = (viewport.zoom ?? getFittedZoom()) * Math.exp(-event.deltaY / (event.ctrlKey ? 100 : 400));
  setZoom(zoom <= getFittedZoom() ? null : Math.min(zoom, Math.max(MAX_ZOOM, getFittedZoom())), locatePointer(event));
}

/**
 * @param {number} x In CSS pixels.
 * @param {number} y
 */
export function panBy(x, y) {
  viewport.center = [viewport.center[0] - x / viewport.frame.width, viewport.center[1] - y / viewport.frame.height];
  updateLayout();
}

/** @param {number} position A fraction of the visible part of the image. */
export function moveDivider(position) {
  viewport.dividerPosition = clamp(position, 0, 1);
  setComparison("split");
}

/** @param {Comparison} comparison */
export function setComparison(comparison) {
  viewport.comparison = comparison;
  updateLayout();
}
