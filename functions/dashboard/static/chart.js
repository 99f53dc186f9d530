// A period's cost or jobs as bars, each a link to its jobs.

import { href } from "./address.js";
import { h, svg } from "./dom.js";

/** @typedef {{jobs: number, cost_at_least_usd: number | "unknown", jobs_of_unknown_cost: number}} Spend */
/** @typedef {Spend & {day: string, failed: number}} Day */
/** @typedef {Spend & {since: string, until: string, failed: number}} Bar */

// With more, a bar is too thin to point at.
const MOST_BARS = 62;
const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeZone: "UTC" });

/**
 * @param {string} since a date
 * @param {string} until
 */
export const dates = (since, until) => DATE.formatRange(new Date(since), new Date(until));

/** @param {Spend} spend */
export const knownCost = ({ cost_at_least_usd: usd }) => (typeof usd === "number" ? usd : 0);

/**
 * @param {Day[]} days
 * @returns {Bar}
 */
function barOf(days) {
  const sum = (/** @type {(day: Day) => number} */ of) => days.reduce((total, day) => total + of(day), 0);
  return {
    since: days[0].day,
    until: days[days.length - 1].day,
    jobs: sum((day) => day.jobs),
    failed: sum((day) => day.failed),
    cost_at_least_usd: days.some((day) => day.cost_at_least_usd !== "unknown") ? sum(knownCost) : "unknown",
    jobs_of_unknown_cost: sum((day) => day.jobs_of_unknown_cost),
  };
}

/**
 * Groups days back from the last, so that only the oldest bar can be short of days.
 * @param {Day[]} days
 */
export function barsOf(days) {
  const step = [1, 7].find((n) => days.length <= n * MOST_BARS) ?? 30;
  const bars = [];
  for (let end = days.length; end > 0; end -= step) bars.unshift(barOf(days.slice(Math.max(end - step, 0), end)));
  return { bars, unit: step === 1 ? "day" : `${step} days` };
}

/** @param {Event} event The chart is one stop for Tab, and the arrow keys move along it. */
function moveAlong(event) {
  const links = [.../** @type {Element} */ (event.currentTarget).querySelectorAll("a")];
  const at = links.findIndex((link) => link === event.target);
  const { key, altKey } = /** @type {KeyboardEvent} */ (event);
  const next = !altKey && links[{ ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: links.length - 1 }[key] ?? -1];
  if (!next) return;
  event.preventDefault();
  links[at].tabIndex = -1;
  next.tabIndex = 0;
  next.focus();
}

/**
 * @typedef {object} Measure
 * @property {string} title
 * @property {(bar: Bar) => number} size
 * @property {(bar: Bar) => string} words
 * @property {(size: number) => string} format
 * @property {(bar: Bar, height: number) => number} marked how much of the bar's height, from its foot, the legend speaks of
 * @property {string} tone of that part
 * @property {string} legend
 */

/**
 * @param {Bar[]} bars
 * @param {Measure} measure
 */
export function chart(bars, { title, size, words, format, marked, tone, legend }) {
  const most = Math.max(...bars.map(size));
  const newest = bars.findLast((bar) => bar.jobs > 0);
  /** @type {(kind: string, height: number) => Element | false} */
  const block = (kind, height) => height > 0 && svg("rect", { class: kind, width: "100%", y: `${100 - height}%`, height: `${height}%` });
  const columns = bars.map((bar) => {
    if (bar.jobs === 0) return h("span");
    const height = most > 0 ? (100 * size(bar)) / most : 0;
    const label = `${dates(bar.since, bar.until)}: ${words(bar)}`;
    return h(
      "a",
      { href: href("jobs", { since: bar.since, until: bar.until }), title: label, "aria-label": label, tabindex: bar === newest ? 0 : -1 },
      svg("svg", { "aria-hidden": "true" }, block("amount", height), block(tone, marked(bar, height))),
    );
  });
  const swatch = svg("svg", { width: 12, height: 12, "aria-hidden": "true" }, block(tone, 100));
  const [first, last] = [bars[0], bars[bars.length - 1]];
  return h(
    "figure",
    { class: "chart" },
    h(
      "figcaption",
      {},
      h("h2", {}, title),
      most > 0 && h("span", { class: "quiet" }, `tallest: ${format(most)}`),
      bars.some((bar) => marked(bar, 100) > 0) && h("span", { class: "legend" }, swatch, legend),
    ),
    h("div", { class: "bars", role: "group", "aria-label": `${title}. The arrow keys move between bars`, keydown: moveAlong }, columns),
    h("div", { class: "axis quiet" }, h("span", {}, dates(first.since, first.since)), h("span", {}, dates(last.until, last.until))),
  );
}
