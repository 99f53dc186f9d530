package changes

import (
	"iter"
	"slices"

	"github.com/countersign/countersign/shared/record"
)

// merged yields what work makes of the evidence of each merge in the period. Many goroutines call work at once.
func merged[T any](f *Fold, r *repo, work func(*Evidence) T) iter.Seq[T] {
	return func(yield func(T) bool) {
		r.gatedSince, r.tips = f.firstVerdict(r), r.landed()
		defer func() { r.tips = nil }()
		index := foldIndex{f, r}
		var events []place
		for _, m := range r.merges {
			if f.query.Holds(m.time()) {
				events = append(events, m.place)
			}
		}
		gather := func(at place) T {
			event := load[record.Forge](&f.store, at)
			return work(Gather(index, event, event.PullRequest.Or(record.PullRequest{}).Number.String()))
		}
		for result := range mapped(events, gather) {
			if !yield(result) {
				return
			}
		}
		for _, link := range r.links {
			isFirst := slices.Index(f.store.find(pullKey("link", r.id, link.number)), link.place) == 0
			if !isFirst || len(f.store.find(pullKey("merge", r.id, link.number))) > 0 {
				continue
			}
			e := Gather(index, nil, link.number)
			if f.store.err != nil || !yield(work(e)) {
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
