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

// inherited returns the newest commits in the history of heads that are not the job's: they were in
// the repository before it, or lead to upstream, commits that the job is known to have fetched.
// Those that the work tree already had are left out, so each came in by a rebase, a merge or a switch of branch.
func (r *Repo) inherited(ctx context.Context, upstream []string, heads ...string) ([]string, error) {
	had := slices.DeleteFunc([]string{r.Base, r.Merging}, func(id string) bool { return id == "" })
	isNothingNew := func(id string) bool { return id == "" || slices.Contains(had, id) }
	heads = slices.DeleteFunc(heads, isNothingNew)
	if r.Base == "" || len(heads) == 0 {
		return nil, nil
	}
	s, err := r.store()
	if err != nil {
		return nil, err
	}
	defer s.remove()
	known := slices.DeleteFunc(slices.Concat(r.Refs.ids(), had, upstream), func(id string) bool { return id == "" })
	listed, err := s.commits(ctx, append(excluding(known...), heads...), "rev-list", "--boundary")
	if err != nil {
		return nil, err
	}
	edges := slices.DeleteFunc(heads, func(id string) bool { return slices.Contains(listed, id) })
	for _, id := range listed {
		if id, isEdge := strings.CutPrefix(id, "-"); isEdge && !isNothingNew(id) {
			edges = append(edges, id)
		}
	}
	if len(edges) == 0 {
		return nil, nil
	}
	out, err := s.text(ctx, slices.Concat([]string{"merge-base", "--independent"}, had, edges)...)
	if err != nil {
		return nil, err
	}
	edges = slices.DeleteFunc(strings.Fields(out), isNothingNew)
	for _, id := range edges {
		if err := r.requireAncestor(ctx, s.program, id, known...); err != nil {
			return nil, err
		}
	}
	return edges, nil
}
