// The report as a page: what reached the default branches in a period, and which of it broke the rules.

import { changeQuery, href } from "./address.js";
import { getJson } from "./api.js";
import { changePage } from "./change-page.js";
import { EXCEPTIONS, costOf, exceptionBadge, person, repoName, shortCommit, titleOf } from "./change-words.js";
import { downloads } from "./changes-download.js";
import { fill, h, table } from "./dom.js";
import { badge, count, number, time } from "./facts.js";
import { periodPicker } from "./period.js";
import { empty, load, unverified } from "./states.js";

/** @import {Address} from "./address.js" */
/** @import {Change} from "./change-words.js" */
/** @import {Child} from "./dom.js" */
/** @import {Session} from "./listing.js" */
/** @typedef {{repo: string, since: string, until: string, from: string, to: string, merges: number, queued?: boolean}} Gap */
/**
 * @typedef {{changes: number, merges: number, pushes: number, approved: number, with_jobs: number, with_exceptions: number,
 *   exceptions: Record<string, number>}} Totals
 */
/** @typedef {{totals: Totals, gaps: Gap[], gaps_cut: boolean}} Summary */
/**
 * @typedef {{period: {since: string, until?: string}, summary: Summary, changes: Change[], next?: string, looked_to?: string,
 *   through_seq: number, chain_length: number}} Page
 */

const FILTERS = ["since", "until", "repo", "exception", "agent"];
const COLUMNS = ["Change", "Exceptions", "Approved by", "Gate", "Agent work", "When"];
const AGENT_CHOICES = [["", "With or without agents"], ["true", "With agent work"], ["false", "With none recorded"]];
const PAGE_SIZE = 50;

/**
 * @param {Session} session
 * @param {Address} address
 */
export function changesView(session, address) {
  if (address.id) return changePage(session, address);
  const filters = Object.fromEntries(Object.entries(address.query).filter(([name]) => FILTERS.includes(name)));
  return [
    h("div", { class: "heading" }, h("h1", {}, "Changes")),
    session.repos.length > 0 && h("p", { class: "quiet limited" }, `This token reads only ${session.repos.join(", ")}.`),
    filterForm(address),
    load(
      () => getJson("changes", { ...filters, limit: PAGE_SIZE }),
      (page) => report(session, filters, page),
    ),
  ];
}

/** @param {Address} address */
function filterForm(address) {
  const { query } = address;
  /** @type {(name: string, label: string, choices: string[][]) => HTMLSelectElement} */
  const select = (name, label, choices) =>
    h(
      "select",
      { name, "aria-label": label },
      choices.map(([value, words]) => h("option", { value, selected: value === (query[name] ?? "") }, words)),
    );
  const repo = h("input", { name: "repo", value: query.repo ?? "", "aria-label": "Repository", placeholder: "Repository, as owner/name" });
  const exception = select("exception", "Exception", [["", "All changes"], ["any", "With any exception"], ...EXCEPTIONS]);
  const agent = select("agent", "Agent work", AGENT_CHOICES);
  const apply = (/** @type {Event} */ event) => {
    event.preventDefault();
    changeQuery({ repo: repo.value.trim(), exception: exception.value, agent: agent.value });
  };
  exception.addEventListener("change", apply);
  agent.addEventListener("change", apply);
  const period = periodPicker(address, "30d");
  return h("form", { class: "change-filters", submit: apply }, repo, exception, agent, period, h("button", {}, "Filter"));
}

/**
 * @param {Session} session
 * @param {Record<string, string>} filters
 * @param {Page} page
 * @returns {Child[]}
 */
function report(session, filters, page) {
  const { totals } = page.summary;
  if (totals.changes === 0) {
    return [gapList(page.summary), page.through_seq < page.chain_length ? empty("No changes indexed yet") : nothing(filters)];
  }
  // An age would move on between one page and the next.
  const fixed = { ...filters, since: page.period.since, until: page.period.until };
  return [
    figures(totals, filters),
    gapList(page.summary),
    h("div", { class: "foot change-tools" }, unverified("Open a change to verify its records."), downloads(session, fixed)),
    ...rows(filters, fixed, page),
  ];
}

/** @param {Record<string, string>} filters */
function nothing({ repo, exception, agent, since, until }) {
  if (repo || exception || agent) {
    return empty("No changes match", h("p", {}, h("a", { href: href("changes", { since, until }) }, "Show all of this period's changes")));
  }
  return empty(
    "No changes in this period",
    h("p", {}, "Merges and pushes appear once a repository's webhook sends them. An admin gets its secret with:"),
    h("pre", {}, "countersign org webhook-secret"),
  );
}

/**
 * @param {Totals} totals
 * @param {Record<string, string>} filters
 */
