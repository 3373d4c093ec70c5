/** The corrections of the current result, with their history. Each change is sent to the server at once. */

import { showError } from "review/dialogs.js";
import { formatError } from "review/dom.js";
import { library, publish, refreshRows, source, subscribe } from "review/library.js";
import { callApi } from "review/server.js";
import { getPreviewSize } from "review/viewport.js";

const WARM_UP_DELAY_MILLISECONDS = 600;

export const editor = {
  /** @type {EditorData | null} Null while it loads. */
  data: null,
  /** Why the result cannot be corrected. */
  error: "",
  /** @type {Control | undefined} The step whose controls are shown. */
  control: undefined,
};

/** @type {Map<string, { undo: Edits[], redo: Edits[] }>} */
const histories = new Map();
/** @type {Map<string, Edits>} The latest state of each result that the server does not have yet. */
const unsentEdits = new Map();
let lastWrite = Promise.resolve();
let loadController = new AbortController();
/** @type {unknown} */
let lastGesture = null;

export function getHistory() {
  const id = library.current?.id ?? "";
  const history = histories.get(id) ?? { undo: [], redo: [] };
  histories.set(id, history);
  return history;
}

export function getStepEdit() {
  return editor.control && editor.data?.edits[editor.control.key];
}

/** Resolve when the server has every edit. */
export function waitForWrites() {
  return lastWrite;
}

/**
 * Change the shown step's edit. Consecutive changes with the same `gesture` are undone as one.
 * @param {(edit: StepEdit) => unknown} change
 * @param {unknown} [gesture]
 */
export function changeStepEdit(change, gesture = null) {
  const edits = structuredClone(editor.data?.edits);
  const edit = editor.control && edits?.[editor.control.key];
  if (!edits || !edit) return;
  change(edit);
  commitEdits(edits, gesture);
}

export function resetEdits() {
  const empty = { parameters: {}, strokes: [], reference: null, anchor: null };
  commitEdits(Object.fromEntries(Object.keys(editor.data?.edits ?? {}).map((key) => [key, structuredClone(empty)])));
}

/** @param {"undo" | "redo"} direction */
export function moveInHistory(direction) {
  const history = getHistory();
  const edits = editor.data && history[direction].pop();
  if (!editor.data || !edits) return;
  history[direction === "undo" ? "redo" : "undo"].push(editor.data.edits);
  lastGesture = null;
  applyEdits(editor.data, edits);
}

/**
 * @param {Edits} edits
 * @param {unknown} [gesture]
 */
function commitEdits(edits, gesture = null) {
  if (!editor.data || JSON.stringify(edits) === JSON.stringify(editor.data.edits)) return;
  const history = getHistory();
  if (gesture === null || gesture !== lastGesture) history.undo.push(editor.data.edits);
  history.redo = [];
  lastGesture = gesture;
  applyEdits(editor.data, edits);
}

/**
 * @param {EditorData} data
 * @param {Edits} edits
 */
function applyEdits(data, edits) {
  const id = library.current?.id ?? "";
  data.edits = edits;
  unsentEdits.set(id, edits);
  lastWrite = lastWrite.then(() => sendEdits(id));
  publish("edit");
}

/** @param {string} id */
async function sendEdits(id) {
  const edits = unsentEdits.get(id);
  if (!unsentEdits.delete(id)) return;
  try {
    await callApi("PUT", `items/${id}/edits`, edits);
  } catch (error) {
    showError(error);
    if (id === library.current?.id) loadEditor(); // the controls return to what is stored
    return;
  }
  if (id === library.current?.id) publish("written");
  refreshRows().catch(showError);
}

export async function loadEditor() {
  loadController.abort();
  loadController = new AbortController();
  const [row, { signal }, shownKey] = [library.current, loadController, editor.control?.key];
  if (!row?.hasImage || library.view !== "loupe") return;
  await waitForWrites();
  try {
    /** @type {EditorData} */
    const data = await callApi("GET", `items/${row.id}/editor`);
    if (signal.aborted) return;
    const shown = data.controls.find((control) => control.key === shownKey);
    const active = data.controls.filter((control) => !control.isSkipped);
    const control = shown ?? active.find((each) => each.painting || each.anchors.length) ?? data.controls[0];
    Object.assign(editor, { data, control });
    // The first preview decodes and analyses the image, which the first stroke should not have to wait for.
    const warmUp = () =>
      signal.aborted || source.loadImage(row, "preview", { size: getPreviewSize(), signal }).catch(() => {});
    if (control?.painting) setTimeout(warmUp, WARM_UP_DELAY_MILLISECONDS);
  } catch (error) {
    if (signal.aborted) return;
    Object.assign(editor, { data: null, control: undefined, error: formatError(error) });
  }
  publish("editor");
}

/** @param {Control} control */
export function showControl(control) {
  editor.control = control;
  publish("editor");
}

export function initializeEditor() {
  subscribe(["selection"], () => {
    Object.assign(editor, { data: null, control: undefined, error: "" });
    lastGesture = null;
    publish("editor");
    loadEditor();
  });
  window.addEventListener("beforeunload", (event) => unsentEdits.size && event.preventDefault());
}
