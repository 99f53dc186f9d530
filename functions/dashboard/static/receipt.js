// The receipt: what the check found, and then what the checked records say.

import { h } from "./dom.js";
import { at, badge, code, count, dollars, link, listOf, number, state, text, time, total, unknown } from "./facts.js";

/** @import {Result} from "./check.js" */
/** @import {Child} from "./dom.js" */
/** @import {Json} from "./verifier/json.js" */
/** @import {Checked} from "./verifier/record.js" */
/** @import {Verdict} from "./verifier/verify.js" */

const STATES = { verified: ["✓", "Verified"], unsigned: ["○", "Unsigned"], failed: ["✕", "Failed"], unchecked: ["?", "Not checkable"] };

/**
 * @param {Result} result
 * @param {string} keysFrom where the keys came from
 */
export function receipt(result, keysFrom) {
  const { verdict } = result;
  const [mark, title] = STATES[result.state];
  const status = h("section", { class: `status ${result.state}`, "data-state": result.state },
    h("span", { class: "mark", "aria-hidden": "true" }, mark),
    h("div", {}, h("h3", {}, title, verdict?.kind === "kiwi" && " under Kiwi's rules"), h("p", {}, result.why ?? (verdict && covered(verdict))),
      result.state === "failed" && h("p", {}, "Its content is not shown, since none of it can be relied on.")));
  if (!verdict) return [status];
  const job = (verdict.kind === "bundle" || verdict.records.length === 1) && verdict.records[0].doc.ver === "kiwi.ver/v1" ? verdict.records[0].doc : undefined;
  const proof = signatures(job ? verdict.records[0] : verdict.records[verdict.records.length - 1], verdict, keysFrom);
  if (!job) return [status, proof];
  return [status, guard(job, result.state === "verified"), proof, merges(verdict), timeline(job), files(job), host(job)];
}

/** @param {Verdict} verdict */
function covered({ kind, records, included }) {
  const what = kind === "bundle" || records.length === 1 ? "the record's hash" : `the hashes and links of ${count(records.length, "record")}`;
  if (kind === "kiwi") return `This browser recomputed ${what} and checked the control plane's signatures. Kiwi's host signatures can't be checked.`;
  return included
    ? `This browser recomputed ${what}, and checked the signatures and the proof that it is in the chain of ${records[0].org}.`
    : `This browser recomputed ${what} and checked the signatures, for org ${records[0].org}. Only a bundle also proves a place in the chain.`;
}

/**
 * @param {string} title
 * @param {...(Child | Child[])} content
 */
const section = (title, ...content) => h("section", { class: "part" }, h("h3", {}, title), ...content);

/** @param {Record<string, Child | Child[]>} rows */
const facts = (rows) => h("dl", {}, Object.entries(rows).flatMap(([name, value]) => (value ? [h("dt", {}, name), h("dd", {}, value)] : [])));

/**
 * @param {Json} job
 * @param {boolean} verified
 */
function guard(job, verified) {
  const outcome = at(job, "verification.final_outcome");
  const who = !verified ? "The record claims" : at(job, "execution.observed_by") === "run" ? "The host observed" : "Another harness reported";
  const sentence =
    outcome === "pass" ? `${who} that the test suite passed on this tree. That shows that the change didn't break the suite, not that it does what was asked.`
    : outcome === "fail" ? `${who} that the test suite failed on this tree.${verified ? " The record is genuine; it is the guard that failed." : ""}`
    : "The record holds no result of the test suite for this tree.";
  const duration = at(job, "verification.duration_ms");
  return section("Job", h("p", { class: "task" }, text(at(job, "intent.task"))), h("p", { class: "outcome" }, state(outcome), " ", sentence), facts({
    Guard: code(at(job, "verification.test_cmd")),
    "Ran in": [text(at(job, "verification.checkout")), " checkout, folder ", code(at(job, "verification.dir")), ", for ", typeof duration === "number" ? `${number(duration / 1000)} s` : unknown()],
    Repository: [text(at(job, "subject.repo")), " at ", text(at(job, "subject.ref"))],
    Commit: code(at(job, "subject.head_commit")),
    Tree: code(at(job, "subject.head_tree")),
    Submitted: ["by ", text(at(job, "intent.submitted_by")), ", from ", text(at(job, "intent.source")), ", at ", time(at(job, "intent.submitted_at"))],
    Plan: text(at(job, "governing_spec.plan_summary")),
    "Pull request": link(at(job, "delivery.pr_url")),
    Cost: total([job], "cost_usd", dollars),
    Tokens: [total([job], "input_tokens", number), " in, ", total([job], "output_tokens", number), " out"],
  }));
}

/** @param {string} value */
function copyButton(value) {
  const button = h("button", { type: "button", class: "small", "aria-live": "polite", "data-copy": true }, "Copy");
  button.addEventListener("click", () => navigator.clipboard.writeText(value).then(() => "Copied", () => "Select and copy it").then((said) => (button.textContent = said)));
  return button;
}

/**
 * @param {Checked} r
 * @param {Verdict} verdict
 * @param {string} keysFrom
 */
