/** The results, with the user's filter, order and selection. */

import { clamp, getElement } from "review/dom.js";
import { createEmbeddedSource } from "review/embedded.js";
import { callApi, serverSource } from "review/server.js";

/** @typedef {"rows" | "selection" | "details" | "editor" | "edit" | "written" | "tool" | "layout"} EventName */

const embeddedData = JSON.parse(getElement("data").textContent);
export const source = embeddedData ? createEmbeddedSource(embeddedData) : serverSource;

/** @type {Record<string, (row: Row) => unknown>} */
export const FILTERS = {
  All: () => true,
  Failed: (row) => row.isFailed,
  "With notes": (row) => row.hasNotes,
  ...(source.isEditable && {
    Unreviewed: (row) => !row.verdict && !row.isFailed,
    Accepted: (row) => row.verdict === "accepted",
    Flagged: (row) => row.verdict === "flagged",
    Corrected: (row) => row.isCorrected,
  }),
};

export const library = {
  /** @type {Batch | null} */
  batch: null,
  /** @type {Map<string, Row>} */
  rows: new Map(),
  /** @type {Row[]} */
  visibleRows: [],
  /** @type {Row | undefined} */
  current: undefined,
  /** @type {Details | null} Those of `current`, once they have loaded. */
  details: null,
  /** @type {"sheet" | "loupe"} */
  view: "sheet",
  criteria: { filter: "All", search: "", order: "severity" },
};

const events = new EventTarget();
const names = new Intl.Collator(undefined, { numeric: true });
let lastRefresh = Promise.resolve();

/**
 * @param {EventName[]} eventNames
 * @param {() => unknown} listener
 */
export function subscribe(eventNames, listener) {
  for (const name of eventNames) events.addEventListener(name, () => listener());
}

/** @param {EventName} name */
export function publish(name) {
  events.dispatchEvent(new Event(name));
}

/** Fetch the rows that have changed. Calls run in order, so that an older answer never replaces a newer one. */
export function refreshRows() {
  const refresh = async () => {
    const [previous, batch] = [library.batch, await source.loadBatch(library.batch?.revision ?? 0)];
    library.batch = batch;
    for (const row of batch.rows) {
      if (row.isRemoved) library.rows.delete(row.id);
      else library.rows.set(row.id, row);
    }
    if (batch.rows.length) updateVisibleRows(library.view === "loupe");
    else if (JSON.stringify(batch) !== JSON.stringify(previous && { ...previous, rows: [] })) publish("rows");
  };
  lastRefresh = lastRefresh.then(refresh, refresh);
  return lastRefresh;
}

/** @param {Partial<typeof library.criteria>} changes */
export function setCriteria(changes) {
  Object.assign(library.criteria, changes);
  library.current = undefined;
  updateVisibleRows(false);
}

/** @param {boolean} keepsCurrent Whether the open result stays listed, although it no longer passes the filter. */
function updateVisibleRows(keepsCurrent) {
  const { filter, search, order } = library.criteria;
  const text = search.normalize().toLowerCase();
  const [currentId, position] = [library.current?.id, getCurrentIndex()];
  /** @type {(a: Row, b: Row) => number} */
  const compareSeverity = (a, b) => +b.isFailed - +a.isFailed || +b.hasNotes - +a.hasNotes || b.severity - a.severity;
  library.visibleRows = [...library.rows.values()]
    .filter(
      (row) =>
        (keepsCurrent && row.id === currentId) ||
        (FILTERS[filter]?.(row) && row.name.normalize().toLowerCase().includes(text)),
    )
    .sort((a, b) => (order === "severity" && compareSeverity(a, b)) || names.compare(a.name, b.name));
  const rows = library.visibleRows;
  const previous = library.current;
  library.current = rows.find((row) => row.id === currentId) ?? rows[clamp(position, 0, rows.length - 1)];
  if (!library.current) library.view = "sheet";
  publish("rows");
  if (library.current?.id !== previous?.id || !previous) announceSelection();
}

export function getCurrentIndex() {
  return library.visibleRows.findIndex((row) => row.id === library.current?.id);
}

/**
 * @param {Row | undefined} row
 * @param {"sheet" | "loupe"} view
 */
export function selectRow(row, view = library.view) {
  if (!row || (row.id === library.current?.id && view === library.view)) return;
  Object.assign(library, { current: row, view });
  announceSelection();
}

function announceSelection() {
  library.details = null;
  document.body.dataset.view = library.view;
  publish("selection");
}

/** @param {number} offset */
export function moveSelection(offset) {
  selectRow(library.visibleRows[clamp(getCurrentIndex() + offset, 0, library.visibleRows.length - 1)]);
}

/**
 * Give the current result a verdict and go on to the next one, or clear its verdict.
 * @param {Verdict | null} verdict
 */
export async function setVerdict(verdict) {
  const row = library.current;
  if (!source.isEditable || !row || row.isFailed) return;
  if (verdict) moveSelection(1);
  await callApi("PUT", `items/${row.id}/verdict`, { verdict });
  await refreshRows();
}
