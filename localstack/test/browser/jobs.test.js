// Finding jobs, and seeing how each one ended.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after, before, test } from "node:test";
import {
  assertLegible, closeJob, launch, newTab, openJob, row, search, shows, signIn, stateOf, unfold, vouchForNoHost,
} from "./browser.js";
import { MARKUP, commitOf, job } from "./jobs.js";
import { ROOT, startSampleSite } from "./site.js";

const LONG = { repo: "github.com/acme/" + "r".repeat(90), model: "m".repeat(90) };
const odd = [
  job(1, { task: "Repaint the lighthouse", repo: "github.com/harbour/lights" }),
  job(2, { task: "First line\r\nsecond line\r\n" }),
  job(3, { task: " \t\n" }),
  job(4, { task: "W".repeat(400), ...LONG }),
  job(5, { outcome: "fail", repo: "github.com/harbour/lights", cost: "unknown" }),
];
odd[3].execution.workers.push({ worker_id: "w2", actor_model: "n".repeat(90) });
let browser, site, records;

before(async () => {
  [browser, site] = await Promise.all([launch(), startSampleSite()]);
  site.enrol("host", "--owner", "gh:keeper");
  site.attest(odd);
  await site.merge(odd[0], commitOf("merge 1"), commitOf("pushed later"));
  records = JSON.parse(await site.get("/api/v1/records?order=desc&limit=1000")).records.filter((r) => r.ver === "kiwi.ver/v1");
});
after(() => Promise.all([browser?.close(), site?.stop()]));

async function opened(t, query = "", options) {
  const page = await newTab(t, browser, site, options);
  await signIn(page, site, `${site.url}/#/jobs${query}`);
  await shows(page, ".foot, .empty", /Cost:|No job/);
  return page;
}

const listed = (page) => page.locator("tbody .id").allTextContents();
const cell = (id, column) => `${row(id)} [data-label=${column}]`;
const lastStep = (r) => r.execution.workers.at(-1)?.steps?.at(-1) ?? {};

async function listAll(page) {
  while (await page.locator("#more").isVisible()) {
    await page.locator("#more").click();
    await page.locator(".further [data-load=done]").waitFor({ state: "attached" });
  }
  await shows(page, ".foot", /Cost:/);
}

test("a job has the outcome and cause that it has in Go", async (t) => {
  const vectors = JSON.parse(fs.readFileSync(path.join(ROOT, "shared/record/testdata/results.json"), "utf8"));
  const page = await newTab(t, browser, site);
  await page.goto(site.url);
  const got = await page.evaluate(async (vectors) => {
    const { outcomeBadge, resultOf } = await import("/assets/outcome.js");
    return vectors.map(({ name, record }) => {
      const { classList } = outcomeBadge(record);
      return { name, result: resultOf(record), red: classList.contains("bad"), green: classList.contains("good") };
    });
  }, vectors);
  const green = (result) => result.outcome === "passed" && !result.reported;
  assert(vectors.length > 0);
  assert.deepEqual(got, vectors.map(({ name, result }) => ({ name, result, red: result.cause !== "", green: green(result) })));
});

test("one box takes what people paste", async (t) => {
  const page = await opened(t);
  const both = ["job-5", "job-1"];
  for (const [words, want] of [
    ["LIGHTHOUSE repaint", ["job-1"]], ["job-3", ["job-3"]],
    [commitOf("head 2").slice(0, 7), ["job-2"]], [commitOf("merge 1").toUpperCase(), ["job-1"]],
    ["https://github.com/harbour/lights/pull/5", ["job-5"]], [`${site.url}/#/jobs/job-4`, ["job-4"]],
    ["harbour/lights", both], ["git@github.com:Harbour/lights.git", both], [" https://github.com/harbour/lights ", both],
    [MARKUP, []],
  ]) {
    await search(page, words);
    assert.deepEqual(await listed(page), want, words);
  }
  await shows(page, ".empty", /No job matches[^]*first 200 different words[^]*search for the pull request/);
  await search(page, "harbour/lights");
  await shows(page, ".foot", /^All 2 matching jobs\. Cost: at least \$0\.50 \(1 unknown\)/);
});

