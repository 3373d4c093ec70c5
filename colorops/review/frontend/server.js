/** Requests to `colorops review`. */

const token = new URLSearchParams(location.search).get("token") ?? "";

/**
 * @param {string} path
 * @param {Record<string, string | number | undefined>} query
 */
export function buildUrl(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, value]) => (value === undefined ? [] : [[name, String(value)]]));
  return `/api/${path}?${new URLSearchParams([...pairs, ["token", token]])}`;
}

/**
 * Reject with the server's message unless the request succeeds.
 * @param {string} url
 * @param {RequestInit} options
 */
export async function sendRequest(url, options = {}) {
  const response = await fetch(url, options).catch((error) => {
    throw options.signal?.aborted ? error : new Error("the server does not answer. Start colorops review again");
  });
  if (response.ok) return response;
  const isJson = response.headers.get("Content-Type") === "application/json";
  throw new Error(isJson ? (await response.json()).error : await response.text());
}

/**
 * @param {"GET" | "PUT" | "POST" | "DELETE"} method
 * @param {string} path
 * @param {unknown} [body]
 */
export async function callApi(method, path, body) {
  return (await sendRequest(buildUrl(path), { method, body: body === undefined ? null : JSON.stringify(body) })).json();
}

/** @type {Source} */
export const serverSource = {
  isEditable: true,
  loadBatch: async (since) => (await sendRequest(buildUrl("batch", { since }))).json(),
  loadDetails: (row) => callApi("GET", `items/${row.id}`),
  async loadImage(row, side, { size, box, signal }) {
    const url = buildUrl(`items/${row.id}/${side}`, { size, box: box?.join(), version: row.version });
    return (await sendRequest(url, { signal: signal ?? null })).blob();
  },
  getThumbnailUrl: (row) => buildUrl(`items/${row.id}/thumbnail`, { version: row.version }),
  getAuxiliaryUrl: (row, image) => buildUrl(`items/${row.id}/auxiliary/${image.id}`, { version: row.version }),
};
