// One job, in a dialog with a URL of its own.

import { checkJob } from "./check.js";
import { fill, find, h, problem } from "./dom.js";
import { receipt } from "./receipt.js";

const drawer = find("#drawer", HTMLDialogElement);
let download = "";

/** @param {string} job */
export const jobUrl = (job) => `#/jobs/${encodeURIComponent(job)}`;

/** @param {() => void} onClose called when the reader closes it */
export function setUpDrawer(onClose) {
  drawer.addEventListener("cancel", (event) => (event.preventDefault(), onClose()));
  // A selection that is dragged past the edge also ends in a click on the backdrop.
  let pressedOutside = false;
  drawer.addEventListener("pointerdown", ({ target }) => {
    pressedOutside = target === drawer;
  });
  drawer.addEventListener(
    "click",
    ({ target }) => (target === drawer ? pressedOutside : target instanceof Element && target.id === "close") && onClose(),
  );
}

export const closeDrawer = () => drawer.close();

/**
 * @param {string} org
 * @param {string} job
 */
export async function openDrawer(org, job) {
  const actions = h("span");
  const body = h("div", { class: "body", "aria-live": "polite" }, h("p", { class: "quiet" }, "Checking…"));
  const close = h("button", { type: "button", id: "close" }, "Close");
  fill(drawer, h("header", {}, h("h2", { id: "drawer-title" }, job), actions, close), body);
  if (!drawer.open) drawer.showModal();
  close.focus();
  try {
    const result = await checkJob(org, job);
    if (!body.isConnected) return; // another job was opened meanwhile
    fill(body, receipt(result, { keys: "as this control plane publishes it" }));
    if (result.bundle) {
      URL.revokeObjectURL(download);
      download = URL.createObjectURL(new Blob([result.bundle], { type: "application/json" }));
      fill(actions, h("a", { class: "button", href: download, download: `${job}.bundle.json` }, "Download bundle"));
    }
  } catch (error) {
    fill(body, problem(error));
  }
}
