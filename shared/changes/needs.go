package changes

import (
	"slices"
	"strings"

	"github.com/countersign/countersign/shared/record"
)

// Needs are what a fold that began part way through a chain wants of the earlier part. Adding those records can bring more needs.
type Needs struct {
	// PullRequests and Commits want the records that name them, and Jobs their own.
	PullRequests, Commits, Jobs []string
	// Enrolments are jobs that want their host's, which says who started a CI run.
	Enrolments []string
	// Pushes and Verdicts name the repositories that want their newest earlier one.
	Pushes, Verdicts []string
	// Runners is set if the enrolments of ephemeral hosts matter, since an invite has been revoked.
	Runners bool
}

// Needs lists all that the period's changes want, whether or not it has been looked for.
func (f *Fold) Needs() (n Needs, err error) {
	f.store.settle()
	n.Runners = f.revokedInvites
	for _, r := range f.selected() {
		ungated := false
		for e := range merged(f, r, func(e *Evidence) *Evidence { return e }) {
			c := e.describe()
			n.PullRequests, n.Commits = append(n.PullRequests, e.urls(&c)...), append(n.Commits, e.commits(&c)...)
			n.Jobs = append(n.Jobs, slices.DeleteFunc(e.jobIDs(), func(id string) bool { return e.Jobs[id] != nil })...)
			judged := Judge(*e)
			for id, job := range e.Jobs {
				if len(judged.Approvers) > 0 && !job.Idle && e.enrolment(job.Host, job.Seq).DaemonID == "" {
					n.Enrolments = append(n.Enrolments, id)
				}
			}
			ungated = ungated || !e.Gated && judged.Verdict == nil
		}
		if ungated {
			n.Verdicts = append(n.Verdicts, r.names...)
		}
		sortMoves(r.pushes)
		first := firstFrom(r.pushes, f.query.Since.UnixMilli())
		if first < len(r.pushes) {
			n.Commits = with(n.Commits, load[record.Forge](&f.store, r.pushes[first].place).Push.Or(record.Push{}).Before)
		}
		if first == 0 && len(r.pushes)+len(r.merges) > 0 {
			n.Pushes = append(n.Pushes, r.names...)
		}
	}
	return n, f.store.err
}

// GatedBefore reports whether the fold has a verdict, from before seq, that shows the gate was on in the repository of that name.
func (f *Fold) GatedBefore(name string, seq int64) bool {
	for id := range f.named[strings.ToLower(name)] {
		if first := f.firstVerdict(f.repos[id]); first != nil && first.Seq < seq {
			return true
		}
	}
	return false
}
