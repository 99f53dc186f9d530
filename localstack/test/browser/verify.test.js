// The verify page speaks of the file as it is, and says Failed only of a bad one.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after, before, test } from "node:test";
import { launch, newTab, shows, stateOf } from "./browser.js";
import { writeChain } from "./chains.js";
import { job } from "./jobs.js";
import { startSite } from "./site.js";

let browser, site, bundle, chain, lines, keys, hosts, oldCheckpoint;

before(async () => {
  [browser, site] = await Promise.all([launch(), startSite()]);
  site.enrol();
  site.attest([job(1)]);
  oldCheckpoint = await site.get("/api/v1/checkpoint");
  site.attest([job(2), job(3)]);
  [bundle, keys] = await Promise.all([site.get("/api/v1/jobs/job-3/bundle"), site.get("/.well-known/kiwi-signing-keys.json")]);
  [chain, hosts] = [site.cli("export"), site.cli("org", "hosts", "list", "--keys")];
  lines = chain.split("\n");
});
after(() => Promise.all([browser?.close(), site?.stop()]));

async function open(t) {
  const page = await newTab(t, browser, site);
  await page.goto(site.url + "/verify");
  return page;
}

function saved(name, content) {
  fs.writeFileSync(path.join(site.dir, name), content);
  return path.join(site.dir, name);
}

const choose = (page, id, content) => page.setInputFiles(`#${id}`, { name: id, mimeType: "text/plain", buffer: Buffer.from(content) });
const press = (page, name) => page.getByRole("button", { name, exact: true }).click();

const drop = (page, selector, name, text) => page.locator(selector).evaluate((target, [name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], name));
  target.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}, [name, text]);

async function save(page, name) {
  if (!process.env.SCREENSHOTS) return;
  for (const [width, colorScheme] of [[375, "dark"], [1440, "light"]]) {
    await page.setViewportSize({ width, height: 900 });
    await page.emulateMedia({ colorScheme });
    await page.screenshot({ path: path.join(process.env.SCREENSHOTS, `verify-${name}-${width}.png`), fullPage: true });
  }
}

