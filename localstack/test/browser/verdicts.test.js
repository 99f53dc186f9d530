// Nothing shows as verified unless it is.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after, before, test } from "node:test";
import { alter, launch, newTab, openJob, row, search, shows, signIn, stateOf, unfold } from "./browser.js";
import { commitOf, job } from "./jobs.js";
import { ROOT, startSite } from "./site.js";

const KEYS = "/.well-known/kiwi-signing-keys.json";
const suite = JSON.parse(fs.readFileSync(path.join(ROOT, "shared/verify/testdata/vectors.json"), "utf8"));
const otherKeys = JSON.stringify(suite.keys);
let browser, site, bundle, keys;

before(async () => {
  [browser, site] = await Promise.all([launch(), startSite()]);
  site.enrol();
  site.attest([job(1), job(2, { outcome: "fail", cost: 7 })]);
  await site.merge(job(1), commitOf("merge"), commitOf("pushed later"));
  [bundle, keys] = await Promise.all([site.get("/api/v1/jobs/job-1/bundle"), site.get(KEYS)]);
});
after(() => Promise.all([browser?.close(), site?.stop()]));

async function behind(t, pattern, edit) {
  const page = await newTab(t, browser, site);
  await alter(page, pattern, edit);
  await signIn(page, site);
  return page;
}

test("a record altered on its way fails, in the list too, and its content is withheld", async (t) => {
  const page = await behind(t, /\/jobs(\?|$)|\/bundle/, (text) => text.replace('"final_outcome":"fail"', '"final_outcome":"pass"'));
  await shows(page, row("job-2"), /record fails its check/);
  assert.doesNotMatch(await page.locator(row("job-2")).innerText(), /pass|Task number/);
  await shows(page, ".foot", /\$0\.50\. Not counted: 1 record that failed/);
  assert.equal(await openJob(page, "job-2"), "failed");
  assert.doesNotMatch(await page.locator("dialog").innerText(), /Verified|Task number/);
});

for (const [how, edit] of Object.entries({
  altered: (link) => ({ ...link, head_matches: true }),
  "signed by an unknown key": (link) => ({
    ...link, head_matches: true, record_signature: { ...link.record_signature, key: "0".repeat(link.record_signature.key.length) },
  }),
  "stripped of its signature": (link) => ({ ...link, head_matches: true, attestation: "unsigned", record_signature: undefined }),
})) {
  test(`a merge link that is ${how} leaves the job's merge in doubt`, async (t) => {
    const page = await behind(t, /v1\/jobs(\?|$)/, (text) =>
      JSON.stringify(JSON.parse(text), (_, v) => (v?.ver === "kiwi.ver/merge/v1" ? edit(v) : v)));
    await shows(page, `${row("job-1")}:has-text("Task number 1") [data-label=Merge]`, /link (fails its check|unsigned|not checked)/);
  });
}

test("a genuine record of another kind is no job", async (t) => {
  const page = await behind(t, /v1\/jobs(\?|$)/, (text) => JSON.stringify({ ...JSON.parse(text), records: JSON.parse(text).merges }));
  await shows(page, row("job-1"), /record fails its check/);
});

