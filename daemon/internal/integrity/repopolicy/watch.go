// Package repopolicy checks the policy files in a job's tree. Git is their
// registry: together they must be those of the policy ref, or of its merge base
// with the job's commit. A [Review] says which commits those are, since an agent can move refs.
package repopolicy

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/git"
)

// Options says what to watch. Paths are absolute and have no links in them.
type Options struct {
	Repo *git.Repo // nil without git
	Top  string    // the job's tree
	// Review says which commits vouch for policy files, at each check.
	Review *Review
	// Patterns match the files that git vouches for. They may be nil.
	Patterns *Patterns
	// GuardOnly says that no agent runs. The files that only the defaults match then
	// steer nothing, so they needn't be the reviewed ones, as long as they stay as they are.
	GuardOnly bool
	// Open are the files that the job may change, from [Locate].
	Open []string
	// Reserved lists the files, anywhere, of a kind that a job may not create. It may be nil.
	Reserved func(context.Context) ([]string, error)
	// Registered reports the files that the host's registry vouches for.
	Registered func(path string) bool
	// Allowed is told of the allow rules that a personal settings file has gained since the last check. It may be nil.
	// Unless it reports that they stay, it has undone the change.
	Allowed func(path string, rules []string, found bool) (stay bool)
	// Skip lists folders that are not searched.
	Skip []string
	// Note is the private file that [Watch.Begin] writes for this tree.
	Note string
}

// A Watch follows one job's tree.
type Watch struct {
	review     *Review
	mergeBase  string // the review's commit at the last check
	repo       *git.Repo
	top        string
	patterns   *Patterns
	guardOnly  bool
	open       []string
	reserved   func(context.Context) ([]string, error)
	registered func(string) bool
	allowed    func(string, []string, bool) bool
	skip       []string
	baselines  []*baseline
	before     map[string]bool // what the first check found; nil until then
	originals  map[string]original
	// excused are the differences that a job with no agent began with.
	excused map[string]fileState
	note    string
	// ownsNote is set while the note is one that this watch wrote.
	ownsNote bool
	turn     *turn // nil outside a session
	// troubled is set once a check has failed or found a problem.
	troubled bool
	folders  fspath.FolderCache[child]
}

// A Problem is a policy file that is not as it should be.
type Problem struct {
	Path string // from the top of the tree
	What string
	// New is set for a path that appeared since the first check, and that nothing vouches for.
	New bool
	// Found is set for a file that was taken as the job found it, which [Watch.PutBack] can restore.
	Found bool
	// Unsettled is set for a file that differs from [Options.Note].
	Unsettled bool
}

// A Report is the result of a check.
type Report struct {
	// Files holds each policy file's SHA-256, in hex, by its absolute path.
	Files    map[string]string
	Problems []Problem
	// Excused are the differences from the reviewed commit that [Options.GuardOnly] lets pass, or that a turn began with.
	Excused []Problem
	// Edits are the open files that differ from the reviewed commit, and TurnEdits those that differ from the turn's start.
	// Their paths are from the top.
	Edits, TurnEdits []string
}

// New returns a watch. Its first check must come before the agent starts.
func New(o Options) *Watch {
	return &Watch{
		review: o.Review, repo: o.Repo, top: o.Top, patterns: o.Patterns, guardOnly: o.GuardOnly, reserved: o.Reserved,
		open: o.Open, registered: o.Registered, skip: o.Skip, note: o.Note, allowed: o.Allowed,
		originals: map[string]original{}, excused: map[string]fileState{},
	}
}

// Check compares the tree with the reviewed commits. The first call must come
// before the job: later ones tell by it which paths are new.
func (w *Watch) Check(ctx context.Context) (Report, error) {
	first := w.before == nil
	report, err := w.check(ctx, first)
	if first && err == nil {
		var unsettled []Problem
		unsettled, err = w.sinceUnsettled()
		report.Problems = append(report.Problems, unsettled...)
	}
	w.troubled = w.troubled || err != nil || len(report.Problems) > 0
	if w.turn != nil {
		w.turn.unsettled = err != nil || w.leavesUnsettled(report.Problems)
	}
	return report, err
}

