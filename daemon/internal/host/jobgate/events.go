package jobgate

import (
	"fmt"
	"sync"

	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// The audit events of a job.
const (
	ActionStart = "job.start"
	ActionEnd   = "job.end"
	// ActionMoved records a new policy file that was taken out of the job's tree.
	ActionMoved = "integrity.file.moved"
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

// event is failed for a job that ended with anything but a pass under sound policy.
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

// anchor logs events, and has host name the last of them.
func anchor(log *audit.Log, host *record.Host, events ...audit.Event) error {
	head, err := log.Append(events...)
	if err == nil {
		host.AuditSeq, host.AuditHead = record.Known(head.Seq), record.Known(head.Digest())
	}
	return err
}

// Start logs the job's start. If that fails, the job must not run.
func (g *Gate) Start() error {
	if err := anchor(g.log, &g.host, starting(g.JobID, record.ObservedByRun, g.host).event(ActionStart)); err != nil {
		return fmt.Errorf("the job did not start: %w", err)
	}
	return nil
}

// End logs the job's end, and returns r with that line as its audit head.
func (g *Gate) End(r record.Record) record.Record {
	if err := anchor(g.log, &r.Execution.Host, ending(r).event(ActionEnd)); err != nil {
		g.Notef("can't log the job's end, so its record names the audit log as it was at the start: %v", err)
	}
	return r
}

// LogRecovered logs the end of a job whose `run` died, from the attestation that it left.
func LogRecovered(h state.Home, attestation []byte) error {
	a, err := record.ParseAttestation(attestation)
	if err != nil {
		return err
	}
	d := ending(a.Record)
	d.Recovered = true
	_, err = audit.Open(h.Audit()).Append(d.event(ActionEnd))
	return err
}
