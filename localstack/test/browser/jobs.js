// Made-up jobs, as input for `countersign attest`.

import { createHash } from "node:crypto";

export const MARKUP = "<img src=x onerror=alert(1)>";

/** A commit id that depends only on the name. */
export const commitOf = (name) => createHash("sha1").update(name).digest("hex");

/** Returns job-N, delivered as pull request N. */
export function job(n, {
  task = `Task number ${n}`, repo = "github.com/acme/shop", outcome = "pass", cost = 0.5, model = "model-large",
  reasons = "The boundary case has no test.", files = ["cart/total.go", "cart/total_test.go"],
} = {}) {
  const steps = [
    { step: 1, phase: "actor", outcome: "proposed" }, { step: 1, phase: "critic", outcome: "rejected", reasons },
    { step: 2, phase: "actor", outcome: "proposed" }, { step: 2, phase: "critic", outcome: "approved" },
    { step: 2, phase: "test", outcome },
  ];
  return {
    job_id: `job-${n}`,
    intent: { task, source: "cli", submitted_by: "ci", submitted_at: new Date().toISOString() },
    subject: {
      repo, ref: `refs/heads/job-${n}`, head_commit: commitOf(`head ${n}`), head_tree: commitOf(`tree ${n}`),
      files_touched: files, files_touched_count: files.length,
    },
    execution: { workers: [{
      worker_id: "w1", actor_model: model, critic_model: "model-small", cost_usd: cost, input_tokens: 48210, output_tokens: 3904, steps,
    }] },
    verification: { test_cmd: "go test ./...", final_outcome: outcome, checkout: "clean", dir: ".", duration_ms: 12400 },
    delivery: { pr_url: `https://${repo}/pull/${n}` },
  };
}
