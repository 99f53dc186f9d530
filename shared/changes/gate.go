package changes

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/shared/record"
)

// skew allows for two clocks, one of which gives whole seconds.
const skew = 5 * time.Second

// A gate is what the verdicts say of one merge.
type gate struct {
	// standing decided the merge.
	standing *record.Verdict
	// crediting name its jobs. There are several only if fleets that don't list each other judged it.
	crediting []*record.Verdict
	// earlier is the last for another head of the pull request, and doubted one that would have stood but for a revocation.
	earlier, doubted *record.Verdict
	// last is the pull request's last, in doubt or not.
	last *record.Verdict
	// queued are a merge queue's, on the commit that was merged.
	queued []*record.Verdict
}

// inOwnFleets reports whether a verdict's host is one that its project file lists.
func inOwnFleets(v *record.Verdict) bool { return lists(v, v.Execution.FleetID) }

func lists(v *record.Verdict, fleet record.Text) bool {
	return fleet.IsKnown() && slices.Contains(v.Gate.Fleets.Or(nil), fleet.String())
}

// precedes reports whether a record was sealed before a change. The seq alone won't do, since a webhook can come days late.
func precedes(seq int64, sealed time.Time, c *Change) bool {
	return seq < c.Seq && sealed.Before(c.At.Add(skew))
}

func (e *Evidence) gate(c *Change) (g gate) {
	var ofHead []*record.Verdict
	_, number := splitURL(c.PRURL)
	for _, v := range e.Verdicts {
		if !precedes(v.Seq, TimeOf(record.Text{}, v.Header), c) || !inOwnFleets(v) || !Trusts(e.Admin, v.Execution.FleetID, v.Seq) {
			continue
		}
		// The number alone is compared, since a renamed repository has new URLs.
		_, its := splitURL(v.PRURL)
		applies := (v.Head == c.Head || v.Head == c.Commit) && (its == "" || its == number)
		if applies && v.Head != c.Head {
			v = e.ownPart(v)
		}
		if applies || its == number {
			g.last = v
		}
		if e.inDoubt(v.Execution.DaemonID.Or(""), v.Seq) {
			if applies {
				g.doubted = v
			}
			continue
		}
		switch {
		case applies && v.Head == c.Head:
			ofHead, g.doubted = append(notReplaced(ofHead, v), v), nil
		case applies:
			g.queued, g.doubted = append(notReplaced(g.queued, v), v), nil
		case its == number:
			g.earlier = v
		}
	}
	// The head's verdict knows the jobs best, and the queue's judged what was merged, so no later pass of the head clears it.
	g.crediting = slices.Concat(ofHead, notReplaced(g.queued, ofHead...))
	for _, queued := range g.queued {
		ofHead = slices.DeleteFunc(ofHead, func(v *record.Verdict) bool { return v.Seq < queued.Seq && lists(v, queued.Execution.FleetID) })
	}
	for _, v := range slices.Concat(ofHead, g.queued) {
		if g.standing == nil || severity(v) >= severity(g.standing) {
			g.standing = v
		}
	}
	return g
}

// notReplaced returns the verdicts that list the fleet of none of the others. Any host can list its own fleet,
// so one that a verdict doesn't list can add to what it says, and take nothing away.
func notReplaced(verdicts []*record.Verdict, others ...*record.Verdict) []*record.Verdict {
	return slices.DeleteFunc(slices.Clone(verdicts), func(v *record.Verdict) bool {
		return slices.ContainsFunc(others, func(other *record.Verdict) bool { return lists(v, other.Execution.FleetID) })
	})
}

func severity(v *record.Verdict) int {
	if !v.OK.Or(false) {
		return 2
	}
	return min(len(v.Gate.Flags.Or(nil)), 1)
}

// named returns the jobs and the tests of the crediting verdicts.
func (g gate) named() (jobs, tests []string) {
	for _, v := range g.crediting {
		jobs, tests = append(jobs, v.Jobs.Or(nil)...), append(tests, v.Tests.Or(nil)...)
	}
	return jobs, tests
}

func (g gate) judge(c *Change, gated bool) {
	if g.doubted != nil {
		c.except(HostInDoubt, fmt.Sprintf("a revocation puts the verdict at seq %d in doubt, so it doesn't count", g.doubted.Seq))
	}
	v := g.standing
	if v == nil {
		if gated || g.earlier != nil {
			c.except(NoGate, "the repository has had a verdict, and none that counts was sealed for this head before the merge")
		}
		if g.earlier != nil {
			c.except(UnseenWork, fmt.Sprintf("the last verdict was for %s, and %s was merged", short(g.earlier.Head), short(c.Head)))
		}
		return
	}
	c.Verdict = &Outcome{OK: v.OK.Or(false), Seq: v.Seq, Fleet: v.Execution.FleetID, Flags: v.Gate.Flags.Or(nil)}
	var uncured []string
	for _, p := range v.Problems.Or(nil) {
		if !p.CuredBy.IsKnown() {
			uncured = with(uncured, record.Known(p.Code))
		}
	}
	if !c.Verdict.OK {
		c.except(AgainstGate, fmt.Sprintf("the verdict at seq %d failed it: %s", v.Seq, listOr(uncured, "it names no problem")))
	}
	if len(c.Verdict.Flags) > 0 {
		c.except(LoosenedGate, "the gate ran with "+strings.Join(c.Verdict.Flags, ", "))
	}
	problems := v.Problems.Or(nil)
	for _, crediting := range g.crediting {
		problems = slices.Concat(problems, crediting.Problems.Or(nil))
	}
	for _, p := range problems {
		if p.Code == record.ProblemSuiteChanged {
			c.except(SuiteChanged, "the reviewed tests did not pass; let through by "+p.CuredBy.Or("nobody"))
		}
	}
}

// carries reports whether an approval of an earlier commit holds for the head, as it does through a clean rebase.
// Only the gate can tell: the same digest of a diff may be the same edit in another place.
func (g gate) carries(r record.ForgeReview) bool {
	for _, v := range g.crediting {
		named := slices.ContainsFunc(v.Approvers.Or(nil), func(who string) bool { return login(who) == login(r.By.String()) })
		if !named || r.Time().After(TimeOf(record.Text{}, v.Header).Add(skew)) {
			return false
		}
	}
	return len(g.crediting) > 0
}

func listOr(list []string, none string) string {
	if len(list) == 0 {
		return none
	}
	return strings.Join(list, ", ")
}
