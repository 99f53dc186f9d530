package receipt

import (
	"strings"
	"testing"

	"github.com/countersign/countersign/shared/record"
)

func TestOnlyAMatchingHeadReadsAsMerged(t *testing.T) {
	for want, matches := range map[MergeState]record.Fact[bool]{Merged: record.Known(true), OtherHead: record.Known(false), HeadUnknown: {}} {
		h := History{Merges: []record.Merge{{HeadMatches: matches}}}
		got := Receipt{History: &h}.String()
		if h.State() != want || strings.Contains(got, "this job was merged") != (want == Merged) || !strings.Contains(got, "link is UNSIGNED") {
			t.Errorf("state %s, want %s:\n%s", h.State(), want, got)
		}
	}
}

func TestApprovalsReadAsWhatTheyAre(t *testing.T) {
	of := func(commit string) record.Fact[[]record.Review] {
		return record.Known([]record.Review{{By: record.Known("gh:a\x1b[2J"), Commit: record.Known(commit)}})
	}
	for want, reviews := range map[string]record.Fact[[]record.Review]{
		"Approved by  unknown\n":                   {},
		"Approved by  nobody\n":                    record.Known([]record.Review{}),
		`gh:a\x1b[2J, at unknown, of the last`:     of("last"),
		"; STALE: of earlier, not the last commit": of("earlier"),
		"; whether of the last commit is unknown":  of(""),
	} {
		m := record.Merge{MergedHead: record.Known("last"), Reviews: reviews}
		if got := (Receipt{History: &History{Merges: []record.Merge{m}}}).Verbose(); !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}
