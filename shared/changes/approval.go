package changes

import (
	"slices"
	"strings"

	"github.com/countersign/countersign/shared/record"
)

// approve lists the independent approvals and the objections that stood at a merge.
func (e *Evidence) approve(c *Change, g gate) {
	barred := e.barred(c, g)
	why := "no member's approval stood when it was merged"
	for _, r := range record.StandingReviews(e.reviewsAt(c)) {
		who := r.By.String()
		switch {
		case r.State == record.ReviewChangesRequested && r.ByMember():
			c.Objectors = append(c.Objectors, who)
		case e.Event != nil && !r.Approves(), !r.By.IsKnown():
		case barred[login(who)] != "":
			why = who + " approved it, but " + barred[login(who)]
		case e.otherBase(r, c) != "":
			why = who + " approved it while it went into " + e.otherBase(r, c)
		case r.Commit.IsKnown() && r.Commit == c.Head, g.carries(r):
			c.Approvers = append(c.Approvers, who)
		default:
			why = who + " approved " + short(r.Commit) + ", and no verdict shows that " + short(c.Head) + " is the same work"
		}
	}
	slices.Sort(c.Approvers)
	slices.Sort(c.Objectors)
	if len(c.Approvers) == 0 {
		c.except(NoApproval, why)
	} else if e.Event == nil {
		c.except(UnprovenApproval, "only a merge link tells of the approval, and it doesn't say whether the reviewer was a member")
	}
}

// otherBase returns the branch for which a review was given, if that was neither the default nor the one merged into.
// The reviewer was not shown that branch's own commits.
func (e *Evidence) otherBase(r record.ForgeReview, c *Change) string {
	for _, f := range e.Reviews {
		pull, _ := f.PullRequest.Get()
		if f.Review.Or(record.ForgeReview{}).ID == r.ID && record.Is(pull.ToDefault, false) && pull.BaseRef != c.Branch {
			return pull.BaseRef.String()
		}
	}
	return ""
}

// reviewsAt returns what had been submitted by the time of the merge, whenever it was reported.
// The forge gives no time for a dismissal, so one that was sealed after the merge is read against the change:
// it takes away an approval, and leaves an objection.
func (e *Evidence) reviewsAt(c *Change) (reviews []record.ForgeReview) {
	if e.Event != nil {
		reviews = slices.Clone(e.Event.Merge.Or(record.ForgeMerge{}).Reviews.Or(nil))
	} else {
		for i, r := range e.Links[len(e.Links)-1].Reviews.Or(nil) {
			id := record.Known(int64(-1 - i))
			reviews = append(reviews, record.ForgeReview{ID: id, State: record.ReviewApproved, By: r.By, Commit: r.Commit, At: r.At})
		}
	}
	var late []record.ForgeReview
	for _, f := range e.Reviews {
		r, _ := f.Review.Get()
		early := precedes(f.Seq, TimeOf(record.Text{}, f.Header), c)
		switch {
		case r.State == record.ReviewDismissed && !early:
			late = append(late, r)
		case r.At.IsKnown() || early:
			reviews = append(reviews, r)
		}
	}
	objections := map[record.Count]bool{}
	for _, r := range reviews {
		objections[r.ID] = objections[r.ID] || r.State == record.ReviewChangesRequested
	}
	reviews = append(reviews, slices.DeleteFunc(late, func(r record.ForgeReview) bool { return objections[r.ID] })...)
	return slices.DeleteFunc(reviews, func(r record.ForgeReview) bool { return r.Time().After(c.At) })
}

// barred returns who can't approve the change, and why.
func (e *Evidence) barred(c *Change, g gate) map[string]string {
	barred := map[string]string{}
	for _, id := range slices.Concat(c.Jobs, e.possible(g)) {
		job := e.Jobs[id]
		if job == nil || job.Idle {
			continue
		}
		host := e.enrolment(job.Host, job.Seq)
		barred[login(job.Owner.Or(host.Owner.Or("")))] = "owns the host of job " + id
		barred[login(host.Workflow.Or(record.Workflow{}).Actor.Or(""))] = "started the CI run of job " + id
	}
	barred[login(c.Author.Or(""))] = "is its author"
	return barred
}

// login gives one form to a person who may be written gh:Login or login.
func login(who string) string { return strings.TrimPrefix(strings.ToLower(who), "gh:") }
