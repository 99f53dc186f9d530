// Hosts and access: who may sign for the org, how each host stands, and what its admins did.

import { actionsList } from "./actions.js";
import { href, jobHref } from "./address.js";
import { getJson } from "./api.js";
import { h } from "./dom.js";
import { at, badge, count, listOf, text, time } from "./facts.js";
import { pagedTable } from "./paged.js";
import { actor, enrolled, extentOf } from "./standing.js";
import { empty, unverified } from "./states.js";

/** @import {Address} from "./address.js" */
/** @import {Child} from "./dom.js" */
/** @import {Fact} from "./facts.js" */
/** @import {Session} from "./listing.js" */
/** @import {Json} from "./verifier/json.js" */

const LISTS = [
  ["", "Current"],
  ["failing", "Failing"],
  ["all", "With expired runners"],
  ["actions", "Admin actions"],
];

/**
 * @param {Session} session
 * @param {Address} address
 */
export function hostsView(session, { query: { show = "" } }) {
  const title = h("h1", {}, "Hosts and access");
  if (session.repos.length > 0) {
    const why = `This token reads only ${session.repos.join(", ")}. The list of hosts is the whole org's, and needs a token with no limit.`;
    return h("div", {}, h("div", { class: "heading" }, title), h("p", { class: "quiet limited" }, why));
  }
  const links = LISTS.map(([name, label]) =>
    h("a", { id: `show-${name}`, href: href("hosts", { show: name }), "aria-current": String(name === show) }, label),
  );
  return h(
    "div",
    { class: "hosts" },
    h("div", { class: "heading" }, title, h("div", { class: "lists", role: "group", "aria-label": "Show" }, links)),
    show === "actions" ? actionsList(session) : hostsList(show),
  );
}

/** @param {string} show */
function hostsList(show) {
  return pagedTable({
    label: "Hosts",
    columns: ["Host", "Owner", "Enrolled", "Last seen", "Integrity", "Access"],
    more: "Show more hosts",
    note: unverified("Open a job to check its record, or Admin actions for the signed enrolments and revocations."),
    none: show === "failing" ? noneFailing : noneEnrolled,
    async ask(after) {
      const page = await getJson("host-status", { show, after });
      const whole = page.through_seq >= page.chain_length;
      return { ...page, rows: page.hosts.map((/** @type {Json} */ status) => cells(status, whole)) };
    },
  });
}

const noneFailing = () => empty("No failure stands", h("p", {}, "No current host has a failed integrity check that it has yet to pass."));

const noneEnrolled = () =>
  empty(
    "No host is enrolled",
    h("p", {}, "An admin makes an invite, and the host uses it:"),
    h("pre", {}, "countersign org invite\ncountersign enroll INVITE"),
  );

/** @param {...Child} children */
const detail = (...children) => h("span", { class: "detail" }, children);

/** @param {Fact} job */
const jobLink = (job) => typeof job === "string" && h("a", { href: jobHref(job) }, job);

/**
 * @param {Json} status
 * @param {boolean} whole the index has reached the chain's end
 */
function cells(status, whole) {
  const host = at(status, "host");
  const id = String(at(host, "daemon_id"));
  const terms = [at(host, "mode"), at(host, "fleet_id") && `fleet ${at(host, "fleet_id")}`].filter(Boolean).join(", ");
  const repos = listOf(at(host, "repos"));
  return [
    [
      h("a", { class: "title", href: href("jobs", { host: id }), title: "This host's jobs" }, String(at(host, "name") ?? id)),
      h("span", { class: "id" }, id),
      detail(terms),
      repos.length > 0 && detail(`Only for ${repos.join(", ")}`),
    ],
    text(at(host, "owner")),
    enrolment(status),
    lastSeen(status, whole),
    [integrity(status, whole), cleared(at(status, "cleared"))].flat(),
    [...access(status, whole), ...doubts(status, whole)],
  ];
}

/** @param {Json} status */
function enrolment(status) {
  const link = at(status, "enrolled");
  const when = time(at(status, "host.enrolled_at"));
  if (link === undefined) return when;
  const how = enrolled({ host: link, migrated: at(link, "migrated") ?? false });
  return [when, h("details", { class: "detail" }, h("summary", {}, wayIn(link)), how)];
}

/** @param {Json} link */
function wayIn(link) {
  if (at(link, "workflow")) return "CI identity";
  if (at(link, "migrated") === true) return "before the migration";
  return at(link, "reusable") === true ? "reusable invite" : "single-use invite";
}

/** @param {Fact} by is called by its name, if it has one */
const who = (by) => h("span", { title: actor(by) }, at(by, "name") ? `${at(by, "kind")} “${at(by, "name")}”` : actor(by));

