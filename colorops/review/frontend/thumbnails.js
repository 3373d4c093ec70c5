/** A grid or a strip of thumbnails. Only the cells in view exist, so its cost does not grow with the batch. */

import { createElement } from "review/dom.js";
import { getCurrentIndex, library, selectRow, source } from "review/library.js";

const MIN_CELL_WIDTH = 216;
const SMALL_BATCH_SIZE = 12;
const STRIP_CELL_WIDTH = 96;

export class ThumbnailList {
  columnCount = 1;
  /** @type {Map<string, { element: HTMLElement, image: HTMLImageElement, row: Row | null }>} */
  #cells = new Map();
  #content = createElement("div", { className: "cells" });
  #container;
  #isStrip;

  /**
   * @param {HTMLElement} container
   * @param {boolean} isStrip
   */
  constructor(container, isStrip) {
    this.#container = container;
    this.#isStrip = isStrip;
    container.append(this.#content);
    container.addEventListener("scroll", () => this.render());
    new ResizeObserver(() => this.revealCurrent()).observe(container);
    if (isStrip) container.addEventListener("wheel", (event) => container.scrollBy(event.deltaY, 0), { passive: true });
  }

  #measureCells() {
    if (this.#isStrip) return { width: STRIP_CELL_WIDTH, height: this.#container.clientHeight, step: STRIP_CELL_WIDTH };
    const minWidth = library.rows.size > SMALL_BATCH_SIZE ? MIN_CELL_WIDTH : 1.5 * MIN_CELL_WIDTH;
    this.columnCount = Math.max(1, Math.floor(this.#content.clientWidth / minWidth));
    const width = Math.floor(this.#content.clientWidth / this.columnCount);
    return { width, height: Math.round(0.95 * width), step: Math.round(0.95 * width) };
  }

  #getViewport() {
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = this.#container;
    return this.#isStrip ? { start: scrollLeft, extent: clientWidth } : { start: scrollTop, extent: clientHeight };
  }

  revealCurrent() {
    this.render();
    const [{ step }, { start, extent }] = [this.#measureCells(), this.#getViewport()];
    const position = Math.floor(getCurrentIndex() / this.columnCount) * step;
    if (this.#isStrip) this.#container.scrollLeft = position - (extent - step) / 2;
    else this.#container.scrollTop = Math.min(position, Math.max(start, position + step - extent));
    this.render();
  }

  render() {
    const [{ width, height, step }, { start, extent }] = [this.#measureCells(), this.#getViewport()];
    const [rows, columns] = [library.visibleRows, this.columnCount];
    if (extent)
      this.#content.style[this.#isStrip ? "width" : "height"] = `${Math.ceil(rows.length / columns) * step}px`;
    const first = extent ? Math.max(0, Math.floor(start / step) - 1) * columns : 0;
    const shown = extent ? rows.slice(first, (Math.ceil((start + extent) / step) + 1) * columns) : [];
    const shownIds = new Set(shown.map((row) => row.id));
    for (const [id, { element, image }] of this.#cells) {
      if (shownIds.has(id)) continue;
      image.removeAttribute("src"); // cancels its request
      element.remove();
      this.#cells.delete(id);
    }
    for (const [offset, row] of shown.entries()) {
      const [element, index] = [this.#updateCell(row), first + offset];
      const [x, y] = this.#isStrip ? [index, 0] : [index % columns, Math.floor(index / columns)];
      Object.assign(element.style, { width: `${width}px`, height: `${height}px` });
      element.style.translate = `${x * width}px ${y * height}px`;
      Object.assign(element, { ariaPosInSet: String(index + 1), ariaSetSize: String(rows.length) });
      element.ariaSelected = String(row.id === library.current?.id);
      if (row.id === library.current?.id) this.#container.ariaActiveDescendantElement = element;
    }
  }

  /** @param {Row} row */
  #updateCell(row) {
    let cell = this.#cells.get(row.id);
    if (!cell) {
      const onclick = () => selectRow(library.rows.get(row.id), "loupe");
      const element = createElement("div", { className: "cell", role: "option", title: row.name, onclick });
      const image = createElement("img", { alt: "", draggable: false, fetchPriority: "low", decoding: "async" });
      image.onload = () => image.classList.add("loaded");
      cell = { element, image, row: null };
      this.#cells.set(row.id, cell);
      this.#content.append(element);
    }
    const { element, image } = cell;
    const url = row.hasImage && (cell.row !== row || !image.src) ? source.getThumbnailUrl(row) : "";
    if (url && image.getAttribute("src") !== url) image.src = url;
    if (cell.row !== row) {
      cell.row = row;
      const picture = row.hasImage ? image : createElement("span", {}, row.isFailed ? "Failed" : "No image");
      element.classList.toggle("failed", row.isFailed);
      element.replaceChildren(
        createElement("div", { className: "picture" }, picture),
        createElement("div", { className: "badges" }, ...createBadges(row)),
        createElement("p", {}, createElement("span", {}, row.name), createElement("small", {}, row.headline)),
      );
    }
    return element;
  }
}

/** @param {Row} row */
function createBadges(row) {
  /** @type {[unknown, string, string, string][]} */
  const badges = [
    [row.hasNotes, "noted", "!", "Has a note"],
    [row.isUnsaved, "unsaved", "●", "Has corrections that are not saved into the result"],
    [row.isCorrected && !row.isUnsaved, "corrected", "✎", "Corrected"],
    [row.verdict === "accepted", "accepted", "✓", "Accepted"],
    [row.verdict === "flagged", "flagged", "⚑", "Flagged"],
  ];
  return badges
    .filter(([isShown]) => isShown)
    .map(([, className, symbol, title]) => createElement("span", { className, title, ariaLabel: title }, symbol));
}
