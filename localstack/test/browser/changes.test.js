// The list of changes, its download and a pull request's page, on a realistic org.

import assert from "node:assert/strict";
import fs from "node:fs";
import { after, before, test } from "node:test";
import { alter, assertLegible, launch, newTab, shows, signIn, tabTo } from "./browser.js";
import { MARKUP } from "./jobs.js";
import { startSampleSite } from "./site.js";

const LIST = /\/api\/v1\/changes\?/;
const DETAIL = /\/api\/v1\/changes\/\d+/;
let browser, site, report, clean;

before(async () => {
  [browser, site] = await Promise.all([launch(), startSampleSite({ records: 500 })]);
  report = JSON.parse(site.cli("report", "--since", "90d", "--format", "json"));
  const isClean = ({ exceptions, jobs }) => exceptions.length === 0 && jobs.length > 1;
  clean = report.changes.findLast(isClean);
});
after(() => Promise.all([browser?.close(), site?.stop()]));

/** Opens #/changes and that much more, after prepare has had its way with the tab. */
async function open(t, rest, { prepare, ...options } = {}) {
  const page = await newTab(t, browser, site, options);
  await prepare?.(page);
  await signIn(page, site, `${site.url}/#/changes${rest}`);
  await page.locator("main [data-load=done], main [data-load=error]").first().waitFor();
  return page;
}

const seqs = (changes) => changes.map(({ seq }) => seq).sort((a, b) => a - b);
const bySeq = (changes) => changes.toSorted((a, b) => a.seq - b.seq);

async function listed(page) {
  const links = await page.locator("tbody a.title").evaluateAll((all) => all.map((a) => a.getAttribute("href")));
  return seqs(links.map((link) => ({ seq: Number(/\d+/.exec(link)[0]) })));
}

async function download(page, format) {
  const [file] = await Promise.all([page.waitForEvent("download"), page.getByRole("button", { name: `Download ${format}` }).click()]);
  return fs.readFileSync(await file.path(), "utf8");
}

test("the rows are the report's, and a figure leads to its own, by keyboard", async (t) => {
  const page = await open(t, "?since=90d");
  const { changes, totals } = report;
  assert(changes.length > 50 && changes.length <= 100 && totals.exceptions["host-in-doubt"] > 0, JSON.stringify(totals));
  await shows(page, "main", new RegExp(`${totals.changes}\\s+changes[^]*${totals.with_exceptions}\\s+with exceptions[^]*not verified`));
  await tabTo(page, "Show older changes");
  await page.keyboard.press("Enter");
  await shows(page, ".foot", new RegExp(`${changes.length} of ${changes.length} changes`));
  assert.deepEqual(await listed(page), seqs(changes));
  assert.equal(await page.locator("tbody tr:nth-child(51) a:focus").count(), 1);

  await page.locator(".change-codes a", { hasText: "Host in doubt" }).press("Enter");
  await page.waitForURL("**/#/changes?since=90d&exception=host-in-doubt");
  await page.reload();
  await shows(page, ".foot", / of \d+ change/);
  assert.deepEqual(await listed(page), seqs(changes.filter(({ exceptions }) => exceptions.includes("host-in-doubt"))));
  assert.equal(await page.locator("tbody .good").count(), 0);

  await page.getByLabel("Repository").fill("git@github.com:acme/nothing.git");
  await page.keyboard.press("Enter");
  await shows(page, "main", /No changes match/);
});

test("a download of several pages holds what the report does", async (t) => {
  const inSmallPages = (page) =>
    page.route(LIST, (route) => route.continue({ url: route.request().url().replace("limit=1000", "limit=20") }));
  const page = await open(t, "?since=90d", { prepare: inSmallPages });
  const file = JSON.parse(await download(page, "JSON"));
  assert.deepEqual(bySeq(file.changes), bySeq(report.changes));
  assert.deepEqual(file.gaps, report.gaps);
  for (const [name, total] of Object.entries(file.totals)) assert.deepEqual(total, report.totals[name], name);

  const lines = (text) => text.trim().split(/\r?\n/);
  const [got, want] = [lines(await download(page, "CSV")), lines(site.cli("report", "--since", "90d", "--format", "csv"))];
  assert.equal(got[0], want[0]);
  assert.deepEqual(got.sort(), want.sort());
});

test("a limited token's download says what it covers, and its page does without a link that it can't read", async (t) => {
  const limited = { ...site, token: site.cli("org", "token", "create", "--scope", "read", "--repo", clean.repo) };
  const page = await newTab(t, browser, limited);
  await signIn(page, limited, `${site.url}/#/changes?since=90d`);
  assert.equal(JSON.parse(await download(page, "JSON")).notes[1], `The token reads only ${clean.repo}.`);
  await shows(page, ".change-progress", /demo-changes-filtered\.json/);
  await alter(page, /\/api\/v1\/changes\/\d+/, (text) => JSON.stringify({ ...JSON.parse(text), records: [], omitted: 1 }));
  await page.goto(`${site.url}/#/changes/${clean.seq}`);
  await shows(page, ".change", /0 records\. 1 more record didn't fit, or can't be read/);
});

