package mergegate

import (
	"testing"

	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

func TestACutSearchIsNoPass(t *testing.T) {
	w := newWorld(t, "add typo")
	for _, cut := range []bool{false, true} {
		w.cut = cut
		target, err := LocatePull(t.Context(), w.gate.History, state.Home{}, "base..main")
		must(t, err)
		report, err := w.gate.CheckPull(t.Context(), target, func(string) string { return "" })
		must(t, err)
		if report.OK == cut || cut && report.Commits[0].Problems[0].Code != record.ProblemUnrecordedAgent {
			t.Errorf("with cut %v, got %+v", cut, report)
		}
	}
}
