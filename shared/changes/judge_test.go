package changes

import (
	"testing"
	"time"

	"github.com/countersign/countersign/shared/record"
)

func TestExceptionsOfAMerge(t *testing.T) {
	type step = func(*world)
	approve := func(w *world) { w.review("reviewer", "head") }
	review := func(edit func(*record.ForgeReview)) step {
		return func(w *world) { w.review("reviewer", "head", edit) }
	}
	verdict := func(fleet string, ok bool) step { return func(w *world) { w.verdict(fleet, "head", ok, "job") } }
	merge := func(w *world) { w.merge(1, "head", "merged") }
	pass, fail := verdict("ci", true), verdict("ci", false)
	byOwner := func(w *world) { w.review("owner", "head") }
	fixedUp := func(w *world) { w.link("job", 1, false) }
	revoke := func(host string) step { return func(w *world) { w.revoke(host, record.Revocation{}) } }
	changeSuite := func(w *world) { w.records[0].(*record.Record).Verification.Suite = text(record.SuiteChanged) }
	lateMerge := func(w *world) { w.merge(1, "head", "merged").At = text(record.Timestamp(start.Add(35 * time.Second))) }

	for name, c := range map[string]struct {
		steps      []step
		want, jobs string
	}{
		"honest":             {[]step{approve, pass, merge}, "", "job"},
		"no gate yet":        {[]step{approve, merge, pass}, "", ""},
		"unapproved":         {[]step{pass, merge}, NoApproval, "job"},
		"approved too late":  {[]step{pass, merge, approve}, NoApproval, "job"},
		"review came late":   {[]step{pass, merge, review(func(r *record.ForgeReview) { r.At = text(record.Timestamp(start)) })}, "", "job"},
		"by its author":      {[]step{func(w *world) { w.review("Author", "head") }, merge}, NoApproval, ""},
		"by the job's owner": {[]step{func(w *world) { w.review("owner", "head") }, pass, merge}, NoApproval, "job"},
		"by a bot":           {[]step{review(func(r *record.ForgeReview) { r.Person = record.Known(false) }), merge}, NoApproval, ""},
		"by a stranger":      {[]step{review(func(r *record.ForgeReview) { r.Association = text("NONE") }), merge}, NoApproval, ""},
		"dismissed": {[]step{approve, review(func(r *record.ForgeReview) {
			r.ID, r.State = record.Known[int64](2), record.ReviewDismissed
		}), merge}, NoApproval, ""},
		"of other work": {[]step{func(w *world) { w.review("reviewer", "old") }, pass, merge}, NoApproval, "job"},
		"rebased": {[]step{func(w *world) {
			w.review("reviewer", "old")
			w.verdict("ci", "head", true).Approvers = record.Known([]string{"gh:reviewer"})
		}, merge}, "", ""},
		"the same diff, which the gate did not accept": {[]step{func(w *world) {
			w.review("reviewer", "old")
			w.verdict("ci", "old", true).Patch, w.verdict("ci", "head", true).Patch = text("same"), text("same")
		}, merge}, NoApproval, ""},
		"approved for another base": {[]step{func(w *world) {
			w.review("reviewer", "head").PullRequest = record.Known(record.PullRequest{
				Number: record.Known[int64](1), BaseRef: text("side"), ToDefault: record.Known(false),
			})
		}, merge}, NoApproval, ""},
		"failed":                 {[]step{approve, pass, fail, merge}, AgainstGate, "job"},
		"failed, then passed":    {[]step{approve, fail, pass, merge}, "", "job"},
		"passed after the merge": {[]step{approve, fail, merge, pass}, AgainstGate, "job"},
		"the webhook came late":  {[]step{approve, fail, func(w *world) { w.now = w.now.Add(time.Hour) }, pass, lateMerge}, AgainstGate, "job"},
		"a new fleet passes it":  {[]step{approve, fail, verdict("mine", true), merge}, AgainstGate, "job"},
		"an untrusted fleet": {[]step{func(w *world) {
			w.trust("ci")
			w.verdict("ci", "other", true).PRURL = w.url(2)
		}, approve, verdict("mine", true), merge}, NoGate, ""},
		"an untrusted fleet, once the rule is revoked": {[]step{func(w *world) {
			w.trust("ci")
			w.verdict("ci", "other", true).PRURL = w.url(2)
			w.admin(record.TrustRevoked).Trust = record.Known(record.TrustRule{ID: "rule", Repo: text(w.name), RepoID: record.Known[int64](7)})
		}, approve, verdict("mine", true), merge}, NoGate, ""},
		"outside its own fleets": {[]step{approve, func(w *world) {
			w.verdict("ci", "head", true, "job").Gate.Fleets = record.Known([]string{"other"})
		}, merge}, "", ""},
		"a new fleet names no job": {[]step{byOwner, pass, func(w *world) { w.verdict("mine", "head", true) }, merge}, NoApproval, "job"},
		"a new fleet came first":   {[]step{byOwner, func(w *world) { w.verdict("mine", "head", true) }, pass, merge}, NoApproval, "job"},
		"a new fleet fails, then passes": {[]step{byOwner, pass, verdict("mine", false), func(w *world) {
			w.verdict("mine", "head", true)
		}, merge}, NoApproval, "job"},
		"a new fleet carries an approval": {[]step{func(w *world) {
			w.review("reviewer", "old")
			w.verdict("ci", "head", true)
			w.verdict("mine", "head", true).Approvers = record.Known([]string{"gh:reviewer"})
		}, merge}, NoApproval, ""},
		"a later verdict drops a job": {[]step{byOwner, pass, func(w *world) { w.verdict("ci", "head", true) }, merge}, "", ""},
		"passed by a host in doubt": {[]step{approve, func(w *world) {
			w.verdict("ci", "head", false)
			w.verdict("ci", "head", true, "job").Execution.DaemonID = text("stolen")
			w.revoke("stolen", record.Revocation{})
		}, merge}, "against-gate host-in-doubt", ""},
		"the owner approves a fix-up":   {[]step{byOwner, merge, fixedUp}, NoApproval, ""},
		"a fix-up on work in doubt":     {[]step{approve, merge, fixedUp, revoke("dmn_test")}, HostInDoubt, ""},
		"a fix-up on a changed suite":   {[]step{approve, changeSuite, merge, fixedUp}, SuiteChanged, ""},
		"the owner, and a gate revoked": {[]step{byOwner, pass, merge, revoke("dmn_ci")}, "host-in-doubt no-approval no-gate", ""},
		"the owner, and a moved head": {[]step{byOwner, func(w *world) {
			w.verdict("ci", "old", true, "job")
		}, merge}, "no-approval no-gate unseen-work", ""},
		"the head passes after the queue failed": {[]step{approve, func(w *world) {
			w.verdict("ci", "merged", false)
		}, pass, merge}, AgainstGate, "job"},
		"gated once its fleet was trusted": {[]step{func(w *world) {
			w.trust("other")
			w.verdict("ci", "early", true).PRURL = w.url(2)
			w.trust("ci")
			w.verdict("ci", "later", true).PRURL = w.url(2)
		}, approve, merge}, NoGate, ""},
		"gated under a reused name": {[]step{func(w *world) {
			w.review("reviewer", "head").RepoID = record.Known[int64](6)
			w.verdict("ci", "early", true).PRURL = w.url(2)
			approve(w)
			w.verdict("ci", "later", true).PRURL = w.url(2)
		}, merge}, NoGate, ""},
		"another pull request's": {[]step{approve, func(w *world) { w.verdict("ci", "head", true).PRURL = w.url(2) }, merge}, NoGate, ""},
		"an earlier head's":      {[]step{approve, func(w *world) { w.verdict("ci", "old", true) }, merge}, "no-gate unseen-work", ""},
		"failed in the queue":    {[]step{approve, pass, func(w *world) { w.verdict("ci", "merged", false) }, merge}, AgainstGate, "job"},
		"renamed meanwhile":      {[]step{approve, pass, func(w *world) { w.name = "github.com/acme/store" }, merge}, "", "job"},
		"loosened": {[]step{approve, func(w *world) {
			w.verdict("ci", "head", true).Gate.Flags = record.Known([]string{"--accept"})
		}, merge}, LoosenedGate, ""},
		"changed suite": {[]step{approve, func(w *world) {
			w.verdict("ci", "head", true).Problems = record.Known([]record.Problem{{Code: record.ProblemSuiteChanged, CuredBy: text("gh:a")}})
		}, merge}, SuiteChanged, ""},
		"revoked later": {[]step{approve, pass, merge, func(w *world) { w.revoke("dmn_test", record.Revocation{}) }}, HostInDoubt, "job"},
		"retired": {[]step{approve, pass, merge, func(w *world) {
			w.revoke("dmn_test", record.Revocation{Retired: record.Known(true)})
		}}, "", "job"},
		"invite revoked": {[]step{approve, pass, merge, func(w *world) {
			w.admin(record.HostEnrolled).Host = record.Known(record.Enrolment{DaemonID: "dmn_test", InviteID: text("inv")})
			link := w.admin(record.InviteRevoked)
			link.Invite, link.Revocation = record.Known(record.Invite{ID: "inv"}), record.Known(record.Revocation{})
		}}, HostInDoubt, "job"},
		"gate revoked": {[]step{approve, pass, merge, func(w *world) { w.revoke("dmn_ci", record.Revocation{}) }}, "host-in-doubt no-gate", ""},
		"unseen job": {[]step{approve, pass, func(w *world) { w.job("late") }, merge, func(w *world) {
			w.link("late", 1, true)
		}}, UnseenWork, "job late"},
		"dropped job": {[]step{func(w *world) { w.job("old") }, approve, pass, merge, func(w *world) { w.link("old", 1, false) }}, "", "job"},
		"missing job": {[]step{approve, func(w *world) { w.verdict("ci", "head", true, "ghost") }, merge}, MissingJob, "ghost"},
		"links alone": {[]step{func(w *world) {
			w.link("job", 1, true).Reviews = record.Known([]record.Review{{By: text("gh:reviewer"), Commit: text("head")}})
			w.link("other", 1, false).Reviews = record.Known([]record.Review{{By: text("gh:reviewer"), Commit: text("head")}})
		}}, UnprovenApproval, "job"},
	} {
		w := newWorld()
		w.job("job").Execution.Owner = text("OWNER")
		for _, step := range c.steps {
			step(w)
		}
		_, all := w.report(t, Query{Since: start}, 1)
		if len(all) != 1 {
			t.Errorf("%s: got %d changes", name, len(all))
		} else if got := all[0]; sorted(got.Exceptions) != c.want || sorted(got.Jobs) != c.jobs {
			t.Errorf("%s: got %q and jobs %q; want %q and %q", name, got.Reasons, got.Jobs, c.want, c.jobs)
		}
	}
}

