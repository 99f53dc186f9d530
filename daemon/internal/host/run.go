package host

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/hook"
	"github.com/countersign/countersign/daemon/internal/integrity"
	"github.com/countersign/countersign/daemon/internal/integrity/repopolicy"
	"github.com/countersign/countersign/daemon/internal/job"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/outbox/attest"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// A RunRequest is a job, and how to confine it.
type RunRequest struct {
	// Spec's folders, environment, gate and sandbox are filled in by [Host.Run], and so is an empty ID.
	job.Spec
	// Source and SubmittedBy go in the intent. Where one is empty, GitHub Actions is asked.
	Source, SubmittedBy string
	NoSandbox           bool
	// Network is the record's word for what the job may reach. Variables and Hosts add to those of the settings.
	Network          string
	Variables, Hosts []string
}

// ReadPlan reads the job's plan, as JSON or prose.
func (r *RunRequest) ReadPlan(file io.Reader) (err error) {
	r.Plan, err = job.ReadPlan(file)
	return err
}

// A RunResult is a job that ran, and what became of its record.
type RunResult struct {
	outbox.Outcome
	// Record is as the host signed it.
	Record record.Record
	// Sealed, unless nil, is the record as the control plane serves it, verified under the host's pinned keys.
	Sealed     *record.Record
	SealedHash string
	// URL is the job's page in the dashboard, once the control plane has the record.
	URL string
	// Passed is set when the guard passed, and any delivery succeeded.
	Passed bool
}

// Summary returns the result as scripts read it.
func (r *RunResult) Summary() any {
	return struct {
		outbox.Outcome `json:",inline"`
		FinalOutcome   record.Text `json:"final_outcome"`
		Suite          record.Text `json:"suite"`
		HeadTree       record.Text `json:"head_tree"`
		PRURL          record.Text `json:"pr_url"`
		Integrity      record.Text `json:"integrity"`
		Verified       bool        `json:"verified"`
		URL            string      `json:"url,omitzero"`
	}{
		r.Outcome, r.Record.Verification.FinalOutcome, r.Record.Verification.Suite,
		r.Record.Subject.HeadTree, r.Record.Delivery.PRURL, r.Record.Execution.Host.Integrity,
		r.Sealed != nil && r.Sealed.RecordSignature != nil, r.URL,
	}
}

// Run takes a job from the gate to its sealed record. A job that fails or is interrupted gets its record too.
// The result is nil if the job didn't start or its record isn't safe. Beside a result, an error is about sending it.
func (h *Host) Run(ctx context.Context, req RunRequest) (*RunResult, error) {
	defer h.holdKey()()
	interrupted, stopJob := Interruptible(ctx)
	defer stopJob()
	jobCtx, cancel := req.WithTimeout(interrupted)
	defer cancel()
	checked, err := h.Gate(jobCtx)
	if err != nil {
		return nil, req.NotStarted(jobCtx, err)
	}
	h.Recover()
	run, err := h.start(jobCtx, req, checked)
	if err != nil {
		return nil, req.NotStarted(jobCtx, err)
	}
	return run.seal(ctx, run.toEnd(jobCtx), req.Deliver != "")
}

// seal signs a job's record, sends it, and reads it back.
func (run *running) seal(ctx context.Context, facts record.Record, delivers bool) (*RunResult, error) {
	h := run.Host
	signed, outcome, err := run.sign(ctx, facts)
	if err != nil {
		return nil, err // the journal's entry stays, so that the job isn't forgotten
	}
	if err := run.entry.End(); err != nil {
		h.Notef("can't remove the job's journal: %v", err)
	}

	// From here on the record is safe, and another Ctrl-C only leaves it spooled.
	ctx, stop := Interruptible(run.wait.On(ctx))
	defer stop()
	if !outcome.Acknowledged() {
		slow := time.AfterFunc(2*time.Second, func() { h.Notef("still sending records to the control plane; Ctrl-C leaves them in the spool") })
		var outcomes []outbox.Outcome
		outcomes, err = h.send(ctx, run.remote, facts.JobID)
		slow.Stop()
		outcome = outcomes[0]
	}
	result := &RunResult{Outcome: outcome, Record: signed.Record}
	result.Passed = record.Is(facts.Verification.FinalOutcome, record.OutcomePass) && (!delivers || job.Delivered(signed.Record))
	if outcome.Acknowledged() {
		result.URL = run.remote.API.URL() + "/#/jobs/" + facts.JobID
	}
	switch outcome.State {
	case outbox.Sealed:
		err = h.readBack(ctx, run.remote, signed, result)
	case outbox.Accepted:
		h.Notef("the control plane has the record and will seal it; `countersign show %s` then prints the receipt", facts.JobID)
	default: // send has said why
	}
	return result, err
}

