"""Asks GitHub to deliver again each webhook event that never had a 2xx, oldest first.

HOOK      the webhook in GitHub's API: https://api.github.com/repos/acme/shop/hooks/123456, or .../orgs/acme/hooks/123456
GH_TOKEN  a token that may manage that webhook
SINCE     optional: a time in UTC such as 2027-01-02T09:00:00Z; events since then are sent even if they succeeded

It exits 1 if GitHub refuses any. GitHub delivers a little later, so run it again without SINCE until it prints nothing.
It is in Python because a delivery's id has 19 digits, which `gh --jq` and jq 1.6 round.
"""

import json, os, re, sys, time, urllib.error, urllib.request

def call(url, method="GET"):
    headers = {"Authorization": "Bearer " + os.environ["GH_TOKEN"], "Accept": "application/vnd.github+json"}
    return urllib.request.urlopen(urllib.request.Request(url, method=method, headers=headers), timeout=30)

hook, since = os.environ["HOOK"], os.environ.get("SINCE")
attempts, page = [], hook + "/deliveries?per_page=100"
while page:
    with call(page) as answer:
        attempts += json.load(answer)
        link = re.search(r'<([^>]+)>; rel="next"', answer.headers.get("Link", ""))
    page = link and link[1]

# An event keeps its guid through every attempt.
done = {a["guid"] for a in attempts if 200 <= a["status_code"] < 300 and not (since and a["delivered_at"] >= since)}
refused = False
for a in sorted(attempts, key=lambda a: a["delivered_at"]):
    if a["guid"] in done or a["event"] not in ("pull_request", "pull_request_review", "push"):
        continue
    done.add(a["guid"])
    try:
        call(f"{hook}/deliveries/{a['id']}/attempts", "POST").close()
        print("redelivering", a["event"], a["guid"])
    except urllib.error.HTTPError as error:
        print("refused", a["event"], a["guid"], error, file=sys.stderr)
        refused = True
    time.sleep(float(os.environ.get("PAUSE", 1)))  # GitHub limits bursts of writes
sys.exit(refused)
