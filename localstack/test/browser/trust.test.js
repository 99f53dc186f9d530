// Who may sign: revoked hosts, owners, limited tokens and rotated keys, as a reader sees them.

import assert from "node:assert/strict";
import path from "node:path";
import { after, before, test } from "node:test";
import {
  closeJob, launch, newTab, openJob, row, search, shows, signIn, stateOf, unfold, vouchForNoHost,
} from "./browser.js";
import { MARKUP, commitOf, job } from "./jobs.js";
import { startSite } from "./site.js";

const KEYS = "/.well-known/kiwi-signing-keys.json";
const record = async (id) => JSON.parse(await site.get(`/api/v1/jobs/${id}/record`));
const bundle = (id) => site.get(`/api/v1/jobs/${id}/bundle?trust=true`);
let browser, site, from, earlierBundle;

// Ana's host is in doubt from job-2 on, the runner of job-3 is retired with its invite, and the host of job-4 and job-5 stands.
before(async () => {
  [browser, site] = await Promise.all([launch(), startSite()]);
  site.enrol("ana", "--owner", "gh:ana");
  site.attest([job(1), job(2)], "ana");
  await site.merge(job(2), commitOf("merge 2"));
  site.enrol("runner", "--ephemeral", "--expires", "1h");
  site.attest([job(3)], "runner");
  site.enrol("other", "--owner", MARKUP);
  const early = job(5, { repo: "github.com/acme/billing" });
  early.intent.submitted_at = "2020-01-01T00:00:00Z";
  site.attest([job(4), early], "other");

  const stolen = await record("job-2");
  [from, earlierBundle] = [stolen.seq, await bundle("job-2")];
  site.cli("org", "hosts", "revoke", stolen.execution.daemon_id, "--from-seq", String(from));
  const enrolment = JSON.parse(await bundle("job-3")).records[1].record;
  site.cli("org", "invite", "revoke", enrolment.host.invite_id, "--retired");
});
after(() => Promise.all([browser?.close(), site?.stop()]));

async function signedIn(t, as = site) {
  const page = await newTab(t, browser, as, { viewport: { width: 1280, height: 800 } });
  await signIn(page, as);
  return page;
}

const save = (page, name) => process.env.SCREENSHOTS && page.screenshot({ path: path.join(process.env.SCREENSHOTS, `${name}.png`) });

async function give(page, files) {
  await page.getByRole("button", { name: "Clear" }).click();
  for (const [name, text] of Object.entries(files)) {
    await page.setInputFiles(`#${name}`, { name, mimeType: "application/json", buffer: Buffer.from(text) });
  }
  return stateOf(page);
}

const revocation = () =>
  new RegExp(`was revoked by token tok_\\w+.* at 20\\S+ \\(seq \\d+\\), with the host's records from seq ${from} in doubt`);

test("a job in doubt is no pass, however it is found, and names its revocation", async (t) => {
  const page = await signedIn(t);
  await shows(page, ".foot", /Cost: \$2\.00\. Not counted: 1 job in doubt\./);
  for (const id of ["job-1", "job-3", "job-4"]) await shows(page, `${row(id)} [data-label=Outcome]`, /pass/);
  assert.deepEqual(page.requests.flatMap((url) => /(job-\d)\/bundle/.exec(url)?.[1] ?? []).sort(), ["job-2", "job-3"]);
  await save(page, "doubt-list");
  for (const words of ["github.com/acme/shop", commitOf("merge 2"), "job-2"]) {
    await search(page, words);
    await shows(page, row("job-2"), /IN DOUBT/);
    await shows(page, row("job-2"), new RegExp(`Host revoked by first admin token, .* UTC: records from seq ${from} in doubt`));
    await shows(page, ".foot", /Not counted: 1 job in doubt/);
    assert.equal(await page.locator(`${row("job-2")} .good`).count(), 0, words);
  }
  assert.equal(await openJob(page, "job-2"), "doubted");
  await shows(page, ".status", revocation());
  await save(page, "doubt-drawer");
  assert.doesNotMatch(await page.locator("dialog").innerText(), /Verified|Passed/);
  await unfold(page);
  const colours = await page.locator("dialog .badge.good").evaluateAll((all) => all.map((e) => getComputedStyle(e).color));
  assert.deepEqual([...new Set(colours)], [await page.locator("dialog").evaluate((e) => getComputedStyle(e).color)]);
});

