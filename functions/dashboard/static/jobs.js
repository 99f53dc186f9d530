// The list of jobs, newest first.

import { ApiError } from "./api.js";
import { chart } from "./chart.js";
import { checkJob } from "./check.js";
import { fill, h, problem, table } from "./dom.js";
import { jobUrl } from "./drawer.js";
import {
  at, badge, count, dollars, failedIntegrity, guardBadge, listOf, mergeBadge, text, time, total, unknown, untestedWork,
} from "./facts.js";
import { checked, markRevoked, mayBeRevoked, newest, stateBadge } from "./listing.js";
import { extentOf } from "./standing.js";
import { title } from "./summary.js";

/** @import {Listed, Session} from "./listing.js" */
/** @import {Json} from "./verifier/json.js" */
/** @typedef {Listed & {merges?: Listed[]}} Row merges is unset when they are unknown. */

const PAGE = 50;
// Other links share the chain, so a page of jobs can take several reads. A fleet's enrolments can come by the thousand.
const LONGEST_READ = 1000;
const MAX_READS = 10;

/** @param {Session} session */
export function jobsView(session) {
  const by = h(
    "select",
    { "aria-label": "Filter by" },
    [
      ["repo", "Repository"],
      ["commit", "Commit"],
      ["job", "Job id"],
    ].map(([value, name]) => h("option", { value }, name)),
  );
  const value = h("input", { type: "search", "aria-label": "Filter", autocomplete: "off", spellcheck: "false" });
  const hint = () => {
    value.placeholder = { repo: "github.com/owner/name", commit: "a full commit id" }[by.value] ?? "a job's id";
  };
  const results = h("div");
  const search = () => fill(results, list(session, value.value.trim() ? { [by.value]: value.value.trim() } : {}));
  by.addEventListener("change", hint);
  value.addEventListener("input", () => value.value || search());
  hint();
  search();
  return h(
    "div",
    {},
    h(
      "div",
      { class: "heading" },
      h("h1", {}, "Jobs"),
      h("form", { role: "search", submit: (event) => (event.preventDefault(), search()) }, by, value, h("button", {}, "Filter")),
    ),
    session.repos.length > 0 &&
      h("p", { class: "quiet limited" }, `This token reads only ${session.repos.join(", ")}. Other repositories' jobs are not shown.`),
    results,
  );
}

/**
 * @param {Session} session
 * @param {string} id
 * @returns {Promise<Row[]>}
 */
async function byId(session, id) {
  try {
    const { state, verdict } = await checkJob(session.org, id);
    const doc = verdict?.records[0].doc ?? { job_id: id };
    const merges = verdict?.included ? verdict.job?.merges.map(({ doc }) => ({ doc })) : undefined;
    const unproven = state === "unchecked" && verdict;
    return [{ doc, merges, state: state === "verified" ? undefined : unproven ? "unasked" : state, doubt: verdict?.job?.doubt }];
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return [];
    throw error;
  }
}

/**
 * Returns a function that gives the next rows each time.
 * @param {Session} session
 * @param {Record<string, string>} filter
 * @returns {() => Promise<{rows: Row[], more: boolean}>}
 */
function pager(session, filter) {
  if (filter.job) return async () => ({ rows: await byId(session, filter.job), more: false });
  if (filter.commit) filter = { commit: filter.commit.toLowerCase() };
  // People paste a repository's web address.
  if (filter.repo) filter = { repo: filter.repo.replace(/^https?:\/\/|(\.git)?\/?$/g, "").toLowerCase() || filter.repo };
  /** @type {Map<unknown, Listed[]>} by job; a merge is newer than its job, so it is always read first */
  const merges = new Map();
  const shown = new Set();
  /** @type {Json[]} read, and not yet looked at */
  const waiting = [];
  /** @type {Row[]} kept here, so that a read that fails loses none */
  const rows = [];
  /** @type {number | null} */
  let before = 0;

  /** @param {Json} doc */
  async function take(doc) {
    const [id, ver] = [at(doc, "job_id"), at(doc, "ver")];
    if (filter.commit && typeof id === "string") {
      // A commit leads to a job or to its merge, and the bundle has both.
      if (!shown.has(id)) rows.push(...(await byId(session, id)));
      shown.add(id);
      return;
    }
    const listed = await checked(session, doc);
    if (ver === "kiwi.ver/merge/v1") merges.set(id, [...(merges.get(id) ?? []), listed]);
    if (ver === "kiwi.ver/v1" || listed.state === "failed") rows.push({ ...listed, merges: merges.get(id) ?? [] });
  }

  return async () => {
    for (let reads = 0; ; reads++) {
      for (; waiting.length > 0 && rows.length < PAGE; waiting.shift()) await take(waiting[0]);
      if (before === null || rows.length >= PAGE / 2 || reads === MAX_READS) break;
      const page = await newest(session, { ...filter, before, limit: Math.min(PAGE * 4 ** reads, LONGEST_READ) });
      waiting.push(...page.docs.filter((doc) => at(doc, "ver") !== "countersign/admin/v1" || at(doc, "job_id")));
      before = page.next;
    }
    if (!filter.commit) await markRevoked(session, rows);
    return { rows: rows.splice(0), more: before !== null || waiting.length > 0 };
  };
}

/**
 * A link is believed only as far as its own check goes, unless its job's row already shows the same state.
 * @param {Listed[]} links
 * @param {Row} row
 */
