// Pages of records. Each record's signatures are checked before it is shown, and each job's host for a revocation.

import { get, publishedKeys, viewSignal } from "./api.js";
import { checkJob } from "./check.js";
import { at, badge, listOf } from "./facts.js";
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
 * @property {Exclude<Result["state"], "verified"> | "asking" | "unasked"} [state] "asking" until it is known whether its host was
 * revoked, and "unasked" if nothing shows it
 * @property {JsonObject} [doubt] the revocation that puts it in doubt
 */

/** @typedef {Listed & {merges: Listed[]}} ListedJob */

/**
 * @typedef {object} JobPage
 * @property {ListedJob[]} jobs newest first
 * @property {number | null} next
 * @property {number} searched how many jobs the control plane looked at
 * @property {string} searchedTo when the oldest of them was sealed
 * @property {{through_seq: number, chain_length: number}} coverage
 */

const PAGE = 50;
const JOB = "kiwi.ver/v1";
const MERGE = "kiwi.ver/merge/v1";
// Fewer than the page's cap on requests, so that a drawer doesn't wait behind a long list of hosts.
const HOSTS_AT_ONCE = 3;

/**
 * Reads a page of jobs, and checks each record's signatures. Pass the jobs to markRevoked next.
 * @param {Session} session
 * @param {Record<string, string | number | null>} query
 * @returns {Promise<JobPage>}
 */
export async function findJobs(session, query) {
  const [page] = values(decode(await get("jobs", { ...query, limit: PAGE })), Infinity);
  if (!isObject(page) || !Array.isArray(page.records)) throw new Error("The control plane's answer is not a page of jobs.");
  await refreshKeys(session, [...page.records, ...listOf(page.merges)]);
  const [records, links] = await Promise.all([checkedAs(session, JOB, page.records), checkedAs(session, MERGE, listOf(page.merges))]);
  return {
    jobs: records.map(({ doc, state }) => {
      const merges = links.filter((link) => at(link.doc, "job_id") === at(doc, "job_id"));
      const unrevoked = listOf(page.unrevoked_hosts).some((host) => host === at(doc, "execution.daemon_id"));
      return { doc, state: state ?? (unrevoked ? undefined : "asking"), merges };
    }),
    next: typeof page.next === "number" ? page.next : null,
    searched: Number(page.searched),
    searchedTo: String(page.searched_to ?? ""),
    coverage: { through_seq: Number(page.through_seq), chain_length: Number(page.chain_length) },
  };
}

/**
 * A genuine record of another kind fails too.
 * @param {Session} session
 * @param {string} ver
 * @param {Json[]} docs
 * @returns {Promise<Listed[]>}
 */
const checkedAs = (session, ver, docs) =>
  Promise.all(docs.map((doc) => (at(doc, "ver") === ver ? checked(session, doc) : { doc, state: /** @type {const} */ ("failed") })));

/**
 * The key may have been rotated since the reader signed in.
 * @param {Session} session
 * @param {Json[]} docs
 */
export async function refreshKeys(session, docs) {
  const ids = docs.flatMap((doc) => at(doc, "record_signature.key") ?? []);
  if (ids.some((id) => !session.keys.some((key) => key.id === id))) session.keys = await publishedKeys();
}

/**
 * Reads a page, and checks nothing in it.
 * @param {Session} session
 * @param {Record<string, string | number | null>} query
 * @returns {Promise<{docs: Json[], next: number | null}>} newest first
 */
export async function newest(session, query) {
  const [page] = values(decode(await get("records", { order: "desc", ...query })), Infinity);
  if (!isObject(page) || !Array.isArray(page.records)) throw new Error("The control plane's answer is not a page of records.");
  await refreshKeys(session, page.records);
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
 * Of the jobs that are "asking", marks those that a revocation covers.
 * @template {Listed} Job
 * @param {Session} session
 * @param {Job[]} jobs newest first
 * @param {(job: Job) => void} [marked] is told of each job once its host is checked
 */
export async function markRevoked(session, jobs, marked = () => {}) {
  const left = viewSignal();
  const sound = jobs.filter((job) => job.state === "asking");
  const hostOf = (/** @type {Listed} */ job) => at(job.doc, "execution.daemon_id");
  const hosts = new Set(sound.map(hostOf)).values();
  async function work() {
    for (const host of hosts) {
      if (left.aborted) return;
      const own = sound.filter((job) => hostOf(job) === host);
      await markHost(session, own);
      for (const job of own) marked(job);
    }
  }
  await Promise.all(Array.from({ length: HOSTS_AT_ONCE }, work));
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
export const mayBeRevoked = ({ state }) => ["doubted", "pending", "asking", "unasked", "unchecked"].includes(String(state));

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
    asking: badge("plain", "checking…"),
    unasked: badge("plain", "revocations not checked"),
  }[state];