function figures(totals, filters) {
  /** @type {(n: number, label: string, more?: Record<string, string>) => Child} */
  const figure = (n, label, more) =>
    h(more ? "a" : "div", more ? { href: href("changes", { ...filters, ...more }) } : {}, h("strong", {}, number(n)), " ", label);
  // Under a filter by one exception, a link for another would list more than its figure.
  const open = !filters.exception || filters.exception === "any";
  const kinds = `${number(totals.merges)} merged, ${number(totals.pushes)} pushed`;
  const codes = Object.entries(totals.exceptions).sort(([, a], [, b]) => b - a);
  return h(
    "section",
    { class: "change-totals", "aria-label": "Totals" },
    h(
      "div",
      { class: "change-figures" },
      figure(totals.changes, `${totals.changes === 1 ? "change" : "changes"}: ${kinds}`),
      figure(totals.approved, "independently approved"),
      figure(totals.with_jobs, "with agent work", totals.with_jobs > 0 ? { agent: "true" } : undefined),
      figure(totals.with_exceptions, "with exceptions", open ? { exception: "any" } : undefined),
    ),
    codes.length > 0 &&
      h(
        "div",
        { class: "change-codes" },
        codes.map(([code, n]) => figure(n, EXCEPTIONS.get(code) ?? code, open ? { exception: code } : undefined)),
      ),
  );
}

/** @param {Summary} summary */
function gapList({ gaps, gaps_cut: cut }) {
  if (gaps.length === 0 && !cut) return undefined;
  const found = gaps.length > 0 ? `${cut ? "At least " : ""}${count(gaps.length, "gap")} in the pushes` : "Not all gaps could be read";
  const what = (/** @type {Gap} */ gap) =>
    gap.queued
      ? ["a merge queue built on ", shortCommit(gap.to), " at ", time(gap.until), ", and no recorded merge or push ends there."]
      : ["no recorded push took the branch from ", shortCommit(gap.from), " to ", shortCommit(gap.to), ...when(gap)];
  const when = (/** @type {Gap} */ gap) => [", between ", time(gap.since), " and ", time(gap.until), "."];
  return h(
    "details",
    { class: "notice change-gaps", open: gaps.length <= 3 },
    h("summary", {}, `${found}, so changes may be missing`),
    h("ul", {}, gaps.map((gap) => h("li", {}, `${repoName(gap.repo)}: `, what(gap)))),
  );
}

/**
 * @param {Record<string, string>} filters
 * @param {import("./address.js").Query} fixed
 * @param {Page} first
 */
function rows(filters, fixed, first) {
  const { element, add } = table("Changes", COLUMNS);
  element.classList.add("changes");
  const foot = h("div", { class: "foot" });
  let shown = 0;
  /** @param {Page} page */
  function append(page) {
    const added = page.changes.map((change) => add(...cells(change, filters, page.through_seq === page.chain_length)));
    shown += added.length;
    if (foot.contains(document.activeElement)) added[0]?.querySelector("a")?.focus();
    const more = () => {
      const waiting = load(() => getJson("changes", { ...fixed, limit: PAGE_SIZE, before: page.next }), append);
      fill(foot, waiting);
      waiting.focus({ preventScroll: true });
    };
    const reach = page.next ? [", back to ", time(page.looked_to)] : [];
    return [
      h("span", { class: "quiet" }, `${number(shown)} of ${count(first.summary.totals.changes, "change")}`, reach),
      page.next && h("button", { type: "button", click: more }, "Show older changes"),
    ];
  }
  return [element, fill(foot, append(first))];
}

/**
 * @param {Change} change
 * @param {Record<string, string>} filters
 * @param {boolean} current the index has reached the chain's end, so it lacks no revocation
 * @returns {(Child | Child[])[]}
 */
function cells(change, filters, current) {
  const { verdict, jobs, exceptions, kind } = change;
  const none = (words = "none") => h("span", { class: "quiet" }, words);
  const sound = current && !exceptions.includes("host-in-doubt");
  const howMany = `${change.shortened ? "at least " : ""}${count(jobs.length, "job")}`;
  const by = person(kind === "merge" && change.author !== "unknown" ? change.author : change.merged_by);
  return [
    [
      h("a", { class: "title", href: href("changes", filters, change.seq) }, titleOf(change)),
      h("span", { class: "quiet" }, shortCommit(change.commit), ` by ${by}`),
    ],
    exceptions.length > 0 ? exceptions.map(exceptionBadge) : none(current ? "none" : "none so far"),
    change.approvers.map(person).join(", ") || none("nobody"),
    verdict ? badge(verdict.ok ? (sound ? "good" : "plain") : "bad", verdict.ok ? "pass" : "fail") : none(),
    jobs.length > 0 ? [`${howMany}, `, costOf(change), h("div", {}, none(change.agents.join(", ")))] : none("none recorded"),
    time(change.at),
  ];
}
