// The whole receipt's sections on what a job's record says.

import { ownerOf, submitter } from "./claims.js";
import { h } from "./dom.js";
import { at, badge, code, count, dollars, link, listOf, number, state, text, time, total, unknown } from "./facts.js";
import { facts, folded, section } from "./parts.js";
import { hostOutcome, sessionOf, statLines, trailOf } from "./summary.js";
import { amount } from "./verdict.js";

/** @import {Fact} from "./facts.js" */
/** @import {Json} from "./verifier/json.js" */

/**
 * @param {Json} job
 * @param {Fact} enrolment
 */
export function particulars(job, enrolment) {
  const duration = at(job, "verification.duration_ms");
  return section(
    "Job",
    h("p", { class: "prose" }, text(at(job, "intent.task"))),
    facts({
      Job: code(at(job, "job_id")),
      Guard: code(at(job, "verification.test_cmd")),
      "Guard's hash": at(job, "verification.test_cmd_hash") !== undefined && code(at(job, "verification.test_cmd_hash")),
      Outcome: state(at(job, "verification.final_outcome")),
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

/** @type {Map<unknown, string>} */
const PHASES = new Map([
  ["test", "guard"],
  ["suite", "guard, with the reviewed tests"],
]);

/** @param {Json} job */
export function timeline(job) {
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

/** @type {Map<Fact, string>} */
const SUITES = new Map([
  ["unchanged", "unchanged: none of its files differs from the reviewed commit"],
  ["held", "held: some of its files differ, and the guard also passed with the reviewed ones"],
  ["changed", "CHANGED: some of its files differ, and the guard did not pass with the reviewed ones"],
]);

/** @param {Json} job gives "" if its suite was not checked */
export const suiteState = (job) => SUITES.get(at(job, "verification.suite")) ?? "";

/** @param {Json} job */
export const suiteCheck = (job) =>
  section(
    "Suite check",
    facts({
      Suite: suiteState(job) || text(at(job, "verification.suite")),
      Reviewed: [code(at(job, "subject.reviewed_commit")), ", policy ref ", text(at(job, "subject.policy_ref"))],
      "Files that differ": paths(job, "verification.suite_files"),
    }),
  );

/** @param {Json} job */
export function hostsContacted(job) {
  const hosts = at(job, "execution.sandbox.hosts");
  const items = listOf(hosts).map((host) => [
    badge(hostOutcome(host) === "refused" ? "warn" : "plain", hostOutcome(host)),
    " ",
    code(at(host, "host")),
    ", connections: ",
    text(at(host, "connections")),
  ]);
  const all = Math.max(items.length, amount(job, "execution.sandbox.hosts_count") ?? 0);
  const summary = count(all, "host") + (all > items.length ? `, of which the record lists ${number(items.length)}` : "");
  return section("Hosts contacted", items.length > 0 ? folded(summary, items) : h("p", {}, hosts ? summary : unknown()));
}

/** @param {Json} job */
export function files(job) {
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

/** @type {Map<unknown, string>} */
const INTEGRITY = new Map([
  ["ok", "The policy files passed their check."],
  ["warn", "The policy files failed their check, and the host was set only to warn."],
  ["failed", "The policy files, which instruct the agent, failed their check."],
  ["unconfigured", "The host watches no policy files."],
]);

/**
 * @param {Json} job
 * @param {Fact} enrolment
 */
export function host(job, enrolment) {
  const [integrity, policy] = [at(job, "execution.host.integrity"), listOf(at(job, "execution.host.policy"))];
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
      Sandbox: [text(at(job, "execution.sandbox.runtime")), ", network ", text(at(job, "execution.sandbox.network"))],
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
