package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/internal/enrol"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/state"
)

// inHome makes a command's RunE from a function of the host's state.
func inHome(run func(*cobra.Command, state.Home) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		h, err := state.Locate()
		if err != nil {
			return err
		}
		return run(cmd, h)
	}
}

// openOutbox reads the host's settings and enrolment, enrolling with KIWI_INVITE
// if it must. Call it before a job starts: it fails if the host couldn't sign.
func (a *app) openOutbox(ctx context.Context) (*outbox.Outbox, error) {
	h, err := state.Locate()
	if err != nil {
		return nil, err
	}
	settings, err := state.LoadSettings(h.ConfigFile())
	if err != nil {
		return nil, err
	}
	e, err := h.Enrolment()
	expired := err == nil && enrol.Expired(ctx, e)
	switch invite := env("KIWI_INVITE"); {
	case invite != "" && (expired || notEnrolled(err)):
		e, err = a.enrolSelf(ctx, h, invite)
	case expired:
		err = fmt.Errorf("this ephemeral host expired at %s; set KIWI_INVITE, or run `countersign enroll INVITE`", when(e.ExpiresAt))
	}
	if err != nil {
		return nil, err
	}
	a.noteOtherURL(e)
	return outbox.Open(h, e, settings.Record)
}

func (a *app) enrolSelf(ctx context.Context, h state.Home, invite string) (*state.Enrolment, error) {
	api, err := connect("")
	if err != nil {
		return nil, err
	}
	e, err := a.enrolHost(ctx, h, enrol.Request{API: api, Invite: invite}, false)
	if errors.Is(err, enrol.ErrEnrolled) { // by another process, just now
		return e, nil
	}
	if err != nil {
		return nil, fmt.Errorf("can't enrol with KIWI_INVITE: %w", err)
	}
	a.Notef("enrolled in org %s as %s", e.OrgID, e.ID)
	return e, nil
}

// noteOtherURL explains why KIWI_API_URL is not followed.
func (a *app) noteOtherURL(e *state.Enrolment) {
	if api, err := connect(""); err != nil || api.URL() != e.APIURL {
		a.Notef("KIWI_API_URL is ignored: this host's token goes only to %s, where it enrolled; if the control plane has moved, run `countersign enroll --repoint`", e.APIURL)
	}
}

// enrolment returns this host's enrolment, or [home.ErrNotEnrolled].
func enrolment() (*state.Enrolment, error) {
	h, err := state.Locate()
	if err != nil {
		return nil, state.ErrNotEnrolled
	}
	return h.Enrolment()
}