test("an index that is behind gives no file, and never says that all is well", async (t) => {
  const behind = (page) => alter(page, /\/api\/v1\/changes/, (text) => text.replace(/"through_seq":\d+/, '"through_seq":1'));
  const page = await open(t, "?since=90d", { prepare: behind });
  await shows(page, "tbody", /none so far[^]*pass/);
  assert.equal(await page.locator("tbody .good").count(), 0);
  await page.getByRole("button", { name: "Download CSV" }).click();
  await shows(page, "[role=alert]", /the file would lack changes/);
  await page.goto(`${site.url}/#/changes?since=2020-01-01&until=2020-01-02`);
  await shows(page, "main", /still being built[^]*No changes indexed yet/);
  await page.goto(`${site.url}/#/changes/${clean.seq}`);
  await shows(page, "main", /still being built[^]*No exceptions so far/);
  assert.equal(await page.locator(".timeline .good").count(), 0);
});

test("a gap is named, and other people's words stay text", async (t) => {
  const edit = (text) => {
    const answer = JSON.parse(text);
    const [first] = answer.changes;
    Object.assign(first, { approvers: [MARKUP], kind: "push", branch: MARKUP });
    answer.summary.gaps = [{ repo: first.repo, since: first.at, until: first.at, from: "a".repeat(40), to: "b".repeat(40), merges: 0 }];
    return JSON.stringify(answer);
  };
  const page = await open(t, "", { prepare: (page) => alter(page, LIST, edit) });
  await shows(page, "main", /1 gap in the pushes[^]*from a{10} to b{10}[^]*Push to <img src=x/);
});

test("a pull request's page has its commits, jobs, review, verdict and merge", async (t) => {
  const page = await open(t, `/${clean.seq}`);
  await shows(page, "main", /verified the signatures of \d+ records[^]*No exceptions/);
  await shows(page, "[aria-label=Commits]", /\d+ commits: .*agent/);
  await shows(page, "[aria-label='Jobs and turns']", /^(?![^]*checking)[^]*session [^]*its work was merged/);
  await shows(page, ".timeline", /Review .* approved[^]*Gate\W+pass[^]*stood at the merge[^]*Merge .* into main/);
  await shows(page, ".timeline", new RegExp(`as ${clean.commit.slice(0, 10)}`));
  assert.equal(await page.locator(".timeline .good").count(), 1);
  await page.locator(`[aria-label='Jobs and turns'] a[href="#/jobs/${clean.jobs[0]}"]`).press("Enter");
  await page.locator(`dialog[open] h2:text-is("${clean.jobs[0]}")`).waitFor();
  await page.keyboard.press("Escape");
  await page.waitForURL(`**/#/changes/${clean.seq}`);
});

test("a record that was altered is named, and nothing that it says is shown", async (t) => {
  const prepare = (page) => alter(page, DETAIL, (text) => text.replaceAll(/"origin":"\w+"/g, '"origin":"unrecorded"'));
  const page = await open(t, `/${clean.seq}`, { prepare });
  await shows(page, "[role=alert]", new RegExp(`Not all of this change's records are verified[^]*${clean.verdict.seq}`));
  assert.doesNotMatch(await page.locator("main").innerText(), /unrecorded|Gate\W+pass/);
});

test("an address that is no change's says so", async (t) => {
  const page = await open(t, "/1");
  await shows(page, "[role=alert]", /no change to a default branch/i);
  await page.goto(`${site.url}/#/changes/abc`);
  await shows(page, "[role=alert]", /ends in a number/);
});

test("both pages fit a phone and a desk, in dark and light", async (t) => {
  const having = (code) => report.changes.find(({ exceptions }) => exceptions.includes(code));
  const kinds = { clean, doubted: having("host-in-doubt"), push: having("direct-push") };
  for (const [width, colorScheme] of [[375, "dark"], [1440, "light"]]) {
    const page = await open(t, "?since=90d", { viewport: { width, height: 1300 }, colorScheme });
    await assertLegible(page, "changes");
    for (const [name, { seq, exceptions, reasons }] of Object.entries(kinds)) {
      await page.goto(`${site.url}/#/changes/${seq}`);
      await page.getByText(reasons[exceptions[0]] ?? "No exceptions").waitFor();
      await shows(page, ".change", /^(?![^]*checking)/);
      if (name === "doubted") assert.equal(await page.locator(".timeline .good").count(), 0);
      await assertLegible(page, `change-${name}`);
    }
  }
});
