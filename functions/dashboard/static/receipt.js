// The receipt: how the job ended and what the check found, with the rest behind a disclosure.

import { ownerOf, submitter } from "./claims.js";
import { h } from "./dom.js";
import { at, badge, code, count, dollars, link, listOf, number, state, text, time, total, unknown } from "./facts.js";
import { enrolled, revoked } from "./standing.js";
import { hostOutcome, sessionOf, statLines, summarise, trailOf } from "./summary.js";

/** @import {Result} from "./check.js" */
/** @import {Child} from "./dom.js" */
/** @import {Fact} from "./facts.js" */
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
const MOST_LISTED = 200;

/**
 * @param {Result} result
 * @param {Sources} [sources]
 */
export function receipt(result, sources = { keys: "" }) {
  const { verdict } = result;
  const [mark, title] = STATES[result.state];
  const job = verdict && loneJob(verdict);
  const doubted = (!job && verdict?.inDoubt.length) || 0;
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
  const parts = [particulars(job, enrolment), proof, merges(verdict), timeline(job), files(job), host(job, enrolment)];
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
  const tone = verdict === "Passed" && checked !== "verified" ? "plain" : TONES[verdict];
  const cells = [...rows, ...standing(file)].flatMap(({ label, text }) => [
    label && h("dt", {}, label),
    h("dd", { class: label === "Caution" ? "caution" : label === "Task" ? "task" : !label || label === "Guard" ? "literal" : "" }, text),
  ]);
  return h(
    "section",
    { class: `part brief ${tone}` },
    h("h3", {}, h("strong", {}, claimed ? "Only a claim" : verdict, QUALIFIERS[checked], ":"), " ", findings[0]),
    findings.slice(1).map((finding) => h("p", {}, finding)),
    h("dl", {}, cells),
  );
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
function inDoubt({ inDoubt }) {
  const listed = inDoubt.slice(0, MOST_LISTED);
  return section(
    "In doubt",
    [...new Set(listed.map(({ doubt }) => doubt))].flatMap((link) => {
      const own = listed.filter(({ doubt }) => doubt === link).map(({ record }) => record);
      const items = own.map(({ doc, seq, id }) => h("span", {}, code(doc.job_id ?? id), ` at seq ${seq}`));
      return [h("p", {}, `Each of these, because ${revoked(link)}.`), folded(count(own.length, "record"), items)];
    }),
    inDoubt.length > listed.length && h("p", {}, `And ${number(inDoubt.length - listed.length)} more.`),
  );
}

/** @param {Verdict} verdict */
function covered({ kind, records, included, checkpoint }) {
  const [{ org, seq }, one] = [records[0], kind === "bundle" || records.length === 1];
  const what = one ? "the record's hash" : `the hashes and links of ${count(records.length, "record")}`;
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
  const span = one ? seq : `${seq} to ${seq + records.length - 1}`;
  return `This browser recomputed ${what} and checked the signatures, for seq ${span} of org ${org}. ${reach}`;
}

/** @type {Map<unknown, string>} */
const INTEGRITY = new Map([
  ["ok", "The policy files passed their check."],
  ["warn", "The policy files failed their check, and the host was set only to warn."],
  ["failed", "The policy files, which instruct the agent, failed their check."],
  ["unconfigured", "The host watches no policy files."],
]);

/**
 * @param {string} title
 * @param {...(Child | Child[])} content
 */
const section = (title, ...content) => h("section", { class: "part" }, h("h3", {}, title), ...content);

/** @param {Record<string, Child | Child[]>} rows */
const facts = (rows) =>
  h(
    "dl",
    {},
    Object.entries(rows).flatMap(([name, value]) => (value ? [h("dt", {}, name), h("dd", {}, value)] : [])),
  );

/**
 * @param {Json} job
 * @param {Fact} enrolment
 */
function particulars(job, enrolment) {
  const duration = at(job, "verification.duration_ms");
  return section(
    "Job",
    h("p", { class: "prose" }, text(at(job, "intent.task"))),
    facts({
      Job: code(at(job, "job_id")),
      Guard: code(at(job, "verification.test_cmd")),
      "Guard's hash": at(job, "verification.test_cmd_hash") !== undefined && code(at(job, "verification.test_cmd_hash")),
      Outcome: [state(at(job, "verification.final_outcome")), ", suite ", text(at(job, "verification.suite"))],
      "Suite files": paths(job, "verification.suite_files"),
      "Observed by": text(at(job, "execution.observed_by")),
      Agent: [text(at(job, "execution.agent.name")), ", version ", text(at(job, "execution.agent.version"))],
      Session: sessionOf(at(job, "execution.session")),
      Trail: at(job, "execution.trail") !== undefined && [trailOf(at(job, "execution.trail")), ", ", code(at(job, "execution.trail.hash"))],
      "Ran in": [
        text(at(job, "verification.checkout")),
        " checkout, folder ",
        code(at(job, "verification.dir")),
        ", for ",
        typeof duration === "number" ? `${number(duration / 1000)} s` : unknown(),
      ],
      Repository: [text(at(job, "subject.repo")), " at ", text(at(job, "subject.ref"))],
      Commit: code(at(job, "subject.head_commit")),
      Tree: code(at(job, "subject.head_tree")),
      "Base tree": code(at(job, "subject.base_tree")),
      Reviewed: [code(at(job, "subject.reviewed_commit")), ", policy ref ", text(at(job, "subject.policy_ref"))],
      Patch: code(at(job, "subject.patch")),
      "Policy edits": paths(job, "subject.policy_edits"),
      Overlaps: paths(job, "subject.overlaps"),
      "Earlier files": paths(job, "subject.earlier_files"),
      "Ignored files": paths(job, "subject.ignored_touched"),
      "Not tested": paths(job, "subject.untested_work"),
      Submitted: [
        "by ",
        text(at(job, "intent.submitted_by")),
        submitter(job, enrolment),
        ", from ",
        text(at(job, "intent.source")),
        ", at ",
        time(at(job, "intent.submitted_at")),
      ],
      Plan: text(at(job, "governing_spec.plan_summary")),
      "Pull request": link(at(job, "delivery.pr_url")),
      Cost: total([job], "cost_usd", dollars),
      Tokens: [total([job], "input_tokens", number), " in, ", total([job], "output_tokens", number), " out"],
    }),
  );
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

/** @type {Map<unknown, string>} */
const PHASES = new Map([
  ["test", "guard"],
  ["suite", "guard, with the reviewed tests"],
]);

/** @param {Json} job */
function timeline(job) {
  const workers = listOf(at(job, "execution.workers"));
  return section(
    "Timeline",
    workers.length === 0 && h("p", {}, at(job, "execution.workers") ? "No worker ran." : unknown()),
    workers.flatMap((worker) => [
      h(
        "p",
        { class: "quiet" },
        "Worker ",
        text(at(worker, "worker_id")),
        ": actor ",
        text(at(worker, "actor_model")),
        ", critic ",
        text(at(worker, "critic_model")),
        ", provider ",
        text(at(worker, "provider")),
      ),
      at(worker, "steps") === undefined
        ? h("p", {}, "Steps ", unknown())
        : h(
            "ol",
            { class: "timeline" },
            listOf(at(worker, "steps")).map((step) =>
              h(
                "li",
                {},
                h("span", { class: "quiet" }, "Round ", text(at(step, "step"))),
                h("strong", {}, PHASES.get(at(step, "phase")) ?? text(at(step, "phase"))),
                state(at(step, "outcome")),
                at(step, "reasons") !== undefined && h("blockquote", {}, text(at(step, "reasons"))),
              ),
            ),
          ),
    ]),
  );
}

/**
 * @param {string} summary
 * @param {Child[]} items
 */
const folded = (summary, items) =>
  h(
    "details",
    { open: items.length <= 8 },
    h("summary", {}, summary),
    h(
      "ul",
      { class: "files" },
      items.map((item) => h("li", {}, item)),
    ),
  );

/** @param {Json} job */
function files(job) {
  const [listed, all] = [listOf(at(job, "subject.files_touched")), at(job, "subject.files_touched_count")];
  const summary =
    typeof all !== "number"
      ? `${number(listed.length)} listed, of an unknown number`
      : count(all, "file") + (all > listed.length ? `, of which the record lists ${number(listed.length)}` : "");
  const changes = listOf(at(job, "subject.changes"));
  const described = new Set(changes.map((change) => at(change, "path")));
  const items = [
    ...statLines(changes).map((line, i) => h("div", {}, h("code", { class: "literal" }, line), ids(changes[i]))),
    ...listed.filter((path) => !described.has(path)).map(code),
  ];
  return section("Files touched", items.length ? folded(summary, items) : h("p", {}, typeof all === "number" ? summary : unknown()));
}

/** @param {Json} change */
const ids = (change) =>
  h(
    "div",
    { class: "quiet" },
    ["old_blob", "blob", "patch"].flatMap((id) => (at(change, id) ? [` ${id.replace("_", " ")} `, code(at(change, id))] : [])),
    at(change, "uncertain") === true && " Someone else may have made this change.",
  );

/**
 * @param {Json} job
 * @param {string} member a list of names
 */
function paths(job, member) {
  const [listed, all] = [listOf(at(job, member)), at(job, `${member}_count`)];
  const of = typeof all === "number" && all > listed.length ? ` of ${number(all)}` : "";
  return listed.length > 0 && folded(`${number(listed.length)}${of} listed`, listed.map(code));
}

/**
 * @param {Json} job
 * @param {Fact} enrolment
 */
function host(job, enrolment) {
  const [integrity, policy] = [at(job, "execution.host.integrity"), listOf(at(job, "execution.host.policy"))];
  const hosts = listOf(at(job, "execution.sandbox.hosts"));
  return section(
    "Host",
    facts({
      Daemon: [
        code(at(job, "execution.daemon_id")),
        ", mode ",
        text(at(job, "execution.mode")),
        ", fleet ",
        text(at(job, "execution.fleet_id")),
      ],
      Owner: ownerOf(job, enrolment) || unknown(),
      Integrity: [state(integrity), " ", INTEGRITY.get(integrity)],
      Sandbox: [
        text(at(job, "execution.sandbox.runtime")),
        ", network ",
        text(at(job, "execution.sandbox.network")),
        hosts.length > 0 &&
          folded(
            `${count(hosts.length, "host")} asked for`,
            hosts.map((host) =>
              h("span", {}, hostOutcome(host), " ", code(at(host, "host")), ", connections: ", text(at(host, "connections"))),
            ),
          ),
      ],
      Policy: [
        code(at(job, "execution.host.policy_hash")),
        policy.length > 0 &&
          folded(
            `${count(policy.length, "file")} listed`,
            policy.map((file) => code(at(file, "path"))),
          ),
      ],
      "Audit log": ["seq ", text(at(job, "execution.host.audit_seq")), ", head ", code(at(job, "execution.host.audit_head"))],
    }),
  );
}

/** @param {Verdict} verdict */
function merges({ kind, records: [, ...links] }) {
  if (links.length === 0)
    return section(
      "Merge",
      h(
        "p",
        { class: "quiet" },
        kind === "bundle" ? "The bundle holds no merge of this job." : "A record alone doesn't tell; its bundle holds any merge.",
      ),
    );
  return section(
    "Merge",
    links.flatMap(({ doc, seq }) => {
      const matches = at(doc, "head_matches");
      return [
        h(
          "p",
          { class: "outcome" },
          matches === true
            ? [badge("good", "merged"), " This job was merged."]
            : matches === false
              ? [badge("warn", "changed"), " Somebody pushed after this job, so what was merged is not its work alone."]
              : [badge("warn", "unknown"), " The pull request was merged. Whether it held this job's work is unknown."],
        ),
        facts({
          "Pull request": [link(at(doc, "pr_url")), " into ", text(at(doc, "base_ref"))],
          "Merged by": [text(at(doc, "approved_by")), " at ", time(at(doc, "merged_at"))],
          "Approved by": approvals(doc),
          "Merge commit": code(at(doc, "merge_commit")),
          Link: `seq ${seq}, as a holder of the org's webhook secret reported it`,
        }),
      ];
    }),
  );
}

/** @param {Json} merge */
function approvals(merge) {
  const reviews = at(merge, "reviews");
  if (!Array.isArray(reviews)) return unknown();
  return reviews.length === 0
    ? "nobody"
    : reviews.map((review) => {
        const [commit, head] = [at(review, "commit"), at(merge, "merged_head")];
        return h(
          "div",
          {},
          text(at(review, "by")),
          " at ",
          time(at(review, "at")),
          " ",
          (!commit || commit !== head) && badge("warn", commit && head ? "of another commit" : "commit unknown"),
        );
      });
}