function merged(links, row) {
  const unsound = links.find((link) => link.state && link.state !== row.state);
  if (unsound) return stateBadge(unsound, "link");
  return mayBeRevoked(row) && links.length > 0 ? badge("warn", "PR merged") : mergeBadge(links.map((link) => link.doc));
}

/** @param {Json} link is named briefly; the drawer has its ids */
function revocation(link) {
  const by = [text(at(link, "by.name") ?? at(link, "by.id") ?? at(link, "by.kind")), ", ", time(at(link, "at"))];
  const what = at(link, "invite") ? "Invite" : "Host";
  return h("span", { class: "revocation" }, `${what} revoked by `, by, `: ${extentOf(at(link, "revocation"))}`);
}

/** @param {Row} row */
function cells(row) {
  const { doc, merges, state, doubt } = row;
  const id = String(at(doc, "job_id") ?? "unknown");
  const job = (/** @type {Node | string} */ task) => [
    h("a", { href: jobUrl(id), class: "title" }, task),
    h("span", { class: "id" }, id, " ", stateBadge(row), state !== "failed" && [failedIntegrity(doc), untestedWork(doc)]),
    doubt && revocation(doubt),
  ];
  if (state === "failed") return [job("Its content is not shown"), "", "", "", "", "", "", ""];
  const models = [...new Set(listOf(at(doc, "execution.workers")).map((worker) => at(worker, "actor_model") ?? "unknown"))].join(", ");
  const task = title(doc);
  return [
    job(task === "unknown" ? unknown() : task.slice(0, 300)),
    text(at(doc, "subject.repo")),
    mayBeRevoked(row) ? badge(doubt ? "bad" : "plain", doubt ? "in doubt" : "not counted") : guardBadge(doc),
    text(at(doc, "execution.mode")),
    models && models !== "unknown" ? models : unknown(),
    total([doc], "cost_usd", dollars),
    merges ? merged(merges, row) : unknown(),
    time(at(doc, "sealed_at")),
  ];
}

/** @param {Row[]} rows */
function notCounted(rows) {
  const reasons = [
    ["failed", "record", "that failed the check"],
    ["unchecked", "record", "that could not be checked"],
    ["doubted", "job", "in doubt"],
    ["pending", "job", "that an unsealed revocation may cover"],
    ["unasked", "job", "that could not be checked for a revocation"],
  ].flatMap(([state, noun, why]) => {
    const n = rows.filter((row) => row.state === state).length;
    return n > 0 ? [`${count(n, noun)} ${why}`] : [];
  });
  return reasons.length > 0 && ` Not counted: ${reasons.join(", ")}.`;
}

/**
 * Says which jobs the chart and the total cover, so that neither is taken for the whole org's.
 * @param {number} n
 * @param {Record<string, string>} filter
 * @param {boolean} more
 */
function scope(n, filter, more) {
  const jobs = count(n, Object.keys(filter).length ? "matching job" : "job");
  return more ? `Only the newest ${jobs}` : n === 1 ? jobs : `All ${jobs}`;
}

/**
 * @param {Session} session
 * @param {Record<string, string>} filter
 */
function list(session, filter) {
  const next = pager(session, filter);
  const jobs = table("Jobs", ["Task", "Repository", "Guard", "Mode", "Model", "Cost", "Merge", "Sealed"]);
  const [top, note] = [h("div"), h("div", { class: "quiet", role: "status" }, "Loading…")];
  const more = h("button", { type: "button", id: "more", hidden: true, click: () => load(true) }, "Show older jobs");
  /** @type {Row[]} */
  const rows = [];
  let loading = false;
  jobs.element.hidden = true;

  /** @param {boolean} moveFocus to the first new row */
  async function load(moveFocus) {
    if (loading) return;
    loading = true;
    try {
      const page = await next();
      const added = page.rows.map((row) => jobs.add(...cells(row)));
      rows.push(...page.rows);
      const counted = rows.filter((row) => row.state !== "failed" && !mayBeRevoked(row)).map((row) => row.doc);
      [jobs.element.hidden, more.hidden] = [rows.length === 0, !page.more];
      if (moveFocus) added[0]?.querySelector("a")?.focus();
      const which = scope(rows.length, filter, page.more);
      const less = counted.length < rows.length ? `, less ${rows.length - counted.length} not counted` : "";
      fill(top, chart(counted, which + less, page.more));
      const older = page.more && " Older jobs are not counted.";
      if (rows.length > 0) fill(note, `${which}. Cost: `, total(counted, "cost_usd", dollars), ".", older, notCounted(rows));
      else if (page.more) fill(note, "The newest records hold no job. There may be older ones.");
      else fill(note, Object.keys(filter).length ? "No job matches that filter." : firstJob());
    } catch (error) {
      fill(note, problem(error));
    }
    loading = false;
  }
  load(false);
  return [top, jobs.element, h("div", { class: "foot" }, note, more)];
}

const firstJob = () =>
  h(
    "div",
    { class: "empty" },
    h("h2", {}, "No jobs yet"),
    h("p", {}, "On the host where your agent runs, with an admin token in KIWI_TOKEN:"),
    h(
      "pre",
      { tabindex: 0 },
      [
        `export KIWI_API_URL=${location.origin}`,
        'countersign enroll "$(countersign org invite --mode byoc)"',
        "cd path/to/repository",
        "countersign hook install claude",
        "countersign run --task 'Fix the retry test' --guard 'make test' -- claude -p '{prompt}'",
      ].join("\n"),
    ),
  );