func TestADismissalAfterTheMergeNeverFlattersIt(t *testing.T) {
	for _, c := range []struct {
		state     string
		late      bool
		objectors string
	}{
		{record.ReviewChangesRequested, true, "gh:reviewer"},
		{record.ReviewChangesRequested, false, ""},
		{record.ReviewApproved, true, ""},
	} {
		w := newWorld()
		first := w.review("reviewer", "head", func(r *record.ForgeReview) { r.State = c.state }).Review.Or(record.ForgeReview{})
		if c.late {
			w.merge(1, "head", "merged")
		}
		w.review("reviewer", "head", func(r *record.ForgeReview) { r.ID, r.At, r.State = first.ID, first.At, record.ReviewDismissed })
		if !c.late {
			w.merge(1, "head", "merged")
		}
		_, all := w.report(t, Query{Since: start}, 1)
		if got := all[0]; sorted(got.Objectors) != c.objectors || len(got.Approvers) > 0 {
			t.Errorf("%+v: got the objectors %q and the approvers %q", c, got.Objectors, got.Approvers)
		}
	}
}

func TestALateWebhookDoesNotLetADismissalClearAnObjection(t *testing.T) {
	w := newWorld()
	first := w.review("reviewer", "head", func(r *record.ForgeReview) { r.State = record.ReviewChangesRequested })
	mergedAt, id := w.at(), record.Known(first.Seq)
	w.review("reviewer", "head", func(r *record.ForgeReview) { r.ID, r.At, r.State = id, first.At, record.ReviewDismissed })
	w.merge(1, "head", "merged").At = mergedAt
	if _, all := w.report(t, Query{Since: start}, 1); sorted(all[0].Objectors) != "gh:reviewer" {
		t.Errorf("got the objectors %q", all[0].Objectors)
	}
}

