package job

import (
	"cmp"
	"math"
	"slices"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/shared/record"
)

// startRecord fills in what is known before the first step.
func (j *Job) startRecord() {
	j.record = record.Record{JobID: j.spec.ID, Intent: j.spec.Intent, GoverningSpec: j.spec.Plan.Spec}
	j.record.Execution.ObservedBy = record.Known(record.ObservedByRun)
	j.identifyAgent()
	j.forgetTree()
}

// forgetTree drops all that was said of a tree that the agent is about to change.
func (j *Job) forgetTree() {
	j.record.Verification = record.Verification{TestCmd: record.Known(j.spec.Guard), FinalOutcome: record.Known(record.OutcomeNotRun)}
	if r := j.repo; r != nil {
		j.record.Verification.Dir = record.Known(j.guardDir)
		j.record.Subject = record.Subject{
			Repo: record.Known(r.Remote), Ref: record.Known(r.Branch), BaseCommit: record.Known(r.Base), BaseTree: record.Known(r.BaseTree),
			ReviewedCommit: record.Known(j.review.Commit), PolicyRef: record.Known(j.review.Name()),
		}
	}
}

// begin starts a step. The journal's first entry already has the first one.
func (j *Job) begin(phase string) {
	j.phase = phase
	if len(j.steps) > 0 || j.spec.Agent == nil {
		j.progress()
	}
}

func (j *Job) end(outcome, digest, reasons string) {
	j.steps = append(j.steps, j.step(outcome, digest, reasons))
	j.phase = ""
}

func (j *Job) step(outcome, digest, reasons string) record.Step {
	return record.Step{
		Step: record.Known(int64(j.round)), Phase: record.Known(j.phase),
		Outcome: record.Known(outcome), DetailHash: record.Known(digest), Reasons: record.Known(reasons),
	}
}

// IfAbandoned is the job's record should this process die in the coming step.
func (j *Job) IfAbandoned() record.Record {
	if j.phase == "" {
		return j.currentRecord()
	}
	r := j.currentRecord(j.step(record.OutcomeInterrupted, "", ""))
	// The coming step's hosts die with this process, and a list without them would pass for a whole one.
	r.Execution.Sandbox.Hosts, r.Execution.Sandbox.HostsCount = record.Fact[[]record.NetworkHost]{}, record.Count{}
	if j.phase == record.PhaseGuard || j.phase == record.PhaseSuite {
		r.Verification.FinalOutcome, r.Verification.Suite = record.Known(record.OutcomeInterrupted), record.Text{}
	}
	return r
}

func (j *Job) currentRecord(pending ...record.Step) record.Record {
	r := j.record
	r.Execution.Host = j.spec.Gate.Host(len(pending) == 0 && !j.leftRunning)
	if len(pending) == 0 {
		r.Subject.PolicyEdits = j.spec.Gate.Edits()
	}
	if j.box != nil && r.Execution.Sandbox.Runtime.IsKnown() {
		r.Execution.Sandbox = j.box.Facts()
	}
	if j.spec.Agent == nil {
		r.Execution.Workers = record.Known([]record.Worker{})
		return r
	}

	total, stated := j.actorUsage, j.spec.Stated
	if !record.Is(stated.CriticModel, record.NoModel) {
		total = total.Plus(j.criticUsage)
	}
	if j.phase == record.PhaseActor || j.phase == record.PhaseCritic {
		total = total.Plus(agent.Usage{})
	}
	if cost, ok := total.Cost.Get(); ok { // adding leaves noise in the last digits
		total.Cost = record.Known(math.Round(cost*1e9) / 1e9)
	}
	r.Execution.Workers = record.Known([]record.Worker{{
		WorkerID:         record.Known("w1"),
		DependsOn:        record.Known([]string{}),
		ActorModel:       cmp.Or(j.actorUsage.Models.Text(), stated.ActorModel),
		CriticModel:      cmp.Or(j.criticUsage.Models.Text(), stated.CriticModel),
		Provider:         cmp.Or(j.actorUsage.Providers.Text(), stated.Provider),
		InputTokens:      cmp.Or(total.Input, stated.Input),
		OutputTokens:     cmp.Or(total.Output, stated.Output),
		CostUSD:          cmp.Or(total.Cost, stated.Cost),
		CriticRejections: record.Known(j.rejections),
		Steps:            record.Known(slices.Concat(j.steps, pending)),
	}})
	return r
}

// Steps returns the steps of a job's record. One with no worker has only the guard's.
func Steps(r record.Record) (steps []record.Step) {
	for _, worker := range r.Execution.Workers.Or(nil) {
		steps = append(steps, worker.Steps.Or(nil)...)
	}
	if v := r.Verification; steps == nil && v.OutputHash.Or("") != "" {
		return []record.Step{
			{Step: record.Known[int64](1), Phase: record.Known(record.PhaseGuard), Outcome: v.FinalOutcome, DetailHash: v.OutputHash},
		}
	}
	return steps
}

// Stated is what the user says of a job's models, for where their output says nothing.
type Stated struct {
	ActorModel, CriticModel, Provider record.Text
	Input, Output                     record.Count
	Cost                              record.Fact[float64]
}
