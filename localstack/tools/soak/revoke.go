package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/intercept"
	"github.com/countersign/countersign/localstack/internal/inject"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// A victim is a host that enrols, records a little, and is revoked while it records more.
type victim struct {
	host
	id, inviteID string
	ending
	// firstInDoubt is the seq from which its revocation doubts it, unless that retires it.
	firstInDoubt int64
	made         int
}

// An ending is a way to revoke a host.
type ending struct {
	byInvite, retired, fromSeq bool
}

// There is an odd number of them, so every other round meets each with the signer down.
var endings = []ending{{}, {retired: true}, {fromSeq: true}, {byInvite: true, retired: true}, {byInvite: true, fromSeq: true}}

const (
	recordsPerRevocation = 300
	outage               = 1500 * time.Millisecond
)

// administer spreads revocations over the first three quarters of the records, so that they don't lengthen the soak.
func (w *world) administer(ctx context.Context, dir string) error {
	group, ctx := errgroup.WithContext(ctx)
	count := max(len(endings), w.records/recordsPerRevocation)
	for i := range count {
		for w.receipts.acknowledged() < i*w.records*3/4/count {
			if !table.Sleep(ctx, 20*time.Millisecond) {
				return errors.Join(group.Wait(), context.Cause(ctx))
			}
		}
		o := w.allOrgs[i/2%w.orgs]
		group.Go(func() error {
			return w.revokeOne(ctx, o, filepath.Join(dir, fmt.Sprint("victim", i+1)), endings[i%len(endings)], i%2 == 1)
		})
	}
	return group.Wait()
}

func (w *world) revokeOne(ctx context.Context, o *org, dir string, how ending, signerDown bool) error {
	v, err := o.newVictim(ctx, dir, how)
	if err != nil {
		return err
	}
	lastSeq, err := w.attestAs(ctx, v)
	if err != nil {
		return err
	}
	done, args := action{record.HostRevoked, v.id}, []string{"org", "hosts", "revoke", v.id}
	if how.byInvite {
		done, args = action{record.InviteRevoked, v.inviteID}, []string{"org", "invite", "revoke", v.inviteID}
	}
	if how.fromSeq {
		v.firstInDoubt = max(lastSeq, 1)
		args = append(args, "--from-seq", fmt.Sprint(v.firstInDoubt))
	} else if how.retired {
		args = append(args, "--retired")
	}

	var until time.Time
	if signerDown {
		until = time.Now().Add(outage)
		// If the control plane is down just now, or is killed meanwhile, the outage only doesn't happen.
		_, _ = w.plane.send(inject.Order{Op: intercept.Sign, Way: inject.Fail, Calls: 1 << 20, Until: until})
	}
	var racing errgroup.Group
	racing.Go(func() error {
		_, err := w.attestAs(ctx, v)
		return err
	})
	_, err = o.insist(ctx, args...)
	if time.Now().Before(until) {
		w.revokedInOutage.Add(1)
	}
	if err := errors.Join(err, racing.Wait()); err != nil {
		return err
	}
	o.actions.add(done)
	o.actions.revoked(v)

	// Receipts don't know this job, so it is a finding wherever it turns up.
	out := v.attest(ctx, job{id: filepath.Base(dir) + "-after-its-revocation"})
	if bytes.Contains(out, []byte(`"`+sealed+`"`)) || bytes.Contains(out, []byte(`"`+accepted+`"`)) {
		return fmt.Errorf("a record of %s was accepted after its revocation was acknowledged: %s", v.id, out)
	}
	return nil
}

func (o *org) newVictim(ctx context.Context, dir string, how ending) (*victim, error) {
	a, err := newAccount(o.bin, dir)
	if err != nil {
		return nil, err
	}
	v := &victim{host: host{a.with("KIWI_API_URL=" + o.url), o}, ending: how}
	v.id, v.inviteID, err = v.enrol(ctx)
	return v, err
}

// enrol lets a host in with an invite of its own.
func (h *host) enrol(ctx context.Context) (id, inviteID string, err error) {
	var invite wire.Invite
	if err := h.org.insistOnJSON(ctx, &invite, "org", "invite", "--fleet", gateFleet); err != nil {
		return "", "", err
	}
	var daemon wire.Daemon
	if err := h.insistOnJSON(ctx, &daemon, "enroll", invite.Secret); err != nil {
		return "", "", err
	}
	h.org.actions.add(action{record.InviteCreated, invite.ID}, action{record.HostEnrolled, daemon.ID})
	return daemon.ID, invite.ID, nil
}

// attestAs reports three jobs, and returns the highest seq that they were given.
// Those that are only spooled may be lost, since the host will be revoked.
func (w *world) attestAs(ctx context.Context, v *victim) (lastSeq int64, err error) {
	jobs := make([]job, 3)
	for i := range jobs {
		v.made++
		jobs[i] = job{id: fmt.Sprint(filepath.Base(v.dir), "-", v.made), task: "Be revoked"}
		w.receipts.made(v.org, jobs[i])
	}
	for line := range bytes.Lines(v.attest(ctx, jobs...)) {
		var o outcome
		if json.Unmarshal(line, &o) == nil && (o.State == sealed || o.State == accepted) {
			lastSeq, err = max(lastSeq, o.Seq), errors.Join(err, w.receipts.read(line))
		}
	}
	return lastSeq, err
}

// attest returns what was printed, whatever the exit code: a victim may be refused.
func (v *victim) attest(ctx context.Context, jobs ...job) []byte {
	var input strings.Builder
	for _, j := range jobs {
		_ = json.MarshalWrite(&input, j.facts()) // only text
	}
	cmd := v.program(ctx, "countersign", "attest", "--json", "-")
	cmd.Stdin = strings.NewReader(input.String())
	out, _ := cmd.Output()
	return out
}

// insist repeats a command that faults may stop, as a person would.
func (a account) insist(ctx context.Context, args ...string) (out string, err error) {
	for range maxAttempts {
		out, err = a.countersign(ctx, args...)
		if err == nil || !table.Sleep(ctx, 200*time.Millisecond) {
			break
		}
	}
	return out, err
}

func (a account) insistOnJSON(ctx context.Context, into any, args ...string) error {
	out, err := a.insist(ctx, append(args, "--json")...)
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(out), into)
}
