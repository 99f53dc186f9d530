// For each line of JSON on stdin, prints how many milliseconds a new tab takes to show what the selector finds. `make bench` runs it.

import readline from "node:readline";
import { launch } from "./browser.js";

const browser = await launch();
try {
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const { url, token, selector } = JSON.parse(line);
    const context = await browser.newContext(); // with an empty cache
    const page = await context.newPage();
    await page.addInitScript(
      ({ token, selector }) => {
        sessionStorage.setItem("countersign.token", token);
        window.shown = new Promise((resolve, reject) => {
          const look = () =>
            document.querySelector(selector) ? setTimeout(() => resolve(performance.now())) : requestAnimationFrame(look);
          look();
          setTimeout(() => reject(new Error(`${location.hash} has no ${selector}: ${document.body.innerText}`)), 30_000);
        });
      },
      { token, selector },
    );
    await page.goto(url, { waitUntil: "commit" });
    const shown = await page.evaluate(() => window.shown);
    await page.waitForLoadState("networkidle"); // so that all of the view's table calls are counted
    await context.close();
    console.log(shown);
  }
} finally {
  await browser.close();
}
