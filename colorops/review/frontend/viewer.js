/** The stage: loading the current result's images, and the pointer's gestures on them. */

import { showError } from "review/dialogs.js";
import { createElement, formatError, formatSentence, getElement, pressButton } from "review/dom.js";
import { Layer } from "review/layer.js";
import { getCurrentIndex, library, setVerdict, source, subscribe } from "review/library.js";
import { startPainting } from "review/painting.js";
import {
  getComparison,
  getPreviewSize,
  getVisibleBox,
  locatePointer,
  moveDivider,
  panBy,
  setComparison,
  toggleZoom,
  updateLayout,
  viewport,
  zoomByWheel,
} from "review/viewport.js";

const stage = getElement("stage");
const [before, after] = [new Layer(getElement("before")), new Layer(getElement("after"))];
let shownKey = "";
let pendingCount = 0;
let preview = { isLoading: false, isOutdated: false };

/** @param {Promise<unknown>} task */
async function trackBusy(task) {
  pendingCount += 1;
  getElement("busy").hidden = false;
  await task.finally(() => {
    pendingCount -= 1;
    getElement("busy").hidden = pendingCount === 0;
  });
}

/**
 * @param {string} title
 * @param {string} text
 */
function showMessage(title, text) {
  getElement("stage-message").replaceChildren(createElement("h2", {}, title), createElement("p", {}, text));
  getElement("stage-message").hidden = false;
}

function fitToImage() {
  /** @type {(layer: Layer) => number} */
  const getAspectRatio = ({ image }) => (image ? image.naturalWidth / image.naturalHeight : Number.NaN);
  viewport.canSplit = !(Math.abs(getAspectRatio(before) / getAspectRatio(after) - 1) > 0.02);
  const layer = getComparison() === "before" && before.image && !viewport.canSplit ? before : after;
  getElement("frame").hidden = !layer.image;
  getElement("compare").querySelector("[value=split]")?.toggleAttribute("disabled", !viewport.canSplit);
  if (!layer.image) return;
  viewport.aspectRatio = getAspectRatio(layer);
  viewport.fullSize = library.details?.fullSize ?? Math.max(layer.image.naturalWidth, layer.image.naturalHeight);
  updateLayout();
}

/** @param {Comparison} comparison */
export function showComparison(comparison) {
  setComparison(comparison);
  fitToImage();
}

/** Show the corrections. While one preview renders, only the latest of further edits waits for the next. */
async function loadPreview() {
  const state = preview;
  state.isOutdated = true;
  if (state.isLoading) return;
  state.isLoading = true;
  while (state === preview && state.isOutdated && library.current) {
    state.isOutdated = false;
    await trackBusy(after.load(library.current, "preview", getPreviewSize())).catch(showError);
    fitToImage();
  }
  state.isLoading = false;
}

/** Fill the browser's cache, so that going on shows the next result at once. */
function prefetchNextRow() {
  const next = library.visibleRows[getCurrentIndex() + 1];
  if (!source.isEditable || !next?.hasImage) return;
  Promise.allSettled([source.loadImage(next, "after", {}), source.loadImage(next, "before", {})]);
}

function showCurrentRow() {
  const row = library.view === "loupe" ? library.current : undefined;
  const key = `${row?.id} ${row?.version}`;
  if (key === shownKey) return;
  const isSameItem = shownKey.startsWith(`${row?.id} `);
  shownKey = key;
  if (isSameItem && row?.isUnsaved) return;
  preview = { isLoading: false, isOutdated: false };
  getElement("stage-message").hidden = true;
  if (!isSameItem) {
    for (const layer of [before, after]) layer.clear();
    viewport.zoom = null;
    fitToImage();
  }
  if (!row?.hasImage) return;
  const loadResult = async () => {
    if (!(await after.load(row, "after"))) return;
    fitToImage();
    if (row.isUnsaved) loadPreview();
    else prefetchNextRow();
  };
  trackBusy(loadResult()).catch((error) => showMessage("The result cannot be shown", formatError(error)));
  if (!isSameItem) trackBusy(before.load(row, "before").then(fitToImage)).catch(showError);
}

function showDetails() {
  const [row, details] = [library.current, library.details];
  if (details?.error) showMessage("This file failed", formatSentence(details.error));
  else if (row && !row.hasImage) showMessage("No image", "It has no file of its own, or this page is too full for it.");
  fitToImage();
}

function renderToolbar() {
  getElement("name").textContent = library.current?.name ?? "";
  const [position, count] = [getCurrentIndex() + 1, library.visibleRows.length];
  getElement("position").textContent = `${position.toLocaleString()} of ${count.toLocaleString()}`;
  for (const id of ["compare", "zoom"]) getElement(id).hidden = !library.current?.hasImage;
  getElement("verdicts").hidden = !source.isEditable || Boolean(library.current?.isFailed);
  pressButton(getElement("verdicts"), library.current?.verdict);
}

function updateDetails() {
  if (getComparison() !== "before") trackBusy(after.updateDetail()).catch(showError);
  if (getComparison() !== "after") trackBusy(before.updateDetail()).catch(showError);
}

/**
 * @param {PointerEvent} event
 * @returns {{ move(event: PointerEvent): void, finish?(): void }}
 */
function startGesture(event) {
  const isOnDivider = event.target === getElement("divider");
  const painting = event.button === 0 && !isOnDivider && !stage.classList.contains("panning") && startPainting(event);
  if (painting) return painting;
  if (getComparison() === "split" && (isOnDivider || viewport.zoom === null)) {
    const [left, , right] = getVisibleBox();
    return { move: (moved) => moveDivider((locatePointer(moved)[0] - left) / (right - left)) };
  }
  let last = event;
  return {
    move(moved) {
      panBy(moved.clientX - last.clientX, moved.clientY - last.clientY);
      last = moved;
    },
  };
}

export function initializeViewer() {
  stage.onpointerdown = (event) => {
    if (!after.image || event.button > 1) return;
    const gesture = startGesture(event);
    const controller = new AbortController();
    stage.setPointerCapture(event.pointerId);
    stage.addEventListener("pointermove", gesture.move, controller);
    const finish = () => {
      controller.abort();
      gesture.finish?.();
    };
    for (const name of ["pointerup", "pointercancel"]) stage.addEventListener(name, finish, controller);
  };
  stage.ondblclick = (event) => stage.classList.contains("painting") || toggleZoom(locatePointer(event));
  stage.addEventListener("wheel", zoomByWheel, { passive: false });
  new ResizeObserver(updateLayout).observe(stage);
  getElement("zoom").onclick = () => toggleZoom();
  for (const button of getElement("compare").querySelectorAll("button")) {
    button.onclick = () => showComparison(/** @type {Comparison} */ (button.value));
  }
  for (const button of getElement("verdicts").querySelectorAll("button")) {
    const verdict = /** @type {Verdict} */ (button.value);
    button.onclick = () => setVerdict(library.current?.verdict === verdict ? null : verdict).catch(showError);
  }
  for (const listener of [showCurrentRow, renderToolbar]) subscribe(["selection", "rows"], listener);
  subscribe(["details"], showDetails);
  subscribe(["written"], loadPreview);
  subscribe(["layout"], updateDetails);
}
