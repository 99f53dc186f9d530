// The rules that need only one record. They follow shared/verify/record.go, in its order.

import { ADMIN, readAction } from "./admin.js";
import { ATTESTATION, describe } from "./describe.js";
import { Failure } from "./failure.js";
import { MAX_DEPTH, canonical, depthOf, isObject } from "./json.js";
import { fromBase64, hex, publicKey, sha256, signs, utf8 } from "./keys.js";
import { KINDS } from "./kinds.js";

/** @import {Json, JsonObject} from "./json.js" */
/** @import {Key, Bytes} from "./keys.js" */

/**
 * @typedef {object} Checked
 * @property {JsonObject} doc
 * @property {string} id
 * @property {string} org
 * @property {number} seq 0 in a record that Kiwi wrote
 * @property {string} prev
 * @property {string} hash
 * @property {string} keyId empty when it is unsigned
 * @property {string} action empty unless it is an admin link
 * @property {number} [line] of the file, in a chain
 */

const MAX_SIZE = 256 << 10;
const SIGNATURES = ["exec_signature", "record_signature"];
const CHAIN = ["seq", "prev_record_hash", "sealed_at", "attestation"];

/** @param {unknown} id */
export const validId = (id) => typeof id === "string" && id !== "unknown" && /^[A-Za-z0-9][\w.-]{0,127}$/.test(id);

/**
 * @param {JsonObject} doc
 * @param {string[]} names
 */
const without = (doc, names) => utf8(canonical(Object.fromEntries(Object.entries(doc).filter(([name]) => !names.includes(name)))));

/** @param {Bytes} bytes */
const digest = async (bytes) => "sha256:" + hex(await sha256(bytes));

/** @param {Json} at */
function isTime(at) {
  const local = typeof at === "string" && /^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$/.exec(at)?.[1];
  // Date rolls 30 February and 24:00 over, so the time must come back as it went in.
  return !!local && new Date(local + "Z").toJSON() === local + ".000Z";
}

/**
 * @param {Json} doc
 * @param {Key[]} keys the control plane's
 * @param {Key[]} [hosts] the only host keys to accept
 * @param {boolean} [anyKey] an admin link may be under an unknown key, for a caller that will vouch for it otherwise
 * @returns {Promise<Checked>}
 */
export async function checkRecord(doc, keys, hosts, anyKey = false) {
  if (Array.isArray(doc)) throw new Failure("not-a-record", `it is ${describe(doc)}; a chain is one record after another`);
  if (depthOf(doc) > MAX_DEPTH) throw new Failure("too-deep", `nested more than ${MAX_DEPTH} levels deep`);
  if (utf8(canonical(doc)).length > MAX_SIZE) throw new Failure("too-large", "it is over the limit of 256 KiB for a record");
  if (!isObject(doc) || typeof doc.ver !== "string") throw new Failure("not-a-record", `it is ${describe(doc)}`);
  const kiwi = !("seq" in doc);
  if (kiwi && !("attestation" in doc) && !("prev_record_hash" in doc)) throw new Failure("not-a-record", `it is ${ATTESTATION}`);
  const r = readLink(doc, kiwi);
  if (!kiwi && !Object.hasOwn(KINDS, doc.ver)) throw new Failure("unknown-version", "its ver is not one that this verifier knows", r);
  const body = without(doc, SIGNATURES);
  r.hash = await digest(body);
  if (kiwi && "sealed_at" in doc) throw new Failure("format", "it has sealed_at but no seq; its seq was removed", r);
  await checkSeal(r, keys, kiwi ? "ed25519" : "ed25519-sha256", kiwi ? body : utf8(r.hash), anyKey && !kiwi && doc.ver === ADMIN);
  if (!kiwi) await checkHost(r, KINDS[doc.ver].hostSigned, hosts);
  else if (hosts)
    throw new Failure("unknown-host", "the host signatures in Kiwi's records can't be checked against pinned hosts", r).against("hosts");
  else if ("exec_signature" in doc) readExecSignature(r, "ed25519");
  r.action = readAction(r);
  return r;
}

/**
 * Reads a record that was checked before. The caller must tie its hash to the one that was checked.
 * @param {Json} doc
 */
export async function readAgain(doc) {
  if (!isObject(doc) || !Object.hasOwn(KINDS, String(doc.ver))) throw new Failure("not-a-record", `it is ${describe(doc)}`);
  const r = readLink(doc, false);
  r.hash = await digest(without(doc, SIGNATURES));
  r.action = readAction(r);
  return r;
}

