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
  { task: "Escape product names in emails" },
].map((facts, i) => job(101 + i, facts));

// The job whose receipt is open is really run, with a script for its agent.
const pr_url = "https://github.com/acme/shop/pull/112";
const RUN = `git init -q -b main shop; cd shop; mkdir cart tests
  git config user.name Example; git config user.email dev@example.com; git remote add origin https://github.com/acme/shop.git
  echo 'echo $(($1 / 100))' > cart/total.sh; echo 'test $(sh cart/total.sh 200) = 2' > tests/total_test.sh
  git add .; git commit -qm Start; git update-ref refs/remotes/origin/main HEAD
  git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main; git switch -qc fix-rounding
  cat > agent <<'END'
#!/bin/sh
echo 'echo $((($1 + 50) / 100))' > cart/total.sh; echo 'test $(sh cart/total.sh 250) = 3' >> tests/total_test.sh
END
  chmod +x agent; echo agent > .git/info/exclude
  countersign run --job-id job-112 --task 'Fix the rounding of cart totals' --guard 'sh -e tests/total_test.sh' \
    --model model-large --cost-usd 0.42 --deliver 'git commit -qam Round && echo ${pr_url}' -- ./agent >&2
  git rev-parse HEAD`;

const [browser, site] = await Promise.all([launch(), startSite()]);
try {
  site.enrol();
  site.attest(jobs);
  const head_commit = site.exec("sh", ["-ec", RUN]);
  await site.merge({ job_id: "job-112", subject: { head_commit }, delivery: { pr_url } }, commitOf("merge"));
  const page = await browser.newPage({
    viewport: { width: 1280, height: 720 }, deviceScaleFactor: 0.85, locale: "en-US", timezoneId: "UTC",
  });
  await signIn(page, site);
  await openJob(page, "job-112");
  await page.mouse.move(0, 0);
  await page.screenshot({ path: path.join(ROOT, "docs/dashboard.png") });
} finally {
  await Promise.all([browser.close(), site.stop()]);
}
