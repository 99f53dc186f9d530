// The browser's verifier. It runs the Go verifier's vectors, and must agree on each.

import { ADMIN, at, idAt } from "./admin.js";
import { Failure } from "./failure.js";
import { decode, isObject, values } from "./json.js";
import { fromBase64, hex } from "./keys.js";
import { KINDS } from "./kinds.js";
import { includes, treeRoot } from "./proof.js";
import { checkRecord } from "./record.js";
import { Roster, hostOf, judgeHosts, notEnrolled } from "./roster.js";
import { fits } from "./shape.js";
import { Signers } from "./signers.js";

export { Failure, Unsupported } from "./failure.js";
export { readKeys } from "./keys.js";

/** @import {Json, JsonObject} from "./json.js" */
/** @import {Key} from "./keys.js" */
/** @import {Checkpoint} from "./proof.js" */
/** @import {Checked} from "./record.js" */

/**
 * @typedef {object} Options
 * @property {Key[]} keys the control plane's
 * @property {string} [org]
 * @property {Key[]} [hosts]
 * @property {boolean} [allowUnsigned]
 * @property {boolean} [allowDoubt] for a caller that tells its reader of the job's doubt
 * @property {number} [after]
 * @property {string} [checkpoint]
 */

/**
 * @typedef {object} Verdict
 * @property {"bundle" | "chain" | "kiwi"} kind a lone record is a chain
 * @property {Checked[]} records in a bundle, the job's and then its merges. Show only these documents.
 * @property {number} uncovered how many no signature covers; 0 unless allowUnsigned was set
 * @property {Checkpoint} [checkpoint]
 * @property {boolean} included the checkpoint shows every record to be in the org's chain
 * @property {number} hosts how many the file names
 * @property {number} enrolled how many of the hosts' records match an enrolment in the file
 * @property {number} notEnrolled
 * @property {{record: Checked, doubt: JsonObject}[]} inDoubt each with the revocation that puts it so
 * @property {string[]} retiredKeys those that signed, and that no link in the file replaces
 * @property {Job} [job] a bundle's
 */

/** @typedef {ReturnType<Roster["standing"]> & {merges: Checked[]}} Job */

/** @param {Json} doc */
const isRotation = (doc) => at(doc, "ver") === ADMIN && at(doc, "action") === "key.rotate";

/**
 * Checks a record, a chain or a bundle. It throws a Failure, or Unsupported.
 * @param {Uint8Array} bytes
 * @param {Options} options
 * @returns {Promise<Verdict>}
 */
export async function verify(bytes, options) {
  /** @type {Checked[]} */
  const records = [];
  const docs = values(decode(bytes));
  const signers = await Signers.of(options.keys);
  /** @type {Checked[]} rotations in a row, of which the last may bring in the key that sealed them all */
  const rotations = [];
  async function checkRotations() {
    for (const r of rotations.splice(0)) signers.checkInForce(await checkRecord(r.doc, signers.keys));
  }
  for (const doc of docs) {
    if (records.length === 0 && isObject(doc) && doc.ver === "countersign/bundle/v1") {
      if (!docs.next().done) throw new Failure("bundle", "more follows the bundle; keep each bundle in a file of its own");
      return verifyBundle(doc, signers, options);
    }
    if (!isRotation(doc)) await checkRotations();
    const r = await checkRecord(doc, signers.keys, options.hosts, isRotation(doc));
    follows(r, records, options);
    if (r.action === "key.rotate") {
      if (!(await signers.follow(r))) throw new Failure("unknown-key", "the key that it replaces is not in the key set", r);
      rotations.push(r);
    }
    signers.checkInForce(r);
    admit(r, records);
  }
  await checkRotations();
  if (records.length === 0) throw new Failure("empty", "it holds no record; the export or download probably failed");
  const checkpoint =
    options.checkpoint === undefined
      ? undefined
      : await holdTo(await signers.openCheckpoint(options.checkpoint, records[0].org), records);
  const uncovered = records.length - 1 - records.findLastIndex((r) => r.keyId);
  if (uncovered > 0 && !options.allowUnsigned) throw unsigned(records[records.length - uncovered]);
  return {
    kind: records[0].seq ? "chain" : "kiwi",
    records,
    uncovered,
    checkpoint,
    included: checkpoint?.size === records.length,
    retiredKeys: signers.unreplaced([checkpoint?.keyId, ...records.map((r) => r.keyId)]),
    ...judgeHosts(records),
  };
}

