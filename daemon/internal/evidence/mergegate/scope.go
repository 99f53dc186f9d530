package mergegate

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/shared/record"
)

// A scope is one commit's work, as git shows it. Only one goroutine may use it at a time.
type scope struct {
	history git.History
	objects *git.Objects
	commit  git.Commit
	tree    git.Tree

	// base is the newest commit that counts as reviewed, and fork its merge base with commit. With no base, all three are "".
	base, fork string
	// floor is the merge base with the target's base. It is older than fork where earlier commits of a range lie between.
	floor string

	// For a pull request, pulled are all its commits, newest first, and known the jobs that were met already.
	pulled []git.Commit
	known  []*record.Record
}

// baseOf returns the base of one of the target's commits. In a range that is the branch as it stood
// before the commit, since the earlier ones must pass too, unless the user names a base that lacks it.
// The end of unmerged work is held to the range's start, or one commit could drop a test and the next break what it tested.
func (t *Target) baseOf(ctx context.Context, c git.Commit) (string, error) {
	if t.Range == "" || len(c.Parents) == 0 || t.unmerged && c.ID == t.Commits[0].ID {
		return t.Base.Commit, nil
	}
	if t.named {
		if fork, err := t.history.MergeBase(ctx, t.Base.Commit, c.ID); err != nil || fork != c.ID {
			return t.Base.Commit, err
		}
	}
	return c.Parents[0], nil
}

// open returns the scope of work, which is the judged commit or the head of a pull request that was merged as it.
func (t *Target) open(ctx context.Context, judged, work git.Commit) (*scope, error) {
	s := &scope{history: t.history, commit: work}
	var err error
	s.base, err = t.baseOf(ctx, judged)
	if err == nil && s.base != "" {
		s.fork, err = t.forkOf(ctx, s.base, work)
		s.floor = s.fork
	}
	if err == nil && s.base != t.Base.Commit && !t.named {
		s.floor, err = t.forkOf(ctx, t.Base.Commit, work)
	}
	if err != nil {
		return nil, err
	}
	s.objects, err = t.history.Objects(ctx)
	if err != nil {
		return nil, err
	}
	s.tree, err = s.objects.Tree(work.Tree)
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// forkOf returns where c's history left base's. With none in common, every difference from base is c's work.
func (t *Target) forkOf(ctx context.Context, base string, c git.Commit) (string, error) {
	if len(c.Parents) > 0 && c.Parents[0] == base {
		return base, nil
	}
	fork, err := t.history.MergeBase(ctx, base, c.ID)
	if err != nil || fork != "" {
		return fork, err
	}
	shallow, err := t.history.Shallow(ctx)
	if err == nil && shallow {
		err = fmt.Errorf("this clone is too shallow to show where commit %.12s left %s; "+
			"run `git fetch --unshallow`, or check out with fetch-depth: 0", c.ID, t.Base.Ref)
	}
	return base, err
}

func (s *scope) close() { s.objects.Close() }

// treeOf returns the tree that a record names, by its own id or a commit's, and whether the clone has it.
func (s *scope) treeOf(id record.Text) (tree git.Tree, found bool, err error) {
	if !record.IsObjectID(id.Or("")) {
		return tree, false, nil
	}
	tree, err = s.objects.Tree(id.String())
	if errors.Is(err, git.ErrNoObject) {
		return tree, false, nil
	}
	return tree, err == nil, err
}

// leadsTo reports whether the clone shows that a commit that a record names is tip, or an ancestor of it.
func (s *scope) leadsTo(ctx context.Context, commit record.Text, tip string) (bool, error) {
	tree, found, err := s.treeOf(commit)
	if !found || tip == "" || tree.ID == commit.String() {
		return false, err
	}
	fork, err := s.history.MergeBase(ctx, commit.String(), tip)
	return record.Is(commit, fork), err
}

// since returns a commit's tree, and what the scope's commit changes in it. The id "" gives the empty tree.
func (s *scope) since(id string) (git.Tree, []git.Change, error) {
	from, err := s.objects.Tree(id)
	if err != nil {
		return from, nil, err
	}
	changes, err := from.Diff(s.tree)
	return from, changes, err
}

// same reports whether two trees agree at a path.
func same(a, b git.Tree, path string) (bool, error) {
	inA, errA := a.Entry(path)
	inB, errB := b.Entry(path)
	return inA == inB, cmp.Or(errA, errB)
}
