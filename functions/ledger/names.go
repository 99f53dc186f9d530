package ledger

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// How many of a repository's other names are kept, and how many forks a CI job's token covers. The newest stay.
const (
	maxNames      = 20
	maxForks      = 100
	readableForks = 20
)

// A Sighting says that the repository with an id had a name at some time.
type Sighting struct {
	RepoID int64
	// Repo is host/owner/name.
	Repo string
	At   time.Time
	// Fork, for a pull request, is the host/owner/name where its branch lives, and Author the login that opened it.
	Fork, Author string
}

// aliases are the names that go with one repository id, newest first.
type aliases struct {
	Names []string `json:"names"`
	Forks []fork   `json:"forks"`
}

type fork struct {
	Name string `json:"name"`
	// Own says that the fork's owner opened a pull request from it. Anybody can open one from somebody else's.
	Own bool `json:"own"`
}

// holders are the last two repositories that were seen with one name, the latest first.
type holders []holder

type holder struct {
	ID int64 `json:"id"`
	// At is in Unix seconds.
	At int64 `json:"at"`
}

func aliasesKey(org, repo string, id int64) table.Key {
	forge, _, _ := strings.Cut(strings.ToLower(repo), "/")
	return single("NAMES", org, keyHash(forge+"/"+strconv.FormatInt(id, 10)))
}

func holdersKey(org, repo string) table.Key {
	return single("NAMED", org, keyHash(strings.ToLower(repo)))
}

// NoteNames keeps what a sighting tells. Sightings may come in any order and many times; one with no news costs a read.
func (l *Ledger) NoteNames(ctx context.Context, org string, s Sighting) error {
	if s.RepoID <= 0 || !isName(s.Repo) {
		return nil
	}
	for retry := (table.Backoff{}); ; {
		writes, err := l.planNames(ctx, org, s)
		if len(writes) > 0 {
			err = l.table.Commit(ctx, writes...)
		}
		if err == nil || errors.Is(err, ErrDamaged) || !retry.Wait(ctx) {
			return err
		}
	}
}

func isName(repo string) bool {
	name, err := wire.ParseRepo(repo)
	return err == nil && record.SameName(name, repo)
}

func (l *Ledger) planNames(ctx context.Context, org string, s Sighting) (writes []table.Write, err error) {
	byID, byName := aliasesKey(org, s.Repo, s.RepoID), holdersKey(org, s.Repo)
	items, err := l.table.Get(ctx, byID, byName)
	if err != nil {
		return nil, err
	}
	a, errAliases := decodeIfThere[aliases](items[byID])
	h, errHolders := decodeIfThere[holders](items[byName])
	if err := errors.Join(errAliases, errHolders); err != nil {
		return nil, err
	}
	newName, newFork := a.addName(s.Repo), a.addFork(s)
	if newName || newFork {
		writes = append(writes, put(byID, rand.Text(), encode(a, nil), table.Unchanged(items[byID])))
	}
	if h.add(holder{s.RepoID, s.At.Unix()}) {
		writes = append(writes, put(byName, rand.Text(), encode(h, nil), table.Unchanged(items[byName])))
	}
	return writes, nil
}

func decodeIfThere[T any](item table.Item) (value T, err error) {
	if item.PK != "" {
		value, _, err = decode[T](item)
	}
	return value, err
}

func (a *aliases) addName(name string) (changed bool) {
	if slices.ContainsFunc(a.Names, func(n string) bool { return record.SameName(n, name) }) {
		return false
	}
	a.Names = slices.Insert(a.Names[:min(len(a.Names), maxNames)], 0, name)
	return true
}

