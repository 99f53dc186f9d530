// The browser's verifier. It runs the Go verifier's vectors, and must agree on each.

import { ADMIN, at, idAt } from "./admin.js";
import { Failure } from "./failure.js";
import { isObject, stream } from "./json.js";
import { fromBase64 } from "./keys.js";
import { KINDS } from "./kinds.js";
import { Tree, claimedSize, includes } from "./proof.js";
import { checkRecord, readAgain } from "./record.js";
import { Judge, Roster, hostOf, notEnrolled } from "./roster.js";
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
 * @property {boolean} [allowRetiredKey] for a caller that won't call the file verified
 * @property {number} [after]
 * @property {string} [checkpoint]
 * @property {(progress: Progress) => void} [onProgress] is called at each record of a chain, and may throw to stop the check
 */

/** @typedef {{records: number, share: number, again: boolean}} Progress `again` is set in a second reading. */

/**
 * @typedef {object} Verdict
 * @property {"bundle" | "chain" | "kiwi"} kind a lone record is a chain
 * @property {Checked[]} records in a bundle, the job's and then its merges; of a chain, the first and last. Show only these documents.
 * @property {number} length how many records a chain has, or a bundle's job and merges
 * @property {number} uncovered how many no signature covers; 0 unless allowUnsigned was set
 * @property {Checkpoint} [checkpoint]
 * @property {boolean} included the checkpoint shows every record to be in the org's chain
 * @property {number} hosts how many the file names
 * @property {number} enrolled how many of the hosts' records match an enrolment in the file
 * @property {number} notEnrolled
 * @property {number} doubted how many records are in doubt
 * @property {{record: Checked, doubt: JsonObject}[]} inDoubt the first 200 of them, each with the revocation that puts it so
 * @property {string[]} retiredKeys those that signed, and that no link in the file replaces
 * @property {Job} [job] a bundle's
 */

/** @typedef {ReturnType<Roster["standing"]> & {merges: Checked[]}} Job */

/** @param {Json} doc */
const isRotation = (doc) => at(doc, "ver") === ADMIN && at(doc, "action") === "key.rotate";

/**
 * Checks a record, a chain or a bundle. It throws a Failure, or Unsupported.
 * Its memory grows with a chain's hosts, and not with its records.
 * @param {Uint8Array | Blob} file
 * @param {Options} options
 * @returns {Promise<Verdict>}
 */
export async function verify(file, options) {
  const signers = await Signers.of(options.keys);
  const chain = new Chain(signers, options);
  const docs = stream(file);
  for await (const { doc, line, share } of docs) {
    if (chain.length === 0 && isObject(doc) && doc.ver === "countersign/bundle/v1") {
      if (!(await docs.next()).done) throw new Failure("bundle", "more follows the bundle; keep each bundle in a file of its own");
      return vouched(await verifyBundle(doc, signers, options), signers, options);
    }
    options.onProgress?.({ records: chain.length, share, again: false });
    if (!isRotation(doc)) await chain.checkRotations();
    await chain.add(doc, line).catch(onLine(line));
  }
  return vouched(await chain.verdict(file), signers, options);
}

/**
 * Refuses a file unless a key in use signed something that fixes every record. A bundle's records don't chain.
 * @param {Verdict} verdict
 * @param {Signers} signers
 * @param {Options} options
 */
function vouched(verdict, signers, options) {
  const { kind, records, included, checkpoint, retiredKeys } = verdict;
  if (retiredKeys.length === 0 || options.allowRetiredKey) return verdict;
  if (included && signers.inUse(checkpoint?.keyId)) return verdict;
  if (kind !== "bundle" && signers.inUse(records[records.length - 1].keyId)) return verdict;
  throw new Failure(
    "retired-key",
    "only a retired key vouches for it, and whoever has that key now could have written it all. " +
      "Get it afresh, or use the key set that you saved with it",
  );
}

/** @type {(line?: number) => (error: unknown) => never} */
const onLine = (line) => (error) => {
  if (error instanceof Failure) error.line ||= line ?? 0;
  throw error;
};

/** What must be remembered of a chain while it is read. */
class Chain {
  length = 0;
  /** @type {Checked[]} the first record and the last */
  ends = [];
  /** @type {Checked[]} rotations in a row, of which the last may bring in the key that sealed them all */
  rotations = [];
  /** @type {Set<string>} */
  keyIds = new Set();
  uncovered = 0;
  /** @type {Checked | undefined} */
  firstUncovered;
  /** The records that the given checkpoint claims to cover. */
  tree = new Tree();
  /** @type {Checked | undefined} */
  lastInTree;
  judge = new Judge(true);

  /**
   * @param {Signers} signers
   * @param {Options} options
   */
  constructor(signers, options) {
    this.signers = signers;
    this.options = options;
    this.treeSize = claimedSize(options.checkpoint ?? "");
  }

  async checkRotations() {
    for (const { doc, line } of this.rotations.splice(0)) {
      await checkRecord(doc, this.signers.keys)
        .then((r) => this.signers.checkInForce(r))
        .catch(onLine(line));
    }
  }

