package git

import (
	"cmp"
	"context"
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
	if err := r.verifyChanged(ctx, s.program, base, tree); err != nil {
		return err
	}
	return s.stream(ctx, nil, to, "diff-tree", "-r", "-p", "-M", base, tree)
}

// verifyChanged checks every object that a diff reads, since a forged one could hide a change.
func (r *Repo) verifyChanged(ctx context.Context, g program, base, tree string) error {
	items, err := g.list(ctx, "diff-tree", "-z", "-r", "-t", base, tree)
	if err != nil {
		return err
	}
	ids := []string{base, tree}
	for change := range slices.Chunk(items, 2) { // ":<mode> <mode> <id> <id> <status>", then the path
		facts := strings.Fields(change[0][1:])
		for side, mode := range facts[:2] {
			if mode != "000000" && mode != gitlinkMode {
				ids = append(ids, facts[2+side])
			}
		}
	}
	return r.readObjects(ctx, g, ids, io.Discard)
}
