// Headless Chromium, and what every visit is held to.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { chromium } from "playwright-core";
import { eventually } from "./site.js";

export function launch() {
  const onPath = process.env.PATH.split(path.delimiter).map((dir) => path.join(dir, "chromium"));
  const executablePath = process.env.CHROMIUM ?? onPath.find(fs.existsSync);
  assert(executablePath, "chromium is not on PATH; install it, or name the program in CHROMIUM");
  const args = [
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync", "--disable-lcd-text",
  ];
  return chromium.launch({ executablePath, args });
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

export async function signIn(page, site, url = site.url) {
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
export const row = (id) => `tbody tr:has(a[href="#/jobs/${id}"])`;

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

export async function filter(page, by, value) {
  await page.getByLabel("Filter by").selectOption(by);
  await page.getByRole("searchbox").fill(value);
  await page.getByRole("button", { name: "Filter" }).click();
  await shows(page, ".foot", /^(?!Loading)./);
}

/** Changes the answers to matching requests on their way to the page. */
export const alter = (page, pattern, edit) =>
  page.route(pattern, async (route) => {
    const response = await route.fetch();
    await route.fulfill({ response, body: await edit(await response.text()) });
  });
