package job

import (
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/shared/record"
)

// A work is a job's tree, and what was found out about it.
type work struct {
	*git.Result
	repo *git.Repo
	// objects is open while the work is compared and described, which fills in subject.
	objects        *git.Objects
	subject        *record.Subject
	reviewedCommit string
	head, reviewed git.Tree
	sinceReview    []git.Change
	// own are the job's own changes, and ownBase the tree without them.
	own     []git.Change
	ownBase string
	// criticBase is where the critic's diff starts: the last commit that the job began on or took in.
	criticBase string
	// elsewhere names the places of work that the tree lacks.
	elsewhere []string
	suite     suiteCheck
	// workspace, unless nil, waits for the guard's, which is being made already.
	workspace func() (workspace, error)
}

// snapshot takes the tree, that of an interrupted job too, and puts it in the record. Without git it returns nil.
// It calls compared when only the record's description of the work is left to make.
func (j *Job) snapshot(ctx context.Context, compared func(*work)) (*work, error) {
	if j.repo == nil {
		return nil, nil
	}
	ctx, cancel := withWindDown(ctx)
	defer cancel()
	var ignored []string
	var walk errgroup.Group
	if j.spec.Agent != nil {
		walk.Go(func() (err error) {
			ignored, err = j.repo.IgnoredTouched(ctx)
			return err
		})
	}
	defer func() { _ = walk.Wait() }()
	objects, err := j.repo.Objects(ctx)
	if err != nil {
		return nil, err
	}
	defer objects.Close()
	result, err := j.repo.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	for _, dir := range result.LeftOut {
		j.spec.Notef("%q is a git repository with no commit, so it is not in the job's tree", dir)
	}
	w := newWork(j.repo, objects, result, j.review.Commit, &j.record.Subject)
	if j.spec.Agent != nil {
		j.recordBranches(result.Branch)
	}
	if err := w.compare(ctx, arrivals{fetched: []string{j.review.Tip}, merging: j.review.Merging()}); err != nil {
		return nil, err
	}
	if err := j.findUntested(ctx, w); err != nil {
		return nil, err
	}
	w.suite = j.compareSuite(ctx, w.reviewed, w.head, w.sinceReview)
	compared(w)
	if err := w.describe(ctx); err != nil {
		j.spec.Notef("can't compare the job's files line by line, so the record only names them: %v", err)
	}
	if err := walk.Wait(); err != nil {
		return nil, err
	}
	if j.spec.Agent != nil {
		j.recordIgnored(ignored, result)
	}
	return w, nil
}

// findUntested puts in the record the places of work that the tree lacks.
func (j *Job) findUntested(ctx context.Context, w *work) error {
	elsewhere, err := j.repo.WorkElsewhere(ctx, w.objects, w.Result, j.review.Refs(), j.review.Tip)
	if err != nil {
		return err
	}
	own, earlier, err := j.repo.Unseen(ctx, w.Result)
	if err != nil {
		return err
	}
	if j.spec.Agent == nil {
		own, earlier = nil, slices.Concat(own, earlier)
	}
	if len(earlier) > 0 {
		j.spec.Notef("no commit here would hold the changes in %q, so the tested tree lacks them; commit a submodule's changes there, "+
			"and clear a file's assume-unchanged or skip-worktree mark", earlier[:min(len(earlier), 5)])
	}
	w.elsewhere = append(elsewhere, own...)
	if places := slices.Concat(w.elsewhere, earlier); len(places) > 0 {
		w.subject.UntestedWork = record.Known(places)
	}
	return nil
}

// recordIgnored leaves out the files that the job's tree accounts for, as after `git add -f`.
func (j *Job) recordIgnored(paths []string, result *git.Result) {
	changed := map[string]bool{}
	for _, c := range result.Changes {
		changed[c.Path] = true
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return changed[path] })
	subject := &j.record.Subject
	subject.IgnoredTouched, subject.IgnoredTouchedCount = record.Fact[[]string]{}, record.Known(int64(len(paths)))
	if len(paths) > 0 {
		subject.IgnoredTouched = record.Known(paths[:min(len(paths), record.MaxSideEffects)])
	}
}

func (j *Job) recordBranches(current string) {
	branches := j.repo.BranchesTouched(j.review.Refs(), current)
	subject := &j.record.Subject
	subject.BranchesTouched, subject.BranchesTouchedCount = record.Fact[[]record.Branch]{}, record.Known(int64(len(branches)))
	if len(branches) > 0 {
		subject.BranchesTouched = record.Known(branches)
	}
}

func newWork(r *git.Repo, objects *git.Objects, result *git.Result, reviewedCommit string, subject *record.Subject) *work {
	subject.HeadTree, subject.HeadCommit, subject.Ref = record.Known(result.Tree), record.Known(result.Commit), record.Known(result.Branch)
	subject.ReviewedCommit = record.Known(reviewedCommit)
	return &work{
		Result: result, repo: r, objects: objects, subject: subject, reviewedCommit: reviewedCommit, own: result.Changes, ownBase: r.BaseTree,
	}
}

// arrivals are the ways by which others' changes may have reached some work.
type arrivals struct {
	// fetched are commits that it is known to have fetched, and merging is that of a merge that it left unfinished.
	fetched []string
	merging string
	// committed is what it is known to have committed itself, and unstashed what it took out of the stash.
	committed []git.Change
	unstashed [][]git.Change
}

