package mergegate

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/countersign/countersign/shared/record"
)

// What became of a record that speaks against a commit.
const (
	Stands   = "stands"
	Cleared  = "cleared"  // its guard failed, and has passed since
	Accepted = "accepted" // by the user
	Absent   = "absent"   // its work was refused, and the commit holds none of it
)

// A Seen is a record that bears on a commit, as the control plane lists it. It is believed with no proof,
// since it can only count against the commit, and a server that would alter it could as well withhold it.
type Seen struct {
	ID  string `json:"job_id"`
	Seq int64  `json:"seq"`
	// OnTree is set when the job ended on the commit's own tree.
	OnTree bool `json:"on_tree"`
	// Wrote is set when the record shows that the job wrote something.
	Wrote   bool   `json:"wrote"`
	Outcome string `json:"outcome"`
	// Standing is "" unless it speaks against the commit.
	Standing string `json:"standing,omitzero"`
	// InDoubt is set when it stands, and a revocation has put it in doubt.
	InDoubt bool `json:"in_doubt,omitzero"`
	// Detail may hold other people's text.
	Detail string `json:"detail"`
}

// weigh sets what speaks against the scope's work beside the record that would attest it, which may be nil.
// It returns every record of the tree and the contrary ones of earlier work, and the jobs among those that stand.
func (g Gate) weigh(ctx context.Context, s *scope, pass *record.Record) (w weighing, err error) {
	l, err := g.trace(ctx, s, pass)
	if err != nil {
		return w, err
	}
	w.cut = l.cut
	weighed := map[string]bool{}
	for i, r := range slices.Concat(l.jobs, l.refused) {
		if weighed[r.JobID] {
			continue
		}
		weighed[r.JobID] = true
		standing, why, err := g.Terms.standing(ctx, l, r, pass)
		if err != nil {
			return w, err
		}
		onTree := record.Is(r.Subject.HeadTree, s.commit.Tree)
		if !onTree && (standing == "" || standing == Absent && i >= len(l.jobs)) {
			continue
		}
		w.seen = append(w.seen, Seen{
			ID: r.JobID, Seq: r.Seq, OnTree: onTree, Wrote: wrote(r), Outcome: r.Verification.FinalOutcome.String(),
			Standing: standing, Detail: cmp.Or(why.Detail, g.Terms.describe(r)),
		})
		if standing == Stands {
			w.against = append(w.against, Job{ID: r.JobID, Unmet: []Unmet{why}})
		}
	}
	return w, nil
}

type weighing struct {
	seen    []Seen
	against []Job
	cut     bool
}

// standing says what has become of a record's objection to the work, and what that is. It returns "" if there is none.
func (t Terms) standing(ctx context.Context, l *lineage, r, pass *record.Record) (standing string, why Unmet, err error) {
	if r.Refused() {
		standing, why, err = t.refusal(ctx, l, r)
		if err != nil || standing == Stands {
			return standing, why, err
		}
	}
	failed, how, err := t.failure(ctx, l, r, pass)
	if failed == Stands || standing == "" {
		return failed, how, err
	}
	return standing, why, err
}

func (t Terms) refusal(ctx context.Context, l *lineage, r *record.Record) (standing string, why Unmet, err error) {
	what := "the critic rejected its work"
	if !r.Rejected() {
		what = "its integrity check failed"
	}
	paths, err := l.survivors(ctx, r)
	switch {
	case len(paths) == 0:
		return Absent, unmetf("refused", "%s, and the commit holds nothing that it wrote", what), err
	case slices.Contains(t.Accept, r.JobID):
		standing = Accepted
	default:
		standing = Stands
	}
	if l.cut {
		return standing, unmetf("refused", "%s, and the work is too long to show that nothing of it is left in %s", what, listOf(paths, 0)), err
	}
	return standing, unmetf("refused", "%s, and the commit builds on what it wrote in %s", what, listOf(paths, 0)), err
}

