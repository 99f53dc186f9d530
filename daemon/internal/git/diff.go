package git

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Diff writes the patch between two trees, of which the first may be "" for none. Git reads no attributes
// for it, so the job can't pass its changes off as binary.
func (r *Repo) Diff(ctx context.Context, from, tree string, to io.Writer) error {
	s, err := r.store()
	if err != nil {
		return err
	}
	defer s.remove()
	base := cmp.Or(from, r.emptyTree())
	large, err := r.verifyChanged(ctx, s.program, base, tree)
	if err != nil {
		return err
	}
	for _, c := range large {
		if _, err := fmt.Fprintf(to, "The large file %q differs, and is not shown.\n", c.Path); err != nil {
			return err
		}
	}
	return s.stream(ctx, nil, to, append([]string{"diff-tree", "-r", "-p", "-M", base, tree}, r.withoutLarge(large)...)...)
}

// verifyChanged checks every object that a diff reads, since a forged one could hide a change.
// It returns the changes that can't be read, because a large file isn't stored.
func (r *Repo) verifyChanged(ctx context.Context, g program, base, tree string) (large []Change, err error) {
	items, err := g.list(ctx, "diff-tree", "-z", "-r", "-t", base, tree)
	if err != nil {
		return nil, err
	}
	ids := []string{base, tree}
	for change := range slices.Chunk(items, 2) { // ":<mode> <mode> <id> <id> <status>", then the path
		facts, path := strings.Fields(change[0][1:]), change[1]
		if r.isLarge(path, facts[2]) || r.isLarge(path, facts[3]) {
			large = append(large, Change{path, Entry{facts[0], facts[2]}, Entry{facts[1], facts[3]}})
			continue
		}
		for side, mode := range facts[:2] {
			if mode != "000000" && mode != gitlinkMode {
				ids = append(ids, facts[2+side])
			}
		}
	}
	return large, r.readObjects(ctx, g, ids, io.Discard)
}
