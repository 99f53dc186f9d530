// The short receipt, in the words of the Go package "receipt". Its testdata/summaries.json holds both to them.

import { impossibleTimes, ownerOf, selfApproval, submittedBy, submitter } from "./claims.js";
import { at, isTurn, listOf } from "./facts.js";
import { SHORT_ITEMS, after, amount, judge, lastStep, names, several, short, word, words } from "./verdict.js";

/** @import {Fact} from "./facts.js" */
/** @import {Json} from "./verifier/json.js" */
/** @typedef {[label: string, text: string]} Row one with no label goes on from the one before */

/**
 * Words a job's record and its merges, leaving out what is unknown.
 * @param {Json} job
 * @param {Json[]} merges
 * @param {Fact} enrolment its host's
 */
export function summarise(job, merges, enrolment) {
  const [verdict, clauses] = judge(job);
  const findings = clauses.map((clause, i) => (i === 0 ? clause : clause[0].toUpperCase() + clause.slice(1)) + ".");
  if (verdict === "Passed" && !isTestOnly(job)) findings[findings.length - 1] += " Tests can't show that the task was done.";
  const [last, subject] = [lastStep(job), at(job, "subject")];
  const commit = shortId("commit ", subject, "head_commit");
  const owner = ownerOf(job, enrolment);
  /** @type {Row[]} */
  const rows = [
    ["Task", hasTaskDigest(job) ? "kept on the host; the record has its digest" : short(oneLine(word(job, "intent.task")))],
    ["Submitted", after("by ", job, "intent.submitted_by") + submitter(job, enrolment)],
    ["Host owner", submittedBy(job, owner) ? "" : short(owner)],
    ["Agent", agentOf(job)],
    ["Session", sessionOf(at(job, "execution.session"))],
    ["Objection", word(last, "outcome") === "rejected" ? short(oneLine(word(last, "reasons"))) : ""],
    ["Repository", joined(after("", subject, "repo"), after("ref ", subject, "ref"), commit, shortId("tree ", subject, "head_tree"))],
    ...(isTestOnly(job) ? [] : diffstat(subject)),
    ["Uncertain", uncertain(subject)],
    ["Policy", counted(subject, "policy_edits", "of instructions or settings, edited")],
    ["Earlier", isTurn(job) ? "" : counted(subject, "earlier_files", "differed from the reviewed commit before the job")],
    ["Ignored", counted(subject, "ignored_touched", "that git ignores, written or removed")],
    ["Branches", branches(subject)],
    ["Guard", guardOf(at(job, "verification"))],
    ["Trail", trailOf(at(job, "execution.trail"))],
    ...network(at(job, "execution.sandbox")),
    ...[...cautions(job), ...impossibleTimes(job, enrolment)].map((caution) => row("Caution", caution)),
    ["Pull request", merges.length === 0 ? after("", job, "delivery.pr_url") : ""],
    ...merges.flatMap((merge) => mergeRows(merge, job, owner)),
  ];
  return { verdict, findings, rows: rows.filter(([, text]) => text).map(([label, text]) => ({ label, text })) };
}

/** @type {(label: string, text: string) => Row} */
const row = (label, text) => [label, text];

/** @type {typeof after} */
const shortId = (prefix, doc, path) => word(doc, path) && prefix + word(doc, path).slice(0, 12);

/** @param {...string} parts */
const joined = (...parts) => parts.filter(Boolean).join(", ");

/** @param {string} text */
export const oneLine = (text) => text.split(/[ \t\r\n]+/).filter(Boolean).join(" ");

/** @param {number} n */
const files = (n) => several(n, "file");

/** @param {Json} job no agent ran, as under `countersign test` */
export function isTestOnly(job) {
  const workers = at(job, "execution.workers");
  return Array.isArray(workers) && workers.length === 0 && word(job, "execution.observed_by") === "run";
}

/** @param {Json} job */
function agentOf(job) {
  if (isTestOnly(job)) return "none: this is a test of the tree, and says nothing of who wrote it";
  const [name, workers] = [after("", job, "execution.agent.name"), listOf(at(job, "execution.workers"))];
  const models = [...new Set(workers.map((worker) => word(worker, "actor_model")).filter(Boolean))];
  const rounds = amount(lastStep(job), "step") ?? 0;
  const version = name && after(" ", job, "execution.agent.version");
  return joined(name + version, names(models), rounds > 1 ? `${rounds} rounds` : "", tokensOf(job), costOf(workers));
}

/** @param {Json} job */
const hasTaskDigest = (job) => /^hmac-sha256:[0-9a-f]{64}$/.test(word(job, "intent.task"));

