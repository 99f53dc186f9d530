package sweep_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// Job n is delivered by pull request n.
func jobID(n int) string   { return fmt.Sprint("job", n) }
func linkID(n int) string  { return record.MergeID(jobID(n), 1, int64(n)) }
func pullURL(n int) string { return fmt.Sprint("https://git.example/acme/shop/pull/", n) }

func (o org) job(n int) []byte {
	r := record.Record{JobID: jobID(n)}
	r.OrgID, r.Delivery.PRURL, r.Intent.IdempotencyKey = o.name, record.Known(pullURL(n)), record.Known(jobID(n))
	r.Execution.Identity = record.Identity{DaemonID: record.Known(o.host.ID), FleetID: record.Known(o.host.FleetID),
		Mode: record.Known(o.host.Mode)}
	return must(record.Attest(r, o.key))
}

func (w world) attest(o org, n int) (status int) {
	return w.call(o.host.Token, http.MethodPost, "attestations", o.job(n)).Code
}

func (w world) merge(o org, n int) (status int) {
	return w.deliver(o, wire.EventPullRequest, n, `"action": "closed"`)
}

func (w world) approve(o org, n int) (status int) {
	return w.deliver(o, wire.EventReview, n, `"review": {"id": 1, "state": "approved", "user": {"login": "reviewer"}}`)
}

func (w world) deliver(o org, event string, n int, members string) (status int) {
	body := fmt.Sprintf(`{%s, "repository": {"id": 1}, "pull_request": {"number": %d, "html_url": %q, "merged": true}}`,
		members, n, pullURL(n))
	mac := hmac.New(sha256.New, []byte(o.secret))
	mac.Write([]byte(body))
	r := httptest.NewRequestWithContext(w.Context(), http.MethodPost, wire.WebhookPath+o.name, strings.NewReader(body))
	r.Header = http.Header{"Content-Type": {wire.JSON}, "X-Github-Event": {event},
		"X-Hub-Signature-256": {fmt.Sprintf("sha256=%x", mac.Sum(nil))}}
	return w.serve(r).Code
}

// leave has jobs accepted and their merges stored, all for the sweep to seal.
func (w world) leave(o org, from, to int) {
	w.Helper()
	down := w.with(signerDown)
	for n := from; n <= to; n++ {
		if job, merged := down.attest(o, n), down.merge(o, n); job != http.StatusAccepted || merged != http.StatusOK {
			w.Fatalf("job %d got %d, and its merge %d", n, job, merged)
		}
	}
}

// holds fails the test unless the chain has each of those jobs and its link.
func (w world) holds(o org, jobs ...int) {
	w.Helper()
	chain := w.chain(o)
	for _, n := range jobs {
		for _, id := range []string{record.ExecutionID(jobID(n)), linkID(n)} {
			if _, ok := chain[id]; !ok {
				w.Errorf("the chain of %s lacks %s", o.name, id)
			}
		}
	}
}
