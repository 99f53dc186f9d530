// Headless Chromium, and what every visit is held to.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { chromium } from "playwright-core";
import { eventually } from "./site.js";

export function launch(options) {
  const onPath = process.env.PATH.split(path.delimiter).map((dir) => path.join(dir, "chromium"));
  const executablePath = process.env.CHROMIUM ?? onPath.find(fs.existsSync);
  assert(executablePath, "chromium is not on PATH; install it, or name the program in CHROMIUM");
  const args = [
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync", "--disable-lcd-text",
  ];
  return chromium.launch({ executablePath, args, ...options });
}

/**
 * Opens a tab, whose `requests` are the URLs that it has asked for. The test fails if the page
 * throws, opens an alert, breaks its Content-Security-Policy, calls another origin or puts the token in a URL.
 */
export async function newTab(t, browser, site, options) {
  const context = await browser.newContext({ locale: "en-US", timezoneId: "UTC", ...options });
  const page = Object.assign(await context.newPage(), { requests: [] });
  const [faults, errors] = [[], []];
  context.on("request", (request) => page.requests.push(request.url()));
  page.on("console", (message) => {
    const { url } = message.location();
    if (message.type() === "error" && !url.includes("/api/")) errors.push(`${message.text()} ${url}`);
  });
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("dialog", (dialog) => (faults.push(`an alert: ${dialog.message()}`), dialog.dismiss()));
  await page.exposeFunction("reportViolation", (what) => faults.push(`a CSP violation: ${what}`));
  await page.addInitScript(() => addEventListener("securitypolicyviolation", (event) => window.reportViolation(event.violatedDirective)));
  t.after(async () => {
    const urls = [...page.requests, page.url()].filter((url) => url !== "about:blank");
    await context.close();
    errors.forEach((error) => t.diagnostic(error));
    assert.deepEqual([...faults, ...urls.filter((url) => new URL(url).origin !== site.url || url.includes(site.token))], []);
  });
  return page;
}

export async function signIn(page, site, url = `${site.url}/#/jobs`) {
  await page.goto(url);
  await page.getByLabel("Read token").fill(site.token);
  await page.keyboard.press("Enter");
  await page.locator("#account strong").waitFor();
}

/** Waits until the text of what the selector finds matches. */
export async function shows(page, selector, pattern) {
  let text;
  const matches = async () => {
    text = (await page.locator(selector).allInnerTexts()).join("\n");
    return pattern.test(text);
  };
  await eventually(pattern, matches).catch(() => assert.match(text, pattern));
}

/** Waits for a receipt, and returns its state. */
export const stateOf = (page) => page.locator(".status").getAttribute("data-state");

/** The selector of a job's row. */
export const row = (id) => `tbody tr:has(a[href="#/jobs/${id}"], a[href^="#/jobs/${id}?"])`;

export async function openJob(page, id) {
  await page.locator(`${row(id)} a`).first().click();
  await page.locator(`dialog[open] h2:text-is("${id}")`).waitFor();
  return stateOf(page);
}

/** Opens the receipt's disclosure. */
export const unfold = (page) => page.getByText("The whole receipt").click();

export async function closeJob(page) {
  await page.keyboard.press("Escape");
  await page.locator("dialog").waitFor({ state: "hidden" });
}

/** Searches the jobs for words other than the last, and waits for the whole answer. */
export async function search(page, words) {
  const old = await page.getByRole("searchbox").elementHandle();
  await old.fill(words);
  await old.press("Enter");
  await old.waitForElementState("hidden");
  await shows(page, ".foot, .empty, [role=alert]", /^(?![^]*Checking their hosts)./);
}

/** Changes the answers to matching requests on their way to the page. */
export const alter = (page, pattern, edit) =>
  page.route(pattern, async (route) => {
    const response = await route.fetch();
    await route.fulfill({ response, body: await edit(await response.text()) });
  });

/** Has each list of jobs vouch for none of their hosts, so that the page asks for bundles. */
export const vouchForNoHost = (page) =>
  alter(page, /\/api\/v1\/jobs\?/, (text) => text.replace(/"unrevoked_hosts":\[.*?\]/, '"unrevoked_hosts":[]'));

/** Presses Tab until the control with that text has the focus, which must show. */
export async function tabTo(page, text) {
  for (let presses = 0; (await page.evaluate(() => document.activeElement.textContent)) !== text; presses++) {
    assert(presses < 200, `Tab never reaches ${text}`);
    await page.keyboard.press("Tab");
  }
  assert.equal(await page.evaluate(() => getComputedStyle(document.activeElement).outlineStyle), "solid");
}

/** Runs in the page. It returns what scrolls sideways, and the text whose contrast is below WCAG's 4.5. */
function inspect() {
  const luminance = (colour) => colour.match(/[\d.]+/g).slice(0, 3)
    .map((v) => ((v / 255 + 0.055) / 1.055) ** 2.4)
    .reduce((sum, v, i) => sum + v * [0.2126, 0.7152, 0.0722][i], 0);
  const behind = (e) =>
    (getComputedStyle(e).backgroundColor === "rgba(0, 0, 0, 0)" ? behind(e.parentElement) : luminance(getComputedStyle(e).backgroundColor));
  const faint = [...document.querySelectorAll("body *")].filter((e) => {
    if (!e.checkVisibility() || ![...e.childNodes].some((n) => n instanceof Text && n.data.trim())) return false;
    const pair = [luminance(getComputedStyle(e).color) + 0.05, behind(e) + 0.05];
    return Math.max(...pair) / Math.min(...pair) < 4.5;
  });
  const wide = [...document.querySelectorAll("html, dialog[open]")].filter((e) => e.scrollWidth > e.clientWidth);
  return { dark: behind(document.body) < 0.5, wide: wide.map((e) => e.tagName), faint: faint.map((e) => e.textContent) };
}

/** Checks the page's width, colour scheme and contrast. With SCREENSHOTS set, it saves a picture there under that name. */
export async function assertLegible(page, name) {
  const dark = await page.evaluate(() => matchMedia("(prefers-color-scheme: dark)").matches);
  if (process.env.SCREENSHOTS) {
    const file = `${name}-${dark ? "dark" : "light"}-${page.viewportSize().width}.png`;
    await page.screenshot({ path: path.join(process.env.SCREENSHOTS, file) });
  }
  assert.deepEqual(await page.evaluate(inspect), { dark, wide: [], faint: [] }, name);
}

/** Waits until every part of the page has its answer. */
export const loaded = (page) =>
  eventually("the page to load", () =>
    page.locator("[data-load]").evaluateAll((parts) => parts.length > 0 && parts.every((part) => part.dataset.load === "done")));
