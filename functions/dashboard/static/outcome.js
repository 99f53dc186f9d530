// A job's outcome and cause, by the rule of the Go package "record". Its testdata/results.json holds both to it.

import { at, badge, isTurn, listOf } from "./facts.js";
import { lastStep, word } from "./verdict.js";

/** @import {Json} from "./verifier/json.js" */

const CAUSES = {
  integrity: "integrity failed",
  "integrity-warn": "integrity warning",
  agent: "agent crashed",
  critic: "critic rejected",
  "critic-error": "critic crashed",
  guard: "guard failed",
  "guard-error": "guard couldn't run",
  delivery: "delivery failed",
  timeout: "timed out",
  interrupted: "interrupted",
  unfinished: "ended before its guard",
  other: "did not pass",
};

/** @typedef {keyof typeof CAUSES | ""} Cause */

/** @param {Json} job */
export function resultOf(job) {
  const cause = failure(job);
  const reported = word(job, "execution.observed_by") !== "run";
  if (cause) return { outcome: cause === "integrity" ? "refused" : "failed", cause, reported };
  if (isTurn(job) || word(job, "verification.final_outcome") !== "pass") return { outcome: "untested", cause, reported };
  return { outcome: word(job, "verification.suite") === "changed" ? "suite-changed" : "passed", cause, reported };
}

/**
 * @param {Json} job
 * @returns {Cause} the weightiest
 */
function failure(job) {
  const [guard, integrity] = [word(job, "verification.final_outcome"), word(job, "execution.host.integrity")];
  const stopped = stepFailure(job);
  if (integrity === "failed") return "integrity";
  if (guard === "fail") return "guard";
  if (guard === "error") return "guard-error";
  if (guard === "timeout") return "timeout";
  // A person who stops a turn is steering the agent.
  if (guard === "interrupted" && !isTurn(job)) return "interrupted";
  if (rejected(job)) return "critic";
  if (isTurn(job) && word(job, "execution.session.ending") === "failed") return "agent";
  if (!isTurn(job) && stopped && (guard !== "pass" || stopped === "delivery")) return stopped;
  const wasToBeGuarded = !isTurn(job) && word(job, "execution.observed_by") === "run" && word(job, "verification.test_cmd");
  if (guard === "not-run" && wasToBeGuarded) return "unfinished";
  if (!["pass", "not-run", "interrupted", ""].includes(guard)) return "other";
  return integrity === "warn" ? "integrity-warn" : "";
}

/** @param {Json} job has a worker whose critic's last word was no */
const rejected = (job) =>
  listOf(at(job, "execution.workers")).some((worker) => {
    const reviews = listOf(at(worker, "steps")).filter((step) => word(step, "phase") === "critic");
    return reviews.map((step) => word(step, "outcome")).findLast((said) => said === "rejected" || said === "approved") === "rejected";
  });

/**
 * @param {Json} job
 * @returns {Cause}
 */
function stepFailure(job) {
  const [phase, outcome] = [word(lastStep(job), "phase"), word(lastStep(job), "outcome")];
  if (!["fail", "error", "rejected", "interrupted", "timeout"].includes(outcome)) return "";
  if (phase === "deliver") return "delivery";
  if (outcome === "timeout" || outcome === "interrupted") return outcome;
  if (phase === "actor") return "agent";
  return phase === "critic" ? "critic-error" : "other";
}

/** @param {Json} job gives "" unless it failed */
export function causeOf(job) {
  const cause = failure(job);
  return cause && CAUSES[cause];
}

/**
 * Only a pass that the host watched is green.
 * @param {Json} job
 * @param {boolean} [sound] its record's signatures hold, and no revocation covers it
 */
export function outcomeBadge(job, sound = true) {
  const { outcome, cause, reported } = resultOf(job);
  if (cause) return badge("bad", causeOf(job));
  if (outcome === "suite-changed") return badge("warn", "tests changed");
  if (outcome === "untested") return badge("plain", isTurn(job) ? `turn ${at(job, "execution.session.turn") ?? "unknown"}` : "untested");
  return reported ? badge("plain", "reported pass") : badge(sound ? "good" : "plain", "passed");
}
