package job

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/daemon/internal/suite"
	"github.com/countersign/countersign/shared/record"
)

// A suiteCheck is what a job's tree does to the reviewed suite.
type suiteCheck struct {
	// made is unset when there is no reviewed commit to compare with.
	made  bool
	files []string
	// tree is the job's with the reviewed suite put back. It is "" if err says why there is none.
	tree string
	err  error
}

func (j *Job) compareSuite(ctx context.Context, reviewed, head git.Tree, changes []git.Change) suiteCheck {
	if j.review.Commit == "" {
		return suiteCheck{}
	}
	j.reviewedTree = reviewed.ID
	guard := suite.Guard{Command: j.spec.Guard, Dir: j.guardDir, Patterns: j.project.Suite}
	difference, err := suite.Compare(reviewed, head, git.Paths(changes), guard)
	check := suiteCheck{made: true, files: difference.Files, err: err}
	if err == nil {
		check.tree, check.err = j.putBack(ctx, head, changes, difference)
	}
	return check
}

// putBack writes the tree that has the reviewed suite over the job's other files.
func (j *Job) putBack(ctx context.Context, head git.Tree, changes []git.Change, d suite.Difference) (string, error) {
	entries := map[string]git.Entry{}
	for _, c := range changes {
		// The project file has had its effect by now, so a new one is no reason to run the guard twice.
		if _, inSuite := slices.BinarySearch(d.Files, c.Path); !inSuite || c.Path == state.ProjectFile {
			continue
		}
		entry := c.Old
		if content, merged := d.Merged[c.Path]; merged {
			id, err := j.repo.WriteFile(ctx, content)
			if err != nil {
				return "", err
			}
			entry = git.Entry{Mode: cmp.Or(c.New.Mode, c.Old.Mode), ID: id}
		}
		if entry != c.New {
			entries[c.Path] = entry
		}
	}
	if len(entries) == 0 {
		return head.ID, nil
	}
	tree, err := j.repo.WriteTree(ctx, head, entries)
	return tree.ID, err
}

// checkSuite follows a pass. If the tree changes the suite, the guard runs again with the reviewed one.
func (j *Job) checkSuite(ctx context.Context, w *work) {
	if w == nil || !w.suite.made {
		return
	}
	v := &j.record.Verification
	if w.suite.files != nil {
		v.SuiteFiles = record.Known(w.suite.files)
	}
	// Until the second run has passed, and so if it can't be made.
	v.Suite = record.Known(record.SuiteChanged)
	switch {
	case w.suite.err != nil:
		j.spec.Notef("can't put the reviewed tests back, so they count as changed: %v", w.suite.err)
	case len(w.suite.files) == 0:
		v.Suite = record.Known(record.SuiteUnchanged)
	case w.suite.tree == w.Tree: // the run that passed was that run
		v.Suite = record.Known(record.SuiteHeld)
	default:
		j.runReviewedSuite(ctx, w)
	}
}

func (j *Job) runReviewedSuite(ctx context.Context, w *work) {
	v := &j.record.Verification
	j.begin(record.PhaseSuite)
	outcome, digest := record.OutcomeError, ""
	if place, err := j.workspaceFor(ctx, w.Result, w.suite.tree); err != nil {
		j.spec.Notef("can't check out the reviewed tests, so they count as changed: %v", err)
	} else {
		j.spec.Notef("the tree changes %s of the suite, so the guard runs again with the reviewed ones; its output goes to %s",
			escape.Count(len(w.suite.files), "file"), j.outputPath())
		outcome, digest = j.runGuard(ctx, "guard with the reviewed suite", place, io.Discard)
		place.close()
	}
	if ctx.Err() != nil && outcome != record.OutcomePass && outcome != record.OutcomeFail {
		// Nothing is known of the suite, and a pass must not stand without that.
		v.FinalOutcome, v.Suite = record.Known(record.OutcomeInterrupted), record.Text{}
		if timedOut(ctx) {
			v.FinalOutcome = record.Known(record.OutcomeTimeout)
		}
	} else if outcome == record.OutcomePass {
		v.Suite = record.Known(record.SuiteHeld)
	}
	j.end(outcome, digest, "")
}
