package changes

import (
	"maps"
	"slices"
	"strings"

	"github.com/countersign/countersign/shared/record"
)

// A repo is what a fold holds in memory of one repository.
type repo struct {
	id int64
	// names are in lower case.
	names          []string
	pushes, merges []move
	// links are the period's merge links.
	links []place
	rules []*record.Admin
}

// repo returns the repository with that id, noting that it had a name at seq.
func (f *Fold) repo(id record.Count, name record.Text, seq int64) *repo {
	lower := strings.ToLower(name.String())
	key := id.Or(-int64(digestOf(lower) >> 1))
	r := f.repos[key]
	if r == nil {
		r = &repo{id: key}
		f.repos[key] = r
	}
	if f.named[lower] == nil {
		f.named[lower] = map[int64]int64{}
	}
	since, known := f.named[lower][key]
	if !known {
		r.names = append(r.names, lower)
	}
	if !known || seq < since {
		f.named[lower][key] = seq
	}
	return r
}

// bore reports whether the name was this repository's at seq. Another can take a name that a rename has freed.
func (f *Fold) bore(r *repo, name string, seq int64) bool {
	bearers := f.named[strings.ToLower(name)]
	since, ok := bearers[r.id]
	for _, other := range bearers {
		if since < other && other <= seq || other < since && seq < since {
			return false
		}
	}
	return ok
}

// gated reports whether a repository has an early enough verdict. One in doubt will do, since it shows that the gate was on.
func (f *Fold) gated(r *repo, early func(sealing) bool) bool {
	for _, name := range r.names {
		for fleet, first := range f.verdicts[name] {
			if early(first) && f.bore(r, name, first.seq) && trusts(r.rules, fleet, first.seq) {
				return true
			}
		}
	}
	return false
}

// selected returns the repositories that the query asks for.
func (f *Fold) selected() (repos []*repo) {
	sought := strings.ToLower(f.query.Repo)
	isSought := func(name string) bool {
		_, path, _ := strings.Cut(name, "/")
		return name == sought || path == sought
	}
	for _, id := range slices.Sorted(maps.Keys(f.repos)) {
		if r := f.repos[id]; sought == "" || slices.ContainsFunc(r.names, isSought) {
			repos = append(repos, r)
		}
	}
	return repos
}