func TestAQueuesVerdictCreditsOnlyItsOwnPullRequest(t *testing.T) {
	w := newWorld()
	w.job("first").Execution.Owner = text("gh:reviewer")
	w.job("both")
	w.job("second")
	w.review("reviewer", "head")
	v := w.verdict("ci", "m1", true, "both", "first", "second")
	v.Commits = record.Known([]record.JudgedCommit{
		{Commit: "other", Jobs: record.Known([]string{"both", "first"})}, {Commit: "m2"},
		{Commit: "head", Jobs: record.Known([]string{"both", "second"})}, {Commit: "m1"},
	})
	v.Problems = record.Known([]record.Problem{{Code: record.ProblemSuiteChanged, Commit: text("other"), CuredBy: text("gh:a")}})
	w.merge(2, "other", "m2")
	w.merge(1, "head", "m1")
	_, all := w.report(t, Query{Since: start}, 1)
	if got := all[1]; sorted(got.Jobs) != "both second" || len(got.Exceptions) > 0 || got.USD != record.Known(0.84) {
		t.Errorf("got the jobs %q for %v, and %q", got.Jobs, got.USD, got.Reasons)
	}
}

func TestAJobCountsOnceAndAnUnknownCostIsNotZero(t *testing.T) {
	w := newWorld()
	w.job("priced")
	w.job("unpriced").Execution.Workers = record.Known([]record.Worker{{}})
	for number, jobs := range [][]string{{"priced"}, {"priced", "unpriced"}, {"unpriced"}, nil} {
		w.merge(int64(number), "head", "")
		for _, job := range jobs {
			w.link(job, int64(number), true)
		}
	}
	report, all := w.report(t, Query{Since: start}, 1)
	partly := Cost{AtLeast: record.Known(0.42), Unpriced: 1}
	for i, want := range []Cost{{USD: record.Known(0.42), AtLeast: record.Known(0.42)}, partly, {Unpriced: 1}, {}} {
		if all[i].Cost != want {
			t.Errorf("change %d costs %v, want %v", i, all[i].Cost, want)
		}
	}
	if report.Totals.Jobs != 2 || report.Totals.Cost != partly {
		t.Errorf("got the totals %+v", report.Totals)
	}
}
