// The org's admin actions, newest first. Each is a link of the chain, whose signature is checked before it is shown.

import { href } from "./address.js";
import { h } from "./dom.js";
import { at, badge, listOf, text, time } from "./facts.js";
import { checked, newest, stateBadge } from "./listing.js";
import { pagedTable } from "./paged.js";
import { extentOf } from "./standing.js";
import { empty } from "./states.js";

/** @import {Fact} from "./facts.js" */
/** @import {Listed, Session} from "./listing.js" */
/** @import {Json} from "./verifier/json.js" */

const PAGE = 50;

/** @type {Map<Fact, string>} */
const TITLES = new Map([
  ["token.create", "Made a token"],
  ["token.revoke", "Revoked a token"],
  ["invite.create", "Made an invite"],
  ["invite.revoke", "Revoked an invite"],
  ["host.enrol", "Enrolled a host"],
  ["host.rekey", "Replaced a host's key"],
  ["host.revoke", "Revoked a host"],
  ["trust.create", "Trusted a repository's CI"],
  ["trust.revoke", "Revoked a trust rule"],
  ["webhook.create", "Made a webhook secret"],
  ["webhook.revoke", "Revoked the webhook secrets"],
  ["key.rotate", "Rotated the signing key"],
  ["migration.begin", "Began to enter earlier actions"],
  ["migration.end", "Finished entering earlier actions"],
]);

/** @param {Session} session */
export function actionsList(session) {
  return pagedTable({
    label: "Admin actions",
    columns: ["Action", "Subject", "By", "When", "Record"],
    more: "Show older actions",
    note: h(
      "p",
      { class: "unverified" },
      "This browser checked each signature, but not that the list is complete. Runners' enrolments are in the list of hosts.",
    ),
    none: () => empty("No admin action is sealed yet", h("p", {}, "Tokens, invites, enrolments and revocations will be listed here.")),
    async ask(before) {
      const { docs, next } = await newest(session, { admin: "actions", before, limit: PAGE });
      const links = await Promise.all(docs.map((doc) => checked(session, doc)));
      return { rows: links.map(cells), next };
    },
  });
}

/** @param {Listed} listed */
function cells({ doc: link, state }) {
  if (state === "failed" || at(link, "ver") !== "countersign/admin/v1")
    return [h("span", { class: "quiet" }, "Withheld"), "", "", "", stateBadge({ doc: link, state: "failed" })];
  const action = at(link, "action");
  const revocation = at(link, "revocation");
  const tone = at(revocation, "retired") === true ? "plain" : "bad";
  return [
    [h("span", { class: "title" }, TITLES.get(action) ?? text(action)), revocation !== undefined && badge(tone, extentOf(revocation))],
    subject(link),
    doer(at(link, "by")),
    [time(at(link, "at")), at(link, "migrated") === true && h("span", { class: "detail" }, "entered later, by the migration")],
    [stateBadge({ doc: link, state }) ?? "signed", h("span", { class: "detail" }, `seq ${at(link, "seq")}`)],
  ];
}

/** @param {Fact} by */
function doer(by) {
  const [id, name] = [at(by, "id"), at(by, "name")];
  return [text(at(by, "kind")), name !== undefined && ` “${name}”`, id !== undefined && h("span", { class: "id" }, String(id))];
}

/** @param {Json} link */
function subject(link) {
  const of = ["token", "invite", "host", "trust", "signing_key"].map((member) => at(link, member)).find((fact) => fact !== undefined);
  if (of === undefined) return "";
  const host = at(of, "daemon_id");
  const id = String(host ?? at(of, "id") ?? at(of, "new"));
  const name = at(of, "name") ?? at(of, "repo");
  const repos = listOf(at(of, "repos"));
  const terms = [
    at(of, "scope") && `scope ${at(of, "scope")}`,
    at(of, "owner") && `owner ${at(of, "owner")}`,
    at(of, "fleet_id") && `fleet ${at(of, "fleet_id")}`,
    at(link, "trust.workflow") && `workflow ${at(link, "trust.workflow")}`,
    at(link, "invite.reusable") === true && "reusable",
    repos.length > 0 && `only for ${repos.join(", ")}`,
  ];
  const expires = at(of, "expires_at");
  return [
    name !== undefined && String(name),
    h("span", { class: "id" }, host === undefined ? id : h("a", { href: href("jobs", { host: id }) }, id)),
    h("span", { class: "detail" }, terms.filter(Boolean).join(", ")),
    expires !== undefined && h("span", { class: "detail" }, "until ", time(expires)),
  ];
}
