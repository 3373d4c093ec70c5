/** The buttons that undo, reset and save corrections. */

import { confirmAction, showError } from "review/dialogs.js";
import { createElement, getElement } from "review/dom.js";
import { editor, getHistory, moveInHistory, resetEdits, waitForWrites } from "review/editor.js";
import { library, refreshRows, subscribe } from "review/library.js";
import { callApi } from "review/server.js";

/** @param {Row | undefined} row */
function isSavable(row) {
  return Boolean(row?.isUnsaved && !library.batch?.savingIds.includes(row.id));
}

/** @param {string[]} ids */
function confirmReplacing(ids) {
  const names = ids.map((id) => createElement("li", {}, library.rows.get(id)?.name ?? id));
  const text = "Another program has changed these files since colorops wrote them. Saving discards those changes.";
  const content = [createElement("p", {}, text), createElement("ul", {}, ...names)];
  return confirmAction("Replace retouched results?", content, "Replace");
}

/** @param {"current" | "all"} scope */
export async function saveResults(scope) {
  const currentId = library.current?.id;
  await waitForWrites();
  await refreshRows();
  const rows = [...library.rows.values()].filter((row) => isSavable(row) && (scope === "all" || row.id === currentId));
  const ids = rows.map((row) => row.id);
  /** @type {string[]} */
  const replace = [];
  while (ids.length) {
    const { retouchedIds } = await callApi("POST", "save", { ids, replace });
    if (!retouchedIds.length || !(await confirmReplacing(retouchedIds))) break;
    replace.push(...retouchedIds);
  }
  await refreshRows();
}

function renderButtons() {
  const [row, history] = [library.current, getHistory()];
  const isSaving = Boolean(row && library.batch?.savingIds.includes(row.id));
  getElement("edit-actions").hidden = !editor.control;
  const states = {
    undo: history.undo.length,
    redo: history.redo.length,
    reset: row?.isCorrected,
    save: isSavable(row),
  };
  for (const [id, isEnabled] of Object.entries(states)) getElement(id).toggleAttribute("disabled", !isEnabled);
  getElement("save").textContent = isSaving ? "Saving…" : row?.isCorrected && !row.isUnsaved ? "Saved" : "Save";
  const count = [...library.rows.values()].filter(isSavable).length;
  Object.assign(getElement("save-all"), { hidden: !count, textContent: `Save all (${count})` });
}

export function initializeSaving() {
  getElement("undo").onclick = () => moveInHistory("undo");
  getElement("redo").onclick = () => moveInHistory("redo");
  getElement("reset").onclick = resetEdits;
  getElement("save").onclick = () => saveResults("current").catch(showError);
  getElement("save-all").onclick = () => saveResults("all").catch(showError);
  subscribe(["rows", "editor", "edit"], renderButtons);
}
