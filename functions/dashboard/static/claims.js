// What a host says of who asked, and when, beside what the control plane sealed. It follows receipt/claims.go.

import { at } from "./facts.js";
import { short, word } from "./verdict.js";
import { sameName } from "./verifier/admin.js";

/** @import {Fact} from "./facts.js" */
/** @import {Json} from "./verifier/json.js" */

// How far a host's clock may be from the control plane's before its times are called impossible.
const CLOCK_SKEW = 5 * 60_000;

/** @type {(job: Json, enrolment: Fact) => string} a host may leave its owner out of its records */
export const ownerOf = (job, enrolment) => word(job, "execution.owner") || word(enrolment, "host.owner");

/** @type {(job: Json, name: string) => boolean} */
export const submittedBy = (job, name) => name !== "" && sameName(word(job, "intent.submitted_by"), name);

/**
 * Says what stands behind the submitter's name, as words to follow it.
 * @param {Json} job
 * @param {Fact} enrolment
 */
export function submitter(job, enrolment) {
  const actor = word(enrolment, "host.workflow.actor");
  if (!word(job, "intent.submitted_by")) return "";
  if (submittedBy(job, ownerOf(job, enrolment))) return " (the host's owner)";
  if (actor && submittedBy(job, "gh:" + actor.replace(/^gh:/, ""))) return " (the CI job's actor)";
  return " (a CLAIM, which nothing checked)";
}

/**
 * Marks an approver who had a hand in the job, in words to follow their name.
 * @param {string} approver
 * @param {Json} job
 * @param {string} owner
 */
export function selfApproval(approver, job, owner) {
  const self = [word(job, "intent.submitted_by"), owner].some((who) => who && sameName(approver, "gh:" + who.replace(/^gh:/, "")));
  return self ? " (SELF: the job's submitter or its host's owner)" : "";
}

/**
 * Words each time of the record that can't be true.
 * @param {Json} job
 * @param {Fact} enrolment
 */
export function impossibleTimes(job, enrolment) {
  // A host may enrol again, and a link that came after the record says nothing of when it first did.
  const first = Number(at(enrolment, "seq")) < Number(at(job, "seq")) || at(enrolment, "migrated") === true;
  const [enrolled, sealed] = [first ? word(enrolment, "at") : "", word(job, "sealed_at")].map(Date.parse);
  return [
    ["the job was submitted", word(job, "intent.submitted_at")],
    ["the pull request was opened", word(job, "delivery.opened_at")],
  ].flatMap(([what, when]) => {
    const claim = `the host CLAIMS that ${what} at ${short(when)}`;
    if (Date.parse(when) < enrolled - CLOCK_SKEW) return [`${claim}, which is before it was enrolled`];
    return Date.parse(when) > sealed + CLOCK_SKEW ? [`${claim}, which is after the record was sealed`] : [];
  });
}
