package mergegate

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/countersign/countersign/daemon/internal/suite"
	"github.com/countersign/countersign/shared/record"
)

// suiteFlag is what cures a problem of the suite without an approval, or "".
func (t Terms) suiteFlag() string {
	if t.AllowSuiteChange {
		return "--allow-suite-change"
	}
	return ""
}

// weighSuite holds back work that the reviewed tests are not known to pass, and changes to the suite that no pass has seen.
func (p *pullCheck) weighSuite(ctx context.Context) error {
	// One is enough, since the same approval cures all.
	run, why, err := p.changedSuite(ctx)
	if err != nil {
		return err
	}
	if run != nil {
		cure := needsApproval
		if !record.Is(run.record.Verification.Suite, record.SuiteChanged) {
			cure = "fetch the base and run `countersign test`, or " + cure
		}
		id := run.record.JobID
		p.raise(run.at, Problem{Code: record.ProblemSuiteChanged, Job: id, Detail: "job " + id + ": " + why, Cure: cure}, p.Terms.suiteFlag())
	}
	if len(p.workers) == 0 {
		return nil
	}
	files, err := p.suiteAfterPasses(ctx)
	if len(files) > 0 {
		p.raise(p.lastToChange(files), Problem{
			Code: record.ProblemSuiteAfterPass, Detail: listOf(files, 0) + " of the suite changed after the last pass",
			Cure: fmt.Sprintf("check out %.12s and run `countersign test`, or %s", p.head.ID, needsApproval),
		}, p.Terms.suiteFlag())
	}
	return err
}

// changedSuite returns a run by whose account, or by git's, the reviewed tests may not pass, and why.
func (p *pullCheck) changedSuite(ctx context.Context) (*guardRun, string, error) {
	// Where no pass is needed, one that can't be believed is no worse than none.
	if len(p.workers) > 0 || p.Terms.Test == record.TestHead {
		for _, pass := range p.passes {
			if why, err := p.suiteDoubt(ctx, pass); err != nil || why != "" {
				return pass, why, err
			}
		}
	}
	for _, c := range slices.Backward(p.commits) {
		for _, run := range c.runs {
			r := run.record
			if !record.Is(r.Verification.Suite, record.SuiteChanged) || !p.Terms.ranGuard(r) || !p.Terms.isOwn(r) || !p.head.changesSuiteOf(r) {
				continue
			}
			pass, err := p.firstPass(ctx, func(later *guardRun) bool {
				return later.at.follows(c) && later.record.Seq > r.Seq && (later.exact || !run.exact)
			})
			why := ""
			if pass != nil && err == nil {
				why, err = p.suiteDoubt(ctx, pass)
			}
			if err != nil || pass == nil || why != "" {
				return run, didNotHold(r), err
			}
		}
	}
	return nil, "", nil
}

func didNotHold(r *record.Record) string {
	return "the guard did not pass with the reviewed suite put back; the work changes " + listOf(suiteFiles(r), 0)
}

// changesSuiteOf reports whether the pull request, by this commit, may change a file that a job found changed in the suite.
// If not, that change was undone, or has been reviewed since and is on the base.
func (c *pullCommit) changesSuiteOf(r *record.Record) bool {
	files := suiteFiles(r)
	whole := len(files) > 0 && r.Verification.SuiteFilesCount.Or(0) <= int64(len(files))
	return !whole || slices.ContainsFunc(files, func(path string) bool { return c.files[path] != "" })
}

