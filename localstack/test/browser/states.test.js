// Every view when the control plane is slow, busy, broken or refuses the token, and the session's end.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { alter, assertLegible, launch, loaded, newTab, openJob, row, shows, signIn, tabTo } from "./browser.js";
import { commitOf, job } from "./jobs.js";
import { eventually, startSite } from "./site.js";

const PHONE = { colorScheme: "dark", viewport: { width: 375, height: 740 } };
const API = "**/api/v1/**";
const LONG = {
  task: "Round the totals\r\nof a cart",
  repo: "github.com/acme-platform-engineering/customer-identity-and-access-management-service",
  model: "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
};
let browser, site;

before(async () => {
  [browser, site] = await Promise.all([launch(), startSite()]);
  site.enrol();
  const jobs = [job(1, LONG), job(2, { ...LONG, outcome: "fail", cost: "unknown" })];
  site.attest(jobs);
  await site.merge(jobs[0], commitOf("merge 1"));
});
after(() => Promise.all([browser?.close(), site?.stop()]));

const inState = (page, state) => page.locator(`[data-load=${state}]`).first().waitFor({ state: "attached" });
const go = (page, hash) => page.evaluate((hash) => void (location.hash = hash), hash);

/** Opens a tab whose clock moves only when told, and whose API requests go to `answer` while that is set. */
async function controlled(t, hash = "#/nowhere") {
  const page = await newTab(t, browser, site, PHONE);
  // As separate modules, so that a test can import the ones that the page uses.
  await page.route(/linked\/app\.js/, (route) => route.fulfill({ contentType: "text/javascript", body: 'import "../app.js";' }));
  await page.clock.install();
  await signIn(page, site, `${site.url}/${hash}`);
  await page.clock.pauseAt(Date.now() + 60_000);
  const api = { answer: undefined, asked: [] };
  await page.route(API, (route) => {
    api.asked.push(route);
    return api.answer ? api.answer(route) : route.continue();
  });
  return { page, api };
}

const hang = () => {};
const status = (status, headers) => (route) => route.fulfill({ status, headers, json: { message: "from the gateway" } });

