// Makes docs/dashboard.png from made-up jobs: `npm run screenshot`, after `make build`.

import path from "node:path";
import { launch, openJob, signIn } from "./browser.js";
import { commitOf, job } from "./jobs.js";
import { ROOT, startSite } from "./site.js";

const repo = "github.com/acme/billing";
const jobs = [
  { task: "Remove the old checkout flag" }, { task: "Log the request id on refunds", repo },
  { task: "Cache tax rates for an hour", repo }, { task: "Paginate the order history" },
  { task: "Validate postcodes at checkout" }, { task: "Stop the flaky stock test", outcome: "timeout" },
  { task: "Round invoices half to even", repo }, { task: "Add an index on orders.created_at" },
  { task: "Upgrade the payments client", repo, outcome: "fail" }, { task: "Retry failed webhook deliveries", repo },
  { task: "Escape product names in emails" }, { task: "Fix the rounding of cart totals", cost: 0.42 },
].map((facts, i) => job(101 + i, facts));

const [browser, site] = await Promise.all([launch(), startSite()]);
try {
  site.enrol();
  site.attest(jobs);
  await site.merge(jobs.at(-1), commitOf("merge"));
  const page = await browser.newPage({
    viewport: { width: 1280, height: 1150 }, deviceScaleFactor: 0.85, locale: "en-US", timezoneId: "UTC",
  });
  await signIn(page, site);
  await openJob(page, jobs.at(-1).job_id);
  await page.mouse.move(0, 0);
  await page.screenshot({ path: path.join(ROOT, "docs/dashboard.png") });
} finally {
  await Promise.all([browser.close(), site.stop()]);
}
