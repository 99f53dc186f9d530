package host

import (
	"fmt"
	"sync"

	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/shared/record"
)

// The audit events of a job.
const (
	actionStart = "job.start"
	actionEnd   = "job.end"
	// A session under `run` has these around the events of its turns and tests.
	actionSessionStart = "session.start"
	actionSessionEnd   = "session.end"
	// actionDropped counts the events of such a session that were past its limits.
	actionDropped = "session.events.dropped"
	// actionMoved records a new policy file that was taken out of the job's tree.
	actionMoved = "integrity.file.moved"
	// actionRestored records a policy file that was put back as the job found it.
	actionRestored = "integrity.file.restored"
)

type jobDetail struct {
	JobID        string      `json:"job_id"`
	ObservedBy   string      `json:"observed_by"`
	Integrity    record.Text `json:"integrity"`
	PolicyHash   record.Text `json:"policy_hash"`
	FinalOutcome string      `json:"final_outcome,omitzero"`
	Recovered    bool        `json:"recovered,omitzero"`
	Rejected     bool        `json:"rejected,omitzero"`
}

// event is failed for a job that ended with anything but a pass under unchanged policy files.
func (d jobDetail) event(action string) audit.Event {
	outcome := audit.OK
	switch {
	case record.Is(d.Integrity, record.IntegrityWarn):
		outcome = audit.Warn
	case record.Is(d.Integrity, record.IntegrityFailed), d.Recovered, d.Rejected,
		d.FinalOutcome != "" && d.FinalOutcome != record.OutcomePass && d.FinalOutcome != record.Unknown:
		outcome = audit.Failed
	}
	e := operator()
	e.Action, e.Outcome, e.Detail = action, outcome, d
	return e
}

var operator = sync.OnceValue(func() audit.Event { return audit.ByOperator("", "", nil) })

func starting(id, observedBy string, host record.Host) jobDetail {
	return jobDetail{JobID: id, ObservedBy: observedBy, Integrity: host.Integrity, PolicyHash: host.PolicyHash}
}

func ending(r record.Record) jobDetail {
	d := starting(r.JobID, r.Execution.ObservedBy.String(), r.Execution.Host)
	d.FinalOutcome = record.Clip(r.Verification.FinalOutcome.String(), record.MaxName)
	return d
}

// logAsHead logs events, and has host name the last of them as its audit head.
func (h *Host) logAsHead(host *record.Host, events ...audit.Event) error {
	head, err := h.AuditLog().Append(events...)
	if err == nil {
		host.AuditSeq, host.AuditHead = record.Known(head.Seq), record.Known(head.Digest())
	}
	return err
}

// logStart logs the start of a job or a session. If that fails, it must not run.
func (g *jobGate) logStart(action string) error {
	if g.watch != nil { // a session's test goes by the session's
		if err := g.watch.Begin(); err != nil {
			return fmt.Errorf("the job did not start: can't note its policy files: %w", err)
		}
	}
	if err := g.host.logAsHead(&g.facts, starting(g.jobID, record.ObservedByRun, g.facts).event(action)); err != nil {
		return fmt.Errorf("the job did not start: %w", err)
	}
	return nil
}

// logEnd logs the job's end, and returns r with that line as its audit head.
func (g *jobGate) logEnd(r record.Record) record.Record {
	if err := g.host.logAsHead(&r.Execution.Host, ending(r).event(actionEnd)); err != nil {
		g.host.Notef("can't log the job's end, so its record names the audit log as it was at the start: %v", err)
	}
	return r
}
