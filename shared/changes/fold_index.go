package changes

import (
	"iter"
	"slices"

	"github.com/countersign/countersign/shared/record"
)

// merged yields the evidence of each merge in the period.
func (f *Fold) merged(r *repo) iter.Seq[*Evidence] {
	return func(yield func(*Evidence) bool) {
		r.gatedSince, r.tips = f.firstVerdict(r), r.landed()
		defer func() { r.tips = nil }()
		index := foldIndex{f, r}
		gather := func(m move) *Evidence {
			if !f.query.Holds(m.time()) {
				return nil
			}
			event := load[record.Forge](&f.store, m.place)
			return Gather(index, event, event.PullRequest.Or(record.PullRequest{}).Number.String())
		}
		for e := range mapped(r.merges, gather) {
			if e != nil && !yield(e) {
				return
			}
		}
		for _, at := range r.links {
			number := NumberOf(load[record.Merge](&f.store, at))
			if f.store.err != nil {
				return
			}
			isFirst := slices.Index(f.store.find(pullKey("link", r.id, number)), at) == 0
			if isFirst && len(f.store.find(pullKey("merge", r.id, number))) == 0 && !yield(Gather(index, nil, number)) {
				return
			}
		}
	}
}

// A foldIndex is a fold's [Index] of one repository.
type foldIndex struct {
	fold *Fold
	repo *repo
}

func (x foldIndex) Pull(number string) ([]*record.Forge, []*record.Merge) {
	s, id := &x.fold.store, x.repo.id
	return loadAll[record.Forge](s, pullKey("review", id, number)), loadAll[record.Merge](s, pullKey("link", id, number))
}

func (x foldIndex) Verdicts(keys []string) []*record.Verdict {
	return slices.DeleteFunc(loadAll[record.Verdict](&x.fold.store, keys...), func(v *record.Verdict) bool {
		return !x.fold.bore(x.repo, v.Repo.String(), v.Seq)
	})
}

func (x foldIndex) Jobs(ids []string) (jobs []*Job) {
	for _, id := range ids {
		jobs = append(jobs, loadAll[Job](&x.fold.store, jobKey(id))...)
	}
	return jobs
}

func (x foldIndex) Admin(keys []string) []*record.Admin {
	return loadAll[record.Admin](&x.fold.store, keys...)
}
func (x foldIndex) Rules() []*record.Admin    { return x.repo.rules }
func (x foldIndex) Landed(commit string) bool { return x.repo.tips[digestOf(commit)] }
func (x foldIndex) FirstVerdict() *Sealing    { return x.repo.gatedSince }
