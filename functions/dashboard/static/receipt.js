// The receipt: how the job ended and what the check found, with the rest behind a disclosure.

import { h } from "./dom.js";
import { at, badge, code, count, number, time } from "./facts.js";
import { causeOf, resultOf } from "./outcome.js";
import { facts, folded, section } from "./parts.js";
import { files, host, hostsContacted, particulars, suiteCheck, suiteState, timeline } from "./receipt-job.js";
import { merges } from "./receipt-merges.js";
import { enrolled, revoked } from "./standing.js";
import { summarise } from "./summary.js";
import { after, word } from "./verdict.js";

/** @import {Result} from "./check.js" */
/** @import {Child} from "./dom.js" */
/** @import {Json} from "./verifier/json.js" */
/** @import {Checked} from "./verifier/record.js" */
/** @import {Verdict} from "./verifier/verify.js" */

/**
 * Where the control plane's keys came from, any pinned hosts, and the reader's file.
 * @typedef {{keys: string, hosts?: string, file?: string}} Sources
 */

const STATES = {
  verified: ["✓", "Verified"],
  doubted: ["!", "In doubt"],
  pending: ["…", "Revocation not sealed yet"],
  unsigned: ["○", "Unsigned"],
  failed: ["✕", "Failed"],
  unchecked: ["?", "Not checkable"],
};

/**
 * @param {Result} result
 * @param {Sources} [sources]
 */
export function receipt(result, sources = { keys: "" }) {
  const { verdict } = result;
  const [mark, title] = STATES[result.state];
  const job = verdict && loneJob(verdict);
  const doubted = (!job && verdict?.doubted) || 0;
  const status = h(
    "section",
    { class: `status ${result.state}${doubted ? " mixed" : ""}`, "data-state": result.state },
    h("span", { class: "mark", "aria-hidden": "true" }, doubted ? "!" : mark),
    h(
      "div",
      {},
      h(
        "h3",
        {},
        title,
        job && result.state === "verified" && " record",
        verdict?.kind === "kiwi" && " under Kiwi's rules",
        doubted > 0 && ` chain, with ${count(doubted, "record")} IN DOUBT`,
      ),
      h("p", {}, result.why ?? (verdict && covered(verdict))),
      result.state === "doubted" && h("p", {}, "This record is no evidence of what follows, which is only what it claims."),
      verdict && limits(verdict).map((limit) => h("p", {}, limit)),
      job && verdict.records[0].keyId && h("p", {}, keysOf(verdict, sources)),
      // A dropped file may have been taken for the keys, whatever its name says.
      sources.file !== undefined && h("p", {}, "File: ", code(sources.file), ".", !job && ` Keys: ${sources.keys}.`),
      sources.file !== undefined &&
        verdict?.job &&
        !verdict.job.doubt &&
        h("p", {}, "A bundle can't know of a later revocation, or of one left out."),
      result.state === "failed" && h("p", {}, "Its content is not shown, since none of it can be relied on."),
    ),
  );
  if (!verdict) return [status];
  const proof = signatures(job ? verdict.records[0] : verdict.records[verdict.records.length - 1], verdict, sources);
  if (!job) return [status, doubted > 0 && inDoubt(verdict), proof];
  const brief = summary(job, verdict, result.state);
  const enrolment = verdict.job?.enrolment;
  const parts = [particulars(job, enrolment), proof, merges(verdict), timeline(job)];
  parts.push(suiteCheck(job), files(job), hostsContacted(job), host(job, enrolment));
  const rest = h("details", { class: "rest", "data-record": result.state }, h("summary", {}, "The whole receipt"), parts);
  // "Verified" is about signatures, and at the head it would read as a pass. A doubt about them does come first.
  return result.state === "verified" ? [brief, status, rest] : [status, brief, rest];
}

