package receipt

import (
	"slices"

	"github.com/countersign/countersign/shared/record"
)

// A History is what a search for a job's merge links found.
type History struct {
	Merges []record.Merge
	// Partial is set when no bundle listed the links, so finding none says little.
	Partial bool
}

// A MergeState sums a History up.
type MergeState string

// The states. Only Merged says that the job's own commit was merged.
const (
	Merged       MergeState = "merged"
	OtherHead    MergeState = "other-head"
	HeadUnknown  MergeState = "head-unknown"
	NoMerge      MergeState = "none"
	MergeUnknown MergeState = record.Unknown
)

func stateOf(m record.Merge) MergeState {
	switch {
	case record.Is(m.HeadMatches, true):
		return Merged
	case record.Is(m.HeadMatches, false):
		return OtherHead
	}
	return HeadUnknown
}

// State returns Merged if any link says so, and otherwise the state of the last.
func (h History) State() MergeState {
	switch {
	case slices.ContainsFunc(h.Merges, func(m record.Merge) bool { return stateOf(m) == Merged }):
		return Merged
	case len(h.Merges) > 0:
		return stateOf(h.Merges[len(h.Merges)-1])
	case h.Partial:
		return MergeUnknown
	}
	return NoMerge
}

var mergeFindings = map[MergeState]string{
	Merged:       "this job was merged",
	OtherHead:    "the pull request was merged, but its last commit is NOT this job's",
	HeadUnknown:  "the pull request was merged; whether its last commit is this job's is unknown",
	NoMerge:      "the control plane reports none",
	MergeUnknown: "unknown: none was found, and there is no bundle to list them",
}

const unsignedLink = "this link is UNSIGNED, so nothing shows that it is genuine"

func (p *page) history(h History, said claims) {
	if len(h.Merges) == 0 {
		p.row("Merge", "%s", mergeFindings[h.State()])
	}
	for _, m := range h.Merges {
		p.line("")
		p.row("Merge", "%s", mergeFindings[stateOf(m)])
		if m.RecordSignature == nil {
			p.row("", unsignedLink)
		}
		p.row("", "%s, into %s", m.PRURL, m.BaseRef)
		p.row("", "last commit %s", m.MergedHead)
		p.row("", "merge commit %s", m.MergeCommit)
		p.row("Merged by", "%s, at %s", m.ApprovedBy, m.MergedAt)
		p.reviews(m, said)
		p.row("Merge link", "seq %d: what a holder of the org's webhook secret reported", m.Seq)
	}
}

func (p *page) reviews(m record.Merge, said claims) {
	reviews := m.Reviews.Or(nil)
	if len(reviews) == 0 {
		p.row("Approved by", "%s", known(m.Reviews, "nobody"))
	}
	for _, r := range reviews {
		by := r.By.String() + said.self(r.By)
		switch {
		case !r.Commit.IsKnown() || !m.MergedHead.IsKnown():
			p.row("Approved by", "%s, at %s; whether of the last commit is unknown", by, r.At)
		case r.Commit.String() != m.MergedHead.String():
			p.row("Approved by", "%s, at %s; STALE: of %s, not the last commit", by, r.At, r.Commit)
		default:
			p.row("Approved by", "%s, at %s, of the last commit", by, r.At)
		}
	}
}
