// Pages of records. Each record's signatures are checked before it is shown, and each job's host for a revocation.

import { get, publishedKeys } from "./api.js";
import { checkJob } from "./check.js";
import { at, badge } from "./facts.js";
import { doubting } from "./verifier/admin.js";
import { decode, isObject, values } from "./verifier/json.js";
import { checkRecord } from "./verifier/record.js";
import { Failure } from "./verifier/verify.js";

/** @import {Result} from "./check.js" */
/** @import {Json, JsonObject} from "./verifier/json.js" */
/** @import {Key} from "./verifier/keys.js" */
/** @typedef {{org: string, keys: Key[], repos: string[]}} Session repos, unless empty, are all that the token reads. */

/**
 * @typedef {object} Listed
 * @property {Json} doc
 * @property {Exclude<Result["state"], "verified"> | "unasked"} [state] "unasked" if nothing shows whether its host was revoked
 * @property {JsonObject} [doubt] the revocation that puts it in doubt
 */

/**
 * Reads a page, and checks nothing in it.
 * @param {Session} session
 * @param {Record<string, string | number | null>} query
 * @returns {Promise<{docs: Json[], next: number | null}>} newest first
 */
export async function newest(session, query) {
  const [page] = values(decode(await get("records", { order: "desc", ...query })), Infinity);
  if (!isObject(page) || !Array.isArray(page.records)) throw new Error("The control plane's answer is not a page of records.");
  const ids = page.records.flatMap((doc) => at(doc, "record_signature.key") ?? []);
  // The key may have been rotated since the reader signed in.
  if (ids.some((id) => !session.keys.some((key) => key.id === id))) session.keys = await publishedKeys();
  return { docs: page.records, next: typeof page.next === "number" ? page.next : null };
}

/**
 * @param {Session} session
 * @param {Json} doc
 * @returns {Promise<Listed>}
 */
export async function checked(session, doc) {
  try {
    const r = await checkRecord(doc, session.keys);
    return { doc, state: r.org !== session.org || !r.seq ? "failed" : r.keyId ? undefined : "unsigned" };
  } catch (error) {
    return { doc, state: error instanceof Failure && error.rule !== "unknown-key" ? "failed" : "unchecked" };
  }
}

/**
 * Marks the jobs that a revocation covers.
 * @param {Session} session
 * @param {Listed[]} jobs newest first
 */
export async function markRevoked(session, jobs) {
  const sound = jobs.filter((job) => !job.state);
  const hostOf = (/** @type {Listed} */ job) => at(job.doc, "execution.daemon_id");
  await Promise.all([...new Set(sound.map(hostOf))].map((host) => markHost(session, sound.filter((job) => hostOf(job) === host))));
}

/**
 * One bundle answers for all of a host's jobs back to its enrolment. Before that, the host may have had another invite.
 * @param {Session} session
 * @param {Listed[]} jobs one host's, newest first
 */
async function markHost(session, jobs) {
  /** @type {Result | undefined} */
  let result;
  let reach = Infinity;
  for (const job of jobs) {
    const seq = Number(at(job.doc, "seq"));
    if (seq < reach) {
      result = await checkJob(session.org, String(at(job.doc, "job_id")), session.keys).catch(() => undefined);
      const enrolled = Number(result?.verdict?.job?.enrolment?.seq);
      reach = enrolled < seq ? enrolled : 0;
    }
    const bundled = result?.verdict?.job;
    job.doubt = bundled && doubting(seq, bundled.ofHost, bundled.ofInvite);
    if (bundled) job.state = job.doubt && "doubted";
    else job.state = result?.state === "pending" ? "pending" : "unasked";
  }
}

/** @param {Listed} listed is, or may be, in doubt, so that what it says of its job counts for nothing */
export const mayBeRevoked = ({ state }) => ["doubted", "pending", "unasked", "unchecked"].includes(String(state));

/**
 * @param {Listed} listed
 * @param {string} [what] it is called
 */
export const stateBadge = ({ state }, what = "record") =>
  state &&
  {
    failed: badge("bad", `${what} fails its check`),
    unsigned: badge("warn", `${what} unsigned`),
    unchecked: badge("plain", `${what} not checked`),
    doubted: badge("bad", "IN DOUBT"),
    pending: badge("warn", "revocation not sealed yet"),
    unasked: badge("plain", "revocations not checked"),
  }[state];