// compare names the work's own files, or all that changed if it fails.
func (w *work) compare(ctx context.Context, came arrivals) error {
	defer func() {
		w.subject.FilesTouched, w.subject.FilesTouchedCount = record.Known(git.Paths(w.own)), record.Known(int64(len(w.own)))
	}()
	if err := w.compareWithReviewed(); err != nil {
		return err
	}
	foreign, err := w.repo.Foreign(ctx, w.objects, w.Result, w.reviewedCommit, came.merging, came.fetched...)
	if err != nil {
		return err
	}
	return w.takeOut(ctx, append(withoutReturned(foreign, came.committed), came.unstashed...))
}

// withoutReturned leaves out the files that came back just as the work committed them, as when its pull request is merged and pulled.
func withoutReturned(foreign [][]git.Change, committed []git.Change) [][]git.Change {
	made, returned := map[git.Change]bool{}, map[string]bool{}
	for _, c := range committed {
		made[git.Change{Path: c.Path, New: c.New}] = true
	}
	for _, c := range slices.Concat(foreign...) {
		if made[git.Change{Path: c.Path, New: c.New}] {
			returned[c.Path] = true
		}
	}
	for i, set := range foreign {
		foreign[i] = slices.DeleteFunc(set, func(c git.Change) bool { return returned[c.Path] })
	}
	return foreign
}

func (w *work) compareWithReviewed() (err error) {
	var headErr, reviewedErr error
	w.head, headErr = w.objects.Tree(w.Tree)
	w.reviewed, reviewedErr = w.objects.Tree(w.reviewedCommit)
	if err := errors.Join(headErr, reviewedErr); err != nil {
		return err
	}
	w.sinceReview, err = w.reviewed.Diff(w.head)
	return err
}

// takeOut takes out of the work's changes those that a rebase, a merge, a switch of branch or a stash brought in.
func (w *work) takeOut(ctx context.Context, foreign [][]git.Change) error {
	if len(foreign) == 0 {
		base, err := w.objects.Tree(w.repo.Base)
		w.criticBase = base.ID
		return err
	}
	own, err := w.repo.OwnChanges(ctx, w.objects, w.Result, foreign)
	if err != nil {
		return err
	}
	before := map[string]git.Entry{}
	for _, c := range own {
		before[c.Path] = c.Old
	}
	base, err := w.repo.WriteTree(ctx, w.head, before)
	if err == nil {
		w.own, w.ownBase, w.criticBase = own, base.ID, base.ID
	}
	return err
}

// describe gives the record the job's changes, what was there before them, and the digest of both together.
func (w *work) describe(ctx context.Context) error {
	subject := w.subject
	base, err := w.objects.Tree(w.ownBase)
	if err != nil {
		return err
	}
	earlier, err := w.reviewed.Diff(base)
	if err != nil {
		return err
	}
	if len(earlier) > 0 {
		subject.EarlierFiles, subject.EarlierFilesCount = record.Known(git.Paths(earlier)), record.Known(int64(len(earlier)))
	}
	patches, err := w.repo.Patches(ctx, base, w.head, w.own)
	if err != nil {
		return err
	}
	changes := make([]record.Change, len(w.own))
	for i, c := range w.own {
		changes[i] = recorded(c, patches[i])
	}
	subject.Changes = record.Known(changes)
	if w.reviewedCommit == "" {
		return nil
	}
	if len(earlier) > 0 {
		patches, err = w.repo.Patches(ctx, w.reviewed, w.head, w.sinceReview)
	}
	if err == nil {
		subject.Patch = record.Known(git.PatchDigest(patches))
	}
	return err
}

func recorded(c git.Change, p git.FilePatch) record.Change {
	change := record.Change{
		Path: c.Path, Status: record.StatusModified, OldBlob: record.Known(c.Old.ID), Blob: record.Known(c.New.ID), Patch: record.Known(p.Digest),
	}
	if c.Old.ID == "" {
		change.Status = record.StatusAdded
	} else if c.New.ID == "" {
		change.Status = record.StatusDeleted
	}
	if p.Text {
		change.Added, change.Deleted = record.Known(p.Added), record.Known(p.Deleted)
	}
	return change
}

// worthTesting tells the user what the tree lacks. A pass on a tree with none
// of the job's work in it would be taken for a pass of that work.
func (j *Job) worthTesting(w *work) bool {
	if w == nil || j.spec.Agent == nil {
		return true
	}
	wrote := slices.ContainsFunc(w.own, func(c git.Change) bool { return !c.New.IsSubmodule() || !j.repo.IsWorktree(c.Path) })
	places := strings.Join(w.elsewhere[:min(len(w.elsewhere), 5)], ", ")
	switch {
	case places != "" && !wrote:
		j.spec.Notef("the guard did not run, because the agent's work is not in this work tree but in %s; "+
			"have it work in the folder where it starts, or run `countersign test` where the work is", places)
		return false
	case places != "":
		j.spec.Notef("the agent also left work in %s, which the guard doesn't see", places)
	case len(w.own) == 0:
		j.spec.Notef("the agent changed no file of the tree")
	}
	return true
}
