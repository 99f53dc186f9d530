// Prints what the verify page takes for chains of the given numbers of records, beside `countersign verify`. It reads Linux's /proc.

import fs from "node:fs";
import path from "node:path";
import { launch } from "./browser.js";
import { writeChain } from "./chains.js";
import { job } from "./jobs.js";
import { startSite } from "./site.js";

/** Returns the peak resident memory, in MiB, of the largest renderer. A page's worker runs in its renderer. */
async function peakMemory(browser) {
  const { processInfo } = await (await browser.newBrowserCDPSession()).send("SystemInfo.getProcessInfo");
  const peakOf = ({ id }) => Number(/VmHWM:\s*(\d+)/.exec(fs.readFileSync(`/proc/${id}/status`, "utf8"))[1]) >> 10;
  return Math.max(...processInfo.filter(({ type }) => type === "renderer").map(peakOf));
}

/** Runs in the page, and resolves at its verdict. */
const measure = () => new Promise((resolve) => {
  const start = performance.now();
  let [last, stall] = [start, 0];
  setInterval(() => {
    stall = Math.max(stall, performance.now() - last);
    last = performance.now();
    const state = document.querySelector(".status")?.dataset.state;
    if (state) resolve({ state, seconds: Math.round(last - start) / 1000, longestStallMs: Math.round(stall) });
  }, 10);
});

const site = await startSite();
site.enrol();
site.attest([job(1)]);
const docs = site.cli("export").split("\n").map((line) => JSON.parse(line));
const [file, keys] = ["chain.jsonl", "keys.json"].map((name) => path.join(site.dir, name));
for (const records of process.argv.slice(2).map(Number)) {
  fs.writeFileSync(keys, writeChain(file, { enrolment: docs.find((doc) => doc.action === "host.enrol"), job: docs.at(-1) }, records - 1));
  const browser = await launch();
  const page = await browser.newPage();
  await page.goto(site.url + "/verify");
  await page.setInputFiles("#keys", keys);
  const idleMiB = await peakMemory(browser);
  const [measured] = await Promise.all([page.evaluate(measure), page.setInputFiles("#file", file)]);
  const peakMiB = await peakMemory(browser);
  await browser.close();
  const start = Date.now();
  site.cli("verify", file, "--keys", keys);
  console.log({ records, fileMiB: fs.statSync(file).size >> 20, ...measured, idleMiB, peakMiB, cliSeconds: (Date.now() - start) / 1000 });
}
await site.stop();