/** @param {Verdict} verdict */
const loneJob = ({ kind, records }) =>
  (kind === "bundle" || records.length === 1) && records[0].doc.ver === "kiwi.ver/v1" ? records[0].doc : undefined;

/**
 * @param {Verdict} verdict
 * @param {Sources} sources
 */
function keysOf({ kind }, { keys, hosts }) {
  if (kind === "kiwi") return `Keys: ${keys}.`;
  return `Keys: ${keys}; ${hosts ? `the host's key is ${hosts}` : "only the control plane vouches for the host's key"}.`;
}

const TONES = { Passed: "good", FAILED: "bad", "TESTS CHANGED": "warn", "NO RESULT": "plain", Recorded: "plain" };
const QUALIFIERS = { verified: "", doubted: "", pending: "", unsigned: " (UNSIGNED)", failed: "", unchecked: " (not proven)" };

/**
 * @param {Json} job
 * @param {Verdict} file
 * @param {Result["state"]} checked
 */
function summary(job, file, checked) {
  const { verdict, findings, rows } = summarise(job, file.job?.merges.map((link) => link.doc) ?? [], file.job?.enrolment);
  const claimed = checked === "doubted" || checked === "pending";
  const cause = causeOf(job);
  const unproven = verdict === "Passed" && (checked !== "verified" || resultOf(job).reported);
  const tone = cause ? "bad" : unproven ? "plain" : TONES[verdict];
  const cells = [...rows, ...checks(job, file), ...standing(file)].flatMap(({ label, text }) => [
    label && h("dt", {}, label),
    h("dd", { class: label === "Caution" ? "caution" : label === "Task" ? "task" : !label || label === "Guard" ? "literal" : "" }, text),
  ]);
  return h(
    "section",
    { class: `part brief ${tone}` },
    h("h3", {}, h("strong", {}, claimed ? "Only a claim" : verdict, QUALIFIERS[checked], ":"), " ", findings[0]),
    cause && verdict !== "FAILED" && h("p", {}, badge("bad", cause), " Lists and totals count this job as failed."),
    findings.slice(1).map((finding) => h("p", {}, finding)),
    h("dl", {}, cells),
  );
}

/**
 * The rows that a page has room for, beyond those that `countersign show` prints.
 * @param {Json} job
 * @param {Verdict} file
 */
function checks(job, file) {
  const own = word(job, "subject.head_commit");
  const heads = (file.job?.merges ?? []).map(({ doc }) => word(doc, "merged_head")).filter(Boolean);
  const differs = (/** @type {string} */ head) => (own && head !== own ? `, where this job's is ${own.slice(0, 12)}` : "");
  const host = [word(job, "execution.daemon_id"), after("mode ", job, "execution.mode"), after("fleet ", job, "execution.fleet_id")];
  return [
    ...heads.map((head) => ({ label: "Merged head", text: `commit ${head.slice(0, 12)}${differs(head)}` })),
    { label: "Suite", text: suiteState(job) },
    { label: "Host", text: host.filter(Boolean).join(", ") },
  ].filter(({ text }) => text);
}

/** @param {Verdict} verdict the short receipt's rows on a bundle's host */
function standing({ job }) {
  if (!job) return [];
  const revocations = job.doubt ? [] : [job.ofHost, job.ofInvite].flatMap((link) => link ?? []);
  return [
    { label: "Enrolled", text: job.enrolment ? enrolled(job.enrolment) : "not shown: its bundle has no enrolment of its host" },
    ...revocations.map((link) => ({ label: "Revoked", text: `this record stands, though ${revoked(link)}` })),
  ];
}

/** @param {Verdict} verdict what it shows of who could sign, and what it can't */
function limits({ kind, records, hosts, enrolled, notEnrolled, retiredKeys }) {
  const chain = kind === "chain" && records.length > 1;
  return [
    chain && enrolled > 0 && `It names ${count(hosts, "host")}, and has the enrolment for ${count(enrolled, "record")}.`,
    chain && notEnrolled > 0 && `It has NO enrolment for ${count(notEnrolled, "record")}.`,
    ...retiredKeys.map((id) => `Key ${id} is RETIRED, and this file doesn't show when it was replaced.`),
  ].filter(Boolean);
}

