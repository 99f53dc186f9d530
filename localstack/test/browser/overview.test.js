// The overview of a realistic org.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { alter, assertLegible, launch, loaded, newTab, row, shows, signIn } from "./browser.js";
import { MARKUP } from "./jobs.js";
import { startSampleSite } from "./site.js";

let browser, site;
before(async () => {
  [browser, site] = await Promise.all([launch(), startSampleSite()]);
});
after(() => Promise.all([browser.close(), site.stop()]));

/** Opens the overview, after edit has had its way with the answer. */
async function open(t, { query = "", edit, ...options } = {}) {
  const page = await newTab(t, browser, site, options);
  if (edit) await alter(page, /\/api\/v1\/overview/, (text) => JSON.stringify({ ...JSON.parse(text), ...edit(JSON.parse(text)) }));
  await signIn(page, site, `${site.url}/#/${query}`);
  await page.locator("[data-load=done]").first().waitFor();
  return page;
}

/** Counts the rows that the API gives for a link's filters. */
async function rowsOf(address) {
  const [, view, query] = /^#\/(\w+)\?(.*)$/.exec(address);
  const route = { jobs: "jobs?limit=200&", changes: "changes?limit=100&", hosts: "host-status?" }[view];
  const page = JSON.parse(await site.get(`/api/v1/${route}${query}`));
  assert(!page.next && !page.code, `${address} gives no single page: ${page.detail}`);
  return (page.records ?? page.changes ?? page.hosts).length;
}

test("each figure is the number of rows that its link leads to", async (t) => {
  const page = await open(t);
  assert.equal(page.requests.filter((url) => url.includes("/api/v1/overview")).length, 1);
  await shows(page, ".overview", /whole UTC days[^]*not verified by this browser/);
  const figures = await page.evaluate(() => {
    const pair = (link, text) => [link.getAttribute("href"), Number(/\d+/.exec(text)[0])];
    const all = (selector) => [...document.querySelectorAll(selector)];
    const [changes, agent, jobs] = all(".tile a");
    return [
      ...[changes, jobs, ...all(".alert > a, .codes a")].filter((a) => !/gaps? in/.test(a.textContent)).map((a) => pair(a, a.textContent)),
      pair(agent, agent.nextSibling.textContent),
      ...all(".breakdown a").map((a) => pair(a, a.parentElement.lastChild.textContent)),
      ...all(".chart:last-child .bars a").map((a) => pair(a, a.title.split(": ")[1])),
    ];
  });
  assert(figures.length > 20);
  for (const [address, figure] of figures) assert.equal(await rowsOf(address), figure, address);

  // The page behind each kind of link must keep all its filters, so one of each is followed.
  const kinds = new Map(figures.map((pair) => [pair[0].replace(/=[^&]*/g, ""), pair]));
  assert(kinds.size >= 9);
  for (const [address, figure] of kinds.values()) {
    await page.locator(`.overview a[href="${address}"]`).first().evaluate((link) => link.click());
    await page.locator(".overview").waitFor({ state: "detached" });
    await loaded(page);
    const older = page.getByRole("button", { name: /^(Search|Show) older/ });
    while (await older.isVisible()) {
      await older.click();
      await loaded(page);
    }
    assert.equal(await page.locator("main tbody tr:not(.session)").count(), figure, address);
    await page.goBack();
  }
});

test("the period is in the address, and a bar leads to its days by keyboard", async (t) => {
  const page = await open(t, { timezoneId: "Pacific/Auckland" });
  await page.getByLabel("Period").selectOption("365d");
  await shows(page, ".chart h2", /Cost by 7 days \(UTC\)/);
  await page.reload();
  const stop = page.locator(".bars").first().locator("a[tabindex='0']");
  await stop.focus();
  const newest = await stop.getAttribute("href");
  await page.keyboard.press("ArrowLeft");
  const older = await stop.getAttribute("href");
  assert(older < newest);
  const utcDay = String(Number(/since=\d+-\d+-(\d+)/.exec(older)[1]));
  assert.equal(/\d+/.exec(await stop.getAttribute("aria-label"))[0], utcDay);
  await page.keyboard.press("Enter");
  await page.waitForURL((url) => url.hash === older);
});

