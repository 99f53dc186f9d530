package ledger

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"
	"strings"

	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// fileLookups are written in the commit that claims the record, so a large job is indexed by only some of its files.
// Any one of them finds the record, which lists the rest. So does its first commit, for someone who commits only other files.
func fileLookups(r *record.Record) (lookups []Lookup) {
	most, refused := wire.IndexedFiles, r.Refused()
	if refused {
		most = wire.IndexedRefusedFiles
	}
	if began, ok := r.Subject.BaseCommit.Get(); ok && len(r.Subject.Changes.Or(nil)) > most {
		lookups = append(lookups, ByKey(wire.StartKey(began)))
	}
	for _, change := range chooseFiles(r.Subject.Changes.Or(nil), most) {
		ids := []record.Text{change.Blob, change.Patch}
		if refused {
			ids = append(ids, change.OldBlob)
		}
		// A new file has no old blob, so this takes no more room.
		if blob, ok := change.Blob.Get(); ok && refused && !change.OldBlob.IsKnown() {
			lookups = append(lookups, ByKey(wire.FileKey(wire.AnyPath, blob)))
		}
		for _, id := range ids {
			if id, ok := id.Get(); ok {
				lookups = append(lookups, ByKey(wire.FileKey(change.Path, id)))
			}
		}
	}
	return lookups
}

// chooseFiles returns up to n changes, those that are surely the job's own first.
func chooseFiles(changes []record.Change, n int) []record.Change {
	if len(changes) <= n {
		return changes
	}
	var own, uncertain []record.Change
	for _, change := range changes {
		if record.Is(change.Uncertain, true) {
			uncertain = append(uncertain, change)
		} else {
			own = append(own, change)
		}
	}
	chosen := spread(own, 0, n)
	return append(chosen, spread(uncertain, 0, n-len(chosen))...)
}

// spread returns up to n changes whose paths share a folder, the first `shared` bytes. The folder's own files and each
// folder in it take turns, so that a thousand generated files can't crowd out the two beside them that were written.
func spread(changes []record.Change, shared, n int) (chosen []record.Change) {
	var files []record.Change
	folders := map[string][]record.Change{}
	for _, change := range changes {
		if name, _, nested := strings.Cut(change.Path[shared:], "/"); nested {
			folders[name] = append(folders[name], change)
		} else {
			files = append(files, change)
		}
	}
	groups := [][]record.Change{evenly(files, n)}
	for _, name := range evenly(slices.Sorted(maps.Keys(folders)), n) {
		groups = append(groups, spread(folders[name], shared+len(name)+1, n))
	}
	for turn := range n {
		for _, group := range groups {
			if turn < len(group) && len(chosen) < n {
				chosen = append(chosen, group[turn])
			}
		}
	}
	return chosen
}

// evenly returns up to n items that are far apart, in an order of which every start is far apart too.
func evenly[T any](items []T, n int) []T {
	n = min(n, len(items))
	places := make([]int, n)
	for i := range places {
		places[i] = i
	}
	slices.SortFunc(places, func(a, b int) int { return cmp.Compare(bits.Reverse(uint(a)), bits.Reverse(uint(b))) })
	chosen := make([]T, n)
	for i, place := range places {
		chosen[i] = items[place*(len(items)-1)/max(n-1, 1)]
	}
	return chosen
}