/**
 * @param {Json} status
 * @param {boolean} whole
 */
function lastSeen(status, whole) {
  const seen = at(status, "last_seen.sealed_at");
  if (seen === undefined) return h("span", { class: "quiet" }, whole ? "no record yet" : "not indexed yet");
  const last = jobLink(at(status, "last_job.job_id"));
  return [time(seen), last && detail(`${count(Number(at(status, "jobs")), "job")}, last `, last)];
}

/**
 * @param {Fact} host
 * @param {Fact} seq of a record that it signed
 */
function inDoubt(host, seq) {
  if (!at(host, "revoked_at") || at(host, "revocation.retired") === true) return false;
  return Number(seq) >= Number(at(host, "revocation.from_seq") ?? 1);
}

/** @param {Fact} host */
const expired = (host) => Date.parse(String(at(host, "expires_at"))) < Date.now();

/**
 * Is green only for a host that may still sign, has passed since it enrolled, and has no failure that stands and no record in doubt.
 * @param {Json} status
 * @param {boolean} whole
 */
function integrity(status, whole) {
  const failures = listOf(at(status, "failures"));
  const more = at(status, "more_failures") === true;
  if (failures.length > 0 || more) {
    const rest = more && detail("It failed in more repositories than are listed. That stands until the host is revoked.");
    return [badge("bad", "failed"), ...failures.map(failure), rest];
  }
  const [host, check] = [at(status, "host"), at(status, "last_check")];
  const found = at(check, "integrity");
  if (!whole || found === undefined) return text(undefined);
  if (inDoubt(host, at(check, "seq"))) return h("span", { class: "quiet" }, "only a claim");
  const sinceEnrolled = at(status, "enrolled.migrated") === true || Number(at(check, "seq")) > Number(at(status, "enrolled.seq") ?? 0);
  const current = sinceEnrolled && !at(host, "revoked_at") && !expired(host) && !at(status, "doubts");
  return badge(found === "ok" && current ? "good" : "plain", String(found));
}

/** @param {Json} found a check that failed, with what will clear it */
function failure(found) {
  const job = jobLink(at(found, "job_id"));
  const when = time(at(found, "sealed_at"));
  if (!job) return detail("The host's own files, on ", when, ". It stands until a job or countersign sync finds them sound.");
  const where = at(found, "repo") ?? "an unnamed repository";
  return detail(job, ` in ${where}, on `, when, ". It stands until a job there passes the same check.");
}

/** @param {Fact} last a failure that a pass cleared, which doesn't prove that the same files were mended */
function cleared(last) {
  if (last === undefined) return false;
  const [failed, passed] = [jobLink(at(last, "failure.job_id")), jobLink(at(last, "by.job_id"))];
  return detail(failed, " failed on ", time(at(last, "failure.sealed_at")), ". ", passed, " passed since, in that clone or another.");
}

/**
 * @param {Json} status
 * @param {boolean} whole
 */
function access(status, whole) {
  const host = at(status, "host");
  const until = at(host, "expires_at");
  if (!at(host, "revoked_at")) {
    if (expired(host)) return [badge("plain", "expired"), detail(time(until))];
    return ["enrolled", until !== undefined && detail("until ", time(until))];
  }
  const retired = at(host, "revocation.retired") === true;
  const extent = extentOf(at(host, "revocation"));
  const [own, invite] = [at(status, "revoked.by"), at(status, "invite_revoked.by")];
  return [
    retired ? badge("plain", "retired") : badge("bad", "revoked"),
    detail(time(at(host, "revoked_at"))),
    own !== undefined && detail("by ", who(own)),
    invite !== undefined && detail("Its invite was revoked by ", who(invite)),
    // Retiring a host doesn't lift what a later revocation of an earlier invite puts in doubt.
    retired ? whole && !at(status, "doubts") && detail(extent) : detail(jobsOf(status, extent)),
  ];
}

/**
 * @param {Json} status
 * @param {string} label
 */
const jobsOf = (status, label) => h("a", { href: href("jobs", { host: String(at(status, "host.daemon_id")) }) }, label);

/**
 * Says how many of the host's records each revocation puts in doubt.
 * @param {Json} status
 * @param {boolean} whole
 */
function doubts(status, whole) {
  return listOf(at(status, "doubts")).map((doubt) => {
    const records = (whole ? "" : "so far ") + count(Number(at(doubt, "records")), "record");
    const invite = at(doubt, "invite_id");
    const whose = invite === undefined ? "its" : invite === at(status, "enrolled.invite_id") ? "its invite's" : "an earlier invite's";
    const cause = `${whose} revocation at seq ${at(doubt, "seq")}`;
    return detail(badge("bad", `${records} in doubt`), " by ", jobsOf(status, cause));
  });
}