// addFork keeps a fork with a live pull request near the front, where a token covers it.
func (a *aliases) addFork(s Sighting) (changed bool) {
	if !isName(s.Fork) || record.SameName(s.Fork, s.Repo) {
		return false
	}
	f := fork{s.Fork, s.Author != "" && strings.EqualFold(ownerOf(s.Fork), strings.TrimPrefix(s.Author, "gh:"))}
	if i := slices.IndexFunc(a.Forks, func(old fork) bool { return record.SameName(old.Name, f.Name) }); i >= 0 {
		f.Own = f.Own || a.Forks[i].Own
		if i < readableForks/2 && f.Own == a.Forks[i].Own {
			return false
		}
		a.Forks = slices.Delete(a.Forks, i, i+1)
	}
	a.Forks = slices.Insert(a.Forks[:min(len(a.Forks), maxForks-1)], 0, f)
	return true
}

func ownerOf(repo string) string {
	_, path, _ := strings.Cut(repo, "/")
	owner, _, _ := strings.Cut(path, "/")
	return owner
}

// add keeps the time up to date only for a name that has passed between repositories, where it says which has it now.
func (h *holders) add(seen holder) (changed bool) {
	i := slices.IndexFunc(*h, func(old holder) bool { return old.ID == seen.ID })
	switch {
	case i < 0:
		*h = append(*h, seen)
	case len(*h) > 1 && seen.At > (*h)[i].At:
		(*h)[i] = seen
	default:
		return false
	}
	slices.SortStableFunc(*h, func(a, b holder) int { return cmp.Compare(b.At, a.At) })
	*h = (*h)[:min(len(*h), 2)]
	return true
}

// Names returns the other names of a repository. If its id is 0, it is the one that was last seen with that name.
func (l *Ledger) Names(ctx context.Context, org, repo string, id int64) (wire.RepoNames, error) {
	names, _, err := l.names(ctx, org, repo, id)
	return names, err
}

// ReadableBy returns the names whose records a CI job of a repository may read: its own, its earlier ones, and some forks.
func (l *Ledger) ReadableBy(ctx context.Context, org, repo string, id int64) ([]string, error) {
	names, personal, err := l.names(ctx, org, repo, id)
	return slices.Concat([]string{repo}, names.Earlier, personal[:min(len(personal), readableForks)]), err
}

// names also returns the personal forks: those whose owners offered them, and that the org doesn't know as repositories of its own.
func (l *Ledger) names(ctx context.Context, org, repo string, id int64) (names wire.RepoNames, personal []string, err error) {
	if id == 0 {
		h, err := loadOne[holders](ctx, l.table, holdersKey(org, repo))
		if err != nil || len(h) == 0 {
			return names, nil, err
		}
		id = h[0].ID
	}
	a, err := loadOne[aliases](ctx, l.table, aliasesKey(org, repo, id))
	others := slices.DeleteFunc(a.Names, func(name string) bool { return record.SameName(name, repo) })
	if err != nil || len(others)+len(a.Forks) == 0 {
		return names, nil, err
	}
	var keys []table.Key
	for _, name := range others {
		keys = append(keys, holdersKey(org, name))
	}
	for _, f := range a.Forks {
		keys = append(keys, holdersKey(org, f.Name))
	}
	items, err := l.table.Get(ctx, keys...)
	if err != nil {
		return names, nil, err
	}
	for _, name := range others {
		h, err := decodeIfThere[holders](items[holdersKey(org, name)])
		if err != nil {
			return wire.RepoNames{}, nil, err
		}
		// Records go by name, so those under a name that two repositories have had can't be told apart.
		if len(h) == 1 && h[0].ID == id {
			names.Earlier = append(names.Earlier, name)
		}
	}
	for _, f := range a.Forks {
		names.Forks = append(names.Forks, f.Name)
		if _, orgs := items[holdersKey(org, f.Name)]; f.Own && !orgs && !strings.EqualFold(ownerOf(f.Name), ownerOf(repo)) {
			personal = append(personal, f.Name)
		}
	}
	return names, personal, nil
}

func loadOne[T any](ctx context.Context, t table.Table, key table.Key) (value T, err error) {
	items, err := t.Get(ctx, key)
	if err != nil {
		return value, err
	}
	return decodeIfThere[T](items[key])
}