test("filters are in the address, and outlast a drawer, a reload and Back", async (t) => {
  const page = await opened(t);
  await page.locator(cell("job-1", "Host")).getByRole("link", { name: "gh:keeper" }).click();
  await shows(page, ".foot", /^All 5 matching jobs/);
  await page.getByLabel("Outcome").selectOption("failed");
  await shows(page, ".foot", /^1 matching job/);
  await page.getByLabel("Period").selectOption("7d");
  await page.locator('a[href="#/jobs/job-5?owner=gh%3Akeeper&outcome=failed&since=7d"]').click();
  await page.reload();
  assert.equal(await stateOf(page), "verified");
  await closeJob(page);
  await shows(page, ".foot", /^1 matching job/);
  const values = await Promise.all(["Owner", "Outcome", "Period"].map((label) => page.getByLabel(label).inputValue()));
  assert.deepEqual(values, ["gh:keeper", "failed", "7d"]);
  await page.getByRole("link", { name: "Clear all" }).click();
  await shows(page, ".foot", /^Only the newest \d+ jobs/);
  await page.goBack();
  await shows(page, ".foot", /^1 matching job/);

  await page.goto(`${site.url}/#/jobs?outcome=broken`);
  await shows(page, "[role=alert]", /outcome/);
  assert.equal(await page.getByLabel("Outcome").inputValue(), "broken");
});

test("each way to fail is listed as failed, with its cause, and is red in the drawer too", async (t) => {
  const page = await opened(t, "?outcome=failed");
  await listAll(page);
  assert.equal(await page.locator("[data-label=Outcome] .good").count(), 0);
  const standing = await page.locator("tbody tr:not(:has(.revocation)) .id").allTextContents();
  for (const [cause, is] of Object.entries({
    "guard failed": (r) => r.verification.final_outcome === "fail",
    "timed out": (r) => r.verification.final_outcome === "timeout",
    "agent crashed": (r) => lastStep(r).phase === "actor" && lastStep(r).outcome === "fail",
    "critic rejected": (r) => lastStep(r).outcome === "rejected",
    "delivery failed": (r) => lastStep(r).phase === "deliver" && lastStep(r).outcome === "fail",
    "integrity failed": (r) => r.execution.host.integrity === "failed",
  })) {
    const [ids, all] = [records.filter(is).map((r) => r.job_id), await listed(page)];
    assert.deepEqual(ids.filter((id) => !all.includes(id)), [], cause);
    const id = ids.find((id) => standing.includes(id));
    assert(id, `the sample has no job with ${cause}`);
    await shows(page, `${cell(id, "Outcome")} .bad`, new RegExp(cause));
    await openJob(page, id);
    assert.equal(await page.locator(".brief.bad").count(), 1, cause);
    await closeJob(page);
  }
});

test("rows don't wait for their hosts' bundles, and none is green until then", async (t) => {
  const page = await newTab(t, browser, site);
  let release;
  const held = new Promise((resolve) => {
    release = resolve;
  });
  await vouchForNoHost(page);
  await page.route(/\/bundle/, (route) => held.then(() => route.continue()));
  await signIn(page, site, `${site.url}/#/jobs?outcome=passed`);
  await shows(page, ".foot", /Checking their hosts/);
  assert((await listed(page)).length > 0);
  assert.equal(await page.locator("tbody .good").count(), 0);
  release();
  await shows(page, ".foot", /Cost:/);
  await shows(page, "[data-label=Outcome] .good", /passed/);
  await shows(page, `${cell("job-1", "Outcome")} .plain`, /reported pass/);
});

test("a session's turns stand together, across pages, and no job is lost", async (t) => {
  const page = await opened(t);
  await listAll(page);
  const ids = await listed(page);
  assert.deepEqual(ids.toSorted(), records.map((r) => r.job_id).sort());
  const sessionIds = new Set(records.flatMap((r) => r.execution.session?.id ?? []));
  const sessions = [...sessionIds].map((id) => records.filter((r) => r.execution.session?.id === id));
  assert.equal(await page.locator("tr.session").count(), sessions.length);
  for (const turns of sessions) {
    const first = ids.indexOf(turns[0].job_id);
    assert.deepEqual(ids.slice(first, first + turns.length), turns.map((r) => r.job_id));
  }
  const [turns, heading] = [sessions[0], page.locator("tr.session").first()];
  assert(await page.locator(row(turns[1].job_id)).isHidden());
  await heading.getByRole("button", { name: /Show \d earlier turn/ }).click();
  await shows(page, cell(turns.at(-1).job_id, "Outcome"), /turn 1/);
  await heading.getByRole("link").click();
  await shows(page, ".foot", new RegExp(`^All ${turns.length} matching jobs`));
  assert.equal(await page.locator("tr.turn:visible").count(), turns.length);
});

