package mergegate

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/shared/record"
)

const (
	maxLineage = 500 // commits, and as many trees, that are followed back
	// withoutBase is how many commits are taken as the work when no base says where it starts.
	withoutBase = 20
)

// A lineage is how a commit's files came to be: the commits since the work began, and the jobs that ended on the way.
type lineage struct {
	*scope
	// start is the tree before the work, and changes all that the work does to it.
	start   git.Tree
	changes []git.Change
	// jobs ended on the commit's tree or an earlier one. They are as listed, not verified.
	jobs []*record.Record
	// refused are the repository's other refused jobs that may have written one of the files.
	refused []*record.Record
	// edits has each file's known steps, by path.
	edits map[string][]*edit
	// cut is set when there were too many commits or trees to follow. A file that the work changes may then hold any job's edit of it.
	cut bool
}

// An edit turns one version of a file into another. The blob id "" is no file.
type edit struct {
	before, after string
	patch         string
	// unreviewed is set if a job made it, and found the file changed already.
	unreviewed bool
	// step is what git can compute the patch from, until that is done.
	step *step
}

// A step is the difference between two trees, with an edit for each change.
type step struct {
	from, to git.Tree
	changes  []git.Change
	edits    []*edit
}

// trace follows the scope's work back to its start. pass is the record that would attest it, or nil.
func (g Gate) trace(ctx context.Context, s *scope, pass *record.Record) (*lineage, error) {
	start, commits, err := s.work(ctx, pass)
	if err != nil {
		return nil, err
	}
	l := &lineage{scope: s, edits: map[string][]*edit{}, cut: len(commits) > maxLineage}
	l.start, l.changes, err = s.since(start)
	if err == nil {
		err = l.addStep(start, s.commit.ID)
	}
	trees := []string{s.commit.Tree}
	for _, c := range commits[:min(len(commits), maxLineage)] {
		if err == nil && len(commits) > 1 && len(c.Parents) > 0 {
			err = l.addStep(c.Parents[0], c.ID)
		}
		if !slices.Contains(trees, c.Tree) {
			trees = append(trees, c.Tree)
		}
	}
	if err != nil {
		return nil, err
	}
	return l, g.findJobs(ctx, l, start, trees)
}

// work returns the commit before the scope's work, or "" for none, and the first parents since, newest first.
func (s *scope) work(ctx context.Context, pass *record.Record) (start string, commits []git.Commit, err error) {
	if s.pulled != nil {
		return s.fork, s.pulled, nil
	}
	switch s.fork {
	case "":
		commits, err = s.history.FirstParents(ctx, withoutBase+1, s.commit.ID)
		if len(commits) > withoutBase {
			return commits[withoutBase].ID, commits[:withoutBase], err
		}
		return "", commits, err
	case s.commit.ID: // it is on the base already, and what it brought there is still its work
		if len(s.commit.Parents) == 0 {
			return "", []git.Commit{s.commit}, nil
		}
		start = s.commit.Parents[0]
		if pass != nil {
			if earlier, err := s.leadsTo(ctx, pass.Subject.ReviewedCommit, start); err != nil {
				return "", nil, err
			} else if earlier {
				start = pass.Subject.ReviewedCommit.String()
			}
		}
	default:
		start = s.fork
	}
	commits, err = s.history.FirstParents(ctx, maxLineage+1, s.commit.ID, "^"+start)
	return start, commits, err
}

// beganOn reports whether a job began on a clean checkout of start, or of a commit before it.
func (l *lineage) beganOn(ctx context.Context, r *record.Record, start string) (bool, error) {
	tree, found, err := l.treeOf(r.Subject.BaseCommit)
	if !found || !record.Is(r.Subject.BaseTree, tree.ID) {
		return false, err
	}
	return l.leadsTo(ctx, r.Subject.BaseCommit, start)
}

func (l *lineage) addStep(from, to string) error {
	before, beforeErr := l.objects.Tree(from)
	after, afterErr := l.objects.Tree(to)
	if err := cmp.Or(beforeErr, afterErr); err != nil {
		return err
	}
	changes, err := before.Diff(after)
	st := &step{from: before, to: after, changes: changes}
	for _, c := range changes {
		e := &edit{before: c.Old.ID, after: c.New.ID, step: st}
		st.edits, l.edits[c.Path] = append(st.edits, e), append(l.edits[c.Path], e)
	}
	return err
}

// findPatches gives a file's edits their patches. Few files are ever asked about, and each step costs a diff.
func (l *lineage) findPatches(ctx context.Context, path string) error {
	for _, e := range l.edits[path] {
		st := e.step
		if st == nil {
			continue
		}
		patches, err := l.history.Patches(ctx, st.from, st.to, st.changes)
		if err != nil {
			return fmt.Errorf("can't compare commit %.12s with refused work: %w", l.commit.ID, err)
		}
		for i, sibling := range st.edits {
			sibling.patch, sibling.step = patches[i].Digest, nil
		}
	}
	return nil
}

