package forge_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/functions/forge"
	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/ledger/ledgertest"
	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/intercept"
	"github.com/countersign/countersign/functions/table/tabletest"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
)

const (
	org = "acme"

	approved, objected, dismissed = record.ReviewApproved, record.ReviewChangesRequested, record.ReviewDismissed
)

var (
	ring        = signer.Ring{Signer: signer.Local([32]byte{1})}
	errInjected = errors.New("injected failure")
	head, other = strings.Repeat("a", 40), strings.Repeat("b", 40)
	pull        = forge.PullRequest{
		RepoID: 7, Number: 12, Repo: "git.example/Acme/Shop", URL: "https://git.example/Acme/Shop/pull/12", BaseRef: "main",
		Head: head, MergedBy: "merger", MergedAt: "2027-01-02T10:00:00Z", MergeCommit: strings.Repeat("c", 40),
	}
)

type world struct {
	*testing.T
	table *tabletest.Memory
}

func inWorld(t *testing.T, test func(w world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		test(world{t, tabletest.NewMemory()})
		time.Sleep(time.Minute) // abandoned appends run out
	})
}

// instance is a new Lambda environment.
func (w world) instance(hooks ...intercept.Hook) (*ledger.Ledger, *forge.Matcher) {
	tbl, keys := table.Table(w.table), ring
	for _, hook := range hooks {
		tbl, keys = intercept.Table(tbl, hook), intercept.Ring(keys, hook)
	}
	l := ledgertest.New(tbl, keys)
	return l, forge.NewMatcher(tbl, l, slog.New(slog.DiscardHandler))
}

func (w world) attest(r record.Record, hooks ...intercept.Hook) error {
	l, m := w.instance(hooks...)
	a := recordtest.Attest(r)
	if err := l.Append(w.Context(), r.OrgID, ledger.Execution(a))[0].Err; err != nil {
		return err
	}
	return m.Attested(w.Context(), r.OrgID, &a.Record)
}

func (w world) merged(pr forge.PullRequest, hooks ...intercept.Hook) error {
	_, m := w.instance(hooks...)
	return m.Merged(w.Context(), org, pr)
}

func (w world) must(errs ...error) {
	w.Helper()
	if err := errors.Join(errs...); err != nil {
		w.Fatal(err)
	}
}

func (w world) sweep() {
	l, m := w.instance()
	_, err := l.Sweep(w.Context())
	w.must(err, m.Sweep(w.Context()))
}

// links returns the chain's merges by job, each checked to name its job's record.
func (w world) links(org string) map[string]record.Merge {
	w.Helper()
	chain, links := ledgertest.Chain(w, w.table, ring, org), map[string]record.Merge{}
	for id, sealed := range chain {
		if strings.HasPrefix(id, "mrg_") {
			_, err := record.KindOf(record.VerMerge).Read(sealed.Body)
			w.must(err)
			var link record.Merge
			w.must(record.Decode(sealed.Body, &link))
			if link.OriginalRecordHash != chain["ver_"+link.JobID].Hash {
				w.Errorf("%s names another record", id)
			}
			links[link.JobID] = link
		}
	}
	return links
}

func job(org, id, repo, commit, url string) record.Record {
	r := recordtest.Job(org, id)
	r.Subject.Repo, r.Subject.HeadCommit, r.Delivery.PRURL = record.Known(repo), record.Known(commit), record.Known(url)
	return r
}

