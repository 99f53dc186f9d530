package mergegate

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// maxRefused is the most refused jobs of one repository that are read.
const maxRefused = 100_000

// lookups are what one check has asked the control plane. The commits of a range share them.
type lookups struct {
	// trees has the listing of each tree that was asked about.
	trees sync.Map
	// refused lists all the repository's refused jobs. That grows with its history, so it is only for a search that can't be whole.
	refused func() ([]*record.Record, error)
	// tooOld is set once the control plane has shown that it can't search.
	tooOld atomic.Bool
}

// search returns the jobs that ended on some trees or hold some other keys, unverified, the last sealed first.
// whole is false if those other keys have more jobs than came.
func (g Gate) search(ctx context.Context, trees []string, keys []wire.Key) (jobs []*record.Record, whole bool, err error) {
	keys = slices.Clone(keys)
	for _, tree := range trees {
		keys = append(keys, wire.TreeKey(tree))
	}
	texts, cut, err := g.API.Find(ctx, keys)
	if isUnknownRoute(err) { // such a control plane also takes no record with changes, so it holds none to match by content
		g.asked.tooOld.Store(true)
		texts, cut, err = nil, keys[len(keys)-len(trees):], nil
	}
	if err != nil {
		return nil, false, err
	}
	for _, text := range texts {
		var hint record.Record
		if json.Unmarshal(text, &hint) == nil && isJob(&hint) {
			jobs = append(jobs, &hint)
		}
	}
	// Or a run of tests on a tree would push its failure out of sight.
	for _, tree := range trees {
		i := slices.Index(cut, wire.TreeKey(tree))
		if i < 0 {
			continue
		}
		cut = slices.Delete(cut, i, i+1)
		all, err := g.ofTree(ctx, tree)
		if err != nil {
			return nil, false, err
		}
		jobs = append(jobs, all...)
	}
	return newestFirst(jobs), len(cut) == 0, nil
}

func isUnknownRoute(err error) bool {
	return client.Status(err) == http.StatusNotFound || client.Status(err) == http.StatusMethodNotAllowed
}

func isJob(hint *record.Record) bool {
	return hint.Ver != record.VerMerge && record.ValidID(hint.JobID)
}

// newestFirst sorts jobs in place, and drops repeats.
func newestFirst(jobs []*record.Record) []*record.Record {
	slices.SortStableFunc(jobs, func(a, b *record.Record) int { return cmp.Compare(b.Seq, a.Seq) })
	return slices.CompactFunc(jobs, func(a, b *record.Record) bool { return a.JobID == b.JobID })
}

// ofTree returns the jobs that are listed for a tree, unverified, the last sealed first.
func (g Gate) ofTree(ctx context.Context, tree string) ([]*record.Record, error) {
	list, _ := g.asked.trees.LoadOrStore(tree, sync.OnceValues(func() (jobs []*record.Record, _ error) {
		for hint, err := range listed[record.Record](ctx, g.API, client.Filter{Tree: tree}, maxListed) {
			if err != nil {
				return nil, err
			}
			if isJob(&hint) {
				jobs = append(jobs, &hint)
			}
		}
		return newestFirst(jobs), nil
	}))
	return list.(func() ([]*record.Record, error))()
}

func (g Gate) listRefused(ctx context.Context) (jobs []*record.Record, err error) {
	for _, name := range append([]string{cmp.Or(g.Terms.Repo, record.Unknown)}, g.Terms.otherNames...) {
		for hint, err := range listed[record.Record](ctx, g.API, client.Filter{Refused: name}, maxRefused) {
			if client.Status(err) == http.StatusBadRequest && len(jobs) == 0 {
				g.asked.tooOld.Store(true)
				return nil, nil
			}
			if err != nil {
				return nil, fmt.Errorf("can't list the refused jobs: %w", err)
			}
			if hint.Refused() && isJob(&hint) {
				jobs = append(jobs, &hint)
			}
		}
	}
	return jobs, nil
}
