/** Strokes on the image: drawing, selecting, moving and removing them. */

import { clamp, createSvgElement, getElement } from "review/dom.js";
import { changeStepEdit, editor, getStepEdit } from "review/editor.js";
import { publish, subscribe } from "review/library.js";
import { getComparison, locatePointer, setComparison, viewport } from "review/viewport.js";

export const RADIUS_RANGE = { minimum: 0.002, maximum: 0.12 };
const HANDLE_RADIUS = 7;
const MIN_POINT_DISTANCE = 4;
/** @type {Color} */
const EXCLUDED = [0, 0, 0];

export const brush = {
  isActive: false,
  areMarksHidden: false,
  /** @type {Color} */
  color: [214, 160, 128],
  radii: { hints: 0.006, mask: 0.04 },
  /** @type {number | null} The index of the selected stroke. */
  selectedIndex: null,
};

/** @type {{ index: number, stroke: Stroke } | null} The stroke under the pointer, until it is released. */
let draft = null;

/** @param {Color} color */
export function formatColor(color) {
  return `#${color.map((value) => value.toString(16).padStart(2, "0")).join("")}`;
}

/** @param {Partial<typeof brush>} changes */
export function updateBrush(changes) {
  Object.assign(brush, changes);
  if (changes.isActive && getComparison() !== "after") setComparison("after");
  publish("tool");
}

/** @param {number} radius */
export function setRadius(radius) {
  const role = editor.control?.painting;
  if (role)
    updateBrush({ radii: { ...brush.radii, [role]: clamp(radius, RADIUS_RANGE.minimum, RADIUS_RANGE.maximum) } });
}

/** @param {number} factor */
export function scaleRadius(factor) {
  setRadius(brush.radii[editor.control?.painting ?? "hints"] * factor);
}

/**
 * Take up `color`. A stroke that the user has selected gets it too.
 * @param {Color} color
 * @param {unknown} [gesture]
 */
export function chooseColor(color, gesture) {
  const index = brush.selectedIndex;
  if (index !== null) changeStepEdit((edit) => Object.assign(edit.strokes[index] ?? {}, { color }), gesture);
  updateBrush({ color, isActive: true });
}

/** Return the selected stroke, or else the latest. */
export function getTargetStroke() {
  return getStepEdit()?.strokes.at(brush.selectedIndex ?? -1);
}

export function removeSelectedStroke() {
  const index = brush.selectedIndex;
  updateBrush({ selectedIndex: null });
  if (index !== null) changeStepEdit((edit) => edit.strokes.splice(index, 1));
}

/**
 * @param {PointerEvent} event
 * @returns {Point}
 */
function locateOnImage(event) {
  const [x, y] = locatePointer(event);
  return roundPoint(x, y);
}

/** @type {(x: number, y: number) => Point} */
const roundPoint = (x, y) => [Number(clamp(x, 0, 1).toFixed(5)), Number(clamp(y, 0, 1).toFixed(5))];

/** @type {(a: Point, b: Point) => number} In CSS pixels. */
const measureDistance = (a, b) =>
  Math.hypot((a[0] - b[0]) * viewport.frame.width, (a[1] - b[1]) * viewport.frame.height);

/**
 * Begin a new stroke, or the move of the one whose handle is under the pointer. Return null if the event is neither.
 * @param {PointerEvent} event
 */
export function startPainting(event) {
  const [role, strokes, start] = [editor.control?.painting, getStepEdit()?.strokes, locatePointer(event)];
  if (!role || !strokes) return null;
  const isHit = (/** @type {Stroke} */ { points: [first] }) =>
    first && measureDistance(first, start) <= HANDLE_RADIUS + 3;
  const hitIndex = brush.areMarksHidden ? -1 : strokes.findLastIndex(isHit);
  const original = strokes[hitIndex];
  if (!original && !(brush.isActive && start.every((value) => value >= 0 && value <= 1))) {
    updateBrush({ selectedIndex: null });
    return null;
  }
  const color = role === "mask" ? EXCLUDED : brush.color;
  const stroke = structuredClone(original) ?? { points: [locateOnImage(event)], radius: brush.radii[role], color };
  const index = original ? hitIndex : strokes.length;
  draft = { index, stroke };
  updateBrush({ selectedIndex: original ? index : null, areMarksHidden: false });
  let hasMoved = false;
  return {
    /** @param {PointerEvent} moved */
    move(moved) {
      const point = locateOnImage(moved);
      hasMoved ||= measureDistance(point, start) >= MIN_POINT_DISTANCE;
      if (original && hasMoved) {
        stroke.points = original.points.map(([x, y]) => roundPoint(x + point[0] - start[0], y + point[1] - start[1]));
      } else if (!original && measureDistance(point, stroke.points.at(-1) ?? point) >= MIN_POINT_DISTANCE) {
        stroke.points.push(point);
      }
      renderMarks();
    },
    finish() {
      draft = null;
      changeStepEdit((edit) => edit.strokes.splice(index, 1, stroke));
    },
  };
}

function renderMarks() {
  const [role, { width, height }] = [editor.control?.painting, viewport.frame];
  const stored = brush.areMarksHidden ? [] : (getStepEdit()?.strokes ?? []);
  const strokes = draft ? stored.toSpliced(draft.index, 1, draft.stroke) : stored;
  const [lines, handles] = [createSvgElement("g", { class: `lines ${role}` }), createSvgElement("g", {})];
  for (const [index, { points, radius, color }] of strokes.entries()) {
    const positions = points.map(([x, y]) => [x * width, y * height]);
    const [[cx = 0, cy = 0] = []] = positions;
    const paint = role === "mask" ? "#f0a" : formatColor(color);
    const line = { d: `M${cx},${cy}L${positions.join(" ")}`, stroke: paint };
    lines.append(createSvgElement("path", { ...line, "stroke-width": 2 * radius * Math.max(width, height) }));
    const className = index === brush.selectedIndex ? "handle selected" : "handle";
    handles.append(createSvgElement("circle", { cx, cy, r: HANDLE_RADIUS, fill: paint, class: className }));
  }
  getElement("marks").replaceChildren(lines, handles);
  getElement("stage").classList.toggle("painting", Boolean(role) && brush.isActive);
  const diameter = role ? 2 * brush.radii[role] * Math.max(width, height) : 0;
  getElement("brush").style.setProperty("--diameter", `${diameter}px`);
  getElement("brush").style.setProperty("--color", role === "mask" ? "#f0a4" : formatColor(brush.color));
}

export function initializePainting() {
  const [stage, cursor] = [getElement("stage"), getElement("brush")];
  stage.addEventListener("pointermove", (event) => {
    const bounds = stage.getBoundingClientRect();
    cursor.hidden = event.target instanceof SVGCircleElement;
    Object.assign(cursor.style, { left: `${event.clientX - bounds.left}px`, top: `${event.clientY - bounds.top}px` });
  });
  stage.addEventListener("pointerleave", () => cursor.setAttribute("hidden", ""));
  subscribe(["editor"], () => updateBrush({ selectedIndex: null }));
  subscribe(["edit"], () => getStepEdit()?.strokes[brush.selectedIndex ?? 0] || updateBrush({ selectedIndex: null }));
  subscribe(["edit", "tool", "layout"], renderMarks);
}
