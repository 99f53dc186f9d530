// Package repopolicy checks the policy files in a job's tree. Git is their
// registry: together they must be those of the policy ref, or of its merge base
// with the job's commit. A [Review] says which commits those are, since an agent can move refs.
package repopolicy

import (
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/integrity/pattern"
)

// Options says what to watch. Paths are absolute and have no links in them.
type Options struct {
	Repo *git.Repo // nil without git
	Top  string    // the job's tree
	// Review says which commits vouch for policy files, at each check.
	Review *Review
	// Reviewed matches the files that git vouches for. It may be nil.
	Reviewed *pattern.Set
	// Reserved lists the files, anywhere, of a kind that a job may not create. It may be nil.
	Reserved func(context.Context) ([]string, error)
	// Registered reports the files that the host's registry vouches for.
	Registered func(path string) bool
	// Skip lists folders that are not searched.
	Skip []string
}

// A Watch follows one job's tree.
type Watch struct {
	review     *Review
	mergeBase  string // the review's commit at the last check
	repo       *git.Repo
	top        string
	reviewed   *pattern.Set
	reserved   func(context.Context) ([]string, error)
	registered func(string) bool
	skip       []string
	baselines  []*baseline
	before     map[string]bool // what the first check found; nil until then
}

// A Problem is a policy file that is not as it should be.
type Problem struct {
	Path string // from the top of the tree
	What string
	// New is set for a path that appeared since the first check, and that nothing vouches for.
	New bool
}

// A Report is the result of a check.
type Report struct {
	// Files holds each policy file's SHA-256, in hex, by its absolute path.
	Files    map[string]string
	Problems []Problem
}

// New returns a watch. Its first check must come before the agent starts.
func New(o Options) *Watch {
	return &Watch{
		review: o.Review, repo: o.Repo, top: o.Top, reviewed: o.Reviewed, reserved: o.Reserved, registered: o.Registered, skip: o.Skip,
	}
}

// Check compares the tree with the reviewed commits. The first call must come
// before the job: later ones tell by it which paths are new.
func (w *Watch) Check(ctx context.Context) (Report, error) {
	if err := w.followReview(ctx); err != nil {
		return Report{}, err
	}
	if err := w.followSubmodules(ctx); err != nil {
		return Report{}, err
	}
	reviewed, reserved, err := w.find(ctx)
	if err != nil {
		return Report{}, err
	}
	if w.before == nil {
		w.before = map[string]bool{}
		for _, path := range slices.Concat(slices.Collect(maps.Keys(reviewed)), slices.Collect(maps.Keys(reserved))) {
			w.before[path] = true
		}
	}
	report, have := Report{Files: map[string]string{}}, map[string]fileState{}
	for path := range reviewed {
		abs := filepath.Join(w.top, path)
		have[path], err = w.stateOf(abs)
		if err != nil {
			report.Problems = append(report.Problems, Problem{Path: path, What: "can't be read: " + err.Error(), New: w.isNew(path, reviewed)})
			delete(have, path)
		} else if sum := w.content(abs, have[path]); sum != "" {
			report.Files[abs] = sum
		}
	}
	named := map[string]bool{}
	for _, p := range report.Problems {
		named[p.Path] = true
	}
	for _, p := range w.nearest(ctx, have) {
		p.New = w.isNew(p.Path, reviewed)
		report.add(p, named)
	}
	for _, path := range slices.Sorted(maps.Keys(reserved)) {
		if w.before[path] || w.isRegistered(path) || w.isReviewed(path) {
			continue
		}
		report.add(Problem{Path: path, What: "is new, and matches the registry's patterns", New: reserved[path].named}, named)
	}
	return report, nil
}

func (r *Report) add(p Problem, named map[string]bool) {
	if !named[p.Path] {
		named[p.Path] = true
		r.Problems = append(r.Problems, p)
	}
}

func (w *Watch) find(ctx context.Context) (reviewed, reserved map[string]finding, err error) {
	if w.reviewed != nil {
		reviewed, err = find(ctx, disk{}, w.reviewed, w.top, w.skip)
	}
	if w.reserved == nil || err != nil {
		return reviewed, nil, err
	}
	paths, err := w.reserved(ctx)
	return reviewed, inTree(w.top, paths), err
}

// nearest compares with each baseline, and returns the shortest list of
// differences. A mix of two is refused: nobody reviewed that combination.
func (w *Watch) nearest(ctx context.Context, have map[string]fileState) (fewest []Problem) {
	for i, b := range w.baselines {
		if problems := w.compare(ctx, b, have); i == 0 || len(problems) < len(fewest) {
			fewest = problems
		}
		if len(fewest) == 0 {
			break
		}
	}
	return fewest
}

// content returns the digest of what an agent reads at a path: for a link to a file, that file's.
func (w *Watch) content(path string, s fileState) string {
	if s.mode != git.ModeLink {
		return s.sha256
	}
	if route, err := fspath.Follow(path, fspath.OnDisk); err == nil {
		if target, err := w.stateOf(route.End); err == nil && target.mode != "" {
			return target.sha256
		}
	}
	return s.sha256
}

// isNew leaves out what a link merely leads to, which may be any file of the user's.
func (w *Watch) isNew(path string, found map[string]finding) bool {
	return found[path].named && !w.before[path] && !w.isReviewed(path)
}

func (w *Watch) isReviewed(path string) bool {
	return slices.ContainsFunc(w.baselines, func(b *baseline) bool {
		_, ok := b.policy[path]
		return ok
	})
}

func (w *Watch) isRegistered(path string) bool {
	return w.registered != nil && w.registered(filepath.Join(w.top, path))
}