// A running job has its id claimed, its start logged and a record in the journal.
type running struct {
	*Host
	enrolled
	job    *job.Job
	gate   *jobGate
	entry  *journalEntry
	room   durable.Room
	wait   *client.WaitLimit
	around *confinement
	// withOverlaps completes the record of a headless job that has ended.
	withOverlaps func(record.Record) record.Record
	trail        *jobTrail
}

// start makes every check that could cost the job its record, before the agent runs.
func (h *Host) start(ctx context.Context, req RunRequest, checked integrity.Result) (*running, error) {
	run, spec, err := h.claim(req, checked)
	if err != nil {
		return nil, err
	}
	run.trail = &jobTrail{host: h, jobID: spec.ID}
	if err := run.around.listen(&spec, hook.Job{Observe: run.trail.observe}); err != nil {
		return nil, run.giveUp(err)
	}
	began := time.Now()
	if err := run.prepare(ctx, spec, req.ID != ""); err != nil {
		return nil, run.giveUp(err)
	}
	run.withOverlaps = h.announce(spec, run.gate.top, began)
	return run, nil
}

// claim gives a job or a session its id and its place in the journal, and plans its gate and its sandbox.
func (h *Host) claim(req RunRequest, checked integrity.Result) (*running, job.Spec, error) {
	settings, err := state.LoadSettings(h.Home.ConfigFile())
	if err != nil {
		return nil, job.Spec{}, err
	}
	spec, err := h.complete(req)
	if err != nil {
		return nil, spec, err
	}
	entry, err := h.journal().Begin(spec.ID, spec.Intent.IdempotencyKey.Or(""))
	if err != nil {
		return nil, spec, err
	}
	run := &running{Host: h, entry: entry, around: &confinement{host: h}}
	run.gate = newJobGate(h, checked, spec, settings.Integrity.RepoPaths)
	spec.Scratch, spec.Gate = entry.Dir, run.gate
	if !req.NoSandbox {
		opened := settings.Sandbox
		opened.Env, opened.Network = slices.Concat(opened.Env, req.Variables), slices.Concat(opened.Network, req.Hosts)
		run.around.confine(&spec, opened, checked.Files, req.Network)
	}
	return run, spec, nil
}

// giveUp undoes the claim of a job that won't start.
func (run *running) giveUp(why error) error {
	run.around.release()
	return errors.Join(why, run.entry.End())
}

// complete fills in what the host decides of a job.
func (h *Host) complete(req RunRequest) (job.Spec, error) {
	spec := req.Spec
	dir, err := os.Getwd()
	if err != nil {
		return spec, fmt.Errorf("can't find the current folder: %w", err)
	}
	spec.ID = cmp.Or(spec.ID, newID("job"))
	source, submitter := job.Origin(func(name string) string { return strings.TrimSpace(os.Getenv(name)) })
	intent := &spec.Intent
	intent.Source, intent.SubmittedBy = record.Known(cmp.Or(req.Source, source)), record.Known(cmp.Or(req.SubmittedBy, submitter))
	intent.SubmittedAt = record.Known(record.Timestamp(time.Now()))
	spec.Dir, spec.Env, spec.Home, spec.Folder, spec.Notef = dir, os.Environ(), h.Home, h.Home.Job(spec.ID), h.Notef
	spec.AllowEdit = repopolicy.Locate(dir, req.AllowEdit)
	return spec, attest.CheckTask(intent.Task.Or(""))
}