  /**
   * @param {Json} doc
   * @param {number} line
   */
  async add(doc, line) {
    const { signers, options, ends } = this;
    const r = await checkRecord(doc, signers.keys, options.hosts, isRotation(doc));
    r.line = line;
    follows(r, ends, options);
    if (r.action === "key.rotate") {
      if (!(await signers.follow(r))) throw new Failure("unknown-key", "the key that it replaces is not in the key set", r).against("keys");
      this.rotations.push(r);
    }
    signers.checkInForce(r);
    admit(r, ends);
    if (ends.length > 2) ends.splice(1, 1);
    if (this.length++ === 0) this.judge = new Judge(r.seq === 1);
    this.judge.add(r);
    this.keyIds.add(r.keyId);
    this.uncovered = r.keyId ? 0 : this.uncovered + 1;
    this.firstUncovered = r.keyId ? undefined : (this.firstUncovered ?? r);
    if (this.tree.size < this.treeSize) {
      await this.tree.add(r.hash);
      this.lastInTree = r;
    }
  }

  /**
   * @param {Uint8Array | Blob} file
   * @returns {Promise<Verdict>}
   */
  async verdict(file) {
    const { signers, options, ends, length, uncovered } = this;
    await this.checkRotations();
    if (length === 0) throw new Failure("empty", "it holds no record; the export or download probably failed");
    const checkpoint = options.checkpoint === undefined ? undefined : await openGiven(options.checkpoint, ends[0].org, signers);
    if (checkpoint) await this.holdTo(checkpoint);
    if (this.firstUncovered && !options.allowUnsigned) throw unsigned(this.firstUncovered);
    const second = this.judge.withHindsight();
    if (second) await this.readAgain(file, second);
    return {
      kind: ends[0].seq ? "chain" : "kiwi",
      records: ends,
      length,
      uncovered,
      checkpoint,
      included: checkpoint?.size === length,
      retiredKeys: signers.unreplaced([checkpoint?.keyId, ...this.keyIds]),
      ...(second ?? this.judge).verdict(),
    };
  }

  /** @param {Checkpoint} checkpoint */
  async holdTo({ size, root }) {
    const [first, last] = [this.ends[0], this.ends.at(-1)];
    if (first.seq !== 1)
      throw new Failure("checkpoint", "a checkpoint can be checked only against a chain from seq 1", first).against("checkpoint");
    if (this.length < size) throw new Failure("cut-chain", `the checkpoint covers ${size} records: the file's end was cut off`, last);
    if (size > 0 && (await this.tree.root()) !== root) {
      const cause = "these are not the records that the checkpoint was signed over: the chain was forked or rewritten";
      throw new Failure("rewritten", cause, this.lastInTree);
    }
  }

  /**
   * Gives the records to a judge again. Their hashes must lead to the one that was checked, so no signature is checked twice.
   * @param {Uint8Array | Blob} file
   * @param {Judge} judge
   */
  async readAgain(file, judge) {
    const changed = new Error("the file changed while it was being read");
    let [hash, records] = [this.ends[0].prev, 0];
    for await (const { doc, line, share } of stream(file)) {
      this.options.onProgress?.({ records: records++, share, again: true });
      const r = await readAgain(doc).catch(() => undefined);
      if (r?.prev !== hash) throw changed;
      judge.add({ ...r, line });
      hash = r.hash;
    }
    if (hash !== this.ends.at(-1)?.hash) throw changed;
  }
}

/**
 * Opens the checkpoint that the caller gave, whose faults are not the file's.
 * @param {string} note
 * @param {string} org
 * @param {Signers} signers
 */
const openGiven = (note, org, signers) =>
  signers.openCheckpoint(note, org).catch((error) => {
    throw error instanceof Failure ? error.against("checkpoint") : error;
  });

/** @param {Checked} r */
const unsigned = (r) => new Failure("unsigned", "it is unsigned and no later signed record covers it, so anybody could have written it", r);

/**
 * @param {Checked} r
 * @param {Checked[]} records
 * @param {Options} options
 */
function checkOrg(r, records, options) {
  const org = options.org || records[0]?.org;
  if (!org || r.org === org) return;
  const failure = new Failure("wrong-org", `it belongs to org ${r.org}, not ${org}`, r);
  throw records.length === 0 ? failure.against("org") : failure;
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
    if (options.after && r.seq !== options.after + 1)
      throw new Failure("sequence", `the file should start at seq ${options.after + 1}`, r).against("after");
    return;
  }
  if (!r.seq !== !last.seq) throw new Failure("mixed-chain", "records that Kiwi wrote and Countersign's can't share a chain", r);
  if (r.seq && r.seq !== last.seq + 1)
    throw new Failure("sequence", `it follows seq ${last.seq}: lines were dropped, repeated or moved`, r);
  if (r.prev !== last.hash) throw new Failure("broken-link", "its prev_record_hash is not the hash of the record before it", r);
  if (!options.after && records[0].prev)
    throw new Failure("sequence", "the chain does not start at its first record: its start was cut off", records[0]).against("after");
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
    length: records.length,
    doubted: standing.doubt ? 1 : 0,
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
  if (options.after) throw new Failure("sequence", "a bundle is not a part of a chain").against("after");
  const bundled = await signers.openCheckpoint(note, org);
  const given = options.checkpoint === undefined ? bundled : await openGiven(options.checkpoint, org, signers);
  if (given.size !== bundled.size) {
    const cause = "the bundle's checkpoint and the one given are of different sizes, which can't be compared offline";
    throw new Failure("checkpoint", cause).against("checkpoint");
  }
  if (given.root !== bundled.root || given.origin !== bundled.origin)
    throw new Failure("rewritten", "two signed checkpoints disagree: the chain was forked or rewritten");
  return bundled;
}
