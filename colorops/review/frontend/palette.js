/** Colours to paint with. A hint gives only hue and saturation: the scan keeps its own lightness. */

import { createButton, createElement } from "review/dom.js";
import { brush, chooseColor, formatColor } from "review/painting.js";

/** @type {Record<string, Record<string, string>>} */
const SWATCHES = {
  Skin: {
    "Pale skin": "#f0d5c4",
    "Rosy skin": "#e8b9a4",
    "Light skin": "#dcae8e",
    "Olive skin": "#c9a27c",
    "Tan skin": "#bd8760",
    "Brown skin": "#96633f",
    "Dark brown skin": "#6e4630",
    "Deep skin": "#49312a",
  },
  "Hair and nature": {
    Blond: "#c8ab72",
    Auburn: "#8e4a2b",
    Lips: "#b5605f",
    Wood: "#7d5c3e",
    Grass: "#6d8b3f",
    Foliage: "#41603a",
    Sky: "#8db4dc",
    Water: "#4a7f92",
  },
  "Cloth and paint": {
    Red: "#b3302e",
    Orange: "#d97f33",
    Yellow: "#dcc04f",
    Green: "#2f7d5b",
    Blue: "#35579b",
    Violet: "#75519a",
    Pink: "#df9bb2",
    Neutral: "#909090",
  },
};

/**
 * @param {string} text Such as "#b3302e".
 * @returns {Color}
 */
function parseColor(text) {
  const value = Number.parseInt(text.slice(1), 16);
  return [value >> 16, (value >> 8) & 255, value & 255];
}

export function createPalette() {
  const swatches = Object.values(SWATCHES).flatMap((row) =>
    Object.entries(row).map(([title, value]) => {
      const swatch = createButton("", () => chooseColor(parseColor(value)), { title, value, ariaLabel: title });
      swatch.style.background = value;
      return swatch;
    }),
  );
  return createElement("fieldset", { id: "palette", ariaLabel: "Colours" }, ...swatches);
}

export function createColorInput() {
  const properties = { id: "color", type: "color", title: "Any colour", value: formatColor(brush.color) };
  const input = createElement("input", properties);
  input.oninput = () => chooseColor(parseColor(input.value), input);
  return input;
}
