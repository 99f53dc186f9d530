package verifier

import (
	"fmt"
	"strings"

	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/evidence/receipt"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/verify"
)

// hostsText says who enrolled a chain's hosts, and which of its records are in doubt.
func hostsText(v *verify.Verdict) string {
	var out strings.Builder
	if len(v.Admissions) > 0 {
		out.WriteString("\n\nEnrolled:")
	}
	for _, a := range v.Admissions {
		who := fmt.Sprintf("%d hosts, from seq %d; the first", a.Hosts, a.Seq)
		if a.Hosts == 1 {
			who = fmt.Sprintf("%s%s, at seq %d,", a.Host.DaemonID, described(a.Host), a.Seq)
		}
		link := record.Admin{By: a.By, At: a.At, Migrated: record.Known(a.Migrated), Host: record.Known(a.Host)}
		out.WriteString("\n  " + escape.Line(who+" "+receipt.Enrolled(&link)))
	}
	if v.UnlistedHosts > 0 {
		fmt.Fprintf(&out, "\n  and %d more, each in its host.enrol link", v.UnlistedHosts)
	}
	if len(v.Doubts) > 0 {
		out.WriteString("\n\nIn doubt:")
	}
	for _, d := range v.Doubts {
		out.WriteString("\n  " + escape.Line(fmt.Sprintf("%v, by %s at %s", d, receipt.Actor(d.By), d.At)))
		out.WriteString("\n    seq " + ranges(d.Seqs))
	}
	return out.String()
}

func described(host record.Enrolment) string {
	var facts []string
	if name, ok := host.Name.Get(); ok {
		facts = append(facts, fmt.Sprintf("%q", name))
	}
	if owner, ok := host.Owner.Get(); ok {
		facts = append(facts, "owner "+owner)
	}
	if fleet, ok := host.FleetID.Get(); ok {
		facts = append(facts, "fleet "+fleet)
	}
	if len(facts) == 0 {
		return ""
	}
	return " (" + strings.Join(facts, ", ") + ")"
}

func ranges(seqs [][2]int64) string {
	const most = 100
	var texts []string
	for _, span := range seqs[:min(len(seqs), most)] {
		text := fmt.Sprint(span[0])
		if span[1] > span[0] {
			text += fmt.Sprint("-", span[1])
		}
		texts = append(texts, text)
	}
	if len(seqs) > most {
		texts = append(texts, "and more, which --json lists")
	}
	return strings.Join(texts, ", ")
}
