/** The messages, figures and fields of the current result. */

import { showError } from "review/dialogs.js";
import { createElement, createSection, formatSentence, getElement } from "review/dom.js";
import { editor } from "review/editor.js";
import { createFigures, drawOutline, drawOverlay } from "review/evidence.js";
import { library, publish, source, subscribe } from "review/library.js";

let isOverlayShown = false;
let loadedKey = "";

export function toggleOverlay() {
  isOverlayShown = !isOverlayShown;
  renderInformation();
}

async function loadDetails() {
  const row = library.view === "loupe" ? library.current : undefined;
  const key = `${row?.id} ${row?.version}`;
  if (key === loadedKey) return;
  loadedKey = key;
  const details = row ? await source.loadDetails(row) : null;
  if (key !== loadedKey) return;
  library.details = details;
  publish("details");
}

function renderMessages() {
  const row = library.current;
  const saveError = row && library.batch?.saveErrors[row.id];
  const errors = [saveError && `Not saved: ${saveError}`, row?.correctionError].filter(
    (text) => typeof text === "string",
  );
  getElement("messages").replaceChildren(
    ...errors.map((text) => createElement("p", { className: "error" }, formatSentence(text))),
    ...(library.details?.notes ?? []).map((text) => createElement("p", { className: "note" }, formatSentence(text))),
  );
}

function renderInformation() {
  const [row, details] = [library.current, library.details];
  const overlay = details?.evidence.overlay;
  drawOverlay(isOverlayShown ? overlay : undefined).catch(showError);
  drawOutline(details?.evidence.outline);
  if (!row || !details) return getElement("information").replaceChildren();
  const checkbox = createElement("input", { type: "checkbox", checked: isOverlayShown, onchange: toggleOverlay });
  const fields = details.fields.map(([label, value]) =>
    createElement("div", {}, createElement("dt", {}, label), createElement("dd", {}, value)),
  );
  const images = [...details.auxiliaryImages, ...(editor.data?.auxiliaryImages ?? [])].map((image) =>
    createElement(
      "figure",
      {},
      createElement("img", { src: source.getAuxiliaryUrl(row, image), alt: "" }),
      createElement("figcaption", {}, image.name),
    ),
  );
  getElement("information").replaceChildren(
    createSection(
      "Result",
      overlay && createElement("label", { title: "O" }, checkbox, ` Mark ${overlay.label}`),
      createElement("dl", {}, ...fields),
    ),
    ...(images.length ? [createSection("Made with", ...images)] : []),
    ...createFigures(row, details.evidence),
  );
}

export function initializeInspector() {
  subscribe(["selection", "rows"], () => loadDetails().catch(showError));
  subscribe(["selection", "rows", "details"], renderMessages);
  subscribe(["selection", "details", "editor"], renderInformation);
}
