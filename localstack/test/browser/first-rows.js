// Prints how long a new tab takes to show the first rows, beside a bare request for them, in milliseconds.
// `make bench` runs it with KIWI_API_URL and KIWI_TOKEN set.

import { launch } from "./browser.js";

const { KIWI_API_URL: url, KIWI_TOKEN: token } = process.env;
const browser = await launch();
const [pages, requests] = [[], []];
for (let turn = 0; turn < 7; turn++) {
  const context = await browser.newContext(); // with an empty cache
  const page = await context.newPage();
  await page.addInitScript((token) => {
    sessionStorage.setItem("countersign.token", token);
    window.shown = new Promise((resolve) => {
      const look = () => (document.querySelector("tbody tr") ? setTimeout(() => resolve(performance.now())) : requestAnimationFrame(look));
      look();
    });
  }, token);
  await page.goto(url, { waitUntil: "commit" });
  pages.push(await page.evaluate(() => window.shown));
  await context.close();
  const start = performance.now();
  await (await fetch(`${url}/api/v1/records?order=desc&limit=50`, { headers: { Authorization: `Bearer ${token}` } })).text();
  requests.push(performance.now() - start);
}
await browser.close();
const median = (times) => times.sort((a, b) => a - b)[3];
console.log(median(pages), median(requests));