/** @param {Verdict} verdict a chain's */
function inDoubt({ inDoubt: listed, doubted }) {
  return section(
    "In doubt",
    [...new Set(listed.map(({ doubt }) => doubt))].flatMap((link) => {
      const own = listed.filter(({ doubt }) => doubt === link).map(({ record }) => record);
      const items = own.map(({ doc, seq, id }) => h("span", {}, code(doc.job_id ?? id), ` at seq ${seq}`));
      return [h("p", {}, `Each of these, because ${revoked(link)}.`), folded(count(own.length, "record"), items)];
    }),
    doubted > listed.length && h("p", {}, `And ${number(doubted - listed.length)} more.`),
  );
}

/** @param {Verdict} verdict */
function covered({ kind, records, length, included, checkpoint }) {
  const [{ org, seq }, one] = [records[0], kind === "bundle" || records.length === 1];
  const what = one ? "the record's hash" : `the hashes and links of ${count(length, "record")}`;
  if (kind === "kiwi")
    return `This browser recomputed ${what} and checked the control plane's signatures. Kiwi's host signatures can't be checked.`;
  if (kind === "bundle")
    return `This browser recomputed ${what}, and checked the signatures and the proof that it is in the chain of org ${org}.`;
  const reach = included
    ? "The checkpoint shows that this was the whole chain when it was signed."
    : checkpoint
      ? `The checkpoint covers only the first ${number(checkpoint.size)}; after those, the end may have been cut off.`
      : one
        ? "Only a bundle also proves a place in the chain, and tells whether the host is revoked."
        : "With no checkpoint, nothing shows whether the end was cut off.";
  const span = one ? seq : `${seq} to ${seq + length - 1}`;
  return `This browser recomputed ${what} and checked the signatures, for seq ${span} of org ${org}. ${reach}`;
}

/** @param {string} value */
function copyButton(value) {
  const button = h("button", { type: "button", class: "small", "aria-live": "polite", "data-copy": true }, "Copy");
  button.addEventListener("click", () =>
    navigator.clipboard
      .writeText(value)
      .then(
        () => "Copied",
        () => "Select and copy it",
      )
      .then((said) => {
        button.textContent = said;
      }),
  );
  return button;
}

/**
 * @param {Checked} r
 * @param {Verdict} verdict
 * @param {Sources} sources
 */
function signatures(r, { checkpoint, included, kind, records }, sources) {
  /** @type {(member: string, whose: string) => Child[]} */
  const signature = (member, whose) => [
    badge("good", "holds"),
    " under key ",
    code(at(r.doc, `${member}.key`)),
    `, ${whose}`,
    h("details", {}, h("summary", {}, "Signature"), code(at(r.doc, `${member}.sig`))),
  ];
  const hostFrom = sources.hosts ?? (r.keyId ? "for which only the control plane vouches" : "for which nobody vouches");
  return section(
    r === records[0] ? "Receipt" : "Last record",
    facts({
      "Record hash": [code(r.hash), " ", copyButton(r.hash)],
      "Control plane": r.keyId ? signature("record_signature", sources.keys) : badge("warn", "no signature"),
      Host: "exec_signature" in r.doc && (kind === "kiwi" ? badge("plain", "not checked") : signature("exec_signature", hostFrom)),
      "Chain position": r.seq > 0 && [`seq ${r.seq} of ${r.org}, sealed `, time(at(r.doc, "sealed_at"))],
      Inclusion:
        included && checkpoint
          ? [badge("good", "proven"), ` under the checkpoint of ${checkpoint.origin} at seq ${checkpoint.size}`]
          : badge("plain", "not checked"),
    }),
  );
}
