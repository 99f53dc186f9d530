package mergegate

import (
	"testing"

	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/verify"
)

func TestWhichHostsNeedTheirFleetNamed(t *testing.T) {
	yes := record.Known(true)
	reusable := record.Terms{Reusable: yes, FleetID: known("ci")}
	for name, c := range map[string]struct {
		host record.Enrolment
		want string
	}{
		"a single-use invite":             {record.Enrolment{}, ""},
		"a reusable invite":               {record.Enrolment{Terms: reusable}, "reusable-invite"},
		"a reusable invite with no fleet": {record.Enrolment{Terms: record.Terms{Reusable: yes}}, "reusable-invite"},
		"one from before the migration":   {record.Enrolment{Terms: reusable, OlderInvite: yes}, ""},
		"a CI identity":                   {record.Enrolment{Terms: reusable, Workflow: record.Known(record.Workflow{TrustID: "t"})}, ""},
	} {
		proven := &verify.Proven{Job: &verify.Job{Enrolment: &record.Admin{Host: record.Known(c.host)}}}
		if got := conditions(terms.untrusted(proven)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
