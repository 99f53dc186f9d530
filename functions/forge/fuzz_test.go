package forge

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/ledger/ledgertest"
	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/functions/table/tabletest"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
	"github.com/countersign/countersign/shared/wire"
)

// A signed event is taken or gets a 400. If its merge is of a job's pull request,
// one link is sealed, and the chain verifies.
func FuzzEvent(f *testing.F) {
	const url = "https://git.example/acme/shop/pull/12"
	commit := strings.Repeat("a", 40)
	f.Add(`{"action":"closed","repository":{"id":7,"html_url":"https://git.example/acme/shop","default_branch":"main","pushed_at":1},` +
		`"pull_request":{"number":12,"html_url":"` +
		url + `",` +
		`"base":{"ref":"main"},"head":{"sha":"` + commit +
		`"},"merged":true,"merged_at":"2027-01-02T10:00:00Z","merged_by":{"login":"m"},"merge_commit_sha":null},` +
		`"review":{"id":3,"user":{"login":"r"},"commit_id":"` + commit + `","submitted_at":"2027-01-02T09:00:00Z","state":"approved",` +
		`"author_association":"MEMBER"},"ref":"refs/heads/main","before":"` + commit + `","after":"` + commit + `"}`)
	job := recordtest.Job("acme", "job")
	job.Delivery.PRURL = record.Known(url)
	entry, ring := ledger.Execution(recordtest.Attest(job)), signer.Ring{Signer: signer.Local([32]byte{1})}
	request := httptest.NewRequest(http.MethodPost, "/", nil)
	request.Header.Set("Content-Type", wire.JSON)

	f.Fuzz(func(t *testing.T, body string) {
		table := tabletest.NewMemory()
		chain := ledgertest.New(table, ring)
		rc := NewReceiver(nil, NewMatcher(table, chain, slog.New(slog.DiscardHandler)))
		recorded := func(receipt wire.WebhookReceipt, err error) bool {
			if problem, ok := errors.AsType[*wire.Problem](err); err != nil && (!ok || problem.Status != http.StatusBadRequest) {
				t.Fatal(err)
			}
			return err == nil && receipt.Recorded
		}
		recorded(take(t.Context(), request, "acme", []byte(body), rc.review))
		recorded(take(t.Context(), request, "acme", []byte(body), rc.push))
		e, err := decode(strings.NewReader(body))
		ours := err == nil && e.PullRequest.URL == url && e.Repository.name() == job.Subject.Repo.String() &&
			!isAfter(job.Intent.SubmittedAt.String(), e.PullRequest.MergedAt)
		if ours {
			chain.Append(t.Context(), "acme", entry)
		}
		if recorded(take(t.Context(), request, "acme", []byte(body), rc.pullRequest)) && ours {
			link := record.MergeID("job", e.Repository.ID, e.PullRequest.Number)
			if _, ok := ledgertest.Chain(t, table, ring, "acme")[link]; !ok {
				t.Errorf("the chain lacks %s", link)
			}
		}
	})
}