func (w *Watch) check(ctx context.Context, first bool) (Report, error) {
	var reading errgroup.Group
	reading.Go(func() error {
		if err := w.followReview(ctx); err != nil {
			return err
		}
		return w.followSubmodules(ctx)
	})
	reviewed, reserved, err := w.find(ctx)
	if err := cmp.Or(reading.Wait(), err); err != nil {
		// Closing a folder to the search must not let a job keep its changes.
		return Report{Problems: w.changedOriginals(cmp.Or(w.current(), &baseline{}))}, err
	}
	if first {
		w.before = map[string]bool{}
		for _, path := range slices.Concat(slices.Collect(maps.Keys(reviewed)), slices.Collect(maps.Keys(reserved))) {
			w.before[path] = true
		}
	}
	if err := w.dropOutput(ctx, reviewed); err != nil {
		return Report{Problems: w.changedOriginals(w.current())}, err
	}
	report, have := Report{Files: map[string]string{}}, map[string]fileState{}
	for path := range reviewed {
		abs := filepath.Join(w.top, path)
		have[path], err = w.stateOf(abs)
		if err != nil {
			_, found := w.originals[path]
			p := Problem{Path: path, What: "can't be read: " + err.Error(), New: w.isNew(path, reviewed), Found: found}
			report.Problems = append(report.Problems, p)
			delete(have, path)
		} else if sum := w.content(abs, have[path]); sum != "" {
			report.Files[abs] = sum
		}
	}
	if first {
		closed := maps.Clone(have)
		maps.DeleteFunc(closed, func(path string, _ fileState) bool { return w.isOpen(path) || w.cameIntoGit(ctx, path) })
		if err := w.takeAsFound(ctx, closed); err != nil {
			return report, err
		}
	}
	if first && w.turn != nil {
		w.turn.found = have
	}
	report.TurnEdits = w.turnEdits(have)
	if !first {
		w.followPreferences(ctx, have)
	}
	differences := w.nearest(ctx, have)
	if first && w.guardOnly {
		if err := w.excuse(ctx, differences, have); err != nil {
			return report, err
		}
	}
	named := map[string]bool{}
	for _, p := range report.Problems {
		named[p.Path] = true
	}
	for _, p := range differences {
		p.New = w.isNew(p.Path, reviewed)
		if w.isOpen(p.Path) {
			report.Edits = append(report.Edits, p.Path)
			p.What = w.judgeEdit(ctx, p.Path, have)
		}
		was, excused := w.excused[p.Path]
		switch {
		case p.What == "":
		case excused && was == have[p.Path], w.asTurnFound(p, have):
			report.Excused = append(report.Excused, p)
		default:
			report.add(p, named)
		}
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
	if w.patterns != nil {
		reviewed, err = (&search{view: disk{}, patterns: w.patterns, top: w.top, skip: w.skip, cache: &w.folders}).run(ctx)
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
	counted := func(problems []Problem) (n int) {
		for _, p := range problems {
			if !w.isOpen(p.Path) && !w.asTurnFound(p, have) {
				n++
			}
		}
		return n
	}
	for i, b := range w.baselines {
		problems := w.compare(ctx, b, have)
		if i == 0 || cmp.Or(counted(problems)-counted(fewest), len(problems)-len(fewest)) < 0 {
			fewest = problems
		}
		if len(fewest) == 0 {
			return nil
		}
	}
	// Whichever baseline is nearest, what the job changed of the files that it found is put back.
	if b := w.current(); b != nil {
		return append(w.changedOriginals(b), slices.DeleteFunc(fewest, func(p Problem) bool { return p.Found })...)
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
