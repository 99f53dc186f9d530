// The verify page works in a second engine: its worker, its cryptography and its watch on the file.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { launchFirefox } from "./firefox.js";
import { job } from "./jobs.js";
import { eventually, startSite } from "./site.js";

test("Firefox verifies a bundle and a chain, and notices when the file changes", async (t) => {
  const site = await startSite();
  t.after(site.stop);
  site.enrol();
  site.attest([job(1)]);
  const send = await launchFirefox(t);
  const file = path.join(site.dir, "evidence.json");
  async function choose() {
    const [id] = Object.values(await send("FindElement", { using: "css selector", value: "#file" }));
    await send("ElementSendKeys", { id, text: file });
  }
  async function says(pattern) {
    let text;
    const matches = async () => {
      text = await send("ExecuteScript", { script: "return document.querySelector('#result').innerText", args: [] });
      return pattern.test(text);
    };
    await eventually(pattern, matches).catch(() => assert.match(text, pattern));
  }

  await send("Navigate", { url: site.url + "/verify" });
  const bundle = await site.get("/api/v1/jobs/job-1/bundle");
  fs.writeFileSync(file, bundle);
  await choose();
  await says(/Verified record[^]*A job's bundle/);
  fs.writeFileSync(file, bundle.replace("Task number", "Mask number"));
  await says(/The file has changed/);
  await choose();
  await says(/Failed[^]*bad-signature/);
  fs.writeFileSync(file, site.cli("export"));
  await choose();
  await says(/Verified[^]*Kind: A chain/);
  fs.appendFileSync(file, "\n{}");
  await says(/The file has changed/);

  const padding = "\n".repeat(3 << 20);
  fs.writeFileSync(file, padding + bundle + padding);
  await choose();
  await says(/Verified record/);
  fs.writeFileSync(file, padding + bundle.replace("Task number", "Mask number") + padding);
  await says(/The file has changed/);
});
