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

const MOST_LISTED = 200;

/**
 * Judges each host's record in a chain, and keeps only the links that say who may sign. A migration or a revocation
 * bears on records before it, so a chain that has one is read again, by the judge that `withHindsight` returns.
 */
export class Judge {
  roster = new Roster();
  /** The roster as it was when the migration ended. */
  settled = new Roster();
  /** @type {Set<string>} */
  signers = new Set();
  /** @type {{record: Checked, doubt: JsonObject}[]} the first few */
  inDoubt = [];
  counts = { enrolled: 0, notEnrolled: 0, doubted: 0 };
  /** @type {{migration?: Failure, stranger?: Failure}} the first of each */
  faults = {};
  links = 0;
  ended = false;
  reachesBack = false;

  /**
   * @param {boolean} whole the file starts at seq 1
   * @param {Judge} [earlier] one that has read all of it
   */
  constructor(whole, earlier) {
    this.whole = whole;
    this.migrating = !whole;
    this.earlier = earlier;
  }

  withHindsight() {
    return this.reachesBack ? new Judge(this.whole, this) : undefined;
  }

  /** @param {Checked} r */
  add(r) {
    if (!r.seq) return;
    // A rotation can reach an org before its migration does.
    if (r.action && r.action !== "key.rotate") this.addLink(r);
    if (!KINDS[String(r.doc.ver)].hostSigned) return;
    this.signers.add(hostOf(r));
    let cause = this.roster.mismatch(r);
    const settled = cause && !this.ended ? this.earlier?.settled : undefined;
    if (settled?.hosts.get(hostOf(r))?.enrolments.some((link) => link.migrated === true)) cause = settled.mismatch(r);
    this.counts[cause ? "notEnrolled" : "enrolled"]++;
    if (cause) this.faults.stranger ??= notEnrolled(r, cause);
    const doubt = this.earlier?.roster.standing(r).doubt;
    if (!doubt) return;
    this.counts.doubted++;
    if (this.inDoubt.length < MOST_LISTED) this.inDoubt.push({ record: r, doubt });
  }

  /** @param {Checked} r */
  addLink(r) {
    const { action, doc } = r;
    if (action === "migration.begin") {
      if (this.links > 0) this.faults.migration ??= new Failure("migration", "a migration can begin only at an org's first admin link", r);
      this.migrating = true;
    } else if (!this.migrating && (doc.migrated === true || action === "migration.end")) {
      this.faults.migration ??= new Failure("migration", "it is a migration's link, and no migration is under way", r);
    }
    this.links++;
    this.roster.add(doc);
    if (!this.ended) this.settled.add(doc);
    if (action === "migration.end") {
      this.migrating = false;
      this.ended = true;
    }
    this.reachesBack ||= doc.migrated === true || action === "host.revoke" || action === "invite.revoke";
  }

  verdict() {
    if (this.faults.migration) throw this.faults.migration;
    if (this.faults.stranger && this.whole && this.links > 0 && !this.migrating) throw this.faults.stranger;
    return { ...this.counts, hosts: new Set([...this.roster.hosts.keys(), ...this.signers]).size, inDoubt: this.inDoubt };
  }
}