/** @param {Checked} r */
const unsigned = (r) => new Failure("unsigned", "it is unsigned and no later signed record covers it, so anybody could have written it", r);

/**
 * @param {Checked} r
 * @param {Checked[]} records
 * @param {Options} options
 */
function checkOrg(r, records, options) {
  const org = options.org || records[0]?.org;
  if (org && r.org !== org) throw new Failure("wrong-org", `it belongs to org ${r.org}, not ${org}`, r);
}

/**
 * @param {Checked} r
 * @param {Checked[]} records
 * @param {Options} options
 */
function follows(r, records, options) {
  checkOrg(r, records, options);
  const last = records.at(-1);
  if (!last) {
    if (options.after && r.seq !== options.after + 1) throw new Failure("sequence", `the file should start at seq ${options.after + 1}`, r);
    return;
  }
  if (!r.seq !== !last.seq) throw new Failure("mixed-chain", "records that Kiwi wrote and Countersign's can't share a chain", r);
  if (r.seq && r.seq !== last.seq + 1)
    throw new Failure("sequence", `it follows seq ${last.seq}: lines were dropped, repeated or moved`, r);
  if (r.prev !== last.hash) throw new Failure("broken-link", "its prev_record_hash is not the hash of the record before it", r);
  if (!options.after && records[0].prev)
    throw new Failure("sequence", "the chain does not start at its first record: its start was cut off", records[0]);
}

/**
 * @param {Checked} r
 * @param {Checked[]} records
 */
function admit(r, records) {
  if (r.seq && !r.keyId && records.at(-1)?.keyId)
    throw new Failure("unsigned-after-signed", "it is unsigned but follows a signed record", r);
  records.push(r);
}

/**
 * @param {Checkpoint} checkpoint
 * @param {Checked[]} records
 */
async function holdTo(checkpoint, records) {
  const { size, root } = checkpoint;
  if (records[0].seq !== 1) throw new Failure("checkpoint", "a checkpoint can be checked only against a chain from seq 1", records[0]);
  if (records.length < size)
    throw new Failure("cut-chain", `the checkpoint covers ${size} records: the file's end was cut off`, records.at(-1));
  if (size > 0 && hex(await treeRoot(records.slice(0, size).map((r) => r.hash))) !== root) {
    throw new Failure(
      "rewritten",
      "these are not the records that the checkpoint was signed over: the chain was forked or rewritten",
      records[size - 1],
    );
  }
  return checkpoint;
}

/** @param {JsonObject} bundle */
function readBundle(bundle) {
  const malformed = new Failure("bundle", "it is not laid out as a bundle, with a checkpoint and a record in it");
  const { ver: _, checkpoint, records, ...extra } = bundle;
  if (Object.keys(extra).length > 0 || typeof checkpoint !== "string" || !checkpoint || !Array.isArray(records) || records.length === 0)
    throw malformed;
  const entries = records.map((entry) => {
    const { record, proof, ...rest } = isObject(entry) ? entry : /** @type {JsonObject} */ ({});
    if (Object.keys(rest).length > 0 || record === undefined || !Array.isArray(proof)) throw malformed;
    const path = proof.map((hash) => fromBase64(hash, 32)).filter((hash) => hash !== null);
    if (path.length !== proof.length) throw malformed;
    return { record, path };
  });
  return { note: checkpoint, entries };
}

/**
 * @param {JsonObject} bundle
 * @param {Signers} signers
 * @param {Options} options
 * @returns {Promise<Verdict>}
 */
