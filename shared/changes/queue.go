package changes

import (
	"slices"

	"github.com/countersign/countersign/shared/record"
)

// ownPart returns a merge queue's verdict without what belongs to the pull requests that were ahead in its group.
// Their commits come first, and end at the last that another change left on the branch.
func (e *Evidence) ownPart(v *record.Verdict) *record.Verdict {
	commits, first := v.Commits.Or(nil), 0
	for i, c := range commits {
		if e.Landed[c.Commit] && !record.Is(v.Head, c.Commit) {
			first = i + 1
		}
	}
	otherCommits, otherJobs := map[string]bool{}, map[string]bool{}
	for i, c := range commits {
		otherCommits[c.Commit] = i < first
		for _, id := range c.Jobs.Or(nil) {
			otherJobs[id] = i < first
		}
	}
	own := func(ids record.Fact[[]string]) record.Fact[[]string] {
		return record.Known(slices.DeleteFunc(slices.Clone(ids.Or(nil)), func(id string) bool { return otherJobs[id] }))
	}
	part := *v
	part.Jobs, part.Tests = own(v.Jobs), own(v.Tests)
	part.Problems = record.Known(slices.DeleteFunc(slices.Clone(v.Problems.Or(nil)), func(p record.Problem) bool {
		return p.CuredBy.IsKnown() && otherCommits[p.Commit.Or("")]
	}))
	return &part
}

// QueueGap finds a lost merge that no break can show, since a queue's one push names only its group's last.
// The queue's verdict names the commit on which it put this merge, and something must have left the branch there.
func (e *Evidence) QueueGap() (gap Gap, found bool) {
	c := e.describe()
	if c.Commit == c.Head || !slices.ContainsFunc(e.Verdicts, func(v *record.Verdict) bool { return v.Head == c.Commit }) {
		return gap, false
	}
	for _, v := range e.inOrder().gate(&c).queued {
		if v.PRURL.IsKnown() && v.Base.IsKnown() && !e.Landed[v.Base.String()] {
			return Gap{Repo: c.Repo, Since: c.At, Until: c.At, To: v.Base, Queued: true}, true
		}
	}
	return gap, false
}
