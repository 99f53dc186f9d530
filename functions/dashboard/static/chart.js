// Jobs by outcome over time, as stacked bars.

import { h, svg } from "./dom.js";
import { at, isTurn, number, testsChanged } from "./facts.js";

/** @import {Json} from "./verifier/json.js" */

const MOST_BARS = 30;
const MINUTE = 60_000;
const DAY = 1440 * MINUTE;
/** @type {[string, number][]} */
const STEPS = [
  ["minute", MINUTE],
  ["hour", 60 * MINUTE],
  ["day", DAY],
  ["week", 7 * DAY],
  ["30 days", 30 * DAY],
  ["year", 365 * DAY],
];
const KINDS = [
  ["good", "passed"],
  ["bad", "failed"],
  ["plain", "no result"],
  ["warn", "with changed tests"],
];

/** @param {Json} job */
function kindOf(job) {
  if (testsChanged(job)) return 3;
  const outcome = at(job, "verification.final_outcome");
  return outcome === "pass" ? 0 : outcome === "fail" ? 1 : 2;
}

// The fills differ in pattern as well as in colour.
const stripes = () =>
  svg(
    "pattern",
    { id: "stripes", width: 5, height: 5, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)" },
    svg("rect", { width: 3.5, height: 5 }),
  );

/**
 * @param {Json[]} jobs
 * @param {string} title which jobs they are
 * @param {boolean} partial older ones are left out
 */
export function chart(jobs, title, partial) {
  const points = jobs
    .filter((job) => !isTurn(job)) // no guard runs in one, so it has no outcome
    .map((job) => ({ when: Date.parse(String(at(job, "sealed_at"))), kind: kindOf(job) }))
    .filter((p) => !Number.isNaN(p.when));
  if (points.length === 0) return undefined;
  const [first, last] = points.reduce(([low, high], p) => [Math.min(low, p.when), Math.max(high, p.when)], [Infinity, -Infinity]);
  const [unit, step] = STEPS.find(([, ms]) => last - first < ms * (MOST_BARS - 1)) ?? STEPS[STEPS.length - 1];
  // The axis starts at the oldest job listed: an empty bar before it would say that nothing ran.
  const start = Math.max(Math.floor(first / step), Math.floor(last / step) - MOST_BARS + 1);
  const bars = Array.from({ length: Math.floor(last / step) - start + 1 }, () => KINDS.map(() => 0));
  const width = Math.min(76 / bars.length, 12);
  for (const { when, kind } of points) bars[Math.max(Math.floor(when / step) - start, 0)][kind]++;

  const most = Math.max(...bars.map((bar) => bar.reduce((a, b) => a + b)));
  const format = new Intl.DateTimeFormat(
    undefined,
    step < DAY ? { dateStyle: "medium", timeStyle: "short" } : { dateStyle: "medium", timeZone: "UTC" },
  );
  const label = (/** @type {number} */ i) => format.format((start + i) * step);
  const sums = KINDS.map(([, name], kind) => `${number(points.filter((p) => p.kind === kind).length)} ${name}`);
  const shapes = bars.flatMap((bar, i) => {
    let top = 100;
    const x = (i * (100 - width)) / Math.max(bars.length - 1, 1);
    return bar.map((n, kind) => {
      const height = (100 * n) / most;
      top -= height;
      const box = { class: KINDS[kind][0], x: `${x}%`, width: `${width}%`, y: `${top}%`, height: `${height}%` };
      return n > 0 && svg("rect", box, svg("title", {}, `${label(i)}: ${n} ${KINDS[kind][1]}`));
    });
  });
  return h(
    "figure",
    { class: "chart" },
    h(
      "figcaption",
      {},
      h("strong", {}, title),
      h("span", { class: "quiet" }, `by ${unit}; the tallest bar is ${number(most)}`),
      h(
        "span",
        { class: "legend" },
        KINDS.map(([tone], kind) =>
          h(
            "span",
            {},
            svg("svg", { width: 12, height: 12, "aria-hidden": "true" }, svg("rect", { class: tone, width: 12, height: 12 })),
            sums[kind],
          ),
        ),
      ),
    ),
    svg("svg", { class: "bars", role: "img", "aria-label": `${title}, by outcome: ${sums.join(", ")}` }, stripes(), shapes),
    h(
      "div",
      { class: "axis quiet" },
      h("span", {}, label(0), partial && " · Older jobs are not counted, so this bar may be short."),
      bars.length > 1 && h("span", {}, label(bars.length - 1)),
    ),
  );
}