test("a search that stopped short says how far it looked, and goes on after an error", async (t) => {
  const page = await newTab(t, browser, site);
  const short = { records: [], merges: [], next: 100000, searched: 5000, searched_to: "2026-03-04T05:06:07Z" };
  await page.route(/v1\/jobs\?q=lighthouse&limit/, (route) => route.fulfill({ json: short }));
  await page.route(/before=100000/, (route) => route.fulfill({ status: 500, body: "" }), { times: 1 });
  await signIn(page, site, `${site.url}/#/jobs?q=lighthouse`);
  await shows(page, ".foot", /^No job matches so far\. Looked through 5,000 jobs, back to Mar 4, 2026/);
  await page.getByRole("button", { name: "Search older jobs" }).click();
  await page.getByRole("button", { name: "Try again" }).click();
  await page.locator(`${row("job-1")} .title:focus`).waitFor();
  await shows(page, ".foot", /^1 matching job\./);
});

test("the drawer has the diffstat, suite check, hosts contacted, trail, host and merged head", async (t) => {
  const held = records.find((r) => r.verification.suite === "held");
  const page = await opened(t, `/${held.job_id}`);
  const { daemon_id: host, trail } = held.execution;
  await shows(page, ".brief", new RegExp(`M \\+\\d+ -\\d+[^]*${trail.calls} tool calls[^]*models\\.example[^]*Suite\\s+held[^]*${host}`));
  await unfold(page);
  await shows(page, ".rest", /Suite check[^]*cart\/total_test\.go[^]*Hosts contacted[^]*allowed\s+models\.example:443, connections: \d/i);
  await page.getByRole("link", { name: "this host" }).click();
  await page.locator(`[name=host][value="${host}"]`).waitFor();
  await shows(page, ".foot", /Cost:/);
  const hosts = await page.locator("[data-label=Host] .below").allTextContents();
  assert.deepEqual([...new Set(hosts)], [`dmn_…${host.slice(-6)}`]);

  await page.getByRole("link", { name: "Clear all" }).click();
  const merged = commitOf("pushed later");
  await shows(page, cell("job-1", "Merge"), new RegExp(`changed, then merged\\s+head ${merged.slice(0, 8)}`));
  await openJob(page, "job-1");
  const own = commitOf("head 1").slice(0, 12);
  await shows(page, ".brief", new RegExp(`Merged head\\s+commit ${merged.slice(0, 12)}, where this job's is ${own}`));
});

test("a double click opens a job whose task is blank, and CRLF is a line's end", async (t) => {
  const page = await opened(t);
  await shows(page, `${row("job-2")} .title`, /^First line second line$/);
  const { x, y } = await page.locator(row("job-3")).getByRole("link", { name: "No task on record" }).boundingBox();
  await page.mouse.click(x + 5, y + 5);
  await page.locator("dialog[open] .status").waitFor();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  assert.equal(await page.evaluate(() => location.hash), "#/jobs/job-3");
  await closeJob(page);
  await openJob(page, "job-2");
  await unfold(page);
  assert.equal(await page.locator(".prose").textContent(), "First line\nsecond line\n");
});

test("long names leave tasks their room at each width", async (t) => {
  const page = await opened(t);
  await shows(page, cell("job-4", "Cost"), /at least/);
  for (const [width, colorScheme, least] of [[1440, "light", 340], [1110, "dark", 240], [375, "dark", 300]]) {
    await page.setViewportSize({ width, height: 900 });
    await page.emulateMedia({ colorScheme });
    const box = await page.locator(`${row("job-1")} .title`).boundingBox();
    assert(box.width >= least, `a task has ${box.width} px of ${width}`);
    await assertLegible(page, "job-list");
  }
});
