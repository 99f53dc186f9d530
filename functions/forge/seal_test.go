package forge_test

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign/countersign/functions/forge"
	"github.com/countersign/countersign/functions/ledger/ledgertest"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/intercept"
	"github.com/countersign/countersign/shared/record"
)

type delivery func(context.Context, *forge.Matcher) error

func pushOf(before, after string, minute int) delivery {
	return func(ctx context.Context, m *forge.Matcher) error {
		return m.Pushed(ctx, org, forge.Push{
			RepoID: 7, Repo: pull.Repo, Ref: "refs/heads/main", Before: before, After: after,
			At: fmt.Sprintf("2027-01-02T10:%02d:00Z", minute), Delivery: fmt.Sprint(rand.Int()),
		})
	}
}

func reviewOf(r forge.Review) delivery {
	return func(ctx context.Context, m *forge.Matcher) error { return m.Reviewed(ctx, org, pull, r) }
}

func mergeOf(pr forge.PullRequest) delivery {
	return func(ctx context.Context, m *forge.Matcher) error { return m.Merged(ctx, org, pr) }
}

func movedTo(pr forge.PullRequest, commit string) delivery {
	pr.Head = commit
	return func(ctx context.Context, m *forge.Matcher) error { return m.Moved(ctx, org, pr, "", "") }
}

func (w world) deliver(events ...delivery) {
	w.Helper()
	_, m := w.instance()
	for _, event := range events {
		w.must(event(w.Context(), m))
	}
}

// events returns the chain's forge records by their kind, once nothing waits to be sealed.
func (w world) events() map[string][]record.Forge {
	w.Helper()
	if left, _ := w.table.Range(w.Context(), table.Query{PK: "UNSEALED", Limit: 1}); len(left) > 0 {
		w.Errorf("%s still waits", left[0].SK)
	}
	events := map[string][]record.Forge{}
	for id, sealed := range ledgertest.Chain(w, w.table, ring, org) {
		if strings.HasPrefix(id, "frg_") {
			var f record.Forge
			w.must(record.Decode(sealed.Body, &f), f.Validate())
			events[f.Event] = append(events[f.Event], f)
		}
	}
	return events
}

func TestEachEventIsSealedOnceInAnyOrderWhateverFails(t *testing.T) {
	events := []delivery{
		pushOf(head, other, 1), pushOf(other, head, 2), pushOf(head, other, 3), mergeOf(pull),
		reviewOf(forge.Review{ID: 1, By: "a", Association: "OWNER", State: approved}),
		reviewOf(forge.Review{ID: 1, By: "a", Association: "NONE", State: dismissed}),
		reviewOf(forge.Review{ID: 2, By: "stranger", Association: "CONTRIBUTOR", State: approved}),
		reviewOf(forge.Review{ID: 3, By: "b", Association: "MEMBER", State: forge.Commented}),
	}
	for seed := range uint64(30) {
		inWorld(t, func(w world) {
			r := rand.New(rand.NewPCG(seed, 0))
			for _, i := range r.Perm(len(events) + int(seed)%len(events)) {
				// From some call on everything fails, as when the function dies, and that call may have been applied.
				var calls atomic.Int64
				last, applied := 1+r.Int64N(10), r.IntN(2) == 0
				_, m := w.instance(func(ctx context.Context, call *intercept.Call) error {
					switch n := calls.Add(1); {
					case n <= last:
						return call.Do(ctx)
					case n == last+1 && applied:
						_ = call.Do(ctx)
					}
					return errInjected
				})
				w.must(events[i%len(events)](w.Context(), m))
			}
			time.Sleep(2 * time.Minute)
			w.sweep()
			if got := w.events(); len(got["push"]) != 3 || len(got["merge"]) != 1 || len(got["review"]) != 2 {
				t.Errorf("seed %d: got %+v", seed, got)
			}
		})
	}
}

