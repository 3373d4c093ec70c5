import { formatError, getElement } from "review/dom.js";
import { initializeEditor } from "review/editor.js";
import { initializeInspector } from "review/inspector.js";
import { initializeKeyboard } from "review/keyboard.js";
import { library, refreshRows, selectRow, source } from "review/library.js";
import { initializePainting } from "review/painting.js";
import { initializeFileDrop } from "review/references.js";
import { initializeSaving } from "review/saving.js";
import { initializeSheet } from "review/sheet.js";
import { initializeTools } from "review/tools.js";
import { initializeViewer } from "review/viewer.js";

const BUSY_POLL_MILLISECONDS = 500;
const IDLE_POLL_MILLISECONDS = 2000;

/** Follow running batches and saves, and tell when the server has gone. */
async function pollServer() {
  const banner = getElement("banner");
  try {
    await refreshRows();
    banner.hidden = true;
  } catch (error) {
    Object.assign(banner, { hidden: false, textContent: `${formatError(error)} Your corrections are kept.` });
  }
  const isBusy = library.batch?.expectedCount || library.batch?.savingIds.length;
  if (source.isEditable) setTimeout(pollServer, isBusy ? BUSY_POLL_MILLISECONDS : IDLE_POLL_MILLISECONDS);
}

initializeSheet();
initializeViewer();
initializeInspector();
initializeKeyboard();
if (source.isEditable) {
  initializeEditor();
  initializePainting();
  initializeTools();
  initializeFileDrop();
  initializeSaving();
}
await pollServer();
if (library.rows.size === 1) selectRow(library.current, "loupe");
