import { createButton, createElement, formatError, getElement } from "review/dom.js";

const TOAST_MILLISECONDS = 7000;
let toastTimer = 0;

/** @param {string} message */
export function showToast(message, isError = false) {
  const toast = Object.assign(getElement("toast"), { textContent: message, hidden: false });
  toast.classList.toggle("error", isError);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toast.setAttribute("hidden", ""), TOAST_MILLISECONDS);
}

/** @param {unknown} error */
export function showError(error) {
  showToast(formatError(error), true);
}

/**
 * Open a modal dialog with a button that closes it, and further `actions`.
 * @param {string} title
 * @param {Node[]} content
 * @param {HTMLButtonElement[]} actions
 */
export function openDialog(title, content, actions = []) {
  const close = createButton(actions.length ? "Cancel" : "Close", () => dialog.close(), { autofocus: true });
  const dialog = createElement(
    "dialog",
    { ariaLabel: title },
    createElement("h2", {}, title),
    createElement("div", { className: "content" }, ...content),
    createElement("footer", {}, close, ...actions),
  );
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * @param {string} title
 * @param {Node[]} content
 * @param {string} actionLabel
 * @returns {Promise<boolean>}
 */
export function confirmAction(title, content, actionLabel) {
  const action = createButton(actionLabel, () => dialog.close("confirmed"), { className: "primary" });
  const dialog = openDialog(title, content, [action]);
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "confirmed")));
}
