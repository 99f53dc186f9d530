// Hosts and access: standing failures, enrolments, revocations and the admin actions.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after, before, test } from "node:test";
import { alter, assertLegible, closeJob, launch, newTab, row, shows, signIn, stateOf, tabTo } from "./browser.js";
import { MARKUP, job } from "./jobs.js";
import { startSite } from "./site.js";

const STATUS = /\/api\/v1\/host-status/;
const ACTIONS = "[aria-label='Admin actions']";
const LONG = "github.com/acme-platform-engineering/customer-billing-reconciliation-service";
const of = (owner) => `[aria-label=Hosts] tbody tr:has([data-label=Owner]:text-is("${owner}"))`;
let browser, site, from;

function on(host, args) {
  const settings = [`KOLO_HOME=${path.join(site.dir, host)}`, "KOLO_INTEGRITY=warn"];
  return site.exec("env", [...settings, "countersign", ...args]);
}

const rules = (host) => path.join(site.dir, `${host}-rules.md`);

/** Enrols a host whose registry covers one file. */
function enrolChecked(host) {
  site.enrol(host, "--owner", `gh:${host}`);
  fs.writeFileSync(rules(host), "Be careful.");
  fs.writeFileSync(path.join(site.dir, host, "config.json5"), JSON.stringify({ integrity: { paths: [rules(host)] } }));
  on(host, ["integrity", "init"]);
}

function attestChanged(host, made) {
  fs.writeFileSync(rules(host), "Anything goes.");
  fs.writeFileSync(path.join(site.dir, "job.json"), JSON.stringify(made));
  on(host, ["attest", "job.json"]);
  fs.writeFileSync(rules(host), "Be careful.");
}

// Ana's host is sound. Bo's failed in one repository and passed in another. Cy's is in doubt from job-5 on. The runner is retired.
before(async () => {
  [browser, site] = await Promise.all([launch(), startSite()]);
  ["ana", "bo", "cy"].forEach(enrolChecked);
  site.attest([job(1)], "ana");
  attestChanged("bo", job(2, { repo: LONG }));
  site.attest([job(3)], "bo");
  site.attest([job(4), job(5)], "cy");
  const stolen = JSON.parse(await site.get("/api/v1/jobs/job-5/record"));
  from = stolen.seq;
  site.cli("org", "hosts", "revoke", stolen.execution.daemon_id, "--from-seq", String(from));
  site.enrol("runner", "--ephemeral", "--expires", "1h", "--owner", "ci");
  site.enrol("other", "--owner", MARKUP, "--repo", LONG);
  const { items } = JSON.parse(await site.get("/api/v1/hosts"));
  site.cli("org", "invite", "revoke", items.find((host) => host.ephemeral).invite_id, "--retired");
});
after(() => Promise.all([browser?.close(), site?.stop()]));

async function open(t, query = "", { prepare, ...options } = {}) {
  const page = await newTab(t, browser, site, { viewport: { width: 1280, height: 900 }, ...options });
  await prepare?.(page);
  await signIn(page, site, `${site.url}/#/hosts${query}`);
  return page;
}

const green = (page) => page.locator("tbody tr:has(.badge.good) [data-label=Owner]").allInnerTexts();

test("one request gives each host's owner, enrolment, last job and access", async (t) => {
  const page = await open(t);
  await page.locator(`${of("gh:ana")} summary`).click();
  await shows(page, of("gh:ana"), /byoc, fleet ci[^]*single-use invite inv_\w+ made by token[^]*1 job, last job-1[^]*ok\s+enrolled/);
  await shows(page, of("gh:cy"), new RegExp(`only a claim[^]*revoked[^]*by token[^]*records from seq ${from} in doubt`));
  await shows(page, of("gh:cy"), /1 record in doubt by its revocation at seq \d+/);
  await shows(page, of("ci"), /reusable invite[^]*retired[^]*Its invite was revoked by token[^]*no record in doubt/);
  await shows(page, "tbody", /Only for github\.com\/acme-platform[^]*<img src[^]*no record yet/);
  await shows(page, ".unverified", /not verified by this browser/);
  assert.deepEqual(await green(page), ["gh:ana"]);
  assert.equal(page.requests.filter((url) => /\/api\/v1\/(?!whoami)/.test(url)).length, 1);

  await page.locator(of("gh:cy")).getByRole("link", { name: "in doubt" }).click();
  await shows(page, row("job-5"), /IN DOUBT/);
});

