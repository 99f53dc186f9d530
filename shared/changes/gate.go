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
	// standing decided the merge, and crediting names its jobs. They differ where a merge queue's verdict came last.
	standing, crediting *record.Verdict
	// earlier is the last for another head of the pull request, and doubted one that would have stood but for a revocation.
	earlier, doubted *record.Verdict
	// patches has the patch of each commit for which a verdict counts.
	patches map[record.Text]record.Text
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

func (e *Evidence) gate(c *Change) gate {
	g := gate{patches: map[record.Text]record.Text{}}
	_, number := splitURL(c.PRURL)
	for _, v := range e.Verdicts {
		if !precedes(v.Seq, timeOf(record.Text{}, v.Header), c) || !inOwnFleets(v) || !trusts(e.Admin, v.Execution.FleetID, v.Seq) {
			continue
		}
		// The number alone is compared, since a renamed repository has new URLs.
		_, its := splitURL(v.PRURL)
		ofHead := v.Head == c.Head && (its == "" || its == number)
		applies := ofHead || v.Head == c.Commit && c.Commit != c.Head
		if e.inDoubt(v.Execution.DaemonID.Or(""), v.Seq) {
			if applies {
				g.doubted = v
			}
			continue
		}
		g.patches[v.Head] = v.Patch
		switch {
		case !applies && its == number:
			g.earlier = v
		case !applies:
		case g.standing != nil && !isClean(g.standing) && !lists(g.standing, v.Execution.FleetID):
			// Any host can list its own fleet, so only a fleet that the last verdict listed can clear it.
		default:
			g.standing, g.doubted = v, nil
			if ofHead || g.crediting == nil || g.crediting.Head != c.Head {
				g.crediting = v
			}
		}
	}
	return g
}

func isClean(v *record.Verdict) bool { return v.OK.Or(false) && len(v.Gate.Flags.Or(nil)) == 0 }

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
	for _, p := range slices.Concat(v.Problems.Or(nil), g.crediting.Problems.Or(nil)) {
		if p.Code == record.ProblemSuiteChanged {
			c.except(SuiteChanged, "the reviewed tests did not pass; let through by "+p.CuredBy.Or("nobody"))
		}
	}
}

// carries reports whether an approval of an earlier commit holds for the head, as it does through a clean rebase.
func (g gate) carries(r record.ForgeReview, head record.Text) bool {
	if patch := g.patches[r.Commit]; patch.IsKnown() && patch == g.patches[head] {
		return true
	}
	if g.crediting == nil || r.Time().After(timeOf(record.Text{}, g.crediting.Header).Add(skew)) {
		return false
	}
	return slices.ContainsFunc(g.crediting.Approvers.Or(nil), func(who string) bool { return login(who) == login(r.By.String()) })
}

func listOr(list []string, none string) string {
	if len(list) == 0 {
		return none
	}
	return strings.Join(list, ", ")
}