test("another job's valid bundle fails", async (t) => {
  const page = await behind(t, /job-2\/bundle/, () => bundle);
  assert.equal(await openJob(page, "job-2"), "failed");
  await shows(page, ".status", /not this job's/);
  assert.equal(await page.getByText("Download bundle").count(), 0);
});

test("a record under a key that isn't published is not checkable", async (t) => {
  const page = await behind(t, "**" + KEYS, () => otherKeys);
  await shows(page, row("job-2"), /not checked/);
  await shows(page, ".foot", /Not counted: 2 records that could not be checked/);
  assert.equal(await openJob(page, "job-2"), "unchecked");
  await shows(page, ".status", /Not checkable/);
});

test("a record with no proof of inclusion is not checkable", async (t) => {
  const page = await newTab(t, browser, site);
  await page.route(/\/bundle/, (route) => route.fulfill({ status: 503, json: { detail: "KMS is down." } }));
  await signIn(page, site);
  assert.equal(await openJob(page, "job-1"), "unchecked");
  await shows(page, ".status", /no proof that the record is in the chain: KMS is down\.$/m);
  await shows(page, ".brief", /^Passed \(not proven\): /);
});

test("a browser without WebCrypto verifies nothing", async (t) => {
  const page = await newTab(t, browser, site);
  await page.addInitScript(() => delete Crypto.prototype.subtle);
  await signIn(page, site);
  await shows(page, row("job-1"), /not checked/);
  assert.equal(await openJob(page, "job-1"), "unchecked");
  await shows(page, ".status", /HTTPS/);
});

test("a control plane with no key gives unsigned records", async (t) => {
  const unsigned = await startSite("--unsigned");
  const page = await newTab(t, browser, unsigned);
  t.after(unsigned.stop);
  unsigned.enrol();
  unsigned.attest([job(1)]);
  await signIn(page, unsigned);
  await shows(page, row("job-1"), /unsigned/);
  await search(page, "job-1");
  await shows(page, row("job-1"), /unsigned/);
  assert.equal(await openJob(page, "job-1"), "unsigned");
  await shows(page, ".status", /anybody could have written it/);
  await shows(page, "dialog .body", /^○\s+Unsigned[^]*Passed \(UNSIGNED\): /);
});

const give = {
  async "file input"(page, files) {
    for (const [name, text] of Object.entries(files)) {
      await page.setInputFiles(`#${name}`, { name, mimeType: "application/json", buffer: Buffer.from(text) });
    }
  },
  drop: (page, files) => page.evaluate((files) => {
    const dataTransfer = new DataTransfer();
    for (const [name, text] of Object.entries(files)) dataTransfer.items.add(new File([text], name));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
  }, files),
};

for (const [way, hand] of Object.entries(give)) {
  test(`/verify checks a file given by ${way}, with no sign-in and no request`, async (t) => {
    const page = await newTab(t, browser, site);
    await page.goto(site.url + "/verify", { waitUntil: "networkidle" });
    const requests = [...page.requests];
    for (const [files, state, says] of [
      [{ file: bundle }, "verified", /no key set is pinned/],
      [{ file: await site.get("/api/v1/jobs/job-2/record") }, "verified", /Only a bundle also proves/],
      [{ file: "\ufeff" + JSON.stringify(JSON.parse(bundle), null, 2).replaceAll("\n", "\r\n") }, "verified", /Task number 1/],
      [{ file: bundle.replace("Task number", "Mask number") }, "failed", /fails the rule/],
      [{ keys, file: bundle }, "verified", /pinned by keys/],
      [{ keys: otherKeys, file: bundle }, "unchecked", /unknown-key/],
      // A damaged pin must never fall back on the site's keys.
      [{ keys: keys.slice(0, -9), file: bundle }, "unchecked", /key set/],
    ]) {
      await page.getByRole("button", { name: "Clear" }).click();
      await hand(page, files);
      assert.equal(await stateOf(page), state, String(says));
      await shows(page, "#result", says);
    }
    await page.getByRole("button", { name: "Clear" }).click();
    await page.locator("#org").fill("other");
    await hand(page, { file: bundle });
    await shows(page, ".status.unchecked", /wrong-org/);
    assert.deepEqual(page.requests, requests);
  });
}

test("/verify holds a chain to its checkpoint, and a record to the pinned hosts", async (t) => {
  const page = await newTab(t, browser, site);
  await page.goto(site.url + "/verify");
  const [chain, hosts, checkpoint] = [site.cli("export"), site.cli("org", "hosts", "list", "--keys"), await site.get("/api/v1/checkpoint")];
  const cut = chain.split("\n").slice(0, 2).join("\n");
  for (const [way, files, state, says] of [
    ["drop", { file: cut }, "verified", /seq 1 to 2 of org demo\. With no checkpoint, nothing shows whether the end was cut off/],
    ["drop", { checkpoint, file: cut }, "unchecked", /end was cut off[^]*cut-chain[^]*not verified/],
    ["drop", { checkpoint: "\ufeff" + checkpoint.replaceAll("\n", "\r\n"), keys, file: chain }, "verified", /was the whole chain/],
    ["file input", { checkpoint: "", file: chain }, "unchecked", /checkpoint/],
    ["file input", { hosts, file: bundle }, "verified", /the host's key is pinned by hosts/],
    ["file input", { hosts: otherKeys, file: bundle }, "unchecked", /unknown-host/],
    ["file input", { hosts: '{"keys":[]}', file: bundle }, "unchecked", /unknown-host/],
    ["file input", { hosts: hosts.slice(0, -9), file: bundle }, "unchecked", /hosts' key set hosts can't be used/],
    ["drop", { hosts, keys, file: bundle }, "unchecked", /can't be told apart: hosts, keys/],
    ["file input", { file: keys }, "unchecked", /holds no record: it is a key set/],
  ]) {
    await page.getByRole("button", { name: "Clear" }).click();
    await give[way](page, files);
    await shows(page, "#result", says);
    assert.equal(await stateOf(page), state, String(says));
  }
});

test("/verify says beside its verdict which file it checked, and which it took for the keys", async (t) => {
  const page = await newTab(t, browser, site);
  await page.goto(site.url + "/verify");
  await give.drop(page, { "job-1.json": bundle });
  await shows(page, ".status.verified", /Keys: as this site publishes[^]*File: job-1\.json/);
  await give.drop(page, { "<b>job-2.json": keys });
  await shows(page, ".status.verified", /Keys: pinned by <b>job-2\.json[^]*File: job-1\.json/);
  await page.locator("#org").pressSequentially("other");
  assert.equal(await page.locator(".status.verified").count(), 0, "the verdict stands beside an org that it wasn't checked for");
  await page.keyboard.press("Enter");
  await shows(page, ".status.unchecked", /wrong-org/);
});

test("a failed integrity check shows in the list, and at the head of the receipt", async (t) => {
  const own = await startSite();
  const page = await newTab(t, browser, own);
  t.after(own.stop);
  own.enrol();
  fs.writeFileSync(path.join(own.dir, "host/config.json5"), '{integrity: {repoPaths: ["AGENTS.md"]}}');
  own.exec("sh", ["-ec", `git init -q shop; cd shop; echo Rules > AGENTS.md; git add .
    git -c user.name=test -c user.email=test@example.com commit -q -m Start
    countersign run --job-id bent --task 'Bend the rules' --guard true --sandbox none -- sh -c 'echo None > AGENTS.md' || test $? = 3`]);
  await signIn(page, own);
  await shows(page, row("bent"), /integrity failed/);
  assert.equal(await openJob(page, "bent"), "verified");
  await shows(page, "dialog .body", /^FAILED: the job's policy files FAILED their integrity check[^]*no sandbox/);
});

test("a job that gutted its test is no pass, in the list or the receipt", async (t) => {
  const own = await startSite();
  const page = await newTab(t, browser, own, { viewport: { width: 1280, height: 800 } });
  t.after(own.stop);
  own.enrol();
  own.exec("sh", ["-ec", `git init -q shop; cd shop; mkdir tests; echo false > tests/total_test.sh; git add .
    git -c user.name=test -c user.email=test@example.com commit -q -m Start
    countersign run --job-id gutted --task 'Fix the total' --guard 'sh tests/total_test.sh' --sandbox none -- \
      sh -c 'echo true > tests/total_test.sh'`]);
  await signIn(page, own);
  await shows(page, `${row("gutted")} [data-label=Outcome]`, /^!\s*tests changed$/);
  assert.equal(await openJob(page, "gutted"), "verified");
  await shows(page, "dialog .body", /^TESTS CHANGED: the job changed the tests, and the reviewed ones did not pass[^]*total_test\.sh/);
  if (process.env.SCREENSHOTS) await page.screenshot({ path: path.join(process.env.SCREENSHOTS, "gutted.png") });
  await unfold(page);
  await shows(page, ".rest", /with the reviewed tests\s+✕\s*fail[^]*CHANGED: [^]*policy ref HEAD[^]*old blob [0-9a-f]{40}/);
});