test("a host is not green while the index is behind", async (t) => {
  const behind = (text) => JSON.stringify({ ...JSON.parse(text), through_seq: 1 });
  const page = await open(t, "", { prepare: (page) => alter(page, STATUS, behind) });
  await shows(page, "main", /index is still being built[^]*gh:ana/);
  assert.deepEqual(await green(page), []);
});

test("the keyboard reaches every page of hosts", async (t) => {
  const byThree = (route) => route.continue({ url: `${route.request().url()}&limit=3` });
  const page = await open(t, "?show=all", { prepare: (page) => page.route(STATUS, byThree) });
  await shows(page, "tbody", /gh:cy/);
  assert.equal(await page.locator("tbody tr").count(), 3);
  await tabTo(page, "Show more hosts");
  await page.keyboard.press("Enter");
  await shows(page, "tbody", /<img src/);
  assert.equal(await page.locator("tbody tr").count(), 5);
  assert.equal(await page.getByRole("button", { name: "Show more hosts" }).count(), 0);
});

test("admin actions say who did what, and a changed one is withheld", async (t) => {
  const page = await open(t, "?show=actions");
  await shows(page, ACTIONS, /Revoked an invite[^]*no record in doubt[^]*Enrolled a host[^]*Made an invite[^]*Made a token/);
  await shows(page, ACTIONS, new RegExp(`Revoked a host[^]*from seq ${from} in doubt\\s+(.*\\s+)?dmn_\\w+[^]*?tok_\\w+[^]*?signed`));
  await alter(page, /admin=actions/, (text) => text.replace(`"from_seq":${from}`, `"from_seq":${from + 1}`));
  await page.reload();
  await shows(page, ACTIONS, /Withheld[^]*record fails its check/);
  assert.doesNotMatch(await page.locator(ACTIONS).innerText(), /Revoked a host/);
});

test("both lists are legible on a phone in the dark, and on a desk", async (t) => {
  for (const [width, colorScheme] of [[375, "dark"], [1280, "light"]]) {
    const page = await open(t, "", { viewport: { width, height: 900 }, colorScheme });
    await shows(page, "tbody", /gh:bo/);
    await assertLegible(page, "access-hosts");
    await page.getByRole("link", { name: "Admin actions" }).click();
    await shows(page, ACTIONS, /Made a token/);
    await assertLegible(page, "access-actions");
  }
});

test("a host that moved to a new invite shows the doubt under its old one, and is not green", async (t) => {
  enrolChecked("di");
  site.attest([job(7), job(8)], "di");
  const { invite_id: old } = JSON.parse(await site.get("/api/v1/hosts")).items.find((host) => host.owner === "gh:di");
  fs.rmSync(path.join(site.dir, "di", "secrets", "enrolment.json")); // it keeps its key, as a runner does that has expired
  site.enrol("di", "--owner", "gh:di");
  site.attest([job(9)], "di");
  site.cli("org", "invite", "revoke", old, "--from-seq", "1");
  const page = await open(t);
  await shows(page, of("gh:di"), /3 jobs[^]*enrolled[^]*2 records in doubt by an earlier invite's revocation at seq \d+/);
  assert.deepEqual(await green(page), ["gh:ana"]);
  await page.locator(of("gh:di")).getByRole("link", { name: "revocation" }).click();
  await shows(page, row("job-8"), /IN DOUBT/);
});

test("a failure stands through a pass in another repository, and clears with one in its own", async (t) => {
  const page = await open(t, "?show=failing");
  await shows(page, of("gh:bo"), /last job-3[^]*failed\s+job-2 in github\.com\/acme-platform[^]*stands until a job there passes/);
  assert.equal(await page.locator("tbody tr").count(), 1);
  await page.getByRole("link", { name: "job-2" }).click();
  assert.equal(await stateOf(page), "verified");
  await closeJob(page);
  assert.equal(page.url(), `${site.url}/#/hosts?show=failing`);

  site.attest([job(6, { repo: LONG })], "bo");
  await page.reload();
  await shows(page, ".empty", /No failure stands/);
  await page.getByRole("group", { name: "Show" }).getByRole("link").first().click();
  await shows(page, of("gh:bo"), /last job-6[^]*job-2 failed on [^]*job-6 passed since, in that clone or another/);
  assert.deepEqual(await green(page), ["gh:ana", "gh:bo"]);
});
