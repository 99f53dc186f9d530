package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/countersign/countersign/daemon/internal/enrol"
	"github.com/countersign/countersign/daemon/internal/host"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/state"
)

// enrolHost enrols without stranding a record, which only the identity that signed it can deliver.
func (a *app) enrolHost(ctx context.Context, h state.Home, req enrol.Request, setAside bool) (*state.Enrolment, error) {
	var (
		box  *outbox.Outbox
		left []string
	)
	req.Release = func(old *state.Enrolment) (err error) {
		if box, err = outbox.OpenKeyless(h, old); err != nil {
			return err
		}
		var why string
		if left, why, err = a.drain(ctx, h, box); err != nil || len(left) == 0 || setAside {
			return err
		}
		return fmt.Errorf("%s\nA new identity could deliver none of that, so this host keeps its own. "+
			"Put that right and run `countersign sync`; an expired host needs an invite like its first, without --force. "+
			"If that can't be done, `countersign enroll --force --set-aside INVITE` keeps the files and goes on", why)
	}
	e, err := enrol.Host(ctx, h, req)
	if errors.Is(err, enrol.ErrEnrolled) { // nothing was asked of the control plane
		return e, err
	}
	logged := auditEnrolment("host.enroll", e, err)
	if err == nil {
		a.startWitnessing(ctx, h)
	}
	if err != nil || len(left) == 0 {
		return e, logged
	}
	dir, err := box.SetAside(left)
	if err != nil {
		return nil, fmt.Errorf("enrolled as %s, but can't set the old spool aside: %w", e.ID, err)
	}
	a.Notef("moved %s to %s; `countersign attest FILE` signs one again under the new key", count(len(left), "record"), dir)
	return e, logged
}

// drain delivers all that the host has signed, and returns the jobs that are left and why.
func (a *app) drain(ctx context.Context, h state.Home, box *outbox.Outbox) (left []string, why string, err error) {
	a.spoolAbandoned(box)
	running, err := host.JournalOf(h).Jobs()
	if err != nil {
		return nil, "", err
	}
	if len(running) > 0 {
		return nil, "", fmt.Errorf("job %s is running, and a new identity couldn't deliver its record; enrol when it has ended", running[0])
	}
	why = "records are spooled, and the enrolment that could deliver them can't be read"
	if box.Enrolment != nil {
		why = "a record was spooled just now"
		if err := a.sendSpool(ctx, box); err != nil {
			why = err.Error()
		}
	}
	left, err = box.Waiting()
	return left, why, err
}
