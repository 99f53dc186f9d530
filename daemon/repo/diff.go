package repo

import (
	"context"
	"fmt"
	"io"
	"os"
)

// Diff writes the patch from the base commit to tree. Git reads no attributes
// for it, so the job can't pass its changes off as binary.
func (r *Repo) Diff(ctx context.Context, tree string, to io.Writer) error {
	s, err := r.reader(Files{"": {store: r.commonDir}})
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(s.dir) }()
	base := r.Base
	if base == "" {
		empty := newHash(r.format)
		_, _ = io.WriteString(empty, "tree 0\x00")
		base = fmt.Sprintf("%x", empty.Sum(nil))
	}
	return s.stream(ctx, nil, to, "diff-tree", "-r", "-p", "-M", base, tree)
}