// suiteDoubt says why a pass doesn't show that the reviewed tests pass, or returns "".
func (p *pullCheck) suiteDoubt(ctx context.Context, pass *guardRun) (string, error) {
	r, c := pass.record, pass.at
	saysChanged := record.Is(r.Verification.Suite, record.SuiteChanged)
	if saysChanged && c.changesSuiteOf(r) {
		return didNotHold(r), nil
	}
	files, err := p.Terms.suiteChanges(c.scope, c.fork)
	if err != nil || len(files) == 0 { // it ran the base's own suite
		return "", err
	}
	changed := fmt.Sprintf("git shows %s changed since %.12s, and ", listOf(files, 0), c.fork)
	if pass.exact {
		rv, err := p.Terms.reviewOf(ctx, c.scope, r)
		if err != nil {
			return "", err
		}
		why, err := rv.doubt()
		if why == "" {
			return "", err
		}
		return changed + why, err
	}
	// The job's reviewed commit is on the base, and the base's own changes since are not the job's to list.
	if !record.Is(r.Verification.Suite, record.SuiteUnchanged) && !record.Is(r.Verification.Suite, record.SuiteHeld) {
		return changed + "the record doesn't say that the reviewed suite passed", nil
	}
	covered := suiteFiles(r)
	if i := slices.IndexFunc(files, func(path string) bool { return !slices.Contains(covered, path) }); i >= 0 {
		return changed + fmt.Sprintf("the record's suite_files lacks %q", files[i]), nil
	}
	return "", nil
}

// suiteAfterPasses returns the suite's files to which the head does something other than what was tested.
// What a merge brings from the base is the base's, so each file's own patch is compared, and not its content.
func (p *pullCheck) suiteAfterPasses(ctx context.Context) (files []string, err error) {
	unseenBy := map[string]int{}
	for _, pass := range p.passes {
		differ, err := p.suiteSince(pass.at)
		if err == nil {
			differ, err = p.head.unlike(ctx, pass.at, differ)
		}
		if err != nil {
			return nil, err
		}
		for _, path := range differ {
			// Of two branches that were tested apart, neither needs to have seen the other's tests.
			unseenBy[path]++
			if pass.at.files[path] != "" || unseenBy[path] == len(p.passes) {
				files = append(files, path)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(files))), nil
}

// suiteSince returns the suite's files that differ from a tested commit's, and those that the base has changed since
// and that differ from the base's. A merge that drops the base's stricter test leaves the file as it was tested.
func (p *pullCheck) suiteSince(tested *pullCommit) ([]string, error) {
	files, err := p.Terms.suiteChanges(p.head.scope, tested.ID)
	if err != nil || tested.fork == p.head.fork {
		return files, err
	}
	base := *p.head.scope
	base.tree, err = base.objects.Tree(base.fork)
	if err != nil {
		return nil, err
	}
	byBase, baseErr := p.Terms.suiteChanges(&base, tested.fork)
	byWork, workErr := p.Terms.suiteChanges(p.head.scope, p.head.fork)
	for _, path := range byWork {
		if slices.Contains(byBase, path) && !slices.Contains(files, path) {
			files = append(files, path)
		}
	}
	return files, cmp.Or(baseErr, workErr)
}

// weighDeletedTests holds back agent work that comes with fewer test files. The reviewed tests may still pass, but won't run again.
func (p *pullCheck) weighDeletedTests(ctx context.Context) error {
	if len(p.workers) == 0 && !slices.ContainsFunc(p.commits, func(c *pullCommit) bool { return c.SaysAgent != "" }) {
		return nil
	}
	forks, err := p.forks(ctx)
	if err != nil {
		return err
	}
	for _, fork := range forks {
		gone, err := p.deletedTests(ctx, fork)
		if err != nil {
			return err
		}
		if len(gone) > 0 {
			p.raise(p.lastToChange(gone), Problem{
				Code: record.ProblemTestDeleted, Detail: "it deletes the test " + listOf(gone, 0), Cure: "put it back, or " + needsApproval,
			}, p.Terms.suiteFlag())
			break
		}
	}
	return nil
}

func (p *pullCheck) deletedTests(ctx context.Context, fork string) (gone []string, err error) {
	changes, err := p.changesToBase(fork)
	if err != nil {
		return nil, err
	}
	for _, c := range changes {
		if c.New.ID == "" && suite.IsTestFile(c.Path) {
			gone = append(gone, c.Path)
		}
	}
	if len(gone) == 0 {
		return nil, nil
	}
	inSuite, err := p.Terms.suiteChanges(p.head.scope, fork) // the project may have taken it out
	if err != nil {
		return nil, err
	}
	moved, err := p.History.Renamed(ctx, fork, p.head.ID)
	return slices.DeleteFunc(gone, func(path string) bool {
		_, found := slices.BinarySearch(inSuite, path)
		return !found || moved[path] != "" && suite.StillTest(path, moved[path])
	}), err
}
