package repopolicy

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/countersign/countersign/daemon/internal/git"
)

// A baseline is one reviewed state of the policy files.
type baseline struct {
	name, commit string
	git.Listing
	policy map[string]finding
	// rendered holds files as a checkout writes them, for those that git converts.
	rendered map[string]fileState
}

// followReview reads the policy ref and its merge base with the job's last commit.
// Once the job has moved on to a newer merge base, the older one vouches for nothing.
func (w *Watch) followReview(ctx context.Context) error {
	rv := w.review
	switch {
	case w.patterns == nil:
		return nil
	case w.repo == nil:
		w.baselines = []*baseline{{name: "git, which has no repository here"}}
		return nil
	case rv.Tip == "":
		w.baselines = []*baseline{{name: "git, which has no reviewed commit yet"}}
		return nil
	case w.mergeBase != rv.Commit:
		w.baselines = slices.DeleteFunc(w.baselines, func(b *baseline) bool { return b.commit != rv.Tip })
		w.mergeBase = rv.Commit
	}
	if err := w.addBaseline(ctx, rv.Ref, rv.Tip); err != nil {
		return err
	}
	return w.addBaseline(ctx, "the merge base with "+rv.Ref, rv.Commit)
}

// current returns the baseline of the job's reviewed commit, or nil if nothing is watched.
func (w *Watch) current() *baseline {
	for _, b := range w.baselines {
		if b.commit == w.review.Commit {
			return b
		}
	}
	return nil
}

func (b *baseline) has(path string) bool {
	_, ok := b.File(path)
	return ok
}

func (w *Watch) addBaseline(ctx context.Context, name, commit string) (err error) {
	if slices.ContainsFunc(w.baselines, func(b *baseline) bool { return b.commit == commit }) {
		return nil
	}
	b := &baseline{name: fmt.Sprintf("%s (%.12s)", name, commit), commit: commit, rendered: map[string]fileState{}}
	b.Listing, err = w.repo.List(ctx, commit)
	if err != nil {
		return err
	}
	w.baselines = append(w.baselines, b)
	return w.findPolicy(ctx, b)
}

func (w *Watch) findPolicy(ctx context.Context, b *baseline) (err error) {
	b.policy, err = (&search{view: w.newCheckout(ctx, b.Listing), patterns: w.patterns, top: w.top, skip: w.skip}).run(ctx)
	return err
}

// followSubmodules lets the reviewed commits vouch for submodules that the job has checked out.
func (w *Watch) followSubmodules(ctx context.Context) error {
	for _, b := range w.baselines {
		if b.commit != "" && w.repo.AddSubmodules(ctx, b.Listing) {
			if err := w.findPolicy(ctx, b); err != nil {
				return err
			}
		}
	}
	return nil
}

// compare lists the ways in which the work tree's policy files are not b's.
func (w *Watch) compare(ctx context.Context, b *baseline, have map[string]fileState) (problems []Problem) {
	problems = w.changedOriginals(b)
	var unrendered []string
	for path, got := range have {
		file, tracked := b.File(path)
		if _, done := b.rendered[path]; tracked && !done && w.differs(got, fileState{mode: file.Mode, id: file.ID}) != "" {
			unrendered = append(unrendered, path)
		}
	}
	renderErr := w.render(ctx, b, unrendered)
	for _, path := range slices.Sorted(maps.Keys(have)) {
		got, how := have[path], ""
		if _, kept := w.originals[path]; kept && !b.has(path) {
			continue // changedOriginals has judged it
		}
		if file, tracked := b.File(path); tracked {
			how = w.differs(got, fileState{mode: file.Mode, id: file.ID})
		} else if !w.isRegistered(path) && !w.isCopy(b, path, got) {
			how = "is not in"
		}
		if want, ok := b.rendered[path]; ok && how != "" {
			how = w.differs(got, want)
		} else if renderErr != nil && slices.Contains(unrendered, path) {
			how = fmt.Sprintf("can't be checked out (%v), and as stored %s", renderErr, how)
		}
		if how != "" {
			problems = append(problems, Problem{Path: path, What: how + " " + b.name})
		}
	}
	for _, path := range slices.Sorted(maps.Keys(b.policy)) {
		if _, found := have[path]; found || slices.ContainsFunc(problems, func(p Problem) bool { return p.Path == path }) {
			continue
		}
		// A link's target that is still there is no news: the link itself is reported.
		if kind, there := (disk{}).kind(filepath.Join(w.top, path)); there && !kind.IsDir() && !b.policy[path].named && len(problems) > 0 {
			continue
		} else if there || !w.repo.Omitted(path) {
			problems = append(problems, Problem{Path: path, What: "is missing, but is in " + b.name})
		}
	}
	return problems
}

// isCopy reports whether a file is the reviewed one, in another checkout that lies in the tree.
func (w *Watch) isCopy(b *baseline, path string, got fileState) bool {
	for dir := filepath.Dir(path); dir != "."; dir = filepath.Dir(dir) {
		if _, isCheckout := (disk{}).kind(filepath.Join(w.top, dir, ".git")); isCheckout {
			file, tracked := b.File(path[len(dir)+1:])
			return tracked && w.differs(got, fileState{mode: file.Mode, id: file.ID}) == ""
		}
	}
	return false
}

// render learns what an honest checkout makes of files, line endings and filters included.
func (w *Watch) render(ctx context.Context, b *baseline, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	dir, err := w.repo.Render(ctx, b.Listing, paths)
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	for _, path := range paths {
		want, err := w.stateOf(filepath.Join(dir, path))
		if err != nil {
			return err
		}
		b.rendered[path] = want
	}
	return nil
}
