package git

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Diff writes the patch from the base commit to tree. Git reads no attributes
// for it, so the job can't pass its changes off as binary.
func (r *Repo) Diff(ctx context.Context, tree string, to io.Writer) error {
	s, err := r.reader(Files{"": {store: r.commonDir}})
	if err != nil {
		return err
	}
	defer s.remove()
	empty := newHash(r.format)
	_, _ = io.WriteString(empty, "tree 0\x00")
	base := fmt.Sprintf("%x", empty.Sum(nil))
	if r.Base != "" {
		base, err = r.treeOf(ctx, s.program, r.Base)
		if err != nil {
			return err
		}
	}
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