test("an unknown cost is never zero, and a name is only text", async (t) => {
  const unknown = { jobs: 3, cost_at_least_usd: "unknown", jobs_of_unknown_cost: 3 };
  const top = [{ name: MARKUP, ...unknown }, { name: "some", ...unknown, cost_at_least_usd: 1234.5, jobs_of_unknown_cost: 1 }];
  const page = await open(t, { edit: ({ jobs, models }) => ({ jobs: { ...jobs, ...unknown }, models: { ...models, top } }) });
  await shows(page, ".tile:last-child", /^Cost\s+unknown\s+3 jobs of unknown cost$/);
  await shows(page, "[aria-label='Cost by model']", /<img src=x onerror=alert\(1\)>\s+unknown\s+3 jobs\s+some\s+at least \$1,234\.50/);
});

test("alarms show in an empty period, and a long list goes on in place", async (t) => {
  const event = (seq) => ({ seq, sealed_at: "2020-01-02T03:04:05Z", subject: `https://git.example/pull/${seq}`, problems: ["untested"] });
  const pages = [{ count: 2, items: [event(9)], next: "2020-01-02-0000000000000000009" }, { count: 2, items: [event(8)] }];
  const backlog = { oldest_pending_seconds: 601, set_aside: ["ver_lost"], more_set_aside: false };
  const page = await open(t, { query: "?since=2020-01-01&until=2020-01-31", edit: () => ({ backlog, failed_gates: pages.shift() }) });
  await shows(page, ".overview", /No jobs or changes in this period[^]*1 record could not be sealed[^]*waited 10 minutes/);
  await page.getByText("runs of the gate failed").click();
  await page.getByRole("button", { name: "Show older" }).click();
  await shows(page, ".attention details[open]", /pull\/9: untested[^]*pull\/8: untested/);
  assert.match(page.requests.at(-1), /since=2020-01-01&until=2020-01-31&before=2020-01-02-0+9$/);
});

test("an index that is behind never says that all is well", async (t) => {
  const edit = () => ({ through_seq: 1, failing_hosts: { count: 0, more: false } });
  const page = await open(t, { query: "?since=2020-01-01&until=2020-01-31", edit });
  await shows(page, "main", /still being built[^]*No jobs or changes counted so far[^]*newest records are not counted yet/);
});

test("a list that was cut short never reads as nothing, and the other models claim no number of jobs", async (t) => {
  const [cut, other] = [{ count: 0, more: true }, { jobs: 550, cost_at_least_usd: 7, jobs_of_unknown_cost: 0 }];
  const edit = ({ changes, models }) => ({ failing_hosts: cut, changes: { ...changes, gaps: cut }, models: { ...models, other } });
  const page = await open(t, { edit });
  await shows(page, ".attention", /Not all hosts could be read[^]*Not all gaps could be read/);
  await shows(page, "[aria-label='Cost by model'] li:has-text('all others')", /^all others\s+\$7\.00\s*$/);
});

test("it fits a phone and a desk, in dark and light", async (t) => {
  for (const [width, colorScheme] of [[375, "dark"], [1280, "light"]]) {
    const page = await open(t, { query: "?since=60d", viewport: { width, height: 1300 }, colorScheme });
    await assertLegible(page, "overview");
    for (const summary of await page.locator("summary").all()) await summary.click();
    await assertLegible(page, "overview-open");
  }
});

test("a session's total shows on the row that states it", async (t) => {
  const { records } = JSON.parse(await site.get("/api/v1/jobs?limit=200"));
  const last = records.find((r) => r.execution.session?.cost_usd);
  const page = await newTab(t, browser, site);
  await signIn(page, site, `${site.url}/#/jobs?session=${last.execution.session.id}`);
  await shows(page, row(last.job_id), new RegExp(`\\$${last.execution.session.cost_usd.toFixed(2)}\\s+session so far`));
});
