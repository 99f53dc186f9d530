// Turns the verifier's answer into one of the states that a reader sees.

import { ApiError, get, publishedKeys } from "./api.js";
import { messageOf } from "./dom.js";
import { revoked } from "./standing.js";
import { Failure, verify } from "./verifier/verify.js";

/** @import {Key} from "./verifier/keys.js" */
/** @import {Options, Verdict} from "./verifier/verify.js" */

// The API has one code for all that is unavailable. A Go test holds these words to its message.
const UNSEALED = /may cover this job is not sealed yet/;

/**
 * @typedef {object} Result
 * @property {"verified" | "doubted" | "pending" | "unsigned" | "failed" | "unchecked"} state
 * @property {string} [why] unless it is verified
 * @property {Verdict} [verdict] only when the signatures that are there hold
 */

/**
 * @param {Uint8Array} bytes
 * @param {Options} options
 * @returns {Promise<Result>}
 */
export const check = (bytes, options) => verify(bytes, { ...options, allowUnsigned: true, allowDoubt: true }).then(accepted, refused);

/**
 * @param {Verdict} verdict
 * @returns {Result}
 */
export function accepted(verdict) {
  if (verdict.job?.doubt) return { state: "doubted", verdict, why: `It fails the rule host-revoked: ${revoked(verdict.job.doubt)}.` };
  if (verdict.uncovered > 0)
    return { state: "unsigned", verdict, why: "No signature of the control plane covers it, so anybody could have written it." };
  return { state: "verified", verdict };
}

/**
 * @param {unknown} error
 * @returns {Result}
 */
function refused(error) {
  if (!(error instanceof Failure)) return { state: "unchecked", why: `Nothing was checked: ${messageOf(error)}.` };
  if (error.rule === "not-a-record")
    return { state: "unchecked", why: `Nothing was checked, because the file holds no record: ${error.message}.` };
  const what = error.recordId ? `Record ${error.recordId.slice(0, 160)}` : "The file";
  return { state: error.rule === "unknown-key" ? "unchecked" : "failed", why: `${what} fails the rule ${error.rule}: ${error.message}.` };
}

/**
 * Fetches and checks a job. It is verified only with a proof that it is in the chain.
 * @param {string} org
 * @param {string} job
 * @param {Key[]} [known] the published keys, if they were just fetched
 * @returns {Promise<Result & {bundle?: Uint8Array<ArrayBuffer>}>}
 */
export async function checkJob(org, job, known) {
  const path = `jobs/${encodeURIComponent(job)}/`;
  let noProof = "the control plane sent none";
  let pending = false;
  const [keys, bundle] = await Promise.all([
    known ?? publishedKeys(),
    get(path + "bundle", { trust: "true" }).catch((error) => {
      if (!(error instanceof ApiError) || (error.code !== "unsigned" && error.status < 500)) throw error;
      noProof = error.message.replace(/\.$/, "");
      pending = UNSEALED.test(error.message);
      return undefined;
    }),
  ]);
  const result = await check(bundle ?? (await get(path + "record")), { keys, org, allowRetiredKey: !bundle });
  const doc = result.verdict?.records[0].doc;
  if (doc && (doc.job_id !== job || doc.ver !== "kiwi.ver/v1" || result.verdict?.kind === "kiwi")) {
    return { state: "failed", why: "The control plane answered with a record that is not this job's." };
  }
  if (result.state === "verified" && pending) {
    return { ...result, state: "pending", why: `Don't rely on this record for now: ${noProof}.` };
  }
  if (result.state === "verified" && !result.verdict?.included) {
    return {
      ...result,
      state: "unchecked",
      why: `Both signatures hold, but there is no proof that the record is in the chain: ${noProof}.`,
    };
  }
  return { ...result, bundle };
}
