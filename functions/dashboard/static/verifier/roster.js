// Who may sign, as a file's admin links tell it. The rules are those of docs/formats.md, "Hosts in a chain".

import { at, doubting, idAt, listOf, sameName } from "./admin.js";
import { Failure } from "./failure.js";
import { KINDS } from "./kinds.js";

/** @import {Json, JsonObject} from "./json.js" */
/** @import {Checked} from "./record.js" */

/**
 * @typedef {object} Host
 * @property {Set<Json | undefined>} keys
 * @property {Set<Json>} invites
 * @property {JsonObject[]} enrolments
 * @property {JsonObject} [revocation] its newest
 */

/** @param {Checked} r */
export const hostOf = (r) => idAt(r.doc, "execution", "daemon_id");

export class Roster {
  /** @type {Map<string, Host>} */
  hosts = new Map();
  /** @type {Map<Json | undefined, JsonObject>} the newest revocation of each invite */
  invites = new Map();

  /** @param {JsonObject} link */
  add(link) {
    if (link.action === "invite.revoke" && at(link, "revocation")) this.invites.set(idAt(link, "invite", "id"), link);
    if (!String(link.action).startsWith("host.")) return;
    const id = idAt(link, "host", "daemon_id");
    const host = this.hosts.get(id) ?? { keys: new Set(), invites: new Set(), enrolments: [] };
    this.hosts.set(id, host);
    for (const key of [at(link, "host.public_key"), ...listOf(at(link, "host.earlier_keys"))]) host.keys.add(key);
    const invite = at(link, "host.invite_id");
    if (invite) host.invites.add(invite);
    if (link.action === "host.enrol") host.enrolments.push(link);
    if (link.action === "host.revoke") host.revocation = link;
  }

  /**
   * Returns the links that bear on a host's record.
   * @param {Checked} r
   */
  standing(r) {
    const host = this.hosts.get(hostOf(r));
    const last = host?.enrolments.findLast((link) => Number(link.seq) < r.seq);
    const enrolment = last ?? host?.enrolments[0];
    const invite = enrolment ? at(enrolment, "host.invite_id") : host?.invites.values().next().value;
    const [ofHost, ofInvite] = [host?.revocation, this.invites.get(invite)];
    return { enrolment, ofHost, ofInvite, doubt: doubting(r.seq, ofHost, ofInvite) };
  }

  /**
   * Says why a host's record is not enrolled, or is "" if it is.
   * @param {Checked} r
   * @param {JsonObject[]} [enrolments] its host's, of which the first fixes the terms
   */
  mismatch(r, enrolments = this.hosts.get(hostOf(r))?.enrolments ?? []) {
    const [keys, enrolment] = [this.hosts.get(hostOf(r))?.keys, enrolments.at(0)];
    const later = Number(enrolment?.seq) > r.seq;
    if (!keys || !enrolment || (later && !enrolments.some((link) => link.migrated === true))) return "no earlier link enrols its host";
    if (!keys.has(at(r.doc, "execution.daemon_pubkey"))) return "its key is not one that its host was enrolled with";
    const members = later || at(r.doc, "execution.owner") === undefined ? ["fleet_id", "mode"] : ["fleet_id", "mode", "owner"];
    const other = members.find((member) => at(r.doc, `execution.${member}`) !== at(enrolment, `host.${member}`));
    if (other) return `its ${other} is not the one that its host was enrolled with`;
    const repos = later || r.doc.ver === "countersign/anchor/v1" ? [] : listOf(at(enrolment, "host.repos"));
    const repo = r.doc.ver === "countersign/verdict/v1" ? r.doc.repo : idAt(r.doc, "subject", "repo");
    const outside = repos.length > 0 && !repos.some((name) => sameName(String(name ?? ""), typeof repo === "string" ? repo : ""));
    return outside ? "its repository is not one that its host was enrolled for" : "";
  }
}

/** @type {(r: Checked, cause: string) => Failure} */
export const notEnrolled = (r, cause) => new Failure("not-enrolled", cause, r);

/**
 * Holds the migration's links to their places.
 * @param {Checked[]} links the admin links but rotations, which can reach an org before its migration does
 * @param {boolean} whole the file starts at seq 1
 * @returns {boolean} whether it ends inside the migration
 */
function checkMigration(links, whole) {
  let inside = !whole;
  for (const r of links) {
    const { action, migrated } = r.doc;
    if (action === "migration.begin") {
      if (r !== links[0]) throw new Failure("migration", "a migration can begin only at an org's first admin link", r);
      inside = true;
    } else if (!inside && (migrated === true || action === "migration.end")) {
      throw new Failure("migration", "it is a migration's link, and no migration is under way", r);
    }
    if (action === "migration.end") inside = false;
  }
  return inside;
}

/**
 * Judges each host's record in a chain whose admin links have been read.
 * @param {Checked[]} records
 */
export function judgeHosts(records) {
  const roster = new Roster();
  /** @type {Checked[]} */
  const links = [];
  /** @type {Map<Checked, string>} each host's record, and why it is not enrolled */
  const causes = new Map();
  /** @type {Checked[]} the records whose host's enrolment, or key, a migration may yet bring */
  const waiting = [];
  let ended = false;
  const isMigrated = (/** @type {Checked} */ r) => roster.hosts.get(hostOf(r))?.enrolments.some((link) => link.migrated === true);
  const settle = () => waiting.splice(0).filter(isMigrated).forEach((r) => causes.set(r, roster.mismatch(r)));
  for (const r of records.filter((r) => r.seq)) {
    if (r.action && r.action !== "key.rotate") {
      links.push(r);
      roster.add(r.doc);
    }
    if (r.action === "migration.end") {
      settle();
      ended = true;
    }
    if (!KINDS[String(r.doc.ver)].hostSigned) continue;
    causes.set(r, roster.mismatch(r));
    if (!ended && causes.get(r)) waiting.push(r);
  }
  settle();
  const whole = records[0].seq === 1;
  const migrating = checkMigration(links, whole);
  const strangers = [...causes].filter(([, cause]) => cause);
  if (strangers.length > 0 && whole && links.length > 0 && !migrating) throw notEnrolled(...strangers[0]);
  const inDoubt = [...causes.keys()].flatMap((record) => {
    const { doubt } = roster.standing(record);
    return doubt ? [{ record, doubt }] : [];
  });
  const hosts = new Set([...roster.hosts.keys(), ...[...causes.keys()].map(hostOf)]).size;
  return { hosts, enrolled: causes.size - strangers.length, notEnrolled: strangers.length, inDoubt };
}
