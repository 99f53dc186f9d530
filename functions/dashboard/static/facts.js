// A record's facts as people read them. One that is missing or "unknown" is unknown, and never zero.

import { h } from "./dom.js";
import { at, listOf } from "./verifier/admin.js";

/** @import {Json} from "./verifier/json.js" */
/** @typedef {Json | undefined} Fact undefined when unknown */

export { at, listOf };

export const unknown = () => h("span", { class: "unknown" }, "unknown");

/** @param {Fact} value */
export const text = (value) => (value === undefined ? unknown() : typeof value === "object" ? JSON.stringify(value) : String(value));

/** @param {Fact} value */
export const code = (value) => (value === undefined ? unknown() : h("code", {}, text(value)));

const TIME = new Intl.DateTimeFormat(undefined, {
  year: "numeric",
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
  timeZoneName: "short",
});

/** @param {Fact} value */
export const time = (value) =>
  typeof value === "string" && !Number.isNaN(Date.parse(value))
    ? h("time", { datetime: value, title: value }, TIME.format(new Date(value)))
    : text(value);

/** @param {Fact} value only a web address becomes a link */
export const link = (value) =>
  typeof value === "string" && /^https?:\/\//.test(value) ? h("a", { href: value, rel: "noreferrer noopener" }, value) : text(value);

/** @param {number} usd */
export const dollars = (usd) => "$" + (usd > 0 && usd < 0.01 ? usd.toPrecision(1) : usd.toFixed(2));

/** @param {number} n */
export const number = (n) => n.toLocaleString();

/**
 * @param {number} n
 * @param {string} noun
 */
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

/**
 * Adds up a member of jobs' workers. A sum with unknown parts is only a lower bound.
 * @param {Json[]} jobs
 * @param {string} member
 * @param {(n: number) => string} format
 */
export function total(jobs, member, format) {
  const parts = jobs.flatMap((job) => {
    const workers = listOf(at(job, "execution.workers"));
    return workers.length ? workers.map((worker) => at(worker, member)) : [undefined];
  });
  const known = parts.filter((part) => typeof part === "number");
  if (known.length === 0) return unknown();
  const sum = format(known.reduce((a, b) => a + b));
  return known.length === parts.length ? sum : `at least ${sum} (${number(parts.length - known.length)} unknown)`;
}

/** @typedef {"good" | "bad" | "warn" | "plain"} Tone */

/** Each tone has a mark, so that colour is never the only sign. */
const MARKS = { good: "✓", bad: "✕", warn: "!", plain: "–" };

/**
 * @param {Tone} tone
 * @param {string} label
 */
export const badge = (tone, label) => h("span", { class: `badge ${tone}` }, h("span", { "aria-hidden": "true" }, MARKS[tone]), label);

/** @type {Map<Fact, Tone>} */
const TONES = new Map([
  ["pass", "good"],
  ["approved", "good"],
  ["ok", "good"],
  ["fail", "bad"],
  ["failed", "bad"],
  ["rejected", "bad"],
  ["error", "bad"],
  ["warn", "warn"],
  ["timeout", "warn"],
  ["interrupted", "warn"],
]);

/** @param {Fact} value an outcome or an integrity state */
export const state = (value) => (typeof value === "string" ? badge(TONES.get(value) ?? "plain", value) : unknown());

/** @param {Json} job its guard passed, but not with the reviewed tests */
export const testsChanged = (job) => at(job, "verification.final_outcome") === "pass" && at(job, "verification.suite") === "changed";

/** @param {Json} job is of an agent's turn in a session, in which no guard runs */
export const isTurn = (job) => at(job, "execution.session") !== undefined && listOf(at(job, "execution.workers")).length > 0;

/** @param {Json} job */
export const untestedWork = (job) => listOf(at(job, "subject.untested_work")).length > 0 && badge("warn", "work left untested");

/** @param {Json[]} merges a job's links; only a matching head means that its work was merged */
export function mergeBadge(merges) {
  const matches = merges.map((merge) => at(merge, "head_matches"));
  if (matches.includes(true)) return badge("good", "merged");
  if (matches.includes(false)) return badge("warn", "changed, then merged");
  return merges.length ? badge("warn", "PR merged, head unknown") : h("span", { class: "quiet" }, "no merge");
}
