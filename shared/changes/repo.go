package changes

import (
	"crypto/sha256"
	"encoding/binary"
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
	links []linked
	rules []*record.Admin
	// gatedSince and tips are worked out before its merges are gathered.
	gatedSince *Sealing
	tips       map[digest]bool
}

// A linked is where a merge link is stored, and its pull request's number.
type linked struct {
	place  place
	number string
}

// landed returns the commits at which a merge or a push left the branch, or a push found it.
func (r *repo) landed() map[digest]bool {
	tips := map[digest]bool{}
	for _, m := range r.merges {
		tips[m.to] = true
	}
	for _, p := range r.pushes {
		tips[p.from], tips[p.to] = true, true
	}
	return tips
}

// repo returns the repository with that id, noting that it had a name at seq.
func (f *Fold) repo(id record.Count, name record.Text, seq int64) *repo {
	lower := strings.ToLower(name.String())
	key := RepoID(id, name)
	r := f.repos[key]
	if r == nil {
		r = &repo{id: key}
		f.repos[key] = r
	}
	if f.named[lower] == nil {
		f.named[lower] = Bearers{}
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

// RepoID returns a repository's id, or for a record that has none a negative one that goes with its name.
func RepoID(id record.Count, name record.Text) int64 {
	if id.IsKnown() {
		return id.Or(0)
	}
	sum := sha256.Sum256([]byte(strings.ToLower(name.String())))
	return -int64(binary.BigEndian.Uint64(sum[:]) >> 1)
}

func (f *Fold) bore(r *repo, name string, seq int64) bool {
	return f.named[strings.ToLower(name)].Bore(r.id, seq)
}

// Bearers has, by id, the seq at which each repository was first seen with one name.
type Bearers map[int64]int64

// Bore reports whether the name was that repository's at seq. Another can take a name that a rename has freed.
func (bearers Bearers) Bore(id, seq int64) bool {
	since, ok := bearers[id]
	for _, other := range bearers {
		if since < other && other <= seq || other < since && seq < since {
			return false
		}
	}
	return ok
}

// firstVerdict returns the first that shows the gate was on in a repository, or nil. One in doubt will do.
func (f *Fold) firstVerdict(r *repo) (first *Sealing) {
	for _, name := range r.names {
		for fleet, sealings := range f.verdicts[name] {
			for _, s := range sealings {
				if (first == nil || s.Seq < first.Seq) && f.bore(r, name, s.Seq) && Trusts(r.rules, fleet, s.Seq) {
					first = &s
				}
			}
		}
	}
	return first
}

// Spellings returns those by which a query can ask for a name: whole, and without its host.
func Spellings(name string) []string {
	_, path, _ := strings.Cut(name, "/")
	return []string{name, path}
}

// selected returns the repositories that the query asks for.
func (f *Fold) selected() (repos []*repo) {
	sought := strings.ToLower(f.query.Repo)
	isSought := func(name string) bool { return slices.Contains(Spellings(name), sought) }
	for _, id := range slices.Sorted(maps.Keys(f.repos)) {
		if r := f.repos[id]; sought == "" || slices.ContainsFunc(r.names, isSought) {
			repos = append(repos, r)
		}
	}
	return repos
}
