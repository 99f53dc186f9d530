// A control plane and an enrolled host in a temporary folder, from the programs that `make build` made.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { createHmac, randomUUID } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { setTimeout as pause } from "node:timers/promises";

export const ROOT = path.resolve(import.meta.dirname, "../../..");

/** Waits until done() holds. It asks less often as time passes, since on a busy machine asking slows what it waits for. */
export async function eventually(what, done) {
  for (const started = Date.now(); !(await done()); ) {
    const waited = Date.now() - started;
    assert(waited < 30_000, `still waiting for ${what}`);
    await pause(20 + Math.min(waited / 4, 200));
  }
}

/** Starts countersign-local with those flags. */
export const startSite = (...flags) => start(flags);

/**
 * Starts it on a made-up org with a history that ends now; see localstack/internal/sample.
 * With `index: false` the sweep has all the views still to build.
 */
export function startSampleSite({ records = 400, days = 60, seed = 1, index = true } = {}, ...flags) {
  const args = Object.entries({ records, days, seed, index }).map(([name, value]) => `-${name}=${value}`);
  return start(flags, (data) => execFileSync("go", ["run", "./localstack/tools/sample", ...args, data], { cwd: ROOT, stdio: "pipe" }));
}

async function start(flags, fill) {
  assert(fs.existsSync(path.join(ROOT, "bin/countersign-local")), "the programs are not built; run `make build`");
  const dir = fs.mkdtempSync(path.join(os.tmpdir(), "countersign-browser-"));
  fill?.(path.join(dir, "data"));
  const env = {
    PATH: path.join(ROOT, "bin") + path.delimiter + process.env.PATH,
    HOME: dir, KOLO_HOME: path.join(dir, "host"), GIT_CONFIG_NOSYSTEM: "1",
    AWS_ACCESS_KEY_ID: "test", AWS_SECRET_ACCESS_KEY: "test", AWS_EC2_METADATA_DISABLED: "true", AWS_ENDPOINT_URL: "http://127.0.0.1:1",
  };
  const log = () => fs.readFileSync(path.join(dir, "log"), "utf8");
  let server, exited;
  async function serve(...more) {
    const stdio = ["ignore", "pipe", fs.openSync(path.join(dir, "log"), "a")];
    server = spawn("countersign-local", ["--data", "data", ...flags, ...more], { cwd: dir, env, stdio });
    exited = once(server, "exit");
    const url = await Promise.race([once(server.stdout, "data").then(([line]) => String(line).trim()), exited.then(() => "")]);
    assert(url, `countersign-local did not start: ${log()}`);
    return url;
  }
  process.once("exit", () => server.kill());
  const url = await serve();
  const settings = fs.readFileSync(path.join(dir, "data/demo.env"), "utf8");
  Object.assign(env, { KIWI_API_URL: url, KIWI_TOKEN: /KIWI_TOKEN=(\S+)/.exec(settings)[1] });

  const exec = (program, args, options) =>
    execFileSync(program, args, { cwd: dir, env, encoding: "utf8", stdio: "pipe", ...options }).trim();
  const cli = (...args) => exec("countersign", args);
  const on = (host) => ({ env: { ...env, KOLO_HOME: path.join(dir, host) } });
  const token = cli("org", "token", "create", "--scope", "read");
  const get = async (route) => (await fetch(url + route, { headers: { Authorization: `Bearer ${token}` } })).text();
  let secret;

  async function webhook(kind, event) {
    secret ??= cli("org", "webhook-secret");
    const body = JSON.stringify(event);
    const answer = await fetch(`${url}/api/v1/webhooks/github/demo`, { method: "POST", body, headers: {
      "Content-Type": "application/json", "X-GitHub-Event": kind, "X-GitHub-Delivery": randomUUID(),
      "X-Hub-Signature-256": "sha256=" + createHmac("sha256", secret).update(body).digest("hex"),
    } });
    assert(answer.ok, await answer.text());
  }

  return {
    url, dir, token, log, exec, cli, get,
    enrol: (host = "host", ...terms) =>
      exec("countersign", ["enroll", cli("org", "invite", "--mode", "byoc", "--fleet", "ci", ...terms)], on(host)),
    attest: (jobs, host = "host") => exec("countersign", ["attest", "-"], { input: JSON.stringify(jobs), ...on(host) }),

    async rotateKey() {
      server.kill();
      await exited;
      exec("countersign-local", ["key", "rotate", "--data", "data"]);
      await serve("--listen", new URL(url).host);
    },

    /** Reports, as GitHub would, that a job's pull request was approved and merged. */
    async merge(job, commit, head = job.subject.head_commit) {
      const [, repoUrl, number] = /^(.*)\/pull\/(\d+)$/.exec(job.delivery.pr_url);
      const now = new Date().toISOString();
      const repository = { id: 1, full_name: new URL(repoUrl).pathname.slice(1), html_url: repoUrl };
      const pull = { number: Number(number), html_url: job.delivery.pr_url, head: { sha: head }, base: { ref: "main", repo: repository } };
      for (const [i, login] of ["reviewer", "security"].entries()) {
        const review = { id: i + 1, state: "approved", user: { id: i + 1, login }, commit_id: head, submitted_at: now };
        review.author_association = "MEMBER";
        await webhook("pull_request_review", { action: "submitted", repository, pull_request: pull, review });
      }
      const merged = { merged: true, merged_at: now, merged_by: { id: 9, login: "maintainer" }, merge_commit_sha: commit };
      await webhook("pull_request", { action: "closed", number: pull.number, repository, pull_request: { ...pull, ...merged } });
      await eventually("the merge link", async () => (await get(`/api/v1/jobs/${job.job_id}/bundle`)).includes(commit));
    },

    async stop() {
      server.kill();
      await exited;
      fs.rmSync(dir, { recursive: true, force: true });
    },
  };
}
