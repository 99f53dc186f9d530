// A change as the control plane lists it, and the words for it.

import { h } from "./dom.js";
import { badge, dollars, number, unknown } from "./facts.js";

/** @import {Child} from "./dom.js" */

/**
 * A row of `countersign report`. A text that nobody gave is "unknown".
 * @typedef {{
 *   kind: "merge" | "push", seq: number, at: string, repo: string, branch: string, commit: string, pr_url: string,
 *   author: string, merged_by: string, approvers: string[], objectors: string[], verdict: {ok: boolean, seq: number} | null,
 *   jobs: string[], agents: string[], cost_at_least_usd: number | "unknown", jobs_of_unknown_cost: number,
 *   exceptions: string[], reasons: Record<string, string>, shortened?: boolean,
 * }} Change
 */

/** @type {Map<string, string>} by code */
export const EXCEPTIONS = new Map([
  ["direct-push", "Direct push"],
  ["forced-push", "Forced push"],
  ["no-approval", "No approval"],
  ["unproven-approval", "Unproven approval"],
  ["against-gate", "Against the gate"],
  ["loosened-gate", "Loosened gate"],
  ["no-gate", "No verdict"],
  ["suite-changed", "Tests changed"],
  ["host-in-doubt", "Host in doubt"],
  ["unseen-work", "Unseen work"],
  ["missing-job", "Missing job"],
]);

const GRAVE = ["forced-push", "against-gate", "host-in-doubt"];

/** @param {string} code */
export const exceptionBadge = (code) => badge(GRAVE.includes(code) ? "bad" : "warn", EXCEPTIONS.get(code) ?? code);

/** @param {unknown} commit */
export const shortCommit = (commit) =>
  typeof commit === "string" && commit !== "unknown" ? h("code", { title: commit }, commit.slice(0, 10)) : unknown();

/** @param {unknown} who is written gh:login */
export const person = (who) => (typeof who === "string" && who !== "unknown" ? who.replace(/^gh:/, "") : "someone unknown");

/** @param {string} repo */
export const repoName = (repo) => repo.replace(/^github\.com\//, "");

/** @param {Change} change */
export function titleOf({ kind, repo, branch, pr_url: url }) {
  const pull = /\/pull\/(\d+)$/.exec(url)?.[1];
  return kind === "push" ? `Push to ${branch} of ${repoName(repo)}` : `${repoName(repo)} ${pull ? `#${pull}` : "pull request"}`;
}

/**
 * @param {Change} change
 * @returns {Child}
 */
export function costOf({ cost_at_least_usd: usd, jobs_of_unknown_cost: unpriced }) {
  if (typeof usd !== "number") return "cost unknown";
  return unpriced > 0 ? `at least ${dollars(usd)} (${number(unpriced)} unknown)` : dollars(usd);
}
