// How a host got in and how it was revoked, in the words of the Go package "receipt".

import { at } from "./facts.js";
import { after, amount, short, word } from "./verdict.js";

/** @import {Fact} from "./facts.js" */
/** @import {Json} from "./verifier/json.js" */

/** @param {Fact} by */
export function actor(by) {
  const [kind, name] = [word(by, "kind"), word(by, "name")];
  if (kind === "operator" || kind === "migration") return `the ${kind}`;
  return kind + after(" ", by, "id") + (name && ` (${JSON.stringify(short(name))})`);
}

/** @param {Json} link says who revoked a host or its invite, when, and what that puts in doubt */
export function revoked(link) {
  const invite = word(link, "invite.id");
  const what = invite ? `invite ${invite}, which let its host in,` : `its host ${word(link, "host.daemon_id")}`;
  if (at(link, "migrated") === true && at(link, "revocation.retired") === true)
    return `${what} was revoked before the chain held revocations, which counts as retired`;
  const from = amount(link, "revocation.from_seq");
  let extent = from === undefined ? "with all the host's records in doubt" : `with the host's records from seq ${from} in doubt`;
  if (at(link, "revocation.retired") === true) extent = "as retired, with none of the host's earlier records in doubt";
  return `${what} was revoked by ${actor(at(link, "by"))} at ${word(link, "at") || "unknown"} (seq ${at(link, "seq")}), ${extent}`;
}

/** @param {Fact} revocation a link's, or a listed host's */
export function extentOf(revocation) {
  const from = amount(revocation, "from_seq");
  if (at(revocation, "retired") === true) return "no record in doubt";
  return from === undefined ? "all records in doubt" : `records from seq ${from} in doubt`;
}

/** @param {Json} link says how a host got in, and who let it */
export function enrolled(link) {
  const [host, job] = [at(link, "host"), at(link, "host.workflow")];
  if (job) {
    const [file, ref, repo, who, rule] = ["job_workflow_ref", "ref", "repo", "actor", "trust_id"].map((m) => word(job, m) || "unknown");
    return `by the CI identity of workflow ${file}, on ${ref} of ${repo}, started by ${who}, under trust rule ${rule}`;
  }
  if (at(link, "migrated") === true) return "before the chain held enrolments, and entered by the migration";
  const how = `with a ${at(host, "reusable") === true ? "reusable" : "single-use"} invite${after(" ", host, "invite_id")}`;
  if (at(host, "older_invite") === true) return `${how} from before the migration`;
  return at(host, "invited_by") ? `${how} made by ${actor(at(host, "invited_by"))}` : how;
}
