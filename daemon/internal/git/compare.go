package git

import (
	"context"
	"strings"
)

// Renamed returns the new path of each file that git takes to have moved between two trees, by its old one.
func (h History) Renamed(ctx context.Context, from, to string) (map[string]string, error) {
	items, err := h.git().list(ctx, "diff-tree", "-z", "-r", "-M", "-l5000", "--diff-filter=R", "--name-status", from, to)
	moved := map[string]string{}
	for ; len(items) >= 3; items = items[3:] { // the status, and the two paths
		moved[items[1]] = items[2]
	}
	return moved, err
}

// AllMergeBases returns every best common ancestor of two commits. Histories that cross have several.
func (h History) AllMergeBases(ctx context.Context, a, b string) ([]string, error) {
	out, err := h.git().lookup(ctx, "merge-base", "--all", "--end-of-options", a, b)
	return strings.Fields(out), err
}
