// How a job ended, in the words of the Go package "receipt". Its testdata/summaries.json holds both to them.

import { at, isTurn, listOf } from "./facts.js";

/** @import {Fact} from "./facts.js" */
/** @import {Json} from "./verifier/json.js" */
/** @typedef {"Passed" | "FAILED" | "TESTS CHANGED" | "NO RESULT" | "Recorded"} Ending */
/** @typedef {[Ending, string[]]} Judgement the clauses explain the ending, the cause first */

const SHORT_BYTES = 200;
export const SHORT_ITEMS = 5;

/**
 * Returns a member that is text, or else "".
 * @param {Fact} doc
 * @param {string} path
 */
export function word(doc, path) {
  const value = at(doc, path);
  return typeof value === "string" ? value : "";
}

/**
 * @param {Fact} doc
 * @param {string} path
 */
export const words = (doc, path) => listOf(at(doc, path)).filter((item) => typeof item === "string");

/** @type {(doc: Fact, path: string) => number | undefined} */
export function amount(doc, path) {
  const value = at(doc, path);
  return typeof value === "number" ? value : undefined;
}

/** @param {string} text is cut by its length in UTF-8, as Go cuts it */
export function short(text) {
  const fitting = (/** @type {number} */ bytes) => new TextEncoder().encodeInto(text, new Uint8Array(bytes)).read;
  return fitting(SHORT_BYTES) === text.length ? text : text.slice(0, fitting(SHORT_BYTES - 3)) + "…";
}

/** @type {(prefix: string, doc: Fact, path: string) => string} a member after a prefix, or "" if it is unknown */
export const after = (prefix, doc, path) => word(doc, path) && prefix + short(word(doc, path));

/**
 * Lists the first few of some things.
 * @param {string[]} list
 * @param {number} [count] their number if the list was cut
 */
export function names(list, count = 0) {
  const all = Math.max(count, list.length);
  const shown = list.slice(0, SHORT_ITEMS).map(short);
  return shown.filter(Boolean).join(", ") + (all > shown.length ? ` and ${all - shown.length} more` : "");
}

/** @type {(n: number, noun: string) => string} */
export const several = (n, noun) => `${n} ${noun}${n === 1 ? "" : "s"}`;

/** @param {Json} job */
export const lastStep = (job) =>
  listOf(at(job, "execution.workers"))
    .flatMap((worker) => listOf(at(worker, "steps")))
    .at(-1);

const STEP_ENDINGS = new Map([
  ["fail", "failed"],
  ["error", "ended in an error"],
  ["rejected", "REJECTED the work"],
  ["interrupted", "was interrupted"],
  ["timeout", "ran out of time"],
]);

/** @param {string[]} list */
const lastFirst = (list) => [...list.slice(-1), ...list.slice(0, -1)];

/**
 * @param {Json} job
 * @returns {Judgement}
 */
export function judge(job) {
  let [ending, findings] = isTurn(job) ? turnFindings(job) : guardFindings(job);
  if (!isTurn(job)) findings[0] = attributed(job, findings[0]);
  const others = words(job, "subject.overlaps");
  if (others.length > 0) findings.push(`others were at work in the same work tree: ${names(others)}`);
  const delivery = word(lastStep(job), "phase") === "deliver" && STEP_ENDINGS.get(word(lastStep(job), "outcome"));
  if (delivery) {
    findings.push(`the delivery ${delivery}`);
    if (ending === "Passed") [ending, findings] = ["FAILED", lastFirst(findings)];
  }
  const places = words(job, "subject.untested_work");
  if (places.length > 0) {
    findings.push(`the job left work in ${names(places, amount(job, "subject.untested_work_count"))}, which was NOT tested`);
    if (word(job, "verification.final_outcome") === "not-run" && !stoppedBy(job) && !isTurn(job)) findings = lastFirst(findings);
  }
  const [integrity, policyFailed] = [word(job, "execution.host.integrity"), "the job's policy files FAILED their integrity check"];
  if (integrity === "failed") return ["FAILED", [policyFailed, ...findings]];
  if (integrity === "warn") findings.push(`${policyFailed}, and the host was set only to warn`);
  return [ending, findings];
}

