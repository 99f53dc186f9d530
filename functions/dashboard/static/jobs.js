// The list of jobs, newest first.

import { href } from "./address.js";
import { fill, h } from "./dom.js";
import { count, dollars, time, total } from "./facts.js";
import { filterForm, filtersOf } from "./job-filters.js";
import { jobTable } from "./job-table.js";
import { findJobs, markRevoked, mayBeRevoked } from "./listing.js";
import { empty, load } from "./states.js";
import { isTestOnly } from "./summary.js";

/** @import {Address} from "./address.js" */
/** @import {JobPage, ListedJob, Session} from "./listing.js" */

/**
 * @param {Session} session
 * @param {Address} address
 */
export function jobsView(session, address) {
  const filters = filtersOf(address);
  return [
    h("div", { class: "heading" }, h("h1", {}, "Jobs")),
    filterForm(address),
    session.repos.length > 0 &&
      h("p", { class: "quiet limited" }, `This token reads only ${session.repos.join(", ")}. Other repositories' jobs are not shown.`),
    load(
      () => findJobs(session, filters),
      (page) => (page.jobs.length === 0 && !page.next ? nothing(filters, page) : list(session, filters, page)),
    ),
  ];
}

/**
 * @param {Session} session
 * @param {Record<string, string>} filters
 * @param {JobPage} first
 */
function list(session, filters, first) {
  const filtered = Object.keys(filters).length > 0;
  const table = jobTable("session" in filters);
  const [extent, cost, further] = [h("span"), h("span"), h("div", { class: "further" })];
  const more = h("button", { type: "button", id: "more", click: loadMore }, filtered ? "Search older jobs" : "Show older jobs");
  /** @type {ListedJob[]} */
  const jobs = [];
  let last = first;
  let searched = 0;
  let searchedTo = "";

  /** @param {JobPage} page */
  function add(page) {
    const rows = page.jobs.map(table.append);
    jobs.push(...page.jobs);
    last = page;
    searched += page.searched;
    searchedTo = page.searchedTo || searchedTo;
    table.element.hidden = jobs.length === 0;
    more.hidden = !page.next;
    const reach = filtered && page.next && [` Looked through ${count(searched, "job")}`, since(searchedTo), "."];
    fill(extent, scope(jobs.length, filtered, Boolean(page.next)), reach || []);
    fill(cost, costOf(jobs));
    // The rows don't wait for this, which takes a request for each host that a revocation may concern.
    markRevoked(session, page.jobs, table.update).then(() => fill(cost, costOf(jobs)));
    return rows;
  }

  function loadMore() {
    const loading = load(
      () => findJobs(session, { ...filters, before: last.next }),
      (page) => {
        const focused = loading.contains(document.activeElement);
        const link = add(page).find((row) => !row.hidden)?.querySelector("a");
        if (focused) (link ?? more).focus();
        return undefined;
      },
    );
    fill(further, loading);
    loading.focus();
    more.hidden = true;
  }

  add(first);
  return [
    table.element,
    h("div", { class: "foot" }, h("div", { class: "quiet", role: "status" }, extent, cost), more),
    further,
    first.jobs.length === 0 && limits(filters),
    h(
      "p",
      { class: "unverified" },
      "This browser checks each record's signatures. That no job or revocation is left out is the control plane's word.",
    ),
  ];
}

/** @param {string} oldest */
const since = (oldest) => oldest && h("span", {}, ", back to ", time(oldest));

/**
 * Says which jobs are listed, so that their cost is not taken for the whole org's.
 * @param {number} n
 * @param {boolean} filtered
 * @param {boolean} more
 */
function scope(n, filtered, more) {
  const jobs = count(n, filtered ? "matching job" : "job");
  if (n === 0) return more ? "No job matches so far." : "No job matches.";
  if (more) return `Only the newest ${jobs}.`;
  return n === 1 ? `${jobs}.` : `All ${jobs}.`;
}

/** @param {ListedJob[]} jobs */
function costOf(jobs) {
  if (jobs.length === 0) return [];
  if (jobs.some((job) => job.state === "asking")) return [" Checking their hosts for revocations…"];
  const counted = jobs.filter((job) => job.state !== "failed" && !mayBeRevoked(job)).map((job) => job.doc);
  const agents = counted.filter((doc) => !isTestOnly(doc));
  return [" Cost: ", agents.length > 0 ? total(agents, "cost_usd", dollars) : "none to count", ".", notCounted(jobs)];
}

/** @param {ListedJob[]} rows */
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
 * @param {Record<string, string>} filters
 * @param {JobPage} page
 */
function nothing(filters, { coverage }) {
  if (coverage.through_seq < coverage.chain_length) return empty("No job found so far");
  if (Object.keys(filters).length === 0) return firstJob();
  const all = h("a", { href: href("jobs") }, "list all jobs");
  return empty("No job matches", h("p", {}, "Try fewer words or a longer period, or ", all, "."), limits(filters));
}

/** @param {Record<string, string>} filters */
const limits = ({ q }) =>
  q &&
  h(
    "p",
    { class: "quiet limits" },
    "Words are sought in about the first 200 different words of each task, unless its host kept the text to itself. ",
    "A commit finds the jobs that ended at it or that it merged. For work that was committed after its job, search for the pull request.",
  );

const firstJob = () =>
  empty(
    "No jobs yet",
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