async function verifyBundle(bundle, signers, options) {
  const { note, entries } = readBundle(bundle);
  for (const { record } of entries.slice(1).filter(({ record }) => isRotation(record))) {
    const r = await checkRecord(record, signers.keys, options.hosts, true);
    if (r.action) await signers.follow(r);
  }
  /** @type {Checked[]} */
  const all = [];
  /** @type {Checked[]} the job's and its merges */
  const records = [];
  /** @type {Checkpoint | undefined} */
  let checkpoint;
  for (const { record, path } of entries) {
    // An admin link needs no trusted key of its own, since its proof puts it under the checkpoint.
    const r = await checkRecord(record, signers.keys, options.hosts, true);
    belongs(r, all, options);
    all.push(r);
    signers.checkInForce(r);
    checkpoint ??= await openBundled(note, r.org, signers, options);
    if (!r.action) admit(r, records);
    if (!r.action && !r.keyId && !options.allowUnsigned) throw unsigned(r);
    if (!(await includes(checkpoint, r.seq, r.hash, path))) {
      throw new Failure(
        "not-included",
        "the proof doesn't place it under the checkpoint: it is not in the org's chain, or the bundle was altered",
        r,
      );
    }
  }
  const standing = standingOf(records[0], all.filter((r) => r.action), options);
  return {
    kind: "bundle",
    records,
    uncovered: records.filter((r) => !r.keyId).length,
    checkpoint,
    included: true,
    hosts: 1,
    enrolled: standing.enrolment ? 1 : 0,
    notEnrolled: standing.enrolment ? 0 : 1,
    inDoubt: standing.doubt ? [{ record: records[0], doubt: standing.doubt }] : [],
    retiredKeys: signers.unreplaced([checkpoint?.keyId, ...records.map((r) => r.keyId)]),
    job: { ...standing, merges: records.slice(1) },
  };
}

/**
 * @param {Checked} job
 * @param {Checked[]} links its bundle's admin links
 * @param {Options} options
 */
function standingOf(job, links, options) {
  const roster = new Roster();
  for (const link of links) roster.add(link.doc);
  const invites = roster.hosts.get(hostOf(job))?.invites;
  const stray = links.find(({ action, doc }) => {
    if (action.startsWith("host.")) return idAt(doc, "host", "daemon_id") !== hostOf(job);
    return action === "invite.revoke" ? !invites?.has(idAt(doc, "invite", "id")) : action !== "key.rotate";
  });
  if (stray) throw new Failure("bundle", "it is not a link of this job's host: it was put here from another bundle", stray);
  const standing = roster.standing(job);
  if (standing.doubt && !options.allowDoubt)
    throw new Failure("host-revoked", `the revocation at seq ${standing.doubt.seq} puts it in doubt`, job);
  const cause = standing.enrolment && roster.mismatch(job, [standing.enrolment]);
  if (cause) throw notEnrolled(job, cause);
  return standing;
}

/**
 * @param {Checked} r
 * @param {Checked[]} records
 * @param {Options} options
 */
function belongs(r, records, options) {
  if (!r.seq) throw new Failure("mixed-chain", "records that Kiwi wrote can't be in a bundle", r);
  checkOrg(r, records, options);
  const [job, last] = [records[0], records.at(-1)];
  if (!last) {
    if (r.doc.ver !== "kiwi.ver/v1") throw new Failure("bundle", "a bundle starts with a job's record, and this is not one", r);
    if (!fits(r.doc, KINDS[r.doc.ver].shape)) throw new Failure("bundle", "a member of the job's record has the wrong type", r);
    return;
  }
  if (r.seq === job.seq || (last !== job && r.seq <= last.seq) || (!r.action && r.seq < job.seq))
    throw new Failure("sequence", "the bundle's records were repeated or reordered", r);
  if (r.action) return;
  const { ver, original_record_hash: hash, original_record_id: id, job_id: jobId } = r.doc;
  if (ver !== "kiwi.ver/merge/v1" || hash !== job.hash || id !== job.id || (jobId ?? "") !== (job.doc.job_id ?? "")) {
    throw new Failure("bundle", "it is not a merge of this bundle's job: it was put here from another", r);
  }
  if (!fits(r.doc, KINDS[ver].shape)) throw new Failure("bundle", "a member of the merge has the wrong type", r);
}

/**
 * @param {string} note
 * @param {string} org
 * @param {Signers} signers
 * @param {Options} options
 */
async function openBundled(note, org, signers, options) {
  if (options.after) throw new Failure("sequence", "a bundle is not a part of a chain");
  const bundled = await signers.openCheckpoint(note, org);
  const given = options.checkpoint === undefined ? bundled : await signers.openCheckpoint(options.checkpoint, org);
  if (given.size !== bundled.size)
    throw new Failure("checkpoint", "the bundle's checkpoint and the one given are of different sizes, which can't be compared offline");
  if (given.root !== bundled.root || given.origin !== bundled.origin)
    throw new Failure("rewritten", "two signed checkpoints disagree: the chain was forked or rewritten");
  return bundled;
}