// failure judges a run of the terms' guard that did not pass, with the job's suite or with the reviewed one.
func (t Terms) failure(ctx context.Context, l *lineage, r, pass *record.Record) (standing string, why Unmet, err error) {
	if !t.ranGuard(r) {
		return "", why, nil
	}
	onTree, passedSince := record.Is(r.Subject.HeadTree, l.commit.Tree), pass != nil && pass.Seq > r.Seq
	failed := record.Is(r.Verification.FinalOutcome, record.OutcomeFail)
	switch {
	case failed && passedSince && onTree:
		return Cleared, unmetf("outcome", "the guard failed on this tree, and passed later in job %s", pass.JobID), nil
	case failed && passedSince:
		return Cleared, unmetf("outcome", "the guard failed on an earlier tree, and passed later in job %s", pass.JobID), nil
	case failed && onTree:
		return Stands, unmetf("outcome", "the guard failed on this tree, and no later pass counts; `countersign test` runs it again"), nil
	case record.Is(r.Verification.Suite, record.SuiteChanged):
		return t.suiteFailure(ctx, l, r, pass)
	}
	return "", why, nil
}

// suiteFailure judges a record whose suite is changed. A later job that finds the suite
// unchanged clears nothing, since it may have taken that very change as reviewed.
func (t Terms) suiteFailure(ctx context.Context, l *lineage, r, pass *record.Record) (standing string, why Unmet, err error) {
	var files []string
	onTree := record.Is(r.Subject.HeadTree, l.commit.Tree)
	switch {
	case l.base != "" && !onTree: // git has shown what the work does to the base's suite
		return "", why, nil
	case l.base != "" && l.start.ID != "":
		files, err = t.suiteChanges(l.scope, l.start.ID)
	case !onTree:
		files, err = l.survivors(ctx, r)
		files = slices.DeleteFunc(files, func(path string) bool { return !slices.Contains(suiteFiles(r), path) })
		if len(files) == 0 {
			return "", why, err
		}
	}
	why = Unmet{"suite", didNotHold(r)}
	passedSince := pass != nil && pass.Seq > r.Seq
	held := passedSince && record.Is(pass.Verification.Suite, record.SuiteHeld) &&
		(l.fork != "" && l.fork != l.commit.ID || pass.Subject.ReviewedCommit == r.Subject.ReviewedCommit)
	switch {
	case held || passedSince && len(files) == 0 && l.base != "" && l.start.ID != "":
		return Cleared, why, err
	case t.AllowSuiteChange:
		return Accepted, why, err
	}
	return Stands, why, err
}

// ranGuard reports whether a record is of the terms' guard, whatever else it fails.
func (t Terms) ranGuard(r *record.Record) bool {
	return !slices.ContainsFunc(t.unmet(r, ""), func(u Unmet) bool { return u.Condition == "guard" || u.Condition == "dir" })
}

// describe sums up a record that raises no objection.
func (t Terms) describe(r *record.Record) string {
	parts := []string{"outcome " + quote(r.Verification.FinalOutcome)}
	if r.IsTurn() {
		parts[0] = "a turn of a session"
	} else if !t.ranGuard(r) {
		parts[0] += " of " + quote(r.Verification.TestCmd)
	}
	if wrote(r) {
		parts = append(parts, "it wrote "+listOf(r.Subject.FilesTouched.Or(nil), r.Subject.FilesTouchedCount.Or(0)))
	} else if r.WroteNothing() && !r.IsTurn() {
		parts = append(parts, "a test only")
	}
	return strings.Join(parts, "; ")
}

// notes returns what a reader of a pass must not assume.
func notes(r *record.Record) (list []string) {
	s := r.Subject
	if r.WroteNothing() {
		list = append(list, "it wrote nothing, so it is evidence of a test and not of who wrote the work")
	} else if count := s.EarlierFilesCount.Or(0); count > 0 {
		list = append(list, "not all of the work is its own: it found "+listOf(s.EarlierFiles.Or(nil), count)+" changed already")
	}
	if places := s.UntestedWork.Or(nil); len(places) > 0 {
		list = append(list, "it left work that no guard saw, and that this tree lacks, in "+listOf(places, 0))
	}
	if record.Is(r.Verification.Suite, record.SuiteHeld) {
		list = append(list, "the work changes "+listOf(suiteFiles(r), 0)+" of the suite, and the record says that the reviewed tests also passed")
	}
	return list
}

func wrote(r *record.Record) bool { return !r.WroteNothing() && r.Subject.FilesTouchedCount.Or(0) > 0 }