test("a receipt shows the host's owner and enrolment, and marks claims", async (t) => {
  const page = await signedIn(t);
  for (const [id, says] of [
    ["job-1", /by ci \(a CLAIM[^]*Host owner\s+gh:ana[^]*single-use invite inv_\w+ made by token[^]*this record stands, though its host/],
    ["job-3", /with a reusable invite[^]*this record stands, though invite inv_\w+[^]*as retired/],
    ["job-5", /Host owner\s+<img src[^]*CLAIMS that the job was submitted at 2020\S+, which is before it was enrolled/],
  ]) {
    assert.equal(await openJob(page, id), "verified");
    await shows(page, ".brief", says);
    await save(page, `standing-${id}`);
    await closeJob(page);
  }
});

test("/verify says what is in doubt, and what a file can't know", async (t) => {
  const page = await newTab(t, browser, site);
  await page.goto(site.url + "/verify");
  assert.equal(await give(page, { file: await site.get("/api/v1/jobs/job-2/bundle") }), "doubted");
  await shows(page, ".status", revocation());
  await give(page, { file: site.cli("export") });
  await shows(page, "#result", /chain, with 1 record IN DOUBT[^]*enrolment for 5 records[^]*job-2 at seq/);
  await save(page, "doubt-chain");
  assert.equal(await give(page, { file: earlierBundle }), "verified");
  await shows(page, ".status", /can't know of a later revocation/);
});

for (const [detail, state, listed, says] of [
  ["a revocation that may cover this job is not sealed yet", "pending", /revocation not sealed yet/, /Don't rely on this record/],
  ["the control plane's storage didn't answer", "unchecked", /revocations not checked/, /no proof/],
]) {
  test(`a job with no bundle, because ${detail}, is not counted`, async (t) => {
    const page = await newTab(t, browser, site);
    await vouchForNoHost(page);
    await page.route(/job-[45]\/bundle/, (route) => route.fulfill({ status: 503, json: { code: "unavailable", detail } }));
    await signIn(page, site);
    await shows(page, row("job-4"), listed);
    await shows(page, ".foot", /Cost: \$1\.00\. Not counted: 1 job in doubt, 2 jobs that/);
    assert.equal(await openJob(page, "job-4"), state);
    await shows(page, ".status", says);
    await save(page, `no-bundle-${state}`);
    assert.equal(await page.locator("[role=alert], .brief.good").count(), 0);
  });
}

test("a host that enrolled again is in doubt only for what it did under the revoked invite", async (t) => {
  const own = await startSite();
  const page = await newTab(t, browser, own);
  t.after(own.stop);
  for (const n of [1, 2]) {
    own.enrol("host", "--ephemeral", "--expires", "1h");
    own.attest([job(n)]);
    own.exec("find", ["host", "-name", "enrolment.json", "-delete"]); // its key stays, as when a runner expires
  }
  const { records } = JSON.parse(await own.get("/api/v1/records"));
  const [first, second] = records.filter((r) => r.action === "host.enrol").map((r) => r.host);
  assert.equal(first.daemon_id, second.daemon_id);
  own.cli("org", "invite", "revoke", first.invite_id, "--from-seq", "1");
  await signIn(page, own);
  await shows(page, row("job-1"), /IN DOUBT\s*Invite revoked by/);
  await shows(page, `${row("job-2")} [data-label=Outcome]`, /pass/);
});

test("a token for one repository gets its jobs, and a word on the rest", async (t) => {
  const page = await signedIn(t, { ...site, token: site.cli("org", "token", "create", "--scope", "read", "--repo", "acme/shop") });
  await shows(page, "main", /reads only github\.com\/acme\/shop[^]*All 4 jobs[^]*1 job in doubt/);
  await save(page, "limited");
  assert.equal(await openJob(page, "job-4"), "verified");
  await closeJob(page);
  await page.goto(`${site.url}/#/jobs?repo=github.com/acme/billing`);
  await shows(page, "[role=alert]", /reads only the records of github\.com\/acme\/shop/);
  await page.getByRole("link", { name: "Hosts" }).click();
  await shows(page, "main", /list of hosts is the whole org's/);
});

test("an open page, and a pin of the old key, follow a rotation", async (t) => {
  const own = await startSite();
  const page = await signedIn(t, own);
  t.after(own.stop);
  own.enrol();
  own.attest([job(1)]);
  const keys = await own.get(KEYS);
  await own.rotateKey();
  own.attest([job(2)]);
  await search(page, "github.com/acme/shop");
  await shows(page, ".foot", /^All 2 matching jobs\. Cost: \$1\.00\.$/);
  assert.doesNotMatch(await page.locator("tbody").innerText(), /not checked/);
  assert.equal(await openJob(page, "job-1"), "verified");

  await page.goto(own.url + "/verify");
  for (const file of [await own.get("/api/v1/jobs/job-2/bundle?trust=true"), own.cli("export")]) {
    assert.equal(await give(page, { keys, file }), "verified");
  }
  await give(page, { file: await own.get("/api/v1/jobs/job-1/record") });
  await shows(page, ".status", /only a retired key vouches/);
});
