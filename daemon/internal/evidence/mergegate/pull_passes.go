package mergegate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/verify"
	"github.com/countersign/countersign/shared/wire"
)

// A guardRun is a job that bears on one commit of a pull request.
type guardRun struct {
	// record is as listed, until the run is judged and has a bundle.
	record *record.Record
	at     *pullCommit
	// exact is set if it ended on the commit's own tree. Otherwise the commit makes the same changes to another base.
	exact bool
	// job is set once it is judged, and counts as a pass if it has nothing unmet.
	job *Job
}

// findRuns gives each commit the jobs that ended on its tree or with its patch.
func (p *pullCheck) findRuns(ctx context.Context) error {
	var trees []string
	var patches []wire.Key
	for _, c := range p.commits {
		trees = append(trees, c.Tree)
		if c.patch != "" {
			patches = append(patches, wire.PatchKey(c.patch))
		}
	}
	jobs, whole, err := p.search(ctx, trees, patches)
	if err != nil {
		return err
	}
	if !whole {
		p.unchecked("older runs of the guard on this work before it was rebased, since only the newest %d are listed", wire.MaxPerKey)
	}
	for _, r := range jobs {
		for _, c := range p.commits {
			exact := record.Is(r.Subject.HeadTree, c.Tree)
			if exact || record.Is(r.Subject.Patch, c.patch) && p.Terms.isOwn(r) {
				c.runs = append(c.runs, &guardRun{record: r, at: c, exact: exact})
			}
		}
	}
	return nil
}

// counts reports whether a run is a pass of its commit. Only one that looks like a pass costs a bundle.
func (p *pullCheck) counts(ctx context.Context, run *guardRun) (bool, error) {
	if run.job != nil {
		return len(run.job.Unmet) == 0, nil
	}
	job := Job{ID: run.record.JobID, Unmet: p.Terms.unmet(run.record, run.record.Subject.HeadTree.Or(""))}
	if len(job.Unmet) == 0 {
		var proven *verify.Proven
		var err error
		job, proven, err = p.proof(ctx, job.ID)
		if err == nil && proven != nil {
			run.record = &proven.Record
			job.Unmet, err = p.unmetAsPass(ctx, run, proven)
			job.Unmet, job.untrusted = slices.Concat(job.untrusted, job.Unmet), nil
		}
		if err != nil {
			return false, err
		}
	}
	run.job = &job
	return len(job.Unmet) == 0, nil
}

func (p *pullCheck) unmetAsPass(ctx context.Context, run *guardRun, proven *verify.Proven) (unmet []Unmet, err error) {
	r, tree := run.record, run.at.Tree
	if !run.exact {
		tree = r.Subject.HeadTree.Or("")
		unmet, err = run.at.rebaseOf(ctx, r)
	}
	if link := proven.Enrolment; link != nil {
		limit := link.Host.Or(record.Enrolment{}).Repos.Or(nil)
		if !wire.Covers(limit, p.Terms.Repo) && !slices.ContainsFunc(p.earlier, func(name string) bool { return wire.Covers(limit, name) }) {
			unmet = append(unmet, unmetf("repo", "its host may attest only %s", wire.ListRepos(limit)))
		}
	}
	return append(unmet, p.Terms.unmet(r, tree)...), err
}

// rebaseOf returns a condition unless c is a clean rebase or merge of the tree on which a job ended.
func (c *pullCommit) rebaseOf(ctx context.Context, r *record.Record) ([]Unmet, error) {
	differs := []Unmet{unmetf("tree", "it ended on another tree, which this is no clean rebase of")}
	reviewed := r.Subject.ReviewedCommit
	if !record.Is(r.Subject.Patch, c.patch) {
		return differs, nil
	}
	// The same changes prove nothing on top of a commit that nobody reviewed, which may have gutted the guard.
	if onBase, err := c.leadsTo(ctx, reviewed, c.base); err != nil || !onBase {
		return []Unmet{unmetf("tree", "it made these changes to commit %.12s, which is not on the base", reviewed)}, err
	}
	// A patch has no line numbers, so it also fits a look-alike place. Undoing the rebase must give the very tree that was tested.
	tested, _, err := c.history.Replay(ctx, c.fork, c.Tree, reviewed.String())
	if err != nil || !record.Is(r.Subject.HeadTree, tested) {
		return differs, err
	}
	return nil, nil
}