function signatures(r, { checkpoint, included, kind }, keysFrom) {
  /** @type {(member: string, whose: string) => Child[]} */
  const signature = (member, whose) => [
    badge("good", "holds"), " under key ", code(at(r.doc, `${member}.key`)), `, ${whose}`,
    h("details", {}, h("summary", {}, "Signature"), code(at(r.doc, `${member}.sig`))),
  ];
  return section("Receipt", facts({
    "Record hash": [code(r.hash), " ", copyButton(r.hash)],
    "Control plane": r.keyId ? signature("record_signature", keysFrom) : badge("warn", "no signature"),
    Host: "exec_signature" in r.doc && (kind === "kiwi" ? badge("plain", "not checked") : signature("exec_signature", r.keyId ? "for which the control plane vouches" : "for which nobody vouches")),
    "Chain position": r.seq > 0 && [`seq ${r.seq} of ${r.org}, sealed `, time(at(r.doc, "sealed_at"))],
    Inclusion: included && checkpoint ? [badge("good", "proven"), ` under the checkpoint of ${checkpoint.origin} at seq ${checkpoint.size}`] : badge("plain", "not checked"),
  }));
}

/** @param {Json} job */
function timeline(job) {
  const workers = listOf(at(job, "execution.workers"));
  return section("Timeline", workers.length === 0 && h("p", {}, unknown()), workers.flatMap((worker) => [
    h("p", { class: "quiet" }, "Worker ", text(at(worker, "worker_id")), ": actor ", text(at(worker, "actor_model")), ", critic ", text(at(worker, "critic_model")), ", provider ", text(at(worker, "provider"))),
    at(worker, "steps") === undefined ? h("p", {}, "Steps ", unknown()) : h("ol", { class: "timeline" }, listOf(at(worker, "steps")).map((step) =>
      h("li", {}, h("span", { class: "quiet" }, "Round ", text(at(step, "step"))), h("strong", {}, at(step, "phase") === "test" ? "guard" : text(at(step, "phase"))), state(at(step, "outcome")),
        at(step, "reasons") !== undefined && h("blockquote", {}, text(at(step, "reasons")))))),
  ]));
}

/**
 * @param {string} summary
 * @param {Child[]} items
 */
const folded = (summary, items) => h("details", { open: items.length <= 8 }, h("summary", {}, summary), h("ul", { class: "files" }, items.map((item) => h("li", {}, item))));

/** @param {Json} job */
function files(job) {
  const [listed, all] = [listOf(at(job, "subject.files_touched")), at(job, "subject.files_touched_count")];
  const summary = typeof all !== "number" ? `${number(listed.length)} listed, of an unknown number` : count(all, "file") + (all > listed.length ? `, of which the record lists ${number(listed.length)}` : "");
  return section("Files touched", listed.length ? folded(summary, listed.map(code)) : h("p", {}, typeof all === "number" ? summary : unknown()));
}

/** @param {Json} job */
function host(job) {
  const [runtime, policy] = [at(job, "execution.sandbox.runtime"), listOf(at(job, "execution.host.policy"))];
  return section("Host", facts({
    Daemon: [code(at(job, "execution.daemon_id")), ", mode ", text(at(job, "execution.mode")), ", fleet ", text(at(job, "execution.fleet_id"))],
    Integrity: state(at(job, "execution.host.integrity")),
    Sandbox: runtime === "none" ? [badge("warn", "none"), " The signing key was within the agent's reach."] : [text(runtime), ", network ", text(at(job, "execution.sandbox.network"))],
    Policy: [code(at(job, "execution.host.policy_hash")), policy.length > 0 && folded(`${count(policy.length, "file")} listed`, policy.map((file) => code(at(file, "path"))))],
    "Audit log": ["seq ", text(at(job, "execution.host.audit_seq")), ", head ", code(at(job, "execution.host.audit_head"))],
  }));
}

/** @param {Verdict} verdict */
function merges({ kind, records: [, ...links] }) {
  if (links.length === 0) return section("Merge", h("p", { class: "quiet" }, kind === "bundle" ? "The bundle holds no merge of this job." : "A record alone doesn't tell; its bundle holds any merge."));
  return section("Merge", links.flatMap(({ doc, seq }) => {
    const matches = at(doc, "head_matches");
    return [
      h("p", { class: "outcome" },
        matches === true ? [badge("good", "merged"), " This job was merged."]
        : matches === false ? [badge("warn", "changed"), " Somebody pushed after this job, so what was merged is not its work alone."]
        : [badge("warn", "unknown"), " The pull request was merged. Whether it held this job's work is unknown."]),
      facts({
        "Pull request": [link(at(doc, "pr_url")), " into ", text(at(doc, "base_ref"))],
        "Merged by": [text(at(doc, "approved_by")), " at ", time(at(doc, "merged_at"))],
        "Approved by": approvals(doc),
        "Merge commit": code(at(doc, "merge_commit")),
        Link: `seq ${seq}, as a holder of the org's webhook secret reported it`,
      }),
    ];
  }));
}

/** @param {Json} merge */
function approvals(merge) {
  const reviews = at(merge, "reviews");
  if (!Array.isArray(reviews)) return unknown();
  return reviews.length === 0 ? "nobody" : reviews.map((review) => {
    const [commit, head] = [at(review, "commit"), at(merge, "merged_head")];
    return h("div", {}, text(at(review, "by")), " at ", time(at(review, "at")), " ", (!commit || commit !== head) && badge("warn", commit && head ? "of another commit" : "commit unknown"));
  });
}
