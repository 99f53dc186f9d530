// Makes docs/dashboard.png from a made-up org: `npm run screenshot`, after `make build`.
// With SCREENSHOTS=/some/folder it instead saves every view there, on a desktop and a phone, in light and dark.

import path from "node:path";
import { launch, loaded, signIn } from "./browser.js";
import { ROOT, startSampleSite } from "./site.js";

const [browser, site] = await Promise.all([launch(), startSampleSite({ records: 1500 })]);

async function open(width, height, colorScheme) {
  const page = await browser.newPage({ viewport: { width, height }, colorScheme, locale: "en-US", timezoneId: "UTC" });
  await signIn(page, site, site.url);
  await loaded(page);
  return page;
}

async function saveEveryView(width, colorScheme, folder) {
  const page = await open(width, 1300, colorScheme);
  async function follow(link, name) {
    await link.click();
    await page.reload();
    await page.locator("#account strong").waitFor();
    await loaded(page);
    await page.screenshot({ path: path.join(folder, `sample-${name}-${colorScheme}-${width}.png`) });
  }
  for (const name of await page.locator("#tabs a").allInnerTexts()) {
    const view = name.toLowerCase();
    await follow(page.locator("#tabs").getByText(name), view);
    const detail = page.locator(`main tbody a[href^="#/${view}/"]`).first();
    if ((await detail.count()) > 0) await follow(detail, `${view}-one`);
    await page.keyboard.press("Escape");
  }
}

try {
  if (process.env.SCREENSHOTS) {
    for (const width of [1440, 375]) {
      for (const colorScheme of ["light", "dark"]) await saveEveryView(width, colorScheme, process.env.SCREENSHOTS);
    }
  } else {
    const page = await open(1280, 900, "light");
    await page.screenshot({ path: path.join(ROOT, "docs/dashboard.png"), fullPage: true });
  }
} finally {
  await Promise.all([browser.close(), site.stop()]);
}
