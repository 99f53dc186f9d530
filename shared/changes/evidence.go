package changes

import (
	"cmp"
	"slices"

	"github.com/countersign/countersign/shared/record"
)

// Evidence is the records of one change. Its lists may be in any order.
type Evidence struct {
	// Event is the merge, or the push that no merge explains. It is nil for a merge of which only Links tell.
	Event *record.Forge
	// Reviews and Links are those of its pull request.
	Reviews []*record.Forge
	Links   []*record.Merge
	// Verdicts are its repository's for the pull request, its head, its merge commit and the commits that were reviewed.
	Verdicts []*record.Verdict
	// Jobs are those that the links and the verdicts name, by id.
	Jobs map[string]*Job
	// Admin holds the links about the hosts of those jobs and verdicts, their invites' revocations, and the repository's trust rules.
	Admin []*record.Admin
	// Landed has those bases and commits of the verdicts for its merge commit at which a merge or a push left or found the branch.
	Landed map[string]bool
	// Gated is set if the repository had had a verdict before.
	Gated bool
}

// enrolment returns the terms under which a host signed at seq.
func (e *Evidence) enrolment(host string, seq int64) (found record.Enrolment) {
	for _, link := range e.Admin {
		h, ok := link.Host.Get()
		if ok && h.DaemonID == host && (found.DaemonID == "" || link.Action == record.HostEnrolled && link.Seq < seq) {
			found = h
		}
	}
	return found
}

// inDoubt reports whether a revocation puts a host's record at seq in doubt.
func (e *Evidence) inDoubt(host string, seq int64) bool {
	invite := e.enrolment(host, seq).InviteID
	var ofHost, ofInvite *record.Admin
	for _, link := range e.Admin {
		switch {
		case link.Action == record.HostRevoked && link.Host.Or(record.Enrolment{}).DaemonID == host:
			ofHost = link
		case link.Action == record.InviteRevoked && link.Revocation.IsKnown() && record.Is(invite, link.Invite.Or(record.Invite{}).ID):
			ofInvite = link
		}
	}
	return record.Doubting(seq, ofHost, ofInvite) != nil
}

// Trusts reports whether the trust rules that stood at seq name that fleet. If none that stood names one, a revoked
// one will do, since revoking must not let other fleets in. Any fleet counts only where no rule has ever named one.
func Trusts(links []*record.Admin, fleet record.Text, seq int64) bool {
	fleets, ever := map[string]record.Text{}, map[record.Text]bool{}
	for _, link := range links {
		rule, ok := link.Trust.Get()
		switch {
		case !ok || link.Seq > seq:
		case link.Action == record.TrustRevoked:
			delete(fleets, rule.ID)
		case rule.FleetID.IsKnown():
			fleets[rule.ID], ever[rule.FleetID] = rule.FleetID, true
		}
	}
	for _, named := range fleets {
		if named == fleet {
			return true
		}
	}
	return len(fleets) == 0 && (len(ever) == 0 || ever[fleet])
}

// inOrder returns the evidence with each list in the chain's order.
func (e Evidence) inOrder() *Evidence {
	e.Links = bySeq(e.Links, func(m *record.Merge) int64 { return m.Seq })
	e.Verdicts = bySeq(e.Verdicts, func(v *record.Verdict) int64 { return v.Seq })
	e.Admin = bySeq(e.Admin, func(a *record.Admin) int64 { return a.Seq })
	return &e
}

func bySeq[T any](list []T, seq func(T) int64) []T {
	sorted := slices.SortedFunc(slices.Values(list), func(a, b T) int { return cmp.Compare(seq(a), seq(b)) })
	return slices.CompactFunc(sorted, func(a, b T) bool { return seq(a) == seq(b) })
}
