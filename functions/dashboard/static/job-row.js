// One job as a row of the list.

import { href, jobHref, parseAddress } from "./address.js";
import { h } from "./dom.js";
import { at, badge, dollars, isTurn, listOf, mergeBadge, text, time, total, unknown, untestedWork } from "./facts.js";
import { mayBeRevoked, stateBadge } from "./listing.js";
import { outcomeBadge, resultOf } from "./outcome.js";
import { extentOf } from "./standing.js";
import { isTestOnly, oneLine, title } from "./summary.js";
import { after, word } from "./verdict.js";

/** @import {Child} from "./dom.js" */
/** @import {ListedJob} from "./listing.js" */
/** @import {Json} from "./verifier/json.js" */

export const COLUMNS = ["Task", "Outcome", "Host", "Model", "Cost", "Merge", "Sealed"];
const LONGEST_TITLE = 300;

/**
 * A link that adds a filter to those in the address.
 * @param {string} filter
 * @param {string} value
 * @param {string} [label]
 */
const narrow = (filter, value, label = value) =>
  h("a", { class: "narrows", href: href("jobs", { ...parseAddress().query, [filter]: value }), title: value }, label);

/** @param {...Child} children */
const below = (...children) => h("span", { class: "below" }, children);

/** @param {ListedJob} job */
function taskCell({ doc, state }) {
  const id = word(doc, "job_id") || "unknown";
  const task = state === "failed" ? "Its content is not shown" : oneLine(title(doc)).trim().slice(0, LONGEST_TITLE);
  const repo = state === "failed" ? "" : word(doc, "subject.repo");
  return [
    h("a", { href: jobHref(id), class: "title", title: task }, task && task !== "unknown" ? task : h("i", {}, "No task on record")),
    below(repo && narrow("repo", repo), h("span", { class: "id", title: id }, id)),
  ];
}

/** @param {ListedJob} job */
function outcomeCell(job) {
  const { doc, state, doubt } = job;
  if (state === "failed") return [stateBadge(job)];
  if (state !== "asking" && mayBeRevoked(job)) return [stateBadge(job), doubt && revocation(doubt)];
  const { outcome, reported } = resultOf(doc);
  const hearsay = reported && outcome !== "passed" && !isTurn(doc) && below("as reported");
  return [outcomeBadge(doc, !state), stateBadge(job), untestedWork(doc), hearsay];
}

/** @param {Json} link is named briefly; the drawer has its ids */
function revocation(link) {
  const by = [text(at(link, "by.name") ?? at(link, "by.id") ?? at(link, "by.kind")), ", ", time(at(link, "at"))];
  const what = at(link, "invite") ? "Invite" : "Host";
  return h("span", { class: "revocation" }, `${what} revoked by `, by, `: ${extentOf(at(link, "revocation"))}`);
}

/**
 * A link is believed only as far as its own check goes, unless its job's row already shows the same state.
 * @param {ListedJob} job
 */
function mergeCell(job) {
  const unsound = job.merges.find((link) => link.state && link.state !== job.state);
  if (unsound) return [stateBadge(unsound, "link")];
  const links = job.merges.map((link) => link.doc);
  const heads = links.map((link) => word(link, "merged_head")).filter(Boolean);
  return [
    job.state && links.length > 0 ? badge("plain", "PR merged") : mergeBadge(links),
    ...heads.map((head) => below(h("span", { title: head }, `head ${head.slice(0, 8)}`))),
  ];
}

/** @param {Json} job */
function hostCell(job) {
  const [owner, host] = [word(job, "execution.owner"), word(job, "execution.daemon_id")];
  // An id starts with the time at which it was made, so its end tells hosts apart.
  const brief = host.replace(/^(dmn_).+(.{6})$/, "$1…$2");
  return [owner ? narrow("owner", owner) : after("fleet ", job, "execution.fleet_id"), below(narrow("host", host, brief))];
}

/** @param {Json} job */
function modelCell(job) {
  const models = new Set(listOf(at(job, "execution.workers")).map((worker) => word(worker, "actor_model")));
  if (models.size > 0) return [...models].map((model) => (model ? narrow("model", model) : unknown()));
  return [isTestOnly(job) ? h("span", { class: "quiet" }, "no agent") : unknown()];
}

/** @param {Json} job may state its session's total, which the overview counts */
function costCell(job) {
  const session = at(job, "execution.session.cost_usd");
  return typeof session === "number" ? [dollars(session), below("session so far")] : [total([job], "cost_usd", dollars)];
}

/**
 * Returns the cells that depend on whether the job's host is revoked.
 * @param {ListedJob} job
 * @returns {Record<string, Child[]>}
 */
export const standingCells = (job) => ({ Outcome: outcomeCell(job), Merge: job.state === "failed" ? [] : mergeCell(job) });

/**
 * Returns the other cells.
 * @param {ListedJob} job
 * @returns {Record<string, Child[]>}
 */
export function factCells(job) {
  const { doc, state } = job;
  if (state === "failed") return { Task: taskCell(job) };
  return {
    Task: taskCell(job),
    Host: hostCell(doc),
    Model: modelCell(doc),
    Cost: isTestOnly(doc) ? [] : costCell(doc),
    Sealed: [time(at(doc, "sealed_at"))],
  };
}
