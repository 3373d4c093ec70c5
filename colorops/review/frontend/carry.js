/** Carrying a hint to the other scans. The server proposes matches, and the user decides on each. */

import { openDialog, showError, showToast } from "review/dialogs.js";
import { createButton, createElement, formatSentence } from "review/dom.js";
import { editor } from "review/editor.js";
import { library, refreshRows } from "review/library.js";
import { formatColor, getTargetStroke } from "review/painting.js";
import { buildUrl, callApi } from "review/server.js";

const POLL_MILLISECONDS = 400;

/**
 * Return an enlargement of the scan around `point`, which is marked.
 * @param {Row} row
 * @param {Point} point
 * @param {Color} color
 */
function createCloseup(row, [x, y], color) {
  const image = createElement("img", {
    src: buildUrl(`items/${row.id}/before`, { size: 512 }),
    alt: "",
    loading: "lazy",
  });
  image.style.translate = `${-100 * x}% ${-100 * y}%`;
  const closeup = createElement("span", { className: "closeup" }, image);
  closeup.style.setProperty("--color", formatColor(color));
  return closeup;
}

export async function openCarryDialog() {
  const [source, stroke, step] = [library.current, getTargetStroke(), editor.control?.key];
  const point = stroke?.points[Math.floor(stroke.points.length / 2)];
  if (!source || !stroke || !point || editor.control?.painting !== "hints") return;
  await callApi("POST", `items/${source.id}/search`, { step, stroke });

  /** @type {Map<string, { checkbox: HTMLInputElement, label: HTMLElement }>} */
  const choices = new Map();
  const listChosenIds = () => [...choices].filter(([, { checkbox }]) => checkbox.checked).map(([id]) => id);
  const status = createElement("p", { className: "muted", role: "status" });
  const matches = createElement("div", { id: "matches" });
  const carry = async () => {
    const ids = listChosenIds();
    await callApi("POST", "carry", { ids });
    dialog.close();
    await refreshRows();
    showToast(`The colour is added to ${ids.length} more. Save all renders them.`);
  };
  const action = createButton("", () => carry().catch(showError), { className: "primary" });
  const updateAction = () => {
    const count = listChosenIds().length;
    Object.assign(action, { disabled: !count, textContent: `Carry to ${count} ${count === 1 ? "scan" : "scans"}` });
  };
  const advice = createElement(
    "p",
    {},
    "Tick the scans that show the same person or thing. Look-alikes are listed too.",
  );
  const closeup = createCloseup(source, point, stroke.color);
  const header = createElement("div", { className: "source" }, closeup, createElement("div", {}, advice, status));
  const dialog = openDialog("Carry this colour to other scans", [header, matches], [action]);
  dialog.classList.add("wide");
  dialog.addEventListener("close", () => callApi("DELETE", "search").catch(showError));

  /** @param {SearchState} search */
  const render = (search) => {
    for (const [rank, { id, point, isLikely }] of search.matches.entries()) {
      const row = library.rows.get(id);
      if (row && !choices.has(id)) {
        const checkbox = createElement("input", { type: "checkbox", checked: isLikely, onchange: updateAction });
        const caption = createElement("span", { className: "caption" }, checkbox, row.name);
        const label = createElement("label", { title: row.name }, createCloseup(row, point, stroke.color), caption);
        choices.set(id, { checkbox, label: matches.appendChild(label) });
      }
      choices.get(id)?.label.style.setProperty("order", String(rank));
    }
    const progress = `Searching: ${search.searchedCount} of ${search.targetCount} scans`;
    const outcome = `Searched ${search.targetCount} scans: ${choices.size || "none"} similar.`;
    status.textContent = search.error ? formatSentence(search.error) : search.isFinished ? outcome : progress;
    updateAction();
  };
  while (dialog.open) {
    const search = await callApi("GET", "search");
    render(search);
    if (search.isFinished) break;
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
  }
}
