// The list of changes as a file. It is read in pages, since one answer holds only a few megabytes.

import { getJson } from "./api.js";
import { fill, h } from "./dom.js";
import { number } from "./facts.js";
import { load } from "./states.js";

/** @import {Query} from "./address.js" */

const NOTE = "Computed by the control plane. For a report that verifies the chain, run `countersign report`.";
let saved = "";

/**
 * @param {{org: string, repos: string[]}} session
 * @param {Query} query
 */
export function downloads({ org, repos }, query) {
  // Neither file may pass for the whole org's.
  const partial = repos.length > 0 || query.repo || query.exception || query.agent;
  const notes = repos.length > 0 ? [NOTE, `The token reads only ${repos.join(", ")}.`] : [NOTE];
  const progress = h("div", { class: "change-progress" });
  const read = h("p", { class: "quiet" });
  let busy = false;
  /** @param {"csv" | "json"} format */
  const start = (format) => () => {
    if (busy) return;
    const ask = () => {
      busy = true;
      return wholeFile(query, format, notes, (pages) => fill(read, `Pages read: ${number(pages)}`)).finally(() => {
        busy = false;
        fill(read);
      });
    };
    fill(progress, load(ask, (file) => save(file, `${org}-changes${partial ? "-filtered" : ""}.${format}`)), read);
  };
  return h(
    "div",
    { class: "change-downloads" },
    h("button", { type: "button", class: "small", click: start("csv") }, "Download CSV"),
    h("button", { type: "button", class: "small", click: start("json") }, "Download JSON"),
    progress,
  );
}

/**
 * @param {Query} query
 * @param {"csv" | "json"} format
 * @param {string[]} notes
 * @param {(pages: number) => void} progressed
 */
async function wholeFile(query, format, notes, progressed) {
  /** @type {Blob[]} which the browser may keep on disk */
  const parts = [];
  let first, before;
  let comma = "";
  do {
    /** @type {any} */
    const page = await getJson("changes", { ...query, limit: 1000, before, csv: format === "csv" ? "true" : "" });
    // A file has no place for the page's notice, and would pass for the whole period.
    if (page.through_seq < page.chain_length) throw new Error("The index is still being built, so the file would lack changes.");
    if (page.summary?.gaps_cut) throw new Error("There are more gaps than a download reads. Run `countersign report` for this period.");
    first ??= page;
    const rows = JSON.stringify(page.changes).slice(1, -1);
    parts.push(new Blob([page.csv ?? (rows && comma + rows)]));
    comma ||= rows && ",";
    before = page.next;
    progressed(parts.length);
  } while (before);
  if (format === "csv") return new Blob(parts, { type: "text/csv" });
  const { totals, gaps } = first.summary;
  const period = { ...first.period, exception: query.exception, agent: query.agent };
  const rest = JSON.stringify({ period, totals: { ...totals, gaps: gaps.length }, gaps, notes });
  return new Blob(['{"changes":[', ...parts, `],${rest.slice(1)}\n`], { type: "application/json" });
}

/**
 * @param {Blob} file
 * @param {string} name
 */
function save(file, name) {
  URL.revokeObjectURL(saved);
  saved = URL.createObjectURL(file);
  const link = h("a", { href: saved, download: name }, name);
  link.click();
  return link;
}
