/** The panel of corrections. It is built once for each step, and then only updated, so that a dragged control lives on. */

import { openCarryDialog } from "review/carry.js";
import { showError } from "review/dialogs.js";
import { clamp, createButton, createElement, createSection, getElement, pressButton } from "review/dom.js";
import { changeStepEdit, editor, getStepEdit, showControl, waitForWrites } from "review/editor.js";
import { library, subscribe } from "review/library.js";
import { brush, formatColor, RADIUS_RANGE, removeSelectedStroke, setRadius, updateBrush } from "review/painting.js";
import { createColorInput, createPalette } from "review/palette.js";
import { createReferenceSection, updateReferenceSection } from "review/references.js";
import { buildUrl, sendRequest } from "review/server.js";

/** @type {((edit: StepEdit) => unknown)[]} Each shows the current state in one control. */
let updaters = [];

/** @param {string} name Such as "batch-colorize" or "exposure". */
function formatName(name) {
  const words = name.replace(/^batch-/, "").replaceAll("_", " ");
  return words.charAt(0).toUpperCase() + words.slice(1);
}

/**
 * @param {Slider} slider
 * @param {number} value
 * @param {unknown} [gesture]
 */
function setParameter({ name, batchValue, minimum, maximum }, value, gesture) {
  changeStepEdit(({ parameters }) => {
    parameters[name] = Number(clamp(value, minimum, maximum).toFixed(3));
    if (parameters[name] === batchValue) delete parameters[name];
  }, gesture);
}

/** @param {number} change */
export function changeStrength(change) {
  const slider = editor.control?.sliders.find(({ name }) => name === "strength");
  if (slider) setParameter(slider, (getStepEdit()?.parameters.strength ?? slider.batchValue) + change);
}

/** @param {Slider} slider */
function createSlider(slider) {
  const { name, help, batchValue, minimum, maximum } = slider;
  const step = String(maximum - minimum > 50 ? 1 : 0.05);
  const input = createElement("input", { type: "range", name, min: String(minimum), max: String(maximum), step });
  const output = createElement("output");
  let gesture = {};
  input.oninput = () => setParameter(slider, input.valueAsNumber, gesture);
  input.onchange = () => {
    gesture = {};
  };
  input.ondblclick = () => setParameter(slider, batchValue);
  updaters.push(({ parameters }) => {
    const value = parameters[name] ?? batchValue;
    input.valueAsNumber = value;
    const sign = minimum < 0 && value > 0 ? "+" : "";
    output.value = name === "strength" ? `${Math.round(100 * value)} %` : sign + value.toFixed(2);
  });
  const title = `${help} Double-click to reset.`;
  return createElement("label", { className: "slider", title }, formatName(name), output, input);
}

/** @param {"hints" | "mask"} role */
function createBrushSection(role) {
  const toggle = createButton("Paint", () => updateBrush({ isActive: !brush.isActive }), { id: "paint", title: "P" });
  const [min, max] = [String(Math.log(RADIUS_RANGE.minimum)), String(Math.log(RADIUS_RANGE.maximum))];
  const size = createElement("input", { type: "range", min, max, step: "any", title: "Brush size ([ and ])" });
  size.oninput = () => setRadius(Math.exp(size.valueAsNumber));
  const remove = createButton("Remove", removeSelectedStroke, { id: "remove", title: "The selected mark (Delete)" });
  const carry = createButton("Carry to other scans…", () => openCarryDialog().catch(showError), { id: "carry" });
  const [palette, color] = role === "hints" ? [createPalette(), createColorInput()] : [];
  updaters.push(({ strokes }) => {
    toggle.ariaPressed = String(brush.isActive);
    size.valueAsNumber = Math.log(brush.radii[role]);
    remove.disabled = brush.selectedIndex === null;
    carry.disabled = !strokes.length;
    if (color) color.value = formatColor(brush.color);
    if (palette) pressButton(palette, brush.isActive ? formatColor(brush.color) : null);
  });
  const advice = {
    hints: "Choose a colour, then click or brush an object. Drag a mark to move it.",
    mask: "Paint over what the fit should ignore, such as a stain or a caption.",
  }[role];
  return createSection(
    role === "hints" ? "Colour" : "Leave out of the fit",
    palette,
    createElement("div", { className: "row" }, toggle, color, size),
    createElement("small", {}, advice),
    createElement("div", { className: "row" }, remove, role === "hints" && carry),
  );
}

/** @param {string[]} anchors */
function createAnchorSection(anchors) {
  const options = anchors.map((name, index) => new Option(name, String(index)));
  const select = createElement("select", { id: "anchor", ariaLabel: "Anchor" }, new Option("Default", ""), ...options);
  select.onchange = () =>
    changeStepEdit((edit) => Object.assign(edit, { anchor: select.value ? +select.value : null }));
  // After a choice by pointer, the arrow keys go on to the next result, and must not change the anchor again.
  select.onpointerdown = () => select.addEventListener("change", () => select.blur(), { once: true });
  updaters.push(({ anchor }) => Object.assign(select, { value: String(anchor ?? "") }));
  return createSection("Anchor", select, createElement("small", {}, "The others of its group follow this image."));
}

/** @param {string} step */
async function downloadLook(step) {
  const { id, name = "" } = library.current ?? {};
  await waitForWrites();
  const href = URL.createObjectURL(await (await sendRequest(buildUrl(`items/${id}/look`, { step }))).blob());
  createElement("a", { href, download: `${name.replace(/\.[^.]*$/, "")}.cube` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {Control} control */
function createSections({ key, isSkipped, sliders, painting, references, anchors, hasLook }) {
  const download = createButton("Download as .cube", () => downloadLook(key).catch(showError), { id: "download-look" });
  return [
    isSkipped && createElement("p", { className: "muted" }, "The recipe skipped this step here. Painting turns it on."),
    painting && createBrushSection(painting),
    sliders.length > 0 && createElement("section", {}, ...sliders.map(createSlider)),
    anchors.length > 0 && createAnchorSection(anchors),
    references && createReferenceSection(references),
    hasLook && createSection("Look", download),
  ].filter((section) => section instanceof Node);
}

function renderTools() {
  const { data, control, error } = editor;
  updaters = [];
  const tabs = (data?.controls ?? []).map((each) =>
    createButton(formatName(each.key), () => showControl(each), { ariaPressed: String(each === control) }),
  );
  getElement("tools").replaceChildren(
    ...(error ? [createElement("p", { className: "muted" }, error)] : []),
    ...(tabs.length > 1 ? [createElement("fieldset", { className: "segments", ariaLabel: "Step" }, ...tabs)] : []),
    ...(control ? createSections(control) : []),
  );
  updateTools();
}

function updateTools() {
  const edit = getStepEdit();
  for (const update of updaters) if (edit) update(edit);
  updateReferenceSection();
}

export function initializeTools() {
  subscribe(["editor"], renderTools);
  subscribe(["edit", "tool"], updateTools);
}