/** @param {Json} job is named in a list by its task or, if the record doesn't hold the text, by its agent, branch and files */
export function title(job) {
  const task = word(job, "intent.task");
  if (!isTurn(job) || (task && !hasTaskDigest(job))) return task || "unknown";
  const [touched, all] = [words(job, "subject.files_touched"), amount(job, "subject.files_touched_count")];
  const who = (word(job, "execution.agent.name") || "an agent") + after(" on ", job, "subject.ref");
  if (touched.length > 0) return `${who}: ${names(touched, all)}`;
  return `${who}: ${all === undefined ? "changes unknown" : all === 0 ? "no change" : files(all)}`;
}

/** @param {Fact} session */
export function sessionOf(session) {
  const [turn, quiet, cost] = [amount(session, "turn"), amount(session, "quiet_turns") ?? 0, costOf([session ?? {}])];
  return joined(
    after("", session, "id"),
    turn === undefined ? "" : `turn ${turn}`,
    quiet > 0 ? `with ${several(quiet, "turn")} that changed nothing` : "",
    at(session, "last") === true ? "then the agent quit" : "",
    cost && `${cost} for the whole session`,
  );
}

/** @param {Json} job only a turn shows them, since it has no cost of its own */
function tokensOf(job) {
  const [input, output] = ["input_tokens", "output_tokens"].map((member) => amount(listOf(at(job, "execution.workers"))[0], member));
  return isTurn(job) && input !== undefined && output !== undefined ? `${input} tokens in and ${output} out` : "";
}

/** @param {Fact} trail */
export function trailOf(trail) {
  const [calls, refused] = [amount(trail, "calls"), amount(trail, "refused") ?? 0];
  return calls === undefined ? "" : joined(several(calls, "tool call"), refused > 0 ? `${refused} refused` : "");
}

/** @param {Json[]} workers */
function costOf(workers) {
  const costs = workers.flatMap((worker) => amount(worker, "cost_usd") ?? []);
  if (costs.length === 0) return "";
  const sum = costs.reduce((a, b) => a + b);
  const dollars = "$" + (Math.round(sum * 100) / 100).toFixed(2);
  if (costs.length < workers.length) return `at least ${dollars}`;
  return sum > 0 && sum < 0.01 ? "under $0.01" : dollars;
}

/** @param {Fact} subject */
function diffstat(subject) {
  if (word(subject, "base_tree") && word(subject, "base_tree") === word(subject, "head_tree"))
    return [row("Changes", "none: the job wrote nothing in this tree")];
  const [changes, touched] = [listOf(at(subject, "changes")), words(subject, "files_touched")];
  const stated = amount(subject, "files_touched_count");
  const all = Math.max(changes.length, touched.length, stated ?? 0);
  if (all === 0) return stated === undefined ? [] : [row("Changes", "none of the job's own")];
  const lines = changes.length > 0 ? statLines(changes.slice(0, SHORT_ITEMS)) : touched.slice(0, SHORT_ITEMS);
  const whole = stated !== undefined && changes.length === all;
  return [
    row("Changes", joined((stated === undefined ? "at least " : "") + files(all), lineTotals(changes, whole))),
    ...lines.map((line) => row("", short(line))),
    row("", all > lines.length && lines.length > 0 ? `and ${all - lines.length} more` : ""),
  ];
}

const LETTERS = new Map([
  ["added", "A"],
  ["modified", "M"],
  ["deleted", "D"],
]);

/** @param {Json[]} changes each path comes last, so that no name can pass for a count */
export function statLines(changes) {
  const stats = changes.map((change) => {
    const [added, deleted] = [amount(change, "added"), amount(change, "deleted")];
    return (LETTERS.get(word(change, "status")) ?? "") + (added === undefined || deleted === undefined ? "" : ` +${added} -${deleted}`);
  });
  const width = Math.max(...stats.map((stat) => stat.length));
  // at() takes a file that is named "unknown" for a missing fact.
  return changes.map((change, i) => `${stats[i].padEnd(width)}  ${word(change, "path") || "unknown"}`);
}

/**
 * @param {Json[]} changes
 * @param {boolean} whole
 */
function lineTotals(changes, whole) {
  const [added, deleted] = ["added", "deleted"].map((member) => changes.map((c) => amount(c, member) ?? 0).reduce((a, b) => a + b, 0));
  return added + deleted === 0 ? "" : `${whole ? "" : "at least "}+${added} -${deleted}`;
}

