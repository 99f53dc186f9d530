package mergegate

import (
	"context"
	"fmt"
	"slices"

	"github.com/countersign/countersign/shared/record"
)

// failed reports whether a job ran the terms' guard in this repository, and it failed. Any host's word counts against the work.
func (t Terms) failed(r *record.Record) bool {
	return record.Is(r.Verification.FinalOutcome, record.OutcomeFail) && t.ranGuard(r) && t.isOwn(r)
}

// weighFailures lets each failed guard stand, unless a later pass on that commit or a later one has cleared it.
func (p *pullCheck) weighFailures(ctx context.Context) error {
	weighed := map[string]bool{}
	weigh := func(r *record.Record, c *pullCommit, where string, clears func(*guardRun) bool) error {
		if weighed[r.JobID] || !p.Terms.failed(r) {
			return nil
		}
		weighed[r.JobID] = true
		pass, err := p.firstPass(ctx, func(run *guardRun) bool { return run.at.follows(c) && clears(run) })
		problem := Problem{Code: record.ProblemFailure, Job: r.JobID, Detail: fmt.Sprintf("the guard failed %s, in job %s", where, r.JobID)}
		if pass != nil {
			p.note("commit %.12s: %s, and passed in job %s", c.ID, problem.Detail, pass.record.JobID)
		} else {
			problem.Cure = "mend it and run `countersign test`, or " + needsApproval
			p.raise(c, problem, "")
		}
		return err
	}
	// A job may fit several commits. It is held to one whose own tree it ran on, and to the newest.
	for _, exact := range []bool{true, false} {
		where := "on this work, on another base"
		if exact {
			where = "on this tree"
		}
		for _, c := range slices.Backward(p.commits) {
			for _, failure := range c.runs {
				if failure.exact != exact {
					continue
				}
				// A pass on another base, however late, doesn't show that this one works.
				clears := func(run *guardRun) bool { return run.record.Seq > failure.record.Seq && (run.exact || !exact) }
				if err := weigh(failure.record, c, where, clears); err != nil {
					return err
				}
			}
		}
	}
	// The rest ended on no commit's tree, so a commit that passed has moved on from them.
	for _, r := range p.workers {
		if err := weigh(r, p.lastToHold(r.JobID), "on work that this commit holds", func(*guardRun) bool { return true }); err != nil {
			return err
		}
	}
	return nil
}

// weighRefusals lets a rejection or a failed integrity check stand for as long as the head holds some of that work.
func (p *pullCheck) weighRefusals(ctx context.Context) error {
	s := *p.head.scope
	s.known = p.origins.Records
	for _, c := range slices.Backward(p.commits) {
		s.pulled = append(s.pulled, c.commit)
	}
	l, err := p.trace(ctx, &s, nil)
	if err != nil {
		return err
	}
	if l.cut {
		p.unchecked("edits to refused work from before the last %d commits or trees", maxLineage)
	}
	for _, r := range slices.Concat(l.jobs, l.refused) {
		if !r.Refused() {
			continue
		}
		standing, why, err := p.Terms.refusal(ctx, l, r)
		if err != nil {
			return err
		}
		if standing == Absent {
			continue
		}
		c, curedBy := p.lastToHold(r.JobID), ""
		if c == nil {
			c = p.head
		}
		if standing == Accepted {
			curedBy = "--accept"
		}
		p.raise(c, Problem{
			Code: record.ProblemFailure, Job: r.JobID, Detail: "job " + r.JobID + ": " + why.Detail,
			Cure: "take that work out, or " + needsApproval,
		}, curedBy)
		// Its owner had a part in the work, even if no commit is its own.
		p.workers = newestFirst(append(p.workers, r))
	}
	return nil
}