func TestWhichJobsAMergeDelivers(t *testing.T) {
	const repo = "git.example/acme/shop"
	for _, mergeFirst := range []bool{false, true} {
		inWorld(t, func(w world) {
			if mergeFirst {
				w.must(w.merged(pull))
			}
			w.must(
				w.attest(job(org, "both", repo, head, pull.URL)),
				w.attest(job(org, "commit", repo, head, "")),
				w.attest(job(org, "pushed-over", repo, other, strings.ToLower(pull.URL)+"/")),
				w.attest(job(org, "uncommitted", repo, "", pull.URL)),
				w.attest(job(org, "a-fork", "git.example/other/shop", head, "")),
				w.attest(job(org, "no-repo", "", head, "")),
				w.attest(job(org, "another", repo, other, pull.URL+"3")),
				w.attest(job("globex", "theirs", repo, head, pull.URL)))
			if !mergeFirst {
				w.must(w.merged(pull), w.merged(pull))
			}
			got := map[string]string{}
			for id, link := range w.links(org) {
				got[id] = link.HeadMatches.String()
			}
			if want := "map[both:true commit:true pushed-over:false uncommitted:unknown]"; fmt.Sprint(got) != want || len(w.links("globex")) > 0 {
				t.Errorf("got %v, want %s", got, want)
			}
		})
	}
}

func TestUnknownFactsMatchNothing(t *testing.T) {
	inWorld(t, func(w world) {
		w.must(w.attest(job(org, "bare", "", "", "")), w.attest(job(org, "job", "", "", pull.URL)),
			w.merged(forge.PullRequest{RepoID: 1, Number: 1}), w.merged(forge.PullRequest{RepoID: 7, Number: 12, URL: pull.URL}))
		links := w.links(org)
		l := links["job"]
		if len(links) != 1 ||
			fmt.Sprint(l.ApprovedBy, l.MergeCommit, l.Reviews, l.MergedAt) != "unknown unknown unknown unknown" {
			t.Errorf("got %+v", links)
		}
		if err := w.merged(forge.PullRequest{RepoID: 7, Number: 12, URL: "javascript:alert(1)"}); !errors.Is(err, forge.ErrInvalid) {
			t.Errorf("got %v", err)
		}
	})
}

func TestStandingApprovalsInAnyOrder(t *testing.T) {
	review := func(id int64, by, state string) forge.Review {
		return forge.Review{ID: id, By: by, Association: "MEMBER", Commit: head, At: fmt.Sprintf("2027-01-02T09:%02d:00Z", id), State: state}
	}
	for want, events := range map[string][]forge.Review{
		"": {review(1, "a", forge.Commented)},
		"gh:a@01 gh:d@07 gh:e@09": {
			review(1, "a", approved), review(2, "a", forge.Commented),
			review(3, "b", approved), review(3, "b", dismissed),
			review(4, "c", approved), review(5, "c", objected),
			review(6, "d", objected), review(7, "d", approved),
			review(8, "e", approved), review(9, "e", approved),
		},
	} {
		for seed := range uint64(20) {
			inWorld(t, func(w world) {
				_, m := w.instance()
				for _, i := range rand.New(rand.NewPCG(seed, 0)).Perm(2 * len(events)) {
					w.must(m.Reviewed(w.Context(), org, pull, events[i/2]))
				}
				w.must(w.attest(job(org, "job", "", "", pull.URL)), w.merged(pull))
				reviews, known := w.links(org)["job"].Reviews.Get()
				var got []string
				for _, r := range reviews {
					got = append(got, r.By.String()+"@"+r.At.String()[14:16])
				}
				if !known || strings.Join(got, " ") != want {
					t.Errorf("got %q, want %q", got, want)
				}
				before, _ := json.Marshal(w.links(org))
				w.must(m.Reviewed(w.Context(), org, pull, review(20, "late", approved)), w.merged(pull))
				if after, _ := json.Marshal(w.links(org)); !slices.Equal(before, after) {
					t.Error("a redelivery changed the chain")
				}
			})
		}
	}
}

