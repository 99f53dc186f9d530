// What the verify page says of a check. "Failed" is kept for a file that is bad.

import { accepted } from "./check.js";
import { h } from "./dom.js";
import { receipt } from "./receipt.js";
import { GET_AGAIN } from "./verifier/describe.js";
import { hex } from "./verifier/keys.js";

/** @import {Child} from "./dom.js" */
/** @import {Options, Verdict} from "./verifier/verify.js" */
/** @import {Refusal} from "./verify-worker.js" */

const KINDS = new Map([
  ["kiwi.ver/v1", "A job's record"],
  ["kiwi.ver/merge/v1", "A merge's record"],
  ["countersign/admin/v1", "The record of an admin action"],
  ["countersign/anchor/v1", "An anchor of a host's audit log"],
  ["countersign/forge/v1", "The record of an event at the forge"],
  ["countersign/verdict/v1", "A gate's verdict, which may be a pass or a failure"],
]);

const MISMATCHES = {
  keys: ["Not signed by these keys", "Give the key set of the control plane that sealed it."],
  hosts: ["Not from the pinned hosts", "Don't rely on the file unless you know that host, and its key is missing from your list."],
  org: ["Not from the pinned org", "Don't rely on the file unless the org was mistyped."],
  checkpoint: ["The checkpoint doesn't fit this file", "Remove the checkpoint, or give the one that was saved with the file."],
  after: ["“After seq” doesn't fit this file", "Correct it, or leave it empty for a bundle or a whole chain."],
};

/** A check that could not be made. */
export class Trouble extends Error {
  /**
   * @param {string} title
   * @param {string} why
   * @param {string} [field] the id of the one to mend
   */
  constructor(title, why, field) {
    super(why);
    this.title = title;
    this.field = field;
  }
}

/**
 * @param {Trouble} trouble
 * @param {Child} [action]
 */
export const notChecked = ({ title, message }, action) =>
  h(
    "section",
    { class: "status unchecked trouble", "data-state": "unchecked" },
    h("span", { class: "mark", "aria-hidden": "true" }, "?"),
    h("div", {}, h("h3", {}, title), h("p", {}, message), h("p", {}, "The file is not verified."), action),
  );

/** @param {File} file whether it starts as a record or a bundle does, in any encoding */
async function looksLikeRecord(file) {
  const start = (await file.slice(0, 1 << 19).text()).replace(/[\0\ufffd\ufeff\s]/g, "");
  return start.startsWith("{") && /"(ver|record_id|attestation|checkpoint)":/.test(start);
}

/** @param {Refusal} refusal */
function placeOf({ recordId, seq, line }) {
  const place = [line > 0 && `line ${line}`, seq > 0 && `seq ${seq}`].filter(Boolean).join(", ");
  return (recordId ? `Record ${recordId.slice(0, 160)}` : "The file") + (place && `, at ${place},`);
}

/**
 * Returns the trouble behind a refusal, unless the fault is the file's own.
 * @param {Refusal} refusal
 * @param {File} file
 * @param {Options} options
 */
export async function troubleIn(refusal, file, { keys, hosts, after }) {
  const { rule, message, option, keyId, seq, line } = refusal;
  const found = refusal.recordId
    ? `${placeOf(refusal)} is stopped by the rule ${rule}: ${message}.`
    : `${message[0].toUpperCase()}${message.slice(1)} (${rule}).`;
  const swapped = hosts?.some((host) => host.id === keyId || keys.some((key) => hex(key.raw) === hex(host.raw)));
  if (swapped && (option === "keys" || option === "hosts")) {
    const why = "The box for the hosts' keys holds the control plane's. Put each key set in its own box.";
    return new Trouble("The key sets are mixed up", why, "hosts");
  }
  if (option === "after" && !after && seq > 1) {
    const why =
      `It starts at seq ${seq}. If you expect that, as from export --after ${seq - 1}, enter ${seq - 1} under “After seq”. ` +
      "If it should be the whole chain, its start was cut off.";
    return new Trouble("Only a part of a chain", why, "after");
  }
  // Kiwi's records have no seq, so nothing that the reader could enter would excuse a missing start.
  if (option === "after" && !after) return undefined;
  // Nothing in either file tells an export that is older than the checkpoint from one that lost its end.
  if (rule === "cut-chain") {
    const why =
      `Its last record is seq ${seq}, and the checkpoint covers more. Either its end was cut off, or it was exported before ` +
      "the checkpoint was signed. Export the chain again, and check that against this checkpoint (cut-chain).";
    return new Trouble("The file ends before the checkpoint", why, "checkpoint");
  }
  const pin = option ?? (rule === "unknown-key" ? "keys" : undefined);
  if (pin) return new Trouble(MISMATCHES[pin][0], `${found} ${MISMATCHES[pin][1]}`, pin);
  if (rule === "unknown-version") return new Trouble("A kind of record that this page doesn't know", `${found} Try a newer verifier.`);
  const other = (rule === "not-a-record" && line <= 1) || !(await looksLikeRecord(file));
  if (!other) return undefined;
  let why = `${file.name} doesn't start with the JSON of a record. Choose another file, or ${GET_AGAIN}.`;
  if (rule === "not-a-record") why = `${file.name} holds no record: ${message}.`;
  if (rule === "empty") why = `${file.name} is empty. The export or download probably failed.`;
  return new Trouble("Not a bundle, record or chain", why, "file");
}

/**
 * @param {Refusal} refusal
 * @param {Parameters<typeof receipt>[1]} sources
 */
export function failed(refusal, sources) {
  const { rule, message } = refusal;
  return receipt({ state: "failed", why: `${placeOf(refusal)} fails the rule ${rule}: ${message}.` }, sources);
}

/** @param {Verdict} verdict */
function kindOf({ kind, length, records: [first] }) {
  if (kind === "bundle") return "A job's bundle";
  if (length === 1) return KINDS.get(String(first.doc.ver)) ?? "A record";
  return first.seq > 1 ? `A part of a chain. The enrolments and revocations before seq ${first.seq} are not in it` : "A chain";
}

/**
 * @param {Verdict} verdict
 * @param {Options} options
 * @param {Parameters<typeof receipt>[1]} sources
 */
export function passed(verdict, options, sources) {
  const parts = h("div", {}, receipt(accepted(verdict), sources));
  const { org } = verdict.records[0];
  const pinned = options.org ? `${org}, as you pinned it` : `${org}, which is NOT pinned: a file of any org would pass`;
  const read = `Read at ${new Date().toLocaleTimeString()}.`;
  parts.querySelector(".status > div")?.append(h("p", {}, `Kind: ${kindOf(verdict)}.`), h("p", {}, `Org: ${pinned}. ${read}`));
  return [...parts.children];
}
