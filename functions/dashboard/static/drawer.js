// One job, in a dialog with a URL of its own.

import { href } from "./address.js";
import { checkJob } from "./check.js";
import { fill, find, h } from "./dom.js";
import { receipt } from "./receipt.js";
import { load } from "./states.js";
import { word } from "./verdict.js";

/** @import {Verdict} from "./verifier/verify.js" */

const drawer = find("#drawer", HTMLDialogElement);
let download = "";

/** @param {() => void} onClose called when the reader closes it */
export function setUpDrawer(onClose) {
  drawer.addEventListener("cancel", (event) => (event.preventDefault(), onClose()));
  // A selection that is dragged past the edge also ends in a click on the backdrop.
  let pressedOutside = false;
  drawer.addEventListener("pointerdown", ({ target }) => {
    pressedOutside = target === drawer;
  });
  drawer.addEventListener("click", ({ target, detail }) => {
    // The second click of a double click on a job's link lands on the drawer that the first one opened.
    if (detail > 1) return;
    if (target === drawer ? pressedOutside : target instanceof Element && target.id === "close") onClose();
  });
}

export const closeDrawer = () => drawer.close();

/**
 * @param {string} org
 * @param {string} job
 */
export function openDrawer(org, job) {
  const actions = h("span");
  const checked = load(
    () => checkJob(org, job),
    (result) => {
      // Another job may have been opened meanwhile.
      if (result.bundle && actions.isConnected) fill(actions, downloadButton(job, result.bundle));
      return [...receipt(result, { keys: "as this control plane publishes it" }), result.verdict && related(result.verdict)];
    },
  );
  const close = h("button", { type: "button", id: "close" }, "Close");
  const header = h("header", {}, h("h2", { id: "drawer-title" }, job), actions, close);
  fill(drawer, header, h("div", { class: "body", "aria-live": "polite" }, checked));
  if (!drawer.open) drawer.showModal();
  close.focus();
}

/**
 * @param {string} job
 * @param {Uint8Array<ArrayBuffer>} bundle
 */
function downloadButton(job, bundle) {
  URL.revokeObjectURL(download);
  download = URL.createObjectURL(new Blob([bundle], { type: "application/json" }));
  return h("a", { class: "button", href: download, download: `${job}.bundle.json` }, "Download bundle");
}

/** @param {Verdict} verdict */
function related({ records: [{ doc }] }) {
  const links = [
    ["session", "this session", word(doc, "execution.session.id")],
    ["host", "this host", word(doc, "execution.daemon_id")],
    ["owner", "this owner", word(doc, "execution.owner")],
    ["repo", "this repository", word(doc, "subject.repo")],
  ].map(([filter, name, value]) => value && h("a", { href: href("jobs", { [filter]: value }) }, name));
  return h("p", { class: "related" }, h("span", { class: "quiet" }, "All jobs of"), links);
}
