package host

import (
	"context"
	"os"
	"sync/atomic"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/trail"
	"github.com/countersign/countersign/shared/record"
)

// actionTrailFailed records that a job's trail lacks calls, or that its record has none.
const actionTrailFailed = "job.trail.failed"

// A jobTrail notes the tool calls of a headless job.
type jobTrail struct {
	host  *Host
	jobID string

	reported atomic.Bool
	lost     atomic.Int64
}

func (t *jobTrail) notes() trail.Notes { return trail.JobNotes(t.host.Home.Job(t.jobID)) }

// observe lets the tool go on whatever happens.
func (t *jobTrail) observe(_ context.Context, e agent.Event) {
	t.reported.Store(true)
	if err := t.notes().Add(e); err != nil && t.lost.Add(1) == 1 {
		t.failed(err)
	}
}

// seal gives the record its trail, once the socket is closed. An agent whose hooks never reported may have made any calls, so it gets none.
func (t *jobTrail) seal(r record.Record) record.Record {
	if !t.reported.Load() {
		return r
	}
	summary, err := trail.Seal(t.host.Home.Job(t.jobID), t.lost.Load(), t.notes())
	if err == nil {
		r.Execution.Trail = record.Known(summary)
		_ = os.Remove(string(t.notes())) // or else they go with the folder
	} else {
		t.failed(err)
	}
	return r
}

func (t *jobTrail) failed(why error) {
	t.host.Notef("job %s: %v", t.jobID, why)
	e := operator()
	e.Action, e.Outcome, e.Detail = actionTrailFailed, audit.Failed, map[string]any{"job_id": t.jobID, "reason": why.Error()}
	_, _ = t.host.AuditLog().Append(e) // most likely the disk is full, and the user has been told
}
