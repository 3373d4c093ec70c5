/** Keyboard shortcuts, and the reference that lists them. */

import { openCarryDialog } from "review/carry.js";
import { openDialog, showError } from "review/dialogs.js";
import { createElement, createSection, getElement } from "review/dom.js";
import { moveInHistory } from "review/editor.js";
import { toggleOverlay } from "review/inspector.js";
import { library, moveSelection, selectRow, setVerdict, source } from "review/library.js";
import { brush, removeSelectedStroke, scaleRadius, updateBrush } from "review/painting.js";
import { saveResults } from "review/saving.js";
import { sheet } from "review/sheet.js";
import { changeStrength } from "review/tools.js";
import { showComparison } from "review/viewer.js";
import { getComparison, moveDivider, toggleZoom, viewport } from "review/viewport.js";

/** @typedef {[description: string, actions: Record<string, () => unknown>]} Shortcut */

/** @type {Record<string, string>} */
const KEY_NAMES = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", Escape: "Esc", " ": "Space" };
/** @type {Record<string, string>} */
const ALIASES = { "=": "+", Backspace: "Delete", "Ctrl+S": "S", "Ctrl+Y": "Ctrl+Shift+Z" };

const getRowLength = () => (library.view === "sheet" ? sheet.columnCount : 1);

function leaveMode() {
  if (brush.selectedIndex !== null) updateBrush({ selectedIndex: null });
  else if (getElement("stage").classList.contains("painting")) updateBrush({ isActive: false });
  else selectRow(library.current, "sheet");
}

/** @type {Record<string, Shortcut[]>} */
const SHORTCUTS = {
  Browse: [
    ["Previous, next", { "←": () => moveSelection(-1), "→": () => moveSelection(1) }],
    ["Row above, below", { "↑": () => moveSelection(-getRowLength()), "↓": () => moveSelection(getRowLength()) }],
    ["Twenty back, on", { PageUp: () => moveSelection(-20), PageDown: () => moveSelection(20) }],
    ["First, last", { Home: () => moveSelection(-Infinity), End: () => moveSelection(Infinity) }],
    ["Open", { Enter: () => selectRow(library.current, "loupe") }],
    ["Contact sheet", { G: () => selectRow(library.current, "sheet"), Esc: leaveMode }],
    ["This reference", { "?": () => showKeyboardReference() }],
  ],
  Compare: [
    ["Before or after", { B: () => showComparison(getComparison() === "before" ? "after" : "before") }],
    ["Split view", { C: () => showComparison(getComparison() === "split" ? "after" : "split") }],
    [
      "Move the divider",
      {
        "Shift+←": () => moveDivider(viewport.dividerPosition - 0.1),
        "Shift+→": () => moveDivider(viewport.dividerPosition + 0.1),
      },
    ],
    ["100 % or fit", { Z: () => toggleZoom() }],
    ["Hold to pan", { Space: () => getElement("stage").classList.add("panning") }],
    ["Mark doubtful pixels", { O: toggleOverlay }],
  ],
  ...(source.isEditable && {
    Decide: [
      ["Accept", { A: () => setVerdict("accepted") }],
      ["Flag", { X: () => setVerdict("flagged") }],
      ["Clear the verdict", { U: () => setVerdict(null) }],
      ["Save", { S: () => saveResults("current") }],
      ["Save all", { "Shift+S": () => saveResults("all") }],
    ],
    Correct: [
      ["Strength", { "-": () => changeStrength(-0.1), "+": () => changeStrength(0.1) }],
      ["Paint", { P: () => updateBrush({ isActive: !brush.isActive }) }],
      ["Brush size", { "[": () => scaleRadius(0.8), "]": () => scaleRadius(1.25) }],
      ["Remove the selected mark", { Delete: removeSelectedStroke }],
      ["Hide the marks", { H: () => updateBrush({ areMarksHidden: !brush.areMarksHidden }) }],
      ["Carry to other scans", { K: openCarryDialog }],
      ["Undo", { "Ctrl+Z": () => moveInHistory("undo") }],
      ["Redo", { "Ctrl+Shift+Z": () => moveInHistory("redo") }],
    ],
  }),
};
const ACTIONS = new Map(Object.values(SHORTCUTS).flatMap((group) => group.flatMap(([, keys]) => Object.entries(keys))));

function showKeyboardReference() {
  const sections = Object.entries(SHORTCUTS).map(([title, shortcuts]) => {
    const rows = shortcuts.flatMap(([description, actions]) => [
      createElement("dt", {}, description),
      createElement("dd", {}, ...Object.keys(actions).map((key) => createElement("kbd", {}, key))),
    ]);
    return createSection(title, createElement("dl", {}, ...rows));
  });
  openDialog("Keyboard", [createElement("div", { id: "keys" }, ...sections)]);
}

/** @param {KeyboardEvent} event */
function formatKey({ key, shiftKey, ctrlKey, metaKey, altKey }) {
  const name = KEY_NAMES[key] ?? (key.length === 1 ? key.toUpperCase() : key);
  // Layouts need Shift or AltGr to type some symbols.
  const isSymbol = key.length === 1 && !/[a-z ]/i.test(key);
  const modifiers = [
    (ctrlKey || metaKey) && !altKey && "Ctrl",
    !isSymbol && altKey && "Alt",
    !isSymbol && shiftKey && "Shift",
  ];
  const text = [...modifiers.filter(Boolean), name].join("+");
  return ALIASES[text] ?? text;
}

/**
 * Whether the focused control needs `key` itself.
 * @param {EventTarget | null} target
 * @param {string} key
 */
function isControlKey(target, key) {
  if (target instanceof HTMLInputElement && target.type === "search") return true;
  const isControl = [HTMLInputElement, HTMLSelectElement, HTMLButtonElement].some((type) => target instanceof type);
  const keys = target instanceof HTMLButtonElement ? ["Enter", "Space"] : ["Space", "←", "→", "↑", "↓", "Home", "End"];
  return isControl && keys.includes(key);
}

export function initializeKeyboard() {
  document.onkeydown = async (event) => {
    const key = formatKey(event);
    const action = ACTIONS.get(key);
    if (!action || document.querySelector("dialog") || isControlKey(event.target, key)) return;
    event.preventDefault();
    await Promise.try(action).catch(showError);
  };
  document.onkeyup = (event) => event.key === " " && getElement("stage").classList.remove("panning");
  // A control that was used with the pointer gives the keys back, so that the arrows go on to the next result.
  document.onclick = ({ detail, target }) => {
    const control = target instanceof Element && target.closest("button, input[type=range], input[type=checkbox]");
    if (detail && control instanceof HTMLElement) control.blur();
  };
  getElement("show-keys").onclick = showKeyboardReference;
}
