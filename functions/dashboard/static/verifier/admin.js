// Admin links, and the one rule for doubt. They follow shared/record/admin.go.

import { Failure } from "./failure.js";
import { isObject } from "./json.js";
import { utf8 } from "./keys.js";
import { KINDS } from "./kinds.js";
import { fits } from "./shape.js";

/** @import {Json, JsonObject} from "./json.js" */
/** @import {Checked} from "./record.js" */

export const ADMIN = "countersign/admin/v1";

/** The members that each action needs. */
const SUBJECTS = new Map([
  ["token.create", ["token"]],
  ["token.revoke", ["token"]],
  ["invite.create", ["invite"]],
  ["invite.revoke", ["invite"]],
  ["host.enrol", ["host"]],
  ["host.rekey", ["host"]],
  ["host.revoke", ["host", "revocation"]],
  ["trust.create", ["trust"]],
  ["trust.revoke", ["trust"]],
  ["webhook.create", []],
  ["webhook.revoke", []],
  ["key.rotate", ["signing_key"]],
  ["migration.begin", []],
  ["migration.end", []],
]);

/**
 * Returns a member, or undefined if it is absent, empty or "unknown".
 * @param {Json | undefined} doc
 * @param {string} path such as "subject.repo"
 * @returns {Json | undefined}
 */
export function at(doc, path) {
  const value = path.split(".").reduce((/** @type {Json | undefined} */ v, name) => (isObject(v) ? v[name] : undefined), doc);
  return value === "unknown" || value === "" || value === null ? undefined : value;
}

/** @param {Json | undefined} value */
export const listOf = (value) => (Array.isArray(value) ? value : []);

/**
 * Returns an id or a key, for which "unknown" is a value like any other, or else "".
 * @param {Json | undefined} doc
 * @param {string} parent
 * @param {string} name
 */
export function idAt(doc, parent, name) {
  const object = at(doc, parent);
  return isObject(object) && typeof object[name] === "string" ? object[name] : "";
}

/** @type {(a: string, b: string) => boolean} compares repositories or logins, case and a last "/" aside */
export function sameName(a, b) {
  const [x, y] = [a, b].map((name) => name.replace(/(?<!\/)\/+$/, ""));
  // The lengths keep out letters, such as the Kelvin sign, that fold to ASCII.
  return utf8(x).length === utf8(y).length && x.toLowerCase() === y.toLowerCase();
}

/**
 * Returns a link's action, or "" for a record of another kind.
 * @param {Checked} r
 */
export function readAction(r) {
  if (!r.seq || r.doc.ver !== ADMIN) return "";
  if (!fits(r.doc, KINDS[ADMIN].shape)) throw new Failure("format", "a member of the admin link has the wrong type", r);
  const action = String(r.doc.action);
  const needed = SUBJECTS.get(action);
  if (!needed) throw new Failure("unknown-version", "its action is not one that this verifier knows", r);
  if (needed.some((path) => at(r.doc, path) === undefined)) throw new Failure("format", `a link of ${action} must have its subject`, r);
  const [host, invite] = [at(r.doc, "host"), at(r.doc, "invite")];
  if ((isObject(host) && !(host.daemon_id && host.public_key)) || (isObject(invite) && !invite.id))
    throw new Failure("format", "its host has no daemon_id or no public_key, or its invite has no id", r);
  return action;
}

/**
 * @param {JsonObject} link a revocation
 * @param {number} seq
 */
function doubts(link, seq) {
  return seq > Number(link.seq) || (at(link, "revocation.retired") !== true && seq >= Number(at(link, "revocation.from_seq") ?? 1));
}

/**
 * Returns the link that puts a host's record at seq in doubt. The host's own replaces an earlier one of its invite,
 * but an invite's never clears what the host's own has put in doubt.
 * @param {number} seq
 * @param {JsonObject} [ofHost] the host's newest revocation
 * @param {JsonObject} [ofInvite] its invite's
 */
export function doubting(seq, ofHost, ofInvite) {
  if (ofHost && doubts(ofHost, seq)) return ofHost;
  if (ofInvite && doubts(ofInvite, seq) && (!ofHost || Number(ofHost.seq) < Number(ofInvite.seq))) return ofInvite;
  return undefined;
}