// The job and its merge come at about the same time, and each call fails in turn.
func TestARaceAndAnyOneFault(t *testing.T) {
	for _, applied := range []bool{false, true} {
		for nth := int64(0); nth < 45; nth++ {
			inWorld(t, func(w world) {
				var calls atomic.Int64
				flaky := func(ctx context.Context, call *intercept.Call) error {
					n := calls.Add(1)
					time.Sleep(time.Duration(n*nth%7) * time.Millisecond)
					if n != nth {
						return call.Do(ctx)
					}
					if applied {
						_ = call.Do(ctx)
					}
					return errInjected
				}
				var both sync.WaitGroup
				both.Go(func() {
					for w.attest(job(org, "job", "", "", pull.URL), flaky) != nil { // a host tries again
					}
				})
				err := w.merged(pull, flaky) // GitHub doesn't
				both.Wait()
				w.must(err)
				time.Sleep(2 * time.Minute)
				w.sweep()
				if due, _ := w.table.Range(w.Context(), table.Query{PK: "DUE", Limit: 1}); len(w.links(org)) != 1 || len(due) > 0 {
					t.Errorf("with call %d failed: links %v, due %v", nth, w.links(org), due)
				}
			})
		}
	}
}

func TestAnOutageOfTheSigner(t *testing.T) {
	hangs := func(ctx context.Context, call *intercept.Call) error {
		if call.Op == intercept.Sign {
			<-ctx.Done()
			return ctx.Err()
		}
		return call.Do(ctx)
	}
	inWorld(t, func(w world) {
		w.must(w.attest(job(org, "sealed", "", "", pull.URL)), w.attest(job(org, "waiting", "", "", pull.URL), hangs))
		start := time.Now()
		w.must(w.merged(pull, hangs))
		if time.Since(start) > 5*time.Second {
			t.Errorf("GitHub waited %v", time.Since(start))
		}
		time.Sleep(time.Hour)
		_, m := w.instance(hangs)
		w.must(m.Sweep(w.Context()))
		w.sweep()
		if len(w.links(org)) != 2 {
			t.Errorf("after the outage: %v", w.links(org))
		}
	})
}

func TestAMergeWaitsUntilTheTableDropsIt(t *testing.T) {
	inWorld(t, func(w world) {
		w.must(w.merged(pull))
		time.Sleep(forge.KeepMerges - time.Hour)
		w.sweep()
		w.table.DropExpired()
		w.must(w.attest(job(org, "in-time", "", "", pull.URL)))
		time.Sleep(2 * time.Hour)
		w.table.DropExpired()
		w.must(w.attest(job(org, "late", "", "", pull.URL)))
		w.sweep()
		if len(w.links(org)) != 1 || w.links(org)["in-time"].Seq != 3 {
			t.Errorf("got %v", w.links(org))
		}
	})
}

func TestAnExpiredDismissalStillCounts(t *testing.T) {
	inWorld(t, func(w world) {
		_, m := w.instance()
		review := forge.Review{ID: 1, By: "a", Association: "MEMBER", State: dismissed}
		w.must(m.Reviewed(w.Context(), org, pull, review))
		time.Sleep(forge.KeepReviews + time.Hour)
		review.State = approved
		w.must(m.Reviewed(w.Context(), org, pull, review), w.attest(job(org, "job", "", "", pull.URL)), w.merged(pull))
		if reviews, known := w.links(org)["job"].Reviews.Get(); !known || len(reviews) != 0 {
			t.Errorf("got %v", reviews)
		}
	})
}

func TestEveryMatchIsLinkedHoweverMany(t *testing.T) {
	const many = table.MaxWrites + 30 // more than a page of either
	inWorld(t, func(w world) {
		l, _ := w.instance()
		entries := make([]ledger.Entry, many)
		for i := range entries {
			entries[i] = ledger.Execution(recordtest.Attest(job(org, fmt.Sprint("job", i), "", "", pull.URL)))
		}
		l.Append(w.Context(), org, entries...)
		w.must(w.merged(pull))
		if len(w.links(org)) != many {
			t.Errorf("%d jobs of one pull request got %d links", many, len(w.links(org)))
		}
	})
	inWorld(t, func(w world) {
		for pr := pull; pr.Number < pull.Number+many; pr.Number++ {
			w.must(w.merged(pr))
		}
		w.must(w.attest(job(org, "job", pull.Repo, head, "")))
		if n := len(ledgertest.Chain(w, w.table, ring, org)) - 1 - many; n != many {
			t.Errorf("%d pull requests of one commit got %d links", many, n)
		}
	})
}