test("each view says when it is loading, slow, throttled, failing and signed out, on a dark phone and by keyboard", async (t) => {
  const { page, api } = await controlled(t);
  const tabs = await page.locator("#tabs a").evaluateAll((links) => links.map((a) => a.getAttribute("href")));
  assert.deepEqual(tabs, ["#/", "#/changes", "#/jobs", "#/hosts"]);
  const { seq } = JSON.parse(await site.get("/api/v1/jobs/job-1/bundle")).records[1].record;

  for (const hash of [...tabs, `#/changes/${seq}`, "#/jobs/job-1"]) {
    await t.test(hash, async () => {
      const name = hash.replace(/\W+/g, "-").slice(1) || "overview";
      const drawer = hash.startsWith("#/jobs/");
      async function reaches(state, words) {
        await inState(page, state);
        await shows(page, drawer ? "dialog" : "main", words);
        await assertLegible(page, `${name}-${state}`);
      }
      async function tryAgain(answer) {
        api.answer = answer;
        await tabTo(page, "Try again");
        await page.keyboard.press("Enter");
      }
      await go(page, "#/nowhere");
      await shows(page, "main", /No such page/);

      api.answer = hang;
      await go(page, hash);
      await reaches("loading", /Loading/);
      await page.clock.runFor(3000);
      await reaches("slow", /slow to answer/);
      await page.clock.runFor(27_000);
      await reaches("error", /no answer in 30 seconds/);

      await tryAgain(status(500));
      await reaches("error", /HTTP 500/);

      await tryAgain(status(429, { "Retry-After": "7" }));
      await reaches("throttled", /busy\. Trying again in 7 s/);
      api.answer = undefined;
      await eventually("the retry", async () => {
        await page.clock.runFor(1000);
        return (await page.locator("[data-load=throttled]").count()) === 0;
      });
      await loaded(page);
      await assertLegible(page, name);

      await go(page, "#/nowhere");
      await shows(page, "main", /No such page/);
      api.answer = (route) => route.continue({ headers: { authorization: `Bearer ${site.token.slice(0, -4)}zzzz` } });
      await go(page, hash);
      await page.locator("#token:focus").waitFor();
      await shows(page, "[role=alert]", /doesn't know that token/);
      await assertLegible(page, `${name}-signed-out`);
      api.answer = undefined;
      await page.keyboard.insertText(site.token);
      await page.keyboard.press("Enter");
      await page.locator("#account strong").waitFor();
      await loaded(page);
      assert.equal(page.url(), `${site.url}/${hash}`);
    });
  }
});

test("each view of an empty org says so", async (t) => {
  const fresh = await startSite();
  const page = await newTab(t, browser, fresh, PHONE);
  t.after(fresh.stop);
  await signIn(page, fresh, `${fresh.url}/#/nowhere`);
  for (const name of await page.locator("#tabs a").allInnerTexts()) {
    await tabTo(page, name);
    await page.keyboard.press("Enter");
    await page.locator(`#tabs [aria-current=page]:text-is("${name}")`).waitFor();
    await loaded(page);
    await shows(page, "main", /\bNo (job|host|change)|Nothing/);
    await assertLegible(page, `${name.toLowerCase()}-empty`);
  }
});

test("a view says when the index is short of the chain", async (t) => {
  const page = await newTab(t, browser, site);
  await signIn(page, site, `${site.url}/#/nowhere`);
  await alter(page, API, (body) => body.replace(/"chain_length":\d+/, '"chain_length":1000000'));
  for (const tab of await page.locator("#tabs a").all()) {
    await tab.click();
    await tab.and(page.locator("[aria-current=page]")).waitFor();
    await shows(page, "main", /still being built[^]*of 1,000,000 records/);
  }
});

test("a failure on reload doesn't sign the reader out", async (t) => {
  const { page, api } = await controlled(t, "#/jobs");
  for (const [answer, words] of [
    [status(500), /HTTP 500/],
    [status(403), /HTTP 403/],
    [status(429, { "Retry-After": "3600" }), /too busy/],
    [(route) => route.abort(), /can't be reached/],
  ]) {
    api.answer = answer;
    await page.reload();
    await shows(page, "[role=alert]", words);
    assert.equal(await page.locator("#token").count(), 0);
    api.answer = undefined;
    await page.getByRole("button", { name: "Try again" }).click();
    await page.locator(row("job-1")).waitFor();
  }
});

/** Asks for whoami that many times at once, as a view would. `window.results` then says how each ended. */
const ask = (page, times) =>
  page.evaluate(async (times) => {
    const { get } = await import("/assets/api.js");
    const one = (_, i) => get("whoami", { n: i + 1 }).then(() => "answered", (error) => error.status ?? error.name);
    window.results = Promise.all(Array.from({ length: times }, one));
  }, times);

test("four requests run at once, and leaving the view ends them and those that wait", async (t) => {
  const { page, api } = await controlled(t);
  api.answer = hang;
  await ask(page, 25);
  await eventually("four requests", () => api.asked.length >= 4);
  await api.asked[0].continue();
  await eventually("the fifth", () => api.asked.length >= 5);
  await go(page, "#/elsewhere");
  assert.deepEqual(await page.evaluate(() => window.results), ["answered", ...Array(24).fill("AbortError")]);
  assert.equal(api.asked.length, 5);

  api.answer = undefined;
  await ask(page, 25);
  assert.deepEqual(await page.evaluate(() => window.results), Array(25).fill("answered"));
});

test("a throttled request waits as long as it is told, and gives up after three retries", async (t) => {
  const { page, api } = await controlled(t);
  await page.evaluate(async () => {
    const { apiEvents } = await import("/assets/api.js");
    window.refusals = [];
    apiEvents.addEventListener("throttled", () => window.refusals.push(Date.now()));
  });
  api.answer = status(503, { "Retry-After": "9" });
  await ask(page, 1);
  await eventually("the last retry", async () => {
    await page.clock.runFor(1000);
    return api.asked.length === 4;
  });
  assert.deepEqual(await page.evaluate(() => window.results), [503]);
  const [first, second, third] = await page.evaluate(() => window.refusals);
  assert(second - first >= 9000 && third - second >= 9000);
});

test("the form says what is wrong with a token in its own words", async (t) => {
  const page = await newTab(t, browser, site);
  await page.goto(site.url);
  for (const [token, words] of [
    ["hunter2", /not a token/],
    [`${site.token.slice(0, -4)}zzzz`, /copied whole, and that this is the control plane that issued it/],
    [site.cli("org", "invite", "--mode", "byoc"), /an invite, not a token/],
  ]) {
    await page.getByLabel("Read token").fill(token);
    await page.keyboard.press("Enter");
    await shows(page, "[role=alert]", words);
    assert.doesNotMatch(await page.locator("main").innerText(), /KIWI_/);
    assert.equal(await page.evaluate(() => sessionStorage.length), 0);
  }
});

test("Back after signing out shows nothing of the org, also from the browser's memory", async (t) => {
  const caching = await launch({ ignoreDefaultArgs: ["--disable-back-forward-cache"] });
  const page = await newTab(t, caching, site);
  t.after(() => caching.close());
  await page.addInitScript(() => addEventListener("pageshow", ({ persisted }) => (window.restored = persisted)));
  await signIn(page, site);
  await openJob(page, "job-1");
  await page.goto(`${site.url}/verify`);
  await page.goto(`${site.url}/#/hosts`);
  await loaded(page);
  await page.getByRole("link", { name: "Jobs", exact: true }).click();
  await page.locator(row("job-1")).waitFor();
  await page.getByRole("button", { name: "Sign out" }).click();

  // The driver loses track of a page that is restored, so this asks the browser itself.
  const browserSide = await page.context().newCDPSession(page);
  const read = (expression) => browserSide.send("Runtime.evaluate", { expression }).then(({ result }) => result.value, () => undefined);
  for (const address of ["/#/hosts", "/verify", "/#/jobs/job-1", "/#/jobs"]) {
    await read("history.back()");
    await eventually(address, async () => (await read("location.href")) === site.url + address);
    if (address === "/verify") continue;
    await eventually("the form", () => read("document.querySelector('#token') !== null"));
    assert.doesNotMatch(await read("document.documentElement.outerHTML"), /demo|job-1|acme|dmn_/);
  }
  assert.equal(await read("window.restored"), true);
});

test("the period is kept in the address, and the picker keeps the focus", async (t) => {
  const page = await newTab(t, browser, site, PHONE);
  await signIn(page, site, `${site.url}/#/jobs?outcome=failed`);
  await page.locator("#period").focus();
  await page.keyboard.press("ArrowDown");
  await page.waitForURL("**/#/jobs?outcome=failed&since=7d");
  await page.locator("#period:focus:has([value='7d'][selected])").waitFor();

  await page.locator("#period").selectOption("custom");
  await page.getByLabel("From (UTC)").fill("2020-01-01");
  await page.getByLabel("To (UTC)").fill("2020-02-01");
  await page.keyboard.press("Enter");
  await page.waitForURL("**/#/jobs?outcome=failed&since=2020-01-01&until=2020-02-01");
  await page.reload();
  assert.equal(await page.getByLabel("To (UTC)").inputValue(), "2020-02-01");
  await assertLegible(page, "period");
  await page.goBack();
  await page.locator(row("job-2")).waitFor();
  assert.equal(await page.locator("#period").inputValue(), "7d");
});
