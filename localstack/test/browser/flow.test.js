// A reader's way through the dashboard.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after, before, test } from "node:test";
import { assertLegible, closeJob, launch, newTab, openJob, row, search, shows, signIn, stateOf, tabTo, unfold } from "./browser.js";
import { MARKUP, commitOf, job } from "./jobs.js";
import { startSite } from "./site.js";

const special = {
  60: { task: "Fix the rounding of cart totals" },
  59: { outcome: "fail" },
  58: { repo: "github.com/acme/billing", cost: "unknown" },
  57: { repo: "github.com/acme/billing", cost: 1.25 },
  56: { task: MARKUP, model: MARKUP, reasons: MARKUP, files: [MARKUP] },
  55: { task: "W".repeat(400), repo: "github.com/acme/" + "r".repeat(90), model: "m".repeat(90), files: ["f".repeat(200)] },
};
const jobs = Array.from({ length: 60 }, (_, i) => job(i + 1, special[i + 1]));
let browser, site;

before(async () => {
  [browser, site] = await Promise.all([launch(), startSite()]);
  site.enrol();
  site.attest(jobs);
  await site.merge(jobs[59], commitOf("merge 60"));
  await site.merge(jobs[0], commitOf("merge 1"), commitOf("pushed later"));
});
after(() => Promise.all([browser?.close(), site?.stop()]));

async function signedIn(t, options) {
  const page = await newTab(t, browser, site, options);
  await signIn(page, site);
  await page.locator(row("job-60")).waitFor();
  return page;
}

const listed = (page) => page.locator("tbody .id").allInnerTexts().then((ids) => ids.map((id) => id.trim()));

test("a bad token is refused, and a good one is kept in the tab and in no log", async (t) => {
  const page = await newTab(t, browser, site);
  const bad = site.token.slice(0, -4) + "zzzz";
  await page.goto(site.url);
  await page.getByLabel("Read token").fill(bad);
  await page.keyboard.press("Enter");
  await shows(page, "[role=alert]", /token/);
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);

  await signIn(page, site);
  await page.reload();
  assert.equal(await openJob(page, "job-60"), "verified");
  assert.deepEqual(await page.context().storageState(), { cookies: [], origins: [] });
  assert.match(site.log(), /whoami/);
  assert(![site.log(), ...page.requests].some((text) => text.includes(site.token.slice(-24, -4))));

  await closeJob(page);
  await page.getByRole("button", { name: "Sign out" }).click();
  await page.getByLabel("Read token").waitFor();
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);
});

test("an empty org says how to start, and the URL that run prints opens the job", async (t) => {
  const fresh = await startSite();
  const page = await newTab(t, browser, fresh);
  t.after(fresh.stop);
  await signIn(page, fresh);
  await shows(page, ".empty", /No jobs yet[^]*countersign enroll[^]*countersign run/);
  await page.getByRole("link", { name: "Hosts" }).click();
  await shows(page, "main", /No host is enrolled/);

  fresh.enrol();
  const printed = fresh.exec("sh", ["-ec", `git init -q shop; cd shop
    git -c user.name=test -c user.email=test@example.com commit -q --allow-empty -m Start
    countersign run --task 'Write a greeting' --guard 'test -s hello.txt' --sandbox none -- sh -c 'echo hello > hello.txt' 2>&1`]);
  const other = await newTab(t, browser, fresh);
  await signIn(other, fresh, /http:\S+#\/jobs\/\S+/.exec(printed)[0]);
  assert.equal(await stateOf(other), "verified");
  await shows(other, "dialog",
    /Passed: the reviewed tests passed[^]*can't show that the task was done[^]*Write a greeting[^]*A \+1 -0 +hello\.txt/);
  await shows(other, "dialog", /signing key was within the agent's reach/);
  await closeJob(other);
  assert.equal(other.url(), fresh.url + "/#/jobs");
});

test("the list is newest first, and pages to the oldest job", async (t) => {
  const page = await signedIn(t);
  await shows(page, row("job-60"), /Fix the rounding[^]*acme\/shop[^]*reported pass[^]*model-large\s+\$0\.50\s+✓\s*merged/);
  const first = (await listed(page)).length;
  assert(first < jobs.length);
  await shows(page, ".foot", new RegExp(`^Only the newest ${first} jobs`));
  await page.getByRole("button", { name: "Show older jobs" }).click();
  await shows(page, ".foot", /^All 60 jobs/);
  assert.deepEqual(await listed(page), jobs.map((j) => j.job_id).reverse());
  await shows(page, row("job-1"), /changed, then merged/);
  assert(await page.locator("#more").isHidden());
});

test("an unknown cost is never counted as zero", async (t) => {
  const page = await signedIn(t);
  await search(page, "github.com/acme/billing");
  await shows(page, `${row("job-58")} [data-label=Cost]`, /^unknown$/);
  await shows(page, ".foot", /^All 2 matching jobs\. Cost: at least \$1\.25 \(1 unknown\)/);
  await search(page, "job-58");
  await shows(page, ".foot", /Cost: unknown/);
  await openJob(page, "job-58");
  assert.doesNotMatch(await page.locator("dialog").innerText(), /unknown|\$/);
  await unfold(page);
  await shows(page, "dialog", /Cost\s+unknown/);
});

test("the drawer shows a merged job, copies its hash and downloads a bundle that verifies", async (t) => {
  const page = await signedIn(t, { permissions: ["clipboard-read", "clipboard-write"] });
  assert.equal(await openJob(page, "job-60"), "verified");
  await shows(page, ".brief", /Merge\s+this job was merged, by gh:maintainer[^]*Approved by\s+gh:reviewer, gh:security/);
  await unfold(page);
  const { seq } = JSON.parse(await site.get("/api/v1/jobs/job-60/record"));
  for (const fact of [
    /Control plane\s+✓\s*holds/, /Host\s+✓\s*holds/, new RegExp(`seq ${seq} of demo`), /Inclusion\s+✓\s*proven/,
    /critic\s+✕\s*rejected\s+The boundary case/, /cart\/total_test\.go/,
    /Merged by\s+gh:maintainer/, /Approved by\s+gh:reviewer[^]*gh:security/,
  ]) await shows(page, "dialog", fact);

  await page.getByRole("button", { name: "Copy" }).click();
  await shows(page, "[data-copy]", /Copied/);
  const link = JSON.parse(await site.get("/api/v1/jobs/job-60/bundle")).records[1].record;
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), link.original_record_hash);

  const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name: "Download bundle" }).click()]);
  const file = path.join(site.dir, download.suggestedFilename());
  await download.saveAs(file);
  assert.match(fs.readFileSync(file, "utf8"), /"job-60"/);
  assert.match(site.cli("verify", file, "--org", "demo"), /verified/i);
});

