// The type of each member of a job's record and of a merge. A test holds these to the Go structs.

import { isObject } from "./json.js";

/** @import {Json} from "./json.js" */

/**
 * A type's name, a list's one item, or an object's members. All but an
 * object may also be "unknown".
 * @typedef {string | Shape[] | {[name: string]: Shape}} Shape
 */

/**
 * @param {string} names
 * @param {Shape} [shape]
 */
const all = (names, shape = "string") => Object.fromEntries(names.split(" ").map((name) => [name, shape]));

export const RECORD = {
  job_id: "string",
  intent: all("task source submitted_by submitted_at idempotency_key"),
  governing_spec: { ...all("plan_manifest_hash plan_summary planner_model planner_provider reference_mode"), reference_job_ids: ["string"] },
  subject: { ...all("repo ref base_commit head_commit head_tree"), files_touched: ["string"], files_touched_count: "count" },
  execution: {
    ...all("fleet_id mode daemon_id daemon_pubkey observed_by"),
    sandbox: all("runtime network"),
    host: { ...all("integrity policy_hash audit_head"), policy: [all("path sha256")], audit_seq: "count" },
    workers: [{
      ...all("worker_id actor_model critic_model provider"),
      ...all("critic_rejections input_tokens output_tokens", "count"),
      depends_on: ["string"],
      cost_usd: "number",
      steps: [{ step: "count", ...all("phase outcome detail_hash reasons") }],
    }],
  },
  verification: { ...all("test_cmd dir checkout final_outcome output_hash"), duration_ms: "count" },
  delivery: all("pr_url opened_at"),
};

export const MERGE = {
  ...all("job_id original_record_id original_record_hash"),
  ...all("pr_url base_ref approved_by merged_at merge_commit merged_head"),
  repo_id: "count",
  head_matches: "boolean",
  reviews: [all("by commit at")],
};

/**
 * Reports whether a value has that shape. Any member may be null or absent, and others may be there.
 * @param {Json | undefined} value
 * @param {Shape} shape
 * @returns {boolean}
 */
export function fits(value, shape) {
  if (value === undefined || value === null) return true;
  if (typeof shape === "object" && !Array.isArray(shape)) return isObject(value) && Object.entries(shape).every(([name, inner]) => fits(value[name], inner));
  if (value === "unknown") return true;
  if (Array.isArray(shape)) return Array.isArray(value) && value.every((item) => fits(item, shape[0]));
  return shape === "count" ? Number.isInteger(value) : typeof value === shape;
}
