package verify

import "github.com/countersign/countersign/shared/record"

// MaxAdmissions is the most that a [Verdict] lists.
const MaxAdmissions = 1000

// An Admission says who let a host in. The hosts of one reusable invite, or of one trust rule, share one.
type Admission struct {
	// Hosts is how many share it. The other members are those of the first one's link.
	Hosts    int64            `json:"hosts"`
	Seq      int64            `json:"seq"`
	By       record.Actor     `json:"by"`
	At       record.Text      `json:"at"`
	Migrated bool             `json:"migrated,omitzero"`
	Host     record.Enrolment `json:"host"`
}

type admissions struct {
	rows []Admission
	// shared has the row of each reusable invite and trust rule.
	shared   map[string]int
	unlisted int64
}

func (a *admissions) add(link *record.Admin) {
	host, _ := link.Host.Get()
	door := ""
	if workflow, ok := host.Workflow.Get(); ok {
		door = "rule " + workflow.TrustID
	} else if host.Reusable.Or(false) && host.InviteID.IsKnown() {
		door = "invite " + host.InviteID.String()
	}
	if row, seen := a.shared[door]; seen {
		a.rows[row].Hosts++
		return
	}
	if len(a.rows) == MaxAdmissions {
		a.unlisted++
		return
	}
	if a.shared == nil {
		a.shared = map[string]int{}
	}
	if door != "" {
		a.shared[door] = len(a.rows)
	}
	a.rows = append(a.rows, Admission{Hosts: 1, Seq: link.Seq, By: link.By, At: link.At, Migrated: link.Migrated.Or(false), Host: host})
}