// firstPass returns the newest commit's last pass among the runs that wanted accepts, or nil.
// Of one commit's, a pass on its own tree comes first.
func (p *pullCheck) firstPass(ctx context.Context, wanted func(*guardRun) bool) (*guardRun, error) {
	for _, c := range slices.Backward(p.commits) {
		for _, exact := range []bool{true, false} {
			for _, run := range c.runs {
				if run.exact != exact || !wanted(run) {
					continue
				}
				if counts, err := p.counts(ctx, run); err != nil || counts {
					return run, err
				}
			}
		}
	}
	return nil, nil
}

// requireTest finds a pass at or after each commit of agent work, and under gate.test "head" one of the head's own tree.
func (p *pullCheck) requireTest(ctx context.Context) error {
	var settled []*pullCommit
	for _, c := range slices.Backward(p.commits) {
		if slices.ContainsFunc(settled, func(later *pullCommit) bool { return later.follows(c) }) {
			continue
		}
		exactly := c == p.head && p.Terms.Test == record.TestHead
		needed := exactly || len(c.Jobs) > 0
		if !needed && (c != p.head || len(p.workers) > 0) { // a pass of a person's head is still worth naming
			continue
		}
		pass, err := p.firstPass(ctx, func(run *guardRun) bool { return run.at.follows(c) && (run.exact || !exactly) })
		switch {
		case err != nil:
			return err
		case pass != nil:
			settled = append(settled, pass.at)
			p.addPass(pass)
		case needed:
			settled = append(settled, c)
			if err := p.untested(c, exactly); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *pullCheck) addPass(pass *guardRun) {
	job := *pass.job
	job.TestOnly, job.Notes = pass.record.WroteNothing(), notes(pass.record)
	if !pass.exact {
		job.Notes = append(job.Notes, fmt.Sprintf("it ran on another base, and commit %.12s is a clean rebase or merge of that", pass.at.ID))
	}
	p.passes, p.report.Passes = append(p.passes, pass), append(p.report.Passes, job)
	if len(p.Terms.Fleets) == 0 {
		p.note("the pass of job %s is self-attested: with no gate.fleets, it is the word of its host's owner", job.ID)
	}
	if job.Host.Enrolled == "" {
		p.unchecked("how the host of job %s was enrolled, since its bundle doesn't say", job.ID)
	}
	if pass.at.Tree != p.head.Tree && pass.at.patch != p.head.patch {
		p.note("job %s passed at commit %.12s, and says nothing of the changes that came after it", job.ID, pass.at.ID)
	}
}

// untested raises the problem, and says why the run that came nearest doesn't count.
func (p *pullCheck) untested(c *pullCommit, exactly bool) error {
	problem := Problem{Code: record.ProblemUntested, Detail: "no pass of the guard covers this agent work, here or on a later commit"}
	if exactly {
		problem.Detail = `gate.test is "head", and no pass of the guard covers this very tree`
	}
	problem.Cure = fmt.Sprintf("check out %.12s and run `countersign test`", p.head.ID)
	if len(p.Terms.Fleets) > 0 {
		problem.Cure += " on a host of the fleet " + strings.Join(p.Terms.Fleets, " or ")
	}
	var near []Job
	for _, later := range slices.Backward(p.commits) {
		for _, run := range later.runs {
			if run.job == nil || !later.follows(c) || len(run.job.Unmet) == 0 {
				continue
			}
			if slices.Contains(run.job.Unmet, unpinnedKey) {
				return fmt.Errorf("job %s: %w", run.job.ID, ErrUnpinnedKey)
			}
			near = nearest(append(near, *run.job))
		}
	}
	if len(near) > 0 {
		var reasons []string
		for _, u := range near[0].Unmet {
			reasons = append(reasons, u.Condition+": "+u.Detail)
		}
		problem.Job = near[0].ID
		problem.Detail += fmt.Sprintf("; job %s doesn't count (%s)", near[0].ID, strings.Join(reasons, "; "))
	}
	p.raise(c, problem, "")
	return nil
}