/**
 * @param {JsonObject} doc
 * @param {boolean} kiwi
 * @returns {Checked}
 */
function readLink(doc, kiwi) {
  const { record_id: id, org_id: org, prev_record_hash: prev, seq, sealed_at: at } = doc;
  const r = {
    doc,
    id: typeof id === "string" ? id : "",
    org: String(typeof org === "string" && org),
    prev: typeof prev === "string" ? prev : "?",
    seq: 0,
    hash: "",
    keyId: "",
    action: "",
  };
  if (!kiwi) {
    if (typeof seq !== "number" || !Number.isInteger(seq) || seq < 1) throw new Failure("format", "seq is not a whole number from 1", r);
    r.seq = seq;
    if (!isTime(at)) throw new Failure("format", "sealed_at is missing or not an RFC 3339 time", r);
  }
  if (!r.id || !validId(org)) throw new Failure("format", "record_id or org_id is missing or malformed", r);
  if (!/^(sha256:[0-9a-f]{64})?$/.test(r.prev)) throw new Failure("format", "prev_record_hash is missing or not a digest", r);
  if (!kiwi && (r.seq === 1) !== (r.prev === ""))
    throw new Failure("broken-link", "prev_record_hash must be empty at seq 1, and only there", r);
  return r;
}

/**
 * @param {Checked} r
 * @param {string} member
 * @param {string} alg
 */
function readSignature(r, member, alg) {
  const s = r.doc[member];
  if (isObject(s) && Object.keys(s).length === 3 && s.alg === alg && typeof s.key === "string") {
    const sig = fromBase64(s.sig, 64);
    if (sig) return { key: s.key, sig };
  }
  throw new Failure("signature-form", `${member} is not written in the one allowed way; it was edited or relabelled`, r);
}

/**
 * @param {Checked} r
 * @param {string} alg
 */
function readExecSignature(r, alg) {
  const signature = readSignature(r, "exec_signature", alg);
  if (!isObject(r.doc.execution) || r.doc.execution.daemon_pubkey !== signature.key) {
    throw new Failure("signature-form", "exec_signature names a key other than execution.daemon_pubkey", r);
  }
  return signature;
}

/**
 * @param {Checked} r
 * @param {Key[]} keys
 * @param {string} alg
 * @param {Bytes} message
 * @param {boolean} anyKey
 */
async function checkSeal(r, keys, alg, message, anyKey) {
  const present = "record_signature" in r.doc;
  if (r.doc.attestation === "unsigned") {
    if (present) throw new Failure("signature-form", "it says that it is unsigned, yet has a record_signature", r);
    return;
  }
  if (r.doc.attestation !== "signed") throw new Failure("format", 'attestation is neither "signed" nor "unsigned"', r);
  if (!present) throw new Failure("missing-signature", "it says that it is signed, but its record_signature was removed", r);
  const { key: id, sig } = readSignature(r, "record_signature", alg);
  const key = keys.find((k) => k.id === id);
  if (!key && !anyKey) {
    const cause = "its signing key is not in the key set, which is probably another control plane's or older than a key rotation";
    throw Object.assign(new Failure("unknown-key", cause, r).against("keys"), { keyId: id });
  }
  if (key && !(await signs(key.raw, message, sig))) {
    throw new Failure(
      "bad-signature",
      "the control plane's signature does not match the content: the record was changed after it was sealed",
      r,
    );
  }
  r.keyId = id;
}

/**
 * @param {Checked} r
 * @param {boolean} needed
 * @param {Key[]} [hosts]
 */
async function checkHost(r, needed, hosts) {
  const present = "exec_signature" in r.doc;
  if (present && !needed) throw new Failure("signature-form", "this kind of record has no exec_signature; one was added", r);
  if (!needed) return;
  if (!present) throw new Failure("missing-signature", "the host's exec_signature was removed", r);
  const { key, sig } = readExecSignature(r, "ed25519-sha256");
  const raw = publicKey(key);
  if (!raw) throw new Failure("signature-form", "execution.daemon_pubkey is not a usable Ed25519 key", r);
  if (!(await signs(raw, utf8(await digest(without(r.doc, [...SIGNATURES, ...CHAIN]))), sig))) {
    throw new Failure(
      "bad-exec-signature",
      "the host's signature does not match the content: the record was changed, or the signature is another record's",
      r,
    );
  }
  if (hosts && !hosts.some((host) => hex(host.raw) === hex(raw)))
    throw new Failure("unknown-host", "its host's key is not among the pinned hosts", r).against("hosts");
}