func TestAMergeHoldsMembersReviewsAndItsLinkTheirApprovals(t *testing.T) {
	inWorld(t, func(w world) {
		const before, after = "2027-01-02T09:30:00Z", "2027-01-02T10:00:01Z"
		w.deliver(
			reviewOf(forge.Review{ID: 1, By: "member", Association: "MEMBER", State: approved, At: before}),
			reviewOf(forge.Review{ID: 2, By: "objector", Association: "COLLABORATOR", State: objected, At: before}),
			reviewOf(forge.Review{ID: 3, By: "robot", Association: "MEMBER", Bot: true, State: approved, At: before}),
			reviewOf(forge.Review{ID: 4, By: "stranger", Association: "NONE", State: approved, At: before}),
			reviewOf(forge.Review{ID: 5, By: "unsaid", State: approved, At: before}),
			reviewOf(forge.Review{ID: 6, By: "objector", Association: "COLLABORATOR", State: approved, At: after}),
			mergeOf(pull),
			reviewOf(forge.Review{ID: 7, By: "delayed", Association: "MEMBER", State: objected, At: before}),
			mergeOf(pull))
		w.must(w.attest(job(org, "job", "", "", pull.URL)))
		events := w.events()
		var got []string
		for _, r := range events["merge"][0].Merge.Or(record.ForgeMerge{}).Reviews.Or(nil) {
			got = append(got, r.By.String()+" "+r.State)
		}
		if fmt.Sprint(got) != "[gh:member approved gh:objector changes_requested gh:robot approved]" || len(events["review"]) != 5 {
			t.Errorf("the merge holds %v, beside %d reviews", got, len(events["review"]))
		}
		if got := w.links(org)["job"].Reviews.Or(nil); len(got) != 1 || got[0].By.String() != "gh:member" {
			t.Errorf("the link holds %v", got)
		}
	})
}

func TestACommitThatHangsOrCrawlsDoesNotLoseAnEvent(t *testing.T) {
	for _, delays := range [][]time.Duration{{time.Hour, 0}, {time.Hour, time.Hour, 0}, {6 * time.Second}} {
		inWorld(t, func(w world) {
			var calls atomic.Int64
			slow := intercept.Table(w.table, func(ctx context.Context, call *intercept.Call) error {
				if !table.Sleep(ctx, delays[min(int(calls.Add(1)), len(delays))-1]) {
					return ctx.Err()
				}
				return call.Do(ctx)
			})
			l, _ := w.instance()
			w.must(mergeOf(pull)(w.Context(), forge.NewMatcher(slow, l, slog.New(slog.DiscardHandler))))
			w.sweep()
			if len(w.events()["merge"]) != 1 {
				t.Errorf("%v: the merge is lost", delays)
			}
		})
	}
}

func TestFollowUpsForksAndRenamesGetLinksAndIdleJobsDoNot(t *testing.T) {
	const old, fork, reused = "git.example/acme/store", "git.example/dev/shop", "git.example/acme/first"
	merge, earlier, first := pull, pull, pull
	merge.HeadRepo, earlier.Repo, first.Repo = fork, old, reused
	successor := forge.PullRequest{RepoID: 8, Number: 12, Repo: reused}
	with := func(id string, edit func(*record.Record)) record.Record {
		r := job(org, id, pull.Repo, head, pull.URL)
		edit(&r)
		return r
	}
	jobs := []record.Record{
		job(org, "follow-up", pull.Repo, other, ""),
		job(org, "fork", fork, head, ""),
		job(org, "old-name", old, head, ""),
		job(org, "old-url", old, "", "https://"+old+"/pull/12"),
		job(org, "unseen-name", "git.example/acme/unseen", head, "https://git.example/acme/unseen/pull/12"),
		with("same-second", func(r *record.Record) { r.Intent.SubmittedAt = record.Known("2027-01-02T10:00:00.900Z") }),

		job(org, "NO-successors", reused, "", "https://"+reused+"/pull/12"),
		job(org, "NO-other-number", "git.example/acme/unseen", head, "https://git.example/acme/unseen/pull/112"),
		with("NO-afterwards", func(r *record.Record) { r.Intent.SubmittedAt = record.Known("2027-01-02T10:00:01.000Z") }),
		with("NO-same-tree", func(r *record.Record) { r.Subject.BaseTree = r.Subject.HeadTree }),
		with("NO-files", func(r *record.Record) {
			r.Subject.FilesTouched, r.Subject.FilesTouchedCount = record.Known([]string{}), record.Known[int64](0)
		}),
		with("NO-crashed", func(r *record.Record) {
			r.Subject = record.Subject{Repo: r.Subject.Repo, BaseCommit: r.Subject.HeadCommit, HeadCommit: r.Subject.HeadCommit}
		}),
	}
	for seed := range uint64(10) {
		inWorld(t, func(w world) {
			w.deliver(movedTo(first, head), movedTo(successor, head))
			steps := []func(){
				func() { w.deliver(movedTo(earlier, other)) },
				func() { w.deliver(mergeOf(merge)) },
			}
			for _, r := range jobs {
				steps = append(steps, func() { w.must(w.attest(r)) })
			}
			for _, i := range rand.New(rand.NewPCG(seed, 0)).Perm(len(steps)) {
				steps[i]()
			}
			w.sweep()
			if got := slices.Sorted(maps.Keys(w.links(org))); fmt.Sprint(got) != "[follow-up fork old-name old-url same-second unseen-name]" {
				t.Errorf("seed %d: got %v", seed, got)
			}
		})
	}
}
