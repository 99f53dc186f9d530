// The browser's verifier agrees with the Go one on every vector.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after, before, test } from "node:test";
import { launch, newTab } from "./browser.js";
import { ROOT, startSite } from "./site.js";

const text = fs.readFileSync(path.join(ROOT, "shared/verify/testdata/vectors.json"), "utf8");
const suite = JSON.parse(text);
let browser, site;

before(async () => {
  [browser, site] = await Promise.all([launch(), startSite()]);
});
after(() => Promise.all([browser?.close(), site?.stop()]));

/** Runs in the page, and returns each vector's outcome. */
async function run([json, list]) {
  const suite = JSON.parse(json);
  const { Failure, verify, readKeys } = await import("/assets/verifier/verify.js");
  const utf8 = (text) => new TextEncoder().encode(text);
  const keySet = (set) => set && readKeys(utf8(JSON.stringify(set)));
  return Promise.all(suite[list].map(async (v) => {
    const file = v.file_base64 ? Uint8Array.from(atob(v.file_base64), (c) => c.charCodeAt(0)) : utf8(v.file ?? "");
    const options = {
      keys: await keySet(v.keys ?? suite.keys), hosts: await keySet(v.hosts),
      org: v.org, allowUnsigned: v.allow_unsigned, after: v.after, checkpoint: v.checkpoint,
    };
    try {
      const got = await (list === "key_sets" ? readKeys(file) : verify(new Blob([file]), options));
      const counts = v.counts && {
        hosts: got.hosts, enrolled: got.enrolled, not_enrolled: got.notEnrolled,
        in_doubt: got.doubted, retired_keys: got.retiredKeys.length,
      };
      if (counts && Object.keys(counts).some((name) => counts[name] !== v.counts[name])) return `${v.name}: ${JSON.stringify(counts)}`;
      return `${v.name}: ok`;
    } catch (error) {
      if (!(error instanceof Failure) || !error.message.includes(v.says ?? "")) return `${v.name}: ${error.stack}`;
      return `${v.name}: ${list === "key_sets" ? "not-a-key-set" : error.rule}`;
    }
  }));
}

for (const list of ["vectors", "key_sets"]) {
  test(`the ${list} give the same verdicts, and name the same mix-ups`, async (t) => {
    const page = await newTab(t, browser, site);
    await page.goto(site.url + "/verify");
    assert(suite[list].length > 0);
    assert.deepEqual(await page.evaluate(run, [text, list]), suite[list].map((v) => `${v.name}: ${v.expect}`));
    t.diagnostic(`${suite[list].length} ${list}`);
  });
}

test("each member has the type that it has in Go", async (t) => {
  const page = await newTab(t, browser, site);
  await page.goto(site.url + "/verify");
  const kinds = await page.evaluate(() => import("/assets/verifier/kinds.js").then(({ KINDS }) => KINDS));
  const shapes = Object.fromEntries(Object.entries(kinds).map(([ver, { shape }]) => [ver, shape]));
  assert.deepEqual(shapes, suite.shapes);
});

test("the short receipt has the words that it has in Go", async (t) => {
  const summaries = fs.readFileSync(path.join(ROOT, "daemon/internal/evidence/receipt/testdata/summaries.json"), "utf8");
  const page = await newTab(t, browser, site);
  await page.goto(site.url + "/verify");
  const got = await page.evaluate(async (json) => {
    const { summarise, title } = await import("/assets/summary.js");
    return JSON.parse(json).map((v) => ({ name: v.name, summary: summarise(v.record, v.merges, v.enrolment), title: title(v.record) }));
  }, summaries);
  assert(got.length > 0);
  assert.deepEqual(got, JSON.parse(summaries).map(({ name, summary, title }) => ({ name, summary, title })));
  t.diagnostic(`${got.length} summaries`);
});