/**
 * Says something of a number of files, and names the first few.
 * @param {Fact} doc
 * @param {string} member a list, which may have a count beside it
 * @param {string} what
 */
function counted(doc, member, what) {
  const listed = words(doc, member);
  const all = Math.max(listed.length, amount(doc, `${member}_count`) ?? 0);
  return all === 0 ? "" : `${files(all)} ${what}${listed.length ? `: ${names(listed, all)}` : ""}`;
}

/** @param {Fact} subject */
function uncertain(subject) {
  const changes = listOf(at(subject, "changes")).filter((change) => at(change, "uncertain") === true);
  return counted({ paths: changes.map((change) => word(change, "path") || "unknown") }, "paths", "that someone else may have changed");
}

/** @param {Fact} subject */
function branches(subject) {
  const listed = listOf(at(subject, "branches_touched")).map((b) => `${word(b, "was").slice(0, 12)} restores ${at(b, "name")}`);
  const all = Math.max(listed.length, amount(subject, "branches_touched_count") ?? 0);
  return all === 0 ? "" : `${all} moved or removed${listed.length ? `: ${names(listed, all)}` : ""}`;
}

/** @param {Fact} verification */
function guardOf(verification) {
  const [command, dir] = [after("", verification, "test_cmd"), word(verification, "dir") || "."];
  return command && dir !== "." ? `${command} (in ${short(dir)})` : command;
}

/** @param {Fact} sandbox a refusal is no caution: clean jobs have them too */
function network(sandbox) {
  const hosts = listOf(at(sandbox, "hosts"));
  const lines = ["allowed", "refused"].map((outcome) => {
    const listed = hosts.filter((host) => hostOutcome(host) === outcome).map((host) => word(host, "host") || "unknown");
    return listed.length > 0 ? `${outcome} ${names(listed)}` : "";
  });
  const more = (amount(sandbox, "hosts_count") ?? 0) - hosts.length;
  if (more > 0) lines.push(`and ${more} more that the record doesn't name`);
  return lines.filter(Boolean).map((line, i) => row(i === 0 ? "Network" : "", line));
}

/** @param {Json} host */
export const hostOutcome = (host) => (at(host, "allowed") === false ? "refused" : "allowed");

/** @param {Json} job the conditions that make its verdict worth less */
function cautions(job) {
  const [checkout, reviewed] = [word(job, "verification.checkout"), shortId("commit ", job, "subject.reviewed_commit")];
  const list = [];
  if (word(job, "execution.sandbox.runtime") === "none" || word(job, "execution.observed_by") === "hook") {
    list.push(`no sandbox: the signing key was within the ${isTestOnly(job) ? "guard" : "agent"}'s reach`);
    if (checkout === "clean" && word(job, "execution.observed_by") === "run")
      list.push("the clean checkout stood at a temporary path, with the work tree in the guard's sight");
  } else if (word(job, "execution.sandbox.network") === "allow") {
    list.push("open network: the job could reach any host, and none is on record");
  }
  if (checkout === "work-tree") list.push("the guard ran in place, so ignored files could have swayed it");
  if (word(job, "subject.policy_ref") === "HEAD" && reviewed && !isTurn(job))
    list.push(`${reviewed} vouched for itself: nothing shows that anybody reviewed it`);
  if (!word(job, "execution.host.integrity")) list.push("no check of the policy files after the job is on record");
  return list;
}

/** @param {Json} merge */
function mergeFinding(merge) {
  const matches = at(merge, "head_matches");
  if (matches === true) return "this job was merged";
  if (matches === false) return "the pull request was merged, but its last commit is NOT this job's";
  return "the pull request was merged; whether its last commit is this job's is unknown";
}

/**
 * @param {Json} merge
 * @param {Json} job
 * @param {string} owner
 */
function mergeRows(merge, job, owner) {
  const [reviews, head] = [at(merge, "reviews"), word(merge, "merged_head")];
  const approvers = listOf(reviews).map((review) => {
    const [login, commit] = [word(review, "by"), word(review, "commit")];
    const by = short(login || "unknown") + selfApproval(login, job, owner);
    if (!commit || !head) return `${by} (whether of the last commit is unknown)`;
    return commit === head ? by : `${by} (STALE: not of the last commit)`;
  });
  return [
    row("Merge", joined(mergeFinding(merge), after("by ", merge, "approved_by"), after("in ", merge, "pr_url"))),
    row("Caution", at(merge, "record_signature") ? "" : "this link is UNSIGNED, so nothing shows that it is genuine"),
    row("Approved by", Array.isArray(reviews) ? joined(...approvers) || "nobody" : ""),
  ];
}
