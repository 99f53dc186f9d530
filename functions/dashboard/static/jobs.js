// The list of jobs, newest first.

import { ApiError } from "./api.js";
import { chart } from "./chart.js";
import { checkJob } from "./check.js";
import { fill, h, problem, table } from "./dom.js";
import { jobUrl } from "./drawer.js";
import { at, count, dollars, failedIntegrity, guardBadge, listOf, mergeBadge, text, time, total, unknown, untestedWork } from "./facts.js";
import { doubtBadge, newest } from "./listing.js";
import { title } from "./summary.js";

/** @import {Listed, Session} from "./listing.js" */
/** @import {Json} from "./verifier/json.js" */
/** @typedef {Listed & {merges?: Listed[]}} Row merges is unset when they are unknown. */

const PAGE = 50;
// Anchors and merges share the chain, so a page of jobs can take several reads.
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
    const [doc = { job_id: id }, ...merges] = verdict?.records.map((r) => r.doc) ?? [];
    return [
      { doc, merges: verdict?.included ? merges.map((doc) => ({ doc })) : undefined, doubt: state === "verified" ? undefined : state },
    ];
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
  /** @type {number | null} */
  let before = 0;
  return async () => {
    /** @type {Row[]} */
    const rows = [];
    /** @type {number | null} */
    let next = before;
    for (let reads = 0; next !== null && rows.length < PAGE / 2 && reads < MAX_READS; reads++) {
      const page = await newest(session, { ...filter, before: next, limit: reads ? 4 * PAGE : PAGE });
      for (const listed of page.records) {
        const [id, ver] = [at(listed.doc, "job_id"), at(listed.doc, "ver")];
        if (filter.commit && typeof id === "string") {
          // A commit leads to a job or to its merge, and the bundle has both.
          if (!shown.has(id)) rows.push(...(await byId(session, id)));
          shown.add(id);
          continue;
        }
        if (ver === "kiwi.ver/merge/v1") merges.set(id, [...(merges.get(id) ?? []), listed]);
        if (ver === "kiwi.ver/v1" || listed.doubt === "failed") rows.push({ ...listed, merges: merges.get(id) ?? [] });
      }
      next = page.next;
    }
    before = next;
    return { rows, more: next !== null };
  };
}

/**
 * A link is believed only as far as its own check goes, unless its job's row already shows the same doubt.
 * @param {Listed[]} links
 * @param {Listed["doubt"]} shown
 */
function merged(links, shown) {
  const doubted = links.find((link) => link.doubt && link.doubt !== shown);
  return doubted ? doubtBadge(doubted, "link") : mergeBadge(links.map((link) => link.doc));
}

/** @param {Row} row */
function cells(row) {
  const { doc, merges, doubt } = row;
  const id = String(at(doc, "job_id") ?? "unknown");
  const job = (/** @type {Node | string} */ task) => [
    h("a", { href: jobUrl(id), class: "title" }, task),
    h("span", { class: "id" }, id, " ", doubtBadge(row), doubt !== "failed" && [failedIntegrity(doc), untestedWork(doc)]),
  ];
  if (doubt === "failed") return [job("Its content is not shown"), "", "", "", "", "", "", ""];
  const models = [...new Set(listOf(at(doc, "execution.workers")).map((worker) => at(worker, "actor_model") ?? "unknown"))].join(", ");
  const task = title(doc);
  return [
    job(task === "unknown" ? unknown() : task.slice(0, 300)),
    text(at(doc, "subject.repo")),
    guardBadge(doc),
    text(at(doc, "execution.mode")),
    models && models !== "unknown" ? models : unknown(),
    total([doc], "cost_usd", dollars),
    merges ? merged(merges, doubt) : unknown(),
    time(at(doc, "sealed_at")),
  ];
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
  /** @type {Json[]} */
  const counted = [];
  let [rows, loading] = [0, false];
  jobs.element.hidden = true;

  /** @param {boolean} moveFocus to the first new row */
  async function load(moveFocus) {
    if (loading) return;
    loading = true;
    try {
      const page = await next();
      const added = page.rows.map((row) => jobs.add(...cells(row)));
      counted.push(...page.rows.filter((row) => row.doubt !== "failed").map((row) => row.doc));
      rows += added.length;
      [jobs.element.hidden, more.hidden] = [rows === 0, !page.more];
      if (moveFocus) added[0]?.querySelector("a")?.focus();
      const which = scope(counted.length, filter, page.more);
      fill(top, chart(counted, which, page.more));
      const withheld = rows > counted.length && ` Not counted: ${count(rows - counted.length, "record")} that failed the check.`;
      if (rows > 0 || page.more)
        fill(note, `${which}. Cost: `, total(counted, "cost_usd", dollars), ".", page.more && " Older jobs are not counted.", withheld);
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
