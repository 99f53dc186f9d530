// Package runner takes a job from its claim on this host to a signed record in
// the spool, and sees that it gets one even if this process dies.
package host

import (
	"cmp"
	"context"
	"errors"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/host/jobgate"
	"github.com/countersign/countersign/daemon/internal/integrity"
	"github.com/countersign/countersign/daemon/internal/job"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/outbox/attest"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// Options says what to run, and on which host.
type Options struct {
	Home state.Home
	// Spec is the job, less its Scratch, Gate and Confine.
	Spec      job.Spec
	Checked   integrity.Result // the host's own gate, just passed
	PolicyRef string

	NoSandbox, DenyNetwork bool

	// Open returns the outbox that signs. It may use the network, to enrol the host.
	Open func(context.Context) (*outbox.Outbox, error)
	// Store signs the finished record and keeps it safe.
	Store func(context.Context, *outbox.Outbox, record.Record) (attest.Signed, error)
	// User, if set, reads with the user's token, which can see whether another host has used the job's id.
	User *client.Client
}

// Run claims the job, runs it and spools its record. Cancelling ctx interrupts
// the job. If the gate keeps it from starting, the error is a [jobgate.Refusal].
func Run(ctx context.Context, o Options) (*outbox.Outbox, attest.Signed, error) {
	spec := o.Spec
	settings, err := state.LoadSettings(o.Home.ConfigFile())
	if err != nil {
		return nil, attest.Signed{}, err
	}
	entry, err := JournalOf(o.Home).Begin(spec.ID, spec.Intent.IdempotencyKey.Or(""))
	if err != nil {
		return nil, attest.Signed{}, err
	}
	gate := jobgate.New(jobgate.Options{
		Home: o.Home, Checked: o.Checked, RepoPaths: settings.Integrity.RepoPaths, PolicyRef: o.PolicyRef,
		JobID: spec.ID, Dir: spec.Dir, Folder: spec.Folder, Notef: spec.Notef,
	})
	spec.Scratch, spec.Gate = entry.Dir, gate
	release := o.confine(&spec, settings.Sandbox)
	defer release()
	j, box, err := o.prepare(ctx, spec)
	if err == nil {
		err = box.Reserve(entry.Dir)
	}
	if err == nil {
		err = gate.Start()
	}
	if err != nil {
		return nil, attest.Signed{}, errors.Join(err, entry.End())
	}
	journal := func() error {
		signed, err := box.Sign(j.IfAbandoned())
		if err != nil {
			return err
		}
		return entry.Write(signed.Bytes)
	}
	if err := journal(); err != nil {
		gate.End(j.IfAbandoned())
		return nil, attest.Signed{}, errors.Join(err, entry.End())
	}
	account := j.Run(ctx, func() {
		if err := journal(); err != nil {
			spec.Notef("can't update the job's journal: %v", err)
		}
	})
	release()
	signed, err := o.Store(ctx, box, gate.End(account))
	if err != nil {
		return nil, signed, err // the journal's entry stays, so that the job isn't forgotten
	}
	if err := entry.End(); err != nil {
		spec.Notef("can't remove the job's journal: %v", err)
	}
	return box, signed, nil
}

// prepare makes every check that could cost the job its record. The
// repository's policy files come first, since the rest may use the network.
func (o Options) prepare(ctx context.Context, spec job.Spec) (*job.Job, *outbox.Outbox, error) {
	j, err := job.Prepare(ctx, spec)
	if err != nil {
		return nil, nil, cmp.Or(context.Cause(ctx), err)
	}
	box, err := o.Open(ctx)
	if err != nil {
		return nil, nil, err
	}
	// Signing checks the record as the API will, and gives the key as it will be stored.
	first, err := box.Sign(j.IfAbandoned())
	if err != nil {
		return nil, nil, err
	}
	return j, box, cmp.Or(checkUnused(box, first.Record), probe(ctx, box, spec.ID, o.User), context.Cause(ctx))
}