const TURN_ENDINGS = new Map([
  ["interrupted", "it was interrupted"],
  ["failed", "the agent ended it with an error"],
  ["unseen", "the agent reported no end to it, so the tree was taken later"],
]);

/**
 * @param {Json} job
 * @returns {Judgement}
 */
function turnFindings(job) {
  const missed = amount(job, "execution.session.missed_turns") ?? 0;
  const findings = [
    "a turn of an agent's session, in which no test is run",
    word(job, "execution.observed_by") === "hook" ? "the agent's own hooks reported it" : "",
    TURN_ENDINGS.get(word(job, "execution.session.ending")) ?? "",
    missed > 0 ? `${several(missed, "earlier turn")} could NOT be recorded` : "",
  ];
  return ["Recorded", findings.filter(Boolean)];
}

/**
 * @param {Json} job
 * @returns {Judgement}
 */
function guardFindings(job) {
  const [outcome, last] = [word(job, "verification.final_outcome"), lastStep(job)];
  const tests = word(last, "phase") === "suite" ? "the reviewed tests" : "the test suite";
  switch (outcome) {
    case "pass":
      return passFindings(job);
    case "fail":
      return ["FAILED", [`the test suite failed ${onTree(job)}`]];
    case "error":
      return ["NO RESULT", ["the test suite could not be run"]];
    case "not-run": {
      if (!stoppedBy(job)) return ["NO RESULT", ["the job ended before the test suite ran"]];
      const cutShort = ["interrupted", "timeout"].includes(word(last, "outcome"));
      return [cutShort ? "NO RESULT" : "FAILED", [`${stoppedBy(job)}, so the test suite did not run`]];
    }
    case "interrupted":
      return ["NO RESULT", [`the job was interrupted before ${tests} gave a result`]];
    case "timeout":
      return ["NO RESULT", [`time ran out before ${tests} gave a result`]];
    case "":
      return ["NO RESULT", ["the outcome of the test suite is unknown"]];
  }
  return ["NO RESULT", [`the test suite ended as "${short(outcome)}", which is not a pass`]];
}

/**
 * @param {Json} job
 * @returns {Judgement}
 */
function passFindings(job) {
  const suite = word(job, "verification.suite");
  if (suite === "unchanged") return ["Passed", [`the reviewed tests passed ${onTree(job)}`]];
  if (suite === "held") return ["Passed", [`the test suite passed ${onTree(job)}, and the reviewed tests also passed`]];
  if (suite !== "changed") return ["Passed", [`the test suite passed ${onTree(job)}`, "whether the tests were changed was not checked"]];
  const [files, touched] = [words(job, "verification.suite_files"), words(job, "subject.files_touched")];
  // The tests may have been changed before the job began.
  const who = files.some((file) => touched.includes(file)) ? "the job changed" : "this tree changes";
  const named = files.length > 0 ? `: ${names(files, amount(job, "verification.suite_files_count"))}` : "";
  return ["TESTS CHANGED", [`${who} the tests, and the reviewed ones did not pass`, `the guard passed with the changed ones${named}`]];
}

/** @param {Json} job */
const onTree = (job) => (word(job, "subject.head_tree") ? "on this tree" : "on a tree that the record doesn't name");

/**
 * Says whose word a clause is, unless the host saw it happen.
 * @param {Json} job
 * @param {string} clause
 */
function attributed(job, clause) {
  const observer = word(job, "execution.observed_by");
  if (observer === "run") return clause;
  if (observer === "attest") return `another harness reported that ${clause}; the host did not watch it`;
  return `the record says that ${clause}; who observed it is unknown`;
}

/** @param {Json} job says how the agent or the critic ended it, or is "" if neither did */
function stoppedBy(job) {
  const [phase, how] = [word(lastStep(job), "phase"), STEP_ENDINGS.get(word(lastStep(job), "outcome"))];
  return how && (phase === "actor" || phase === "critic") ? `the ${phase === "actor" ? "agent" : phase} ${how}` : "";
}
