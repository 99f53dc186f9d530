package attest

import (
	"strings"
	"testing"
)

func TestAWholeNumberMayBeWrittenAsAFloat(t *testing.T) {
	const refused = -1
	for text, want := range map[string]int64{"12": 12, "12.0": 12, "1.2e3": 1200, "12.5": refused, "1e400": refused} {
		var got int64
		for report, err := range Read(strings.NewReader(`{"job_id": "j", "verification": {"duration_ms": ` + text + `}}`)) {
			got = report.Record.Verification.DurationMS.Or(0)
			if err != nil {
				got = refused
			}
		}
		if got != want {
			t.Errorf("%s read as %d, want %d", text, got, want)
		}
	}
}