test("selecting text past the drawer's edge leaves it open, and a click outside closes it", async (t) => {
  const page = await signedIn(t);
  await openJob(page, "job-60");
  await page.locator(".task").hover();
  await page.mouse.down();
  await page.mouse.move(20, 300);
  await page.mouse.up();
  assert.equal(await page.evaluate(() => location.hash), "#/jobs/job-60");
  await page.mouse.click(20, 300);
  await page.locator("dialog").waitFor({ state: "hidden" });
});

test("a failed guard in a valid record reads as that", async (t) => {
  const page = await signedIn(t);
  assert.equal(await openJob(page, "job-59"), "verified");
  await shows(page, "dialog .body", /^FAILED: another harness reported that the test suite failed on this tree[^]*Verified record/);
});

test("markup stays text", async (t) => {
  const page = await signedIn(t);
  await openJob(page, "job-56");
  await unfold(page);
  assert.equal(await page.locator(`${row("job-56")} .title`).textContent(), MARKUP);
  assert.equal((await page.locator("dialog").innerText()).split(MARKUP).length - 1, 7);
  assert.equal(await page.locator("main img, dialog img").count(), 0);
});

test("the keyboard is enough, and focus returns when the drawer closes", async (t) => {
  const page = await newTab(t, browser, site);
  const focused = () => page.evaluate(() => document.activeElement.textContent);
  await page.goto(`${site.url}/#/jobs`);
  await page.locator("#token:focus").waitFor();
  await page.keyboard.insertText(site.token);
  await page.keyboard.press("Enter");
  await page.locator(row("job-59")).waitFor();
  await tabTo(page, "Task number 59");
  for (const key of ["Escape", "Enter"]) {
    await page.keyboard.press("Enter");
    await page.locator("dialog[open] .status").waitFor();
    assert.equal(await focused(), "Close");
    if (key === "Escape") await tabTo(page, "The whole receipt");
    await page.keyboard.press(key);
    await page.locator("dialog").waitFor({ state: "hidden" });
    assert.equal(await focused(), "Task number 59");
  }
  const shown = (await listed(page)).length;
  await tabTo(page, "Show older jobs");
  await page.keyboard.press("Enter");
  await page.locator(`${row(`job-${jobs.length - shown}`)} a:focus`).waitFor();
});

for (const colorScheme of ["light", "dark"]) {
  for (const width of [375, 1280]) {
    test(`each view fits ${width} px and is legible in ${colorScheme}`, async (t) => {
      const page = await newTab(t, browser, site, { colorScheme, viewport: { width, height: 800 } });
      async function look(view, ready) {
        await page.locator(ready).first().waitFor();
        await assertLegible(page, view);
      }
      await page.goto(site.url);
      await look("sign-in", "#token");
      await signIn(page, site);
      await look("jobs", row("job-60"));
      for (const id of ["job-60", "job-55"]) {
        await openJob(page, id);
        await look(id, ".status");
        await unfold(page);
        await look(`${id}-whole`, ".timeline");
        await closeJob(page);
      }
      await page.getByRole("link", { name: "Hosts" }).click();
      await look("hosts", "[aria-label=Hosts] tbody tr");
      await page.getByRole("link", { name: "Verify a file" }).click();
      await page.waitForURL("**/verify");
      const edited = (await site.get("/api/v1/jobs/job-60/bundle")).replace("Fix the", "Mix the");
      await page.setInputFiles("#file", { name: "job.json", mimeType: "application/json", buffer: Buffer.from(edited) });
      await look("verify", ".status");
      const inSight = await page.locator(".status").evaluate((e) => e.getBoundingClientRect().bottom <= innerHeight + 1);
      assert(inSight, "the verdict is out of sight");
    });
  }
}
