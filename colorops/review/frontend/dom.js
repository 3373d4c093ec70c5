/** Building elements. Strings become text nodes, so a file name is never parsed as markup. */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<Omit<HTMLElementTagNameMap[Tag], "style">>} properties
 * @param {...(Node | string | false | null | undefined)} children
 */
export function createElement(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  element.append(...children.filter((child) => typeof child === "string" || child instanceof Node));
  return element;
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Record<string, string | number>} attributes
 * @param {...Node} children
 */
export function createSvgElement(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {Partial<Omit<HTMLButtonElement, "style">>} properties
 */
export function createButton(label, onclick, properties = {}) {
  return createElement("button", { type: "button", onclick, ...properties }, label);
}

/**
 * @param {string} title
 * @param {...(Node | false | null | undefined)} children
 */
export function createSection(title, ...children) {
  return createElement("section", {}, createElement("h3", {}, title), ...children);
}

/** @param {string} id */
export function getElement(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no element #${id}`);
  return element;
}

/**
 * Mark the button of a group whose value is `value` as pressed.
 * @param {HTMLElement} group
 * @param {string | null | undefined} value
 */
export function pressButton(group, value) {
  for (const button of group.querySelectorAll("button")) button.ariaPressed = String(button.value === value);
}

/**
 * @param {number} value
 * @param {number} minimum
 * @param {number} maximum
 */
export function clamp(value, minimum, maximum) {
  return Math.min(Math.max(value, minimum), maximum);
}

/** @param {string} clause One of the library's messages, which may begin with a file's name. */
export function formatSentence(clause) {
  return `${clause.replace(/^[a-z](?=[a-z]* )/, (letter) => letter.toUpperCase()).replace(/\.$/, "")}.`;
}

/** @param {unknown} error */
export function formatError(error) {
  return formatSentence(error instanceof Error ? error.message : String(error));
}
