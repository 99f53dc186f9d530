// What every view shows while it waits, when it fails and when it has nothing.

import { ApiError, apiEvents, viewSignal } from "./api.js";
import { fill, h, problem } from "./dom.js";

/** @import {Child} from "./dom.js" */

const SLOW_MS = 3000;

/**
 * Returns an element that shows the answer once it is there. Until then its data-load is "loading", "slow", "throttled" or "error",
 * and afterwards "done". An answer whose through_seq is short of its chain_length gets a notice. For a further page, make another.
 * @template T
 * @param {() => Promise<T>} ask is called again by Try again
 * @param {(answer: T) => Child | Child[]} show is not called once the reader has left the view
 */
export function load(ask, show) {
  const box = h("div", { class: "load", tabindex: -1 });
  const left = viewSignal();

  /**
   * @param {string} state
   * @param {...(Child | Child[])} children
   */
  function enter(state, ...children) {
    // Try again is about to go, and the keyboard must not lose its place.
    if (box.contains(document.activeElement)) box.focus();
    box.dataset.load = state;
    fill(box, ...children);
  }

  async function attempt() {
    const note = h("p", { class: "waiting", role: "status" }, "Loading…");
    enter("loading", note);
    const slow = setTimeout(() => {
      box.dataset.load = "slow";
      fill(note, "Still loading. The control plane is slow to answer.");
    }, SLOW_MS);
    const throttled = (/** @type {Event} */ event) => {
      clearTimeout(slow);
      box.dataset.load = "throttled";
      fill(note, `The control plane is busy. Trying again in ${/** @type {CustomEvent} */ (event).detail} s…`);
    };
    apiEvents.addEventListener("throttled", throttled);
    try {
      const answer = await ask();
      if (!left.aborted) enter("done", coverageNotice(answer), show(answer));
    } catch (error) {
      if (!left.aborted) enter("error", failure(error, attempt));
    } finally {
      clearTimeout(slow);
      apiEvents.removeEventListener("throttled", throttled);
    }
  }
  attempt();
  return box;
}

/**
 * @param {unknown} error
 * @param {() => void} retry
 */
function failure(error, retry) {
  const busy = error instanceof ApiError && error.throttled;
  return h(
    "div",
    { class: "failure" },
    problem(busy ? "The control plane is too busy to answer. Wait a moment." : error),
    h("button", { type: "button", click: retry }, "Try again"),
  );
}

/** @param {any} answer embeds its coverage, or has it as the member `coverage` */
function coverageNotice(answer) {
  const { through_seq: through, chain_length: length } = answer?.coverage ?? answer ?? {};
  if (!(through < length)) return undefined;
  return h(
    "p",
    { class: "notice coverage", role: "status" },
    `The index is still being built. This covers the oldest ${through.toLocaleString()} of ${length.toLocaleString()} records, `,
    "so newer jobs, failures and revocations are missing. Reload in a few minutes.",
  );
}

/**
 * @param {string} title
 * @param {...(Child | Child[])} advice
 */
export const empty = (title, ...advice) => h("div", { class: "empty" }, h("h2", {}, title), ...advice);

/**
 * Labels what the control plane computed.
 * @param {string} [more] a sentence on where the verified records are
 */
export const unverified = (more = "") =>
  h("p", { class: "unverified" }, `Computed by the control plane, and not verified by this browser. ${more}`.trim());
