package receipt

import (
	"strings"
	"testing"

	"github.com/countersign/countersign/shared/record"
)

func TestOnlyAPassReadsAsOne(t *testing.T) {
	for outcome, want := range map[string]string{
		"pass":    "The host observed that the test suite passed on this tree.",
		"fail":    "FAILED on this tree",
		"passed":  "not a pass",
		"not-run": "ended before",
		"":        "is unknown",
	} {
		var r record.Record
		r.Execution.ObservedBy, r.Subject.HeadTree = record.Known(record.ObservedByRun), record.Known("tree")
		r.Verification.FinalOutcome = record.Known(outcome)
		r.Intent.Task = record.Known("x\nVerified record")
		got := Receipt{Record: r}.String()
		if !strings.Contains(got, want) || !strings.HasPrefix(got, "UNSIGNED") || !strings.Contains(got, "| Verified record") {
			t.Errorf("outcome %q:\n%s", outcome, got)
		}
	}
}