// survivors returns the files in which the commit still holds a job's work, or what was built on it.
func (l *lineage) survivors(ctx context.Context, r *record.Record) (paths []string, err error) {
	changes, whole, err := l.workOf(r)
	if err != nil {
		return nil, err
	}
	for _, c := range changes {
		path, err := l.holder(ctx, c)
		if err != nil {
			return nil, err
		}
		if path != "" {
			paths = append(paths, path)
		}
	}
	descends := slices.ContainsFunc(l.jobs, func(j *record.Record) bool { return j.JobID == r.JobID })
	if whole || len(paths) > 0 || !descends || record.Is(r.Subject.BaseTree, l.tree.ID) {
		return paths, nil
	}
	// The commit was built on that tree, and nothing shows that the work was taken out again.
	touched, count := r.Subject.FilesTouched.Or(nil), r.Subject.FilesTouchedCount
	if rejectedEarlier(r) {
		touched, count = r.Subject.EarlierFiles.Or(nil), r.Subject.EarlierFilesCount
	}
	named := len(touched) > 0 && record.Is(count, int64(len(touched)))
	for _, c := range l.changes {
		if !named || slices.ContainsFunc(touched, func(path string) bool { return record.UnquotePath(path) == c.Path }) {
			paths = append(paths, c.Path)
		}
	}
	return paths, nil
}

// rejectedEarlier reports whether a critic rejected what was uncommitted before the job, having nothing else to see.
func rejectedEarlier(r *record.Record) bool {
	return r.Rejected() && r.WroteNothing() && r.Subject.EarlierFilesCount.Or(0) > 0
}

// workOf returns a job's changes, from git where the record lacks some, and whether those are all.
func (l *lineage) workOf(r *record.Record) (changes []record.Change, whole bool, err error) {
	s := r.Subject
	changes, listed := s.Changes.Get()
	ofEarlier := rejectedEarlier(r)
	if !ofEarlier && (r.WroteNothing() || listed && record.Is(s.FilesTouchedCount, int64(len(changes)))) {
		return changes, true, nil
	}
	began := cmp.Or(s.BaseTree, s.BaseCommit)
	if ofEarlier {
		began = s.BaseCommit
	}
	from, hasFrom, fromErr := l.treeOf(began)
	to, hasTo, toErr := l.treeOf(s.HeadTree)
	if !hasFrom || !hasTo {
		return changes, false, cmp.Or(fromErr, toErr)
	}
	diff, err := from.Diff(to)
	changes = slices.Clone(changes)
	for _, c := range diff {
		if !slices.ContainsFunc(s.Changes.Or(nil), func(have record.Change) bool { return have.Path == c.Path }) {
			changes = append(changes, record.Change{Path: c.Path, OldBlob: record.Known(c.Old.ID), Blob: record.Known(c.New.ID)})
		}
	}
	return changes, true, err
}

// holder returns the file that holds a change or descends from it, or "".
func (l *lineage) holder(ctx context.Context, c record.Change) (string, error) {
	path := record.UnquotePath(c.Path)
	i, differs := slices.BinarySearchFunc(l.changes, path, func(c git.Change, path string) int { return cmp.Compare(c.Path, path) })
	var now git.Change
	if differs {
		now = l.changes[i]
	}
	// With no tree before the work, a deletion shows only in the steps.
	if differs || l.start.ID == "" {
		if err := l.findPatches(ctx, path); err != nil {
			return "", err
		}
		if l.cut && differs || descends(l.edits[path], now.Old.ID, now.New.ID, c) {
			return path, nil
		}
	}
	// It may have been moved. A file to which the job added nothing could be anybody's.
	if c.Blob.IsKnown() && !record.Is(c.Added, 0) {
		for _, other := range l.changes {
			if other.Path != path && other.Old.ID != other.New.ID && record.Is(c.Blob, other.New.ID) {
				return other.Path, nil
			}
		}
	}
	return "", nil
}

// descends reports whether edits lead from a change to a file's version now, without passing
// through the version before the change or the one before the work, either of which undoes it.
func descends(edits []*edit, first, now string, c record.Change) bool {
	before, after := c.OldBlob.Or(""), c.Blob.Or("")
	seen := map[string]bool{}
	var from func(version string, later []string) bool
	from = func(version string, later []string) bool {
		if seen[version] || version == before && before != after {
			return false
		}
		seen[version] = true
		for _, e := range edits {
			if e.after != version || slices.Contains(later, e.before) {
				continue
			}
			if version == after && before != after || record.Is(c.Patch, e.patch) {
				return true
			}
			if e.before != first && from(e.before, append(later, version)) {
				return true
			}
		}
		return false
	}
	return from(now, nil)
}
