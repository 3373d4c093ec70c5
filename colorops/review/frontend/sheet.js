/** The contact sheet, the filmstrip and the header. */

import { createButton, createElement, getElement, pressButton } from "review/dom.js";
import { pageParsed } from "review/embedded.js";
import { FILTERS, library, selectRow, setCriteria, subscribe } from "review/library.js";
import { ThumbnailList } from "review/thumbnails.js";

export const sheet = new ThumbnailList(getElement("sheet"), false);
const lists = [sheet, new ThumbnailList(getElement("filmstrip"), true)];

function renderFilters() {
  const rows = [...library.rows.values()];
  const buttons = Object.entries(FILTERS).flatMap(([filter, isMatch]) => {
    const count = rows.filter(isMatch).length;
    if (!count && filter !== "All" && filter !== library.criteria.filter) return [];
    const button = createButton(filter, () => setCriteria({ filter }), { value: filter });
    button.append(createElement("small", {}, count.toLocaleString()));
    return [button];
  });
  getElement("filters").replaceChildren(...buttons);
  pressButton(getElement("filters"), library.criteria.filter);
}

function renderHeader() {
  const { name = "", command = "", expectedCount = 0, savingIds = [] } = library.batch ?? {};
  getElement("batch-name").textContent = name || "Review";
  getElement("command").textContent = command && `colorops ${command}`;
  const count = Math.min(library.rows.size, expectedCount).toLocaleString();
  const progress = expectedCount ? `The batch is running: ${count} of ${expectedCount.toLocaleString()}` : "";
  const activity = savingIds.length ? `Saving ${savingIds.length} at full size` : progress;
  const spinner = createElement("span", { className: "spinner" });
  getElement("activity").replaceChildren(...(activity ? [spinner, activity] : []));
}

function renderEmptyState() {
  let [title, text] = ["Nothing matches", "Choose another filter, or clear the search."];
  if (library.batch?.expectedCount && !library.rows.size) {
    [title, text] = ["Waiting for the first result", "Results appear here as the batch writes them."];
  } else if (!library.rows.size) {
    [title, text] = [
      "No results here yet",
      "Run a command with this directory as its -o, and its results will appear.",
    ];
  }
  getElement("empty").hidden = library.visibleRows.length > 0;
  getElement("empty").replaceChildren(createElement("h2", {}, title), createElement("p", {}, text));
}

function renderLists() {
  for (const list of lists) list.render();
}

export function initializeSheet() {
  const [search, order] = /** @type {[HTMLInputElement, HTMLSelectElement]} */ (["search", "order"].map(getElement));
  search.oninput = () => setCriteria({ search: search.value });
  order.onchange = () => {
    setCriteria({ order: order.value });
    getElement("sheet").focus();
  };
  getElement("show-sheet").onclick = () => selectRow(library.current, "sheet");
  for (const render of [renderFilters, renderHeader, renderEmptyState, renderLists]) subscribe(["rows"], render);
  subscribe(["selection"], () => {
    for (const list of lists) list.revealCurrent();
  });
  // A static page's images arrive while it is parsed.
  const timer = setInterval(renderLists, 200);
  pageParsed.then(() => clearInterval(timer)).then(renderLists);
}
