// A period's totals for the whole org. Each figure is a link to its rows.

import { href } from "./address.js";
import { getJson } from "./api.js";
import { attention } from "./attention.js";
import { barsOf, chart, dates, knownCost } from "./chart.js";
import { h } from "./dom.js";
import { count, number } from "./facts.js";
import { periodPicker } from "./period.js";
import { empty, load, unverified } from "./states.js";

/** @import {Address} from "./address.js" */
/** @import {Day, Spend} from "./chart.js" */
/** @import {Child} from "./dom.js" */
/** @typedef {{since: string, until: string}} Period */
/** @typedef {{top: (Spend & {name: string})[], other: Spend, unknown: Spend, partial: boolean}} Breakdown */

const USUAL = "30d";
const FIRST_NAMES = 6;
const USD = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" });

/** @param {number} usd */
const money = (usd) => (usd > 0 && usd < 0.01 ? "under $0.01" : USD.format(usd));

/** @param {Spend} spend */
function costOf(spend) {
  if (spend.jobs_of_unknown_cost === 0) return money(knownCost(spend));
  return knownCost(spend) < 0.01 ? "unknown" : `at least ${money(knownCost(spend))}`;
}

/**
 * @param {{repos: string[]}} session
 * @param {Address} address
 */
export function overviewView({ repos }, address) {
  if (repos.length > 0) {
    const advice = ["This token reads only some repositories. See their ", h("a", { href: href("jobs") }, "jobs"), " and "];
    return [
      h("div", { class: "heading" }, h("h1", {}, "Overview")),
      empty("The overview is the whole org's", h("p", {}, advice, h("a", { href: href("changes") }, "changes"), ".")),
    ];
  }
  const { since = USUAL, until } = address.query;
  return [
    h("div", { class: "heading" }, h("h1", {}, "Overview"), periodPicker(address, USUAL)),
    load(() => getJson("overview", { since, until }), page),
  ];
}

/** @param {any} answer */
function page(answer) {
  const period = { since: answer.since, until: answer.until };
  const { jobs, changes } = answer;
  return h(
    "div",
    { class: "overview" },
    h(
      "div",
      {},
      h("p", {}, h("strong", {}, dates(period.since, period.until)), h("span", { class: "quiet" }, " · whole UTC days")),
      unverified("Records in doubt are counted too. Each figure leads to its rows."),
    ),
    jobs.jobs + changes.changes > 0 ? tiles(answer, period) : nothing(answer),
    attention(answer, period),
    jobs.jobs > 0 && [
      charts(answer.days),
      h(
        "div",
        { class: "columns" },
        breakdown("model", "model", answer.models, period),
        breakdown("repository", "repo", answer.repos, period),
        breakdown("owner", "owner", answer.owners, period),
      ),
    ],
  );
}

/** @param {any} answer */
function nothing(answer) {
  if (answer.through_seq < answer.chain_length) return empty("No jobs or changes counted so far");
  return empty(
    "No jobs or changes in this period",
    h("p", {}, "Choose a longer one, or record a job on an enrolled host with ", h("code", {}, "countersign run"), "."),
  );
}

/**
 * @param {any} answer
 * @param {Period} period
 */
function tiles({ jobs, changes }, period) {
  /** @type {(label: string, figure: string, to: string, note: Child) => HTMLElement} */
  const tile = (label, figure, to, note) =>
    h("div", { class: "tile" }, h("a", { href: to }, h("span", {}, label), h("strong", {}, figure)), h("p", { class: "quiet" }, note));
  const unpriced = jobs.jobs_of_unknown_cost > 0 && `${count(jobs.jobs_of_unknown_cost, "job")} of unknown cost`;
  return h(
    "div",
    { class: "tiles" },
    tile("Changes", number(changes.changes), href("changes", period), `${number(changes.merges)} merged, ${number(changes.pushes)} pushed`),
    tile(
      "With agent work",
      share(changes.with_jobs, changes.changes),
      href("changes", { ...period, agent: "true" }),
      `${number(changes.with_jobs)} of ${count(changes.changes, "change")}`,
    ),
    tile("Jobs and turns", number(jobs.jobs), href("jobs", period), `${share(jobs.failed, jobs.jobs)} failed`),
    tile("Cost", costOf(jobs), href("jobs", period), unpriced || "as the agents reported it"),
  );
}

/**
 * Rounds to 0% or 100% only if it is that.
 * @param {number} part
 * @param {number} whole
 */
function share(part, whole) {
  if (part === 0) return whole === 0 ? "none" : "0%";
  const percent = Math.round((100 * part) / whole);
  if (percent === 0) return "<1%";
  return percent === 100 && part < whole ? ">99%" : `${percent}%`;
}

/** @param {Day[]} days */
function charts(days) {
  const { bars, unit } = barsOf(days);
  return h(
    "div",
    { class: "columns" },
    chart(bars, {
      title: `Cost by ${unit} (UTC)`,
      size: knownCost,
      format: money,
      words: (bar) => `cost ${costOf(bar)}, ${count(bar.jobs, "job")}`,
      marked: (bar) => (bar.jobs_of_unknown_cost > 0 ? 3 : 0),
      tone: "unpriced",
      legend: "some cost unknown",
    }),
    chart(bars, {
      title: `Jobs by ${unit} (UTC)`,
      size: (bar) => bar.jobs,
      format: number,
      words: (bar) => `${count(bar.jobs, "job")}, ${number(bar.failed)} failed`,
      marked: (bar, height) => bar.jobs && (height * bar.failed) / bar.jobs,
      tone: "failures",
      legend: "failed",
    }),
  );
}

/**
 * @param {string} noun
 * @param {string} filter its name in the jobs' address
 * @param {Breakdown} breakdown
 * @param {Period} period
 */
function breakdown(noun, filter, { top, other, unknown, partial }, period) {
  const most = Math.max(...[...top, other, unknown].map(knownCost));
  // Among the other models, a job is counted once for each of its own.
  const jobs = (/** @type {Spend} */ spend) => (spend === other && filter === "model" ? "" : count(spend.jobs, "job"));
  /** @type {(name: Child, spend: Spend) => HTMLElement} */
  const row = (name, spend) =>
    h(
      "li",
      {},
      name,
      h("span", { class: "cost" }, costOf(spend)),
      h("meter", { max: most || 1, value: knownCost(spend), "aria-hidden": "true" }),
      h("span", { class: "quiet" }, jobs(spend)),
    );
  const jobsOf = (/** @type {string} */ name) => href("jobs", { ...period, [filter]: name });
  const named = top.map((spend) => row(h("a", { href: jobsOf(spend.name) }, spend.name), spend));
  const nameless = h("a", { class: "unknown", href: jobsOf("unknown") }, `no ${noun} recorded`);
  const more = named.slice(FIRST_NAMES);
  return h(
    "section",
    { class: "breakdown", "aria-label": `Cost by ${noun}` },
    h("h2", {}, `Cost by ${noun}`),
    h("ul", {}, named.slice(0, FIRST_NAMES)),
    more.length > 0 && h("details", {}, h("summary", {}, `${more.length} more`), h("ul", {}, more)),
    h(
      "ul",
      {},
      other.jobs > 0 && row(h("span", { class: "quiet" }, "all others"), other),
      unknown.jobs + knownCost(unknown) > 0 && row(nameless, unknown),
    ),
    partial && h("p", { class: "quiet" }, "There were too many names to keep, so some jobs of these may be among the others."),
  );
}
