/** Choosing or dropping in a scan's reference, and picking colours from it. */

import { showError, showToast } from "review/dialogs.js";
import { createButton, createElement, createSection, getElement, pressButton } from "review/dom.js";
import { changeStepEdit, editor, getStepEdit, loadEditor } from "review/editor.js";
import { library } from "review/library.js";
import { chooseColor } from "review/painting.js";
import { buildUrl, sendRequest } from "review/server.js";

const MAX_UPLOAD_MEGABYTES = 64;
const SAMPLE_SIZE = 5;

/** @param {string} id */
function getReferenceUrl(id) {
  return buildUrl(`items/${library.current?.id}/references/${id}`);
}

/** @param {string | null} reference */
function chooseReference(reference) {
  changeStepEdit((edit) => Object.assign(edit, { reference }));
}

/** @param {File | undefined} file */
async function uploadReference(file) {
  const [row, control] = [library.current, editor.control];
  if (!file || !row || !control?.references) return;
  if (file.size > MAX_UPLOAD_MEGABYTES * 2 ** 20) {
    throw new Error(`${file.name} is over the limit of ${MAX_UPLOAD_MEGABYTES} MB. Drop a smaller copy`);
  }
  showToast(`Reading ${file.name}…`);
  const url = buildUrl(`items/${row.id}/references`, { step: control.key, name: file.name });
  const { id } = await (await sendRequest(url, { method: "POST", body: file })).json();
  getElement("toast").hidden = true;
  await loadEditor();
  if (library.current?.id === row.id) chooseReference(id);
}

/**
 * @param {HTMLImageElement} image
 * @param {MouseEvent} event
 */
function pickColor(image, event) {
  const scale = image.naturalWidth / image.clientWidth;
  const [x, y] = [event.offsetX * scale - SAMPLE_SIZE / 2, event.offsetY * scale - SAMPLE_SIZE / 2];
  const context = createElement("canvas", { width: 1, height: 1 }).getContext("2d");
  if (!context) return;
  context.imageSmoothingQuality = "high";
  context.drawImage(image, x, y, SAMPLE_SIZE, SAMPLE_SIZE, 0, 0, 1, 1);
  const [red = 0, green = 0, blue = 0] = context.getImageData(0, 0, 1, 1).data;
  chooseColor([red, green, blue]);
}

/** @param {NamedImage[]} references */
export function createReferenceSection(references) {
  const input = createElement("input", { id: "reference-file", type: "file", hidden: true });
  input.onchange = () => uploadReference(input.files?.[0]).catch(showError);
  const thumbnails = references.map(({ id, name }) => {
    const button = createButton("", () => chooseReference(id), { value: id, title: name, ariaLabel: name });
    button.append(createElement("img", { src: getReferenceUrl(id), alt: "", loading: "lazy", draggable: false }));
    return button;
  });
  const picker = createElement("img", { id: "picker", alt: "The reference", draggable: false });
  picker.onclick = (event) => pickColor(picker, event);
  const firstId = references[0]?.id;
  if (firstId) picker.src = getReferenceUrl(firstId);
  const title = `Choose a colour photograph of up to ${MAX_UPLOAD_MEGABYTES} MB, or drop it on the page`;
  const choices = createElement(
    "fieldset",
    { id: "references", ariaLabel: "Reference" },
    createButton("Default", () => chooseReference(null), { value: "batch", title: "What the batch was given" }),
    createButton("None", () => chooseReference("none"), { value: "none" }),
    createButton("Add…", () => input.click(), { title }),
    ...thumbnails,
  );
  const caption = firstId
    ? "Click the reference to pick a colour."
    : "Drop a colour photograph of similar things here.";
  return createSection("Reference", choices, input, Boolean(firstId) && picker, createElement("small", {}, caption));
}

export function updateReferenceSection() {
  const [choices, picker] = [document.getElementById("references"), document.getElementById("picker")];
  const reference = getStepEdit()?.reference ?? "batch";
  if (choices) pressButton(choices, reference);
  if (editor.control?.references?.some(({ id }) => id === reference)) {
    const url = getReferenceUrl(reference);
    if (picker?.getAttribute("src") !== url) picker?.setAttribute("src", url);
  }
}

export function initializeFileDrop() {
  document.ondragover = (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", Boolean(editor.control?.references));
  };
  document.ondragleave = () => document.body.classList.remove("dropping");
  document.ondrop = (event) => {
    event.preventDefault();
    document.body.classList.remove("dropping");
    uploadReference(event.dataTransfer?.files[0]).catch(showError);
  };
}