test("a verdict is withdrawn when its file or its keys change, and the same path can be chosen again", async (t) => {
  const page = await open(t);
  await page.setInputFiles("#keys", saved("keys.json", keys));
  await page.setInputFiles("#file", saved("job.json", bundle));
  await shows(page, ".status.verified", /Kind: A job's bundle[^]*Org: demo, which is NOT pinned/);
  await save(page, "bundle");
  assert.equal(await page.inputValue("#file"), "", "an input that holds a path reports no change when it is chosen again");
  const edited = saved("job.json", bundle.replace("Task number", "Mask number"));
  await shows(page, ".status", /The file has changed/);
  await page.setInputFiles("#file", edited);
  await shows(page, ".status.failed", /bad-signature/);
  saved("keys.json", hosts);
  await press(page, "Check");
  await shows(page, ".status", /The key set has changed/);
  await save(page, "changed");
});

test("trouble with a file is withdrawn too when the file changes", async (t) => {
  const page = await open(t);
  for (const [content, says] of [["Dear auditor,", /doesn't start with/], ["", /is empty/]]) {
    await page.setInputFiles("#file", saved("export.jsonl", content));
    await shows(page, ".status", says);
    saved("export.jsonl", chain);
    await shows(page, ".status", /The file has changed/);
  }
});

test("Failed is for a bad file, and other trouble is named by its field", async (t) => {
  const page = await open(t);
  const [part, last] = [lines.slice(2).join("\n"), lines.length];
  const pdf = Buffer.from("%PDF-1.7\n%\xe2\xe3\xcf\xd3\n1 0 obj", "latin1");
  for (const [{ org = "", after = "", ...files }, state, says, field] of [
    [{ keys: hosts, hosts: keys, file: bundle }, "unchecked", /key sets are mixed up/, "hosts"],
    [{ hosts: keys, file: chain }, "unchecked", /key sets are mixed up/, "hosts"],
    [{ keys: hosts, file: bundle }, "unchecked", /Not signed by these keys[^]*at seq \d/, "keys"],
    [{ checkpoint: oldCheckpoint, file: bundle }, "unchecked", /checkpoint doesn't fit/, "checkpoint"],
    [{ checkpoint: oldCheckpoint.replace(/\n\d+\n/, "\n1\n"), file: chain }, "unchecked", /checkpoint doesn't fit/, "checkpoint"],
    [{ checkpoint: oldCheckpoint, file: lines[0] }, "unchecked", /ends before the checkpoint[^]*last record is seq 1,/, "checkpoint"],
    [{ org: "other", file: bundle }, "unchecked", /Not from the pinned org/, "org"],
    [{ file: pdf }, "unchecked", /Not a bundle, record or chain/, "file"],
    [{ file: "Dear auditor," }, "unchecked", /Not a bundle, record or chain/, "file"],
    [{ file: "" }, "unchecked", /file is empty/, "file"],
    [{ file: part }, "unchecked", /starts at seq 3[^]*enter 2/, "after"],
    [{ after: "1", file: part }, "unchecked", /should start at seq 2/, "after"],
    [{ after: "two", file: part }, "unchecked", /can't be used/, "after"],
    [{ after: "2", org: "demo", file: part }, "verified", /Kind: A part of a chain[^]*Org: demo, as you pinned it/],
    [{ checkpoint: oldCheckpoint, file: chain }, "verified", new RegExp(`links of ${last} records[^]*seq 1 to ${last} `)],
    [{ file: lines[0] }, "verified", /Kind: The record of an admin action/],
    [{ file: lines.toSpliced(2, 1).join("\r\n\r\n") }, "failed", /at line 5, seq 4, fails the rule sequence/],
    [{ file: chain.replace("Task number 3", "Mask number 3") }, "failed", new RegExp(`at line ${last}, seq ${last},`)],
    [{ file: chain.slice(0, -9) }, "failed", new RegExp(`at line ${last}, fails the rule syntax`)],
    [{ file: chain + "\n<html>" }, "failed", new RegExp(`at line ${last + 1},`)],
  ]) {
    await page.locator("form").evaluate((form, [org, after]) => {
      form.reset();
      form.elements.org.value = org;
      form.elements.after.value = after;
    }, [org, after]);
    for (const [id, content] of Object.entries(files)) await choose(page, id, content);
    await shows(page, ".status", says);
    assert.equal(await stateOf(page), state, String(says));
    assert.deepEqual(await page.locator("[aria-invalid]").evaluateAll((all) => all.map(({ id }) => id)), field ? [field] : []);
  }
});

test("a drop goes to the box that it was aimed at, and never replaces a pin by guesswork", async (t) => {
  const page = await open(t);
  await drop(page, "[data-slot=keys] label", "pinned.json", keys);
  await drop(page, "[data-slot=hosts] label", "hosts.json", hosts);
  await drop(page, "h1", "job.json", bundle);
  await shows(page, ".status.verified", /pinned by pinned\.json; the host's key is pinned by hosts\.json/);
  await drop(page, "h1", "stranger.json", hosts);
  await shows(page, ".status", /already pinned\.json/);
  await drop(page, "[data-slot=file] label", "stranger.json", hosts);
  await shows(page, ".status", /stranger\.json holds no record: it is a key set/);
  assert.equal(await page.innerText("#keys-name"), "pinned.json");
});

test("Try again asks again for the keys and the worker, and Back leaves a form that can be checked", async (t) => {
  const page = await newTab(t, browser, site);
  await page.route(/kiwi-signing-keys/, (route) => route.fulfill({ status: 404, json: {} }));
  await page.route(/verify-worker/, (route) => route.abort());
  await page.goto(site.url + "/verify");
  await choose(page, "file", bundle);
  await shows(page, ".status", /key set didn't load/);
  await page.unroute(/kiwi-signing-keys/);
  await press(page, "Try again");
  await shows(page, ".status", /verifier didn't load/);
  await page.unroute(/verify-worker/);
  await press(page, "Try again");
  await shows(page, ".status", /Verified/);

  await page.fill("#org", "demo");
  await page.goto(site.url + "/assets/icon.svg");
  await page.goBack();
  assert.deepEqual([await page.inputValue("#org"), await page.innerText("#file-name")], ["", "or drop it here"]);
  await press(page, "Check");
  await shows(page, "#result", /Now give the bundle/);
});

test("a long chain is read in pieces, with progress and a way to cancel", async (t) => {
  const page = await open(t);
  const docs = lines.map((line) => JSON.parse(line));
  const enrolment = docs.find((doc) => doc.action === "host.enrol");
  const last = { ...enrolment, action: "host.revoke", revocation: { from_seq: 52 } };
  const file = path.join(site.dir, "long.jsonl");
  await choose(page, "keys", writeChain(file, { enrolment, job: docs.at(-1), last }, 400));
  // Space inside the records makes the file several pieces long, and puts each seam inside a record.
  fs.writeFileSync(file, fs.readFileSync(file, "utf8").replace(/^\{/gm, "{" + " ".repeat(25_000)));

  await page.evaluate(() => {
    const watcher = new MutationObserver(() => {
      if (!/\d records checked/.test(document.querySelector("#result").textContent)) return;
      watcher.disconnect();
      document.querySelector(".checking button").click();
    });
    watcher.observe(document.querySelector("#result"), { childList: true, subtree: true });
  });
  await page.setInputFiles("#file", file);
  await shows(page, "#result", /^Cancelled/);
  await choose(page, "hosts", hosts);
  await shows(page, "#result", /^Press Check/);
  await press(page, "Check");
  await shows(page, "#result", /with 350 records IN DOUBT[^]*links of 402 records[^]*And 150 more/);
  assert.equal(page.workers().length, 1);

  await page.setInputFiles("#file", saved("broken.jsonl", fs.readFileSync(file, "utf8").replace('"seq":390,', '"seq":390,,')));
  await shows(page, ".status.failed", /at line 390, fails the rule syntax/);
});
