package git

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
)

// commits runs a command that reads revisions from stdin, and returns the words that it prints.
func (g program) commits(ctx context.Context, revs []string, args ...string) ([]string, error) {
	var out strings.Builder
	err := g.stream(ctx, strings.NewReader(strings.Join(revs, "\n")+"\n"), &out, append(args, "--ignore-missing", "--stdin")...)
	return strings.Fields(out.String()), err
}

func excluding(ids ...string) (revs []string) {
	for _, id := range ids {
		if id != "" {
			revs = append(revs, "^"+id)
		}
	}
	return revs
}

// store returns a git that sees the repository's objects and none of its refs or settings.
func (r *Repo) store() (stage, error) { return r.reader(Files{"": {store: r.commonDir}}) }

// MergeBase returns the best common ancestor of a trusted commit and another, or "" if there is none.
func (r *Repo) MergeBase(ctx context.Context, trusted, other string) (string, error) {
	if trusted == other {
		return trusted, nil
	}
	s, err := r.store()
	if err != nil {
		return "", err
	}
	defer s.remove()
	base, err := s.lookup(ctx, "merge-base", trusted, other)
	if err != nil || base == "" {
		return "", err
	}
	return base, r.requireAncestor(ctx, s.program, base, trusted)
}

// requireAncestor checks each commit between an ancestor and some tips, since a forged one can name any parent.
func (r *Repo) requireAncestor(ctx context.Context, g program, ancestor string, tips ...string) error {
	if slices.Contains(tips, ancestor) {
		return nil
	}
	between, err := g.commits(ctx, append(excluding(ancestor), tips...), "rev-list", "--ancestry-path")
	if err != nil {
		return err
	}
	if len(between) == 0 {
		return fmt.Errorf("commit %s is not in the history that git says it is in; run `git fsck`", ancestor)
	}
	return r.readObjects(ctx, g, between, io.Discard)
}

// inherited returns the newest commits in head's history that are not the job's: they were in
// the repository before it, or lead to upstream, a commit that the job is known to have fetched.
// Those that Base already had are left out, so each came in by a rebase, a merge or a switch of branch.
func (r *Repo) inherited(ctx context.Context, head, upstream string) ([]string, error) {
	if head == "" || r.Base == "" || head == r.Base {
		return nil, nil
	}
	s, err := r.store()
	if err != nil {
		return nil, err
	}
	defer s.remove()
	known := slices.DeleteFunc(append(r.Refs.ids(), r.Base, upstream), func(id string) bool { return id == "" })
	listed, err := s.commits(ctx, append(excluding(known...), head), "rev-list", "--boundary")
	if err != nil {
		return nil, err
	}
	var edges []string
	for _, id := range listed {
		if id, isEdge := strings.CutPrefix(id, "-"); isEdge && id != r.Base {
			edges = append(edges, id)
		}
	}
	if len(listed) == 0 {
		edges = []string{head}
	}
	if len(edges) == 0 {
		return nil, nil
	}
	out, err := s.text(ctx, append([]string{"merge-base", "--independent", r.Base}, edges...)...)
	if err != nil {
		return nil, err
	}
	edges = slices.DeleteFunc(strings.Fields(out), func(id string) bool { return id == r.Base })
	for _, id := range edges {
		if err := r.requireAncestor(ctx, s.program, id, known...); err != nil {
			return nil, err
		}
	}
	return edges, nil
}
