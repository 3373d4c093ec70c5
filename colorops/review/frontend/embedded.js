/** The results of a static page, whose images follow this script as inert text. */

/** @param {string | number | undefined} index */
function getImageUrl(index) {
  const block = document.getElementById(`image-${index}`);
  // The parser may be in the middle of the last element.
  return block && (block.nextSibling || document.readyState !== "loading")
    ? `data:image/jpeg;base64,${block.textContent}`
    : "";
}

/** @type {Promise<unknown>} */
export const pageParsed = new Promise((resolve) => {
  if (document.readyState === "loading") document.addEventListener("DOMContentLoaded", resolve);
  else resolve(null);
});

/**
 * @param {EmbeddedData} data
 * @returns {Source}
 */
export function createEmbeddedSource({ command, items }) {
  /** @param {Row} row */
  function getItem(row) {
    const item = items[Number(row.id)];
    if (!item) throw new Error(`the page has no item ${row.id}`);
    return item;
  }

  const rows = items.map((item) => item.row);
  return {
    isEditable: false,
    loadBatch: async () => ({ name: "", command, expectedCount: 0, savingIds: [], saveErrors: {}, revision: 1, rows }),
    loadDetails: async (row) => getItem(row).details,
    async loadImage(row, side) {
      const index = getItem(row).images[side];
      if (!getImageUrl(index)) await pageParsed;
      if (!getImageUrl(index)) throw new Error("its file could not be read when this page was made");
      return (await fetch(getImageUrl(index))).blob();
    },
    getThumbnailUrl: (row) => getImageUrl(getItem(row).images.after),
    getAuxiliaryUrl: (_, image) => getImageUrl(image.id),
  };
}