func newID(kind string) string {
	return kind + time.Now().UTC().Format("-20060102-150405-") + strings.ToLower(rand.Text()[:10])
}

// prepare checks the repository's policy files first, since the rest may use the network.
func (run *running) prepare(ctx context.Context, spec job.Spec, chosenID bool) (err error) {
	run.job, err = job.Prepare(ctx, spec)
	if err != nil {
		return asGateError(err)
	}
	defer func() {
		if err != nil {
			run.job.Close()
		}
	}()
	return run.ensureRecord(ctx, spec.ID, chosenID)
}

// asGateError counts a policy ref that names no commit as a failure of the gate.
func asGateError(err error) error {
	if _, badRef := errors.AsType[repopolicy.RefError](err); badRef {
		return GateError{err}
	}
	return err
}

// ensureRecord sees that a prepared job will have its record, however it ends.
func (run *running) ensureRecord(ctx context.Context, id string, chosenID bool) (err error) {
	run.enrolled, err = run.ready(ctx)
	if err != nil {
		return err
	}
	// Signing checks the record as the API will, and gives the idempotency key as it will be stored.
	first, err := run.signer.Sign(run.job.IfAbandoned())
	if err != nil {
		return err
	}
	if err := cmp.Or(run.checkUnused(first.Record), run.probe(ctx, id, chosenID), context.Cause(ctx)); err != nil {
		return err
	}
	run.room, err = run.outbox().Reserve(run.entry.Dir)
	if err != nil {
		return err
	}
	// If the job is killed, its journal is sealed with a digest that only this salt opens.
	if err := run.outbox().KeepTask(run.signer, run.job.IfAbandoned()); err != nil {
		return err
	}
	if err := run.gate.logStart(actionStart); err != nil {
		return err
	}
	if err := run.writeJournal(); err != nil {
		run.gate.logEnd(run.job.IfAbandoned())
		return err
	}
	return nil
}

func (run *running) writeJournal() error {
	signed, err := run.signer.Sign(run.job.IfAbandoned())
	if err != nil {
		return err
	}
	return run.entry.Write(signed.Bytes)
}

func (run *running) updateJournal() {
	if err := run.writeJournal(); err != nil {
		run.Notef("can't update the job's journal: %v", err)
	}
}

// toEnd runs the job's steps, and returns its record however it ends.
func (run *running) toEnd(ctx context.Context) record.Record {
	facts := run.withOverlaps(run.job.Run(ctx, run.updateJournal))
	run.gate.end()
	run.around.release()
	run.job.Close()
	return run.gate.logEnd(run.trail.seal(facts))
}

// sign signs the job's record and spools it. If the disk won't take it, it is sent from memory,
// which gives an outcome. Failing that too, the error is an [*UnsavedError].
func (run *running) sign(ctx context.Context, facts record.Record) (signed attest.Signed, outcome outbox.Outcome, err error) {
	box := run.outbox()
	signed, unstored := box.Put(run.signer, facts, run.room)
	if unstored == nil || errors.Is(unstored, outbox.ErrConflict) {
		return signed, outcome, unstored
	}
	signed, err = run.signer.Sign(facts)
	if err != nil {
		return signed, outcome, err
	}
	run.Notef("job %s: %v", facts.JobID, unstored)
	if box.IsSpooled(facts.JobID) {
		return signed, outcome, nil
	}
	a, err := record.ParseAttestation(signed.Bytes)
	if err != nil {
		return signed, outcome, err
	}
	outcome = box.SendUnstored(context.WithoutCancel(ctx), run.remote, a)
	if !outcome.Acknowledged() {
		return signed, outcome, &UnsavedError{outcome, signed.Bytes}
	}
	if outcome.Unnoted != nil {
		run.Notef("%v", unnoted(outcome.Unnoted))
	}
	return signed, outcome, nil
}
