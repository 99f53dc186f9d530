package jobgate

import (
	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/integrity"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/outbox/attest"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// Reports adds the host's facts to jobs that another harness ran.
type Reports struct {
	log   *audit.Log
	host  record.Host
	notef func(format string, args ...any)
}

// NewReports returns the Reports of a host that has passed the gate as checked.
func NewReports(h state.Home, checked integrity.Result, notef func(string, ...any)) *Reports {
	return &Reports{audit.Open(h.Audit()), hostOf(h, checked, "", nil), notef}
}

// Put is [outbox.Outbox.PutAll], with the start and end of each new job logged.
// The jobs are over, so a log that can't be written costs no record.
func (p *Reports) Put(box *outbox.Outbox, records []record.Record) ([]attest.Signed, []error) {
	var fresh []int
	var starts, ends []audit.Event
	seen, host := map[string]bool{}, p.host
	for i, r := range records {
		if record.ValidID(r.JobID) && !seen[r.JobID] && !box.Has(r.JobID) {
			seen[r.JobID] = true
			fresh, starts = append(fresh, i), append(starts, starting(r.JobID, record.ObservedByAttest, host).event(ActionStart))
		}
	}
	p.append(&host, starts)
	for i := range records {
		records[i].Execution.Host = host
	}
	signed, errs := box.PutAll(records)
	for _, i := range fresh {
		d := ending(records[i])
		d.Rejected = errs[i] != nil
		ends = append(ends, d.event(ActionEnd))
	}
	p.append(&host, ends)
	return signed, errs
}

func (p *Reports) append(host *record.Host, events []audit.Event) {
	if len(events) == 0 {
		return
	}
	if err := anchor(p.log, host, events...); err != nil {
		p.notef("%s is not logged: %v", events[0].Action, err)
	}
}
