package host

import (
	"time"

	"github.com/countersign/countersign/daemon/internal/job"
	"github.com/countersign/countersign/daemon/internal/session"
	"github.com/countersign/countersign/shared/record"
)

// announce tells the sessions in a work tree of a job there. Its result tells the job's record of them.
func (h *Host) announce(spec job.Spec, top string, began time.Time) func(record.Record) record.Record {
	if spec.Agent == nil { // a test writes nothing, and claims nothing
		return func(r record.Record) record.Record { return r }
	}
	note := func(err error) {
		if err != nil {
			h.Notef("a session that overlaps this job won't know of it: %v", err)
		}
	}
	present, err := session.Announce(h.Home, top, spec.ID, began)
	note(err)
	return func(r record.Record) record.Record {
		subject, err := present.End(r.Subject)
		note(err)
		r.Subject = subject
		return r
	}
}
