package host

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/session"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// An EnrolRequest says how to enrol.
type EnrolRequest struct {
	// Invite is empty for a CI job that enrols by its identity.
	Invite string
	// Name is shown in the org's list of hosts. The default is the host name.
	Name string
	// Force replaces an enrolment that still stands, and SetAside does so even if records can't be sent first.
	Force, SetAside bool
}

// Enrol ties the host to a control plane and pins its keys. Unless it is forced, expired or another CI job's, an
// enrolled host gives an [*EnrolledError], so of many processes that start at once, one enrols.
// It strands no record: only the identity that signed one can send it.
func (h *Host) Enrol(ctx context.Context, req EnrolRequest) (*state.Enrolment, error) {
	api, enter, err := h.entry(ctx, req.Invite)
	if err != nil {
		return nil, err
	}
	attempt := enrolling{Host: h, req: req, api: api, enter: enter}
	e, err := attempt.run(ctx)
	if _, already := errors.AsType[*EnrolledError](err); already {
		return nil, err
	}
	logErr := h.logEnrolment("host.enroll", e, err)
	if err != nil {
		return nil, logErr
	}
	h.startWitnessing(ctx)
	if len(attempt.unsent) > 0 {
		dir, err := h.outbox().SetAside(attempt.unsent)
		if err != nil {
			return nil, fmt.Errorf("enrolled as %s, but can't set the old spool aside: %w", e.ID, err)
		}
		h.Notef("moved %s to %s; `countersign attest FILE` signs one again under the new key", escape.Count(len(attempt.unsent), "record"), dir)
	}
	return e, logErr
}

func (h *Host) enrolSelf(ctx context.Context) (*state.Enrolment, error) {
	e, err := h.Enrol(ctx, EnrolRequest{Invite: h.Invite})
	if already, ok := errors.AsType[*EnrolledError](err); ok { // by another process, just now
		return already.Enrolment, nil
	}
	if err != nil && h.Invite == "" {
		return nil, fmt.Errorf("can't enrol with this job's identity: %w", err)
	}
	if err != nil {
		return nil, fmt.Errorf("can't enrol with KIWI_INVITE: %w", err)
	}
	h.Notef("enrolled in org %s as %s", e.OrgID, e.ID)
	return e, nil
}

// enrolling is one attempt to enrol.
type enrolling struct {
	*Host
	req   EnrolRequest
	api   *client.Client
	enter entry
	// unsent are the old identity's jobs that are to be set aside.
	unsent []string
}

func (en *enrolling) run(ctx context.Context) (*state.Enrolment, error) {
	if strings.HasPrefix(en.req.Invite, wire.TokenPrefix) {
		return nil, ErrTokenAsInvite
	}
	unlock, err := en.Home.LockEnrolment()
	if err != nil {
		return nil, err
	}
	defer unlock()

	old, err := en.Home.Enrolment()
	switch {
	case en.req.Force:
	case errors.Is(err, state.ErrNotEnrolled):
		return en.withKey(ctx, en.Home.Key)
	case err != nil:
		return nil, err
	case isExpiredThere(ctx, old):
		if e, err := en.renew(ctx, old); e != nil || err != nil {
			return e, err
		}
	case !old.OfAnotherJob():
		return nil, &EnrolledError{old}
	}
	if old != nil && old.OfAnotherJob() { // or one refused record would stop every later job on the runner
		en.req.SetAside = true
	}
	if err := en.retire(ctx, old); err != nil {
		return nil, err
	}
	// A new identity gets a new key: the old one may be why the host was revoked.
	return en.withKey(ctx, en.Home.NextKey)
}

// renew lets an expired host keep its identity if the invite allows that, so that what it has signed
// can still be sent. It returns neither an enrolment nor an error if it takes a new key to go on.
func (en *enrolling) renew(ctx context.Context, old *state.Enrolment) (*state.Enrolment, error) {
	key, err := en.Home.SigningKey(old)
	if err != nil {
		return nil, nil
	}
	e, err := en.ask(ctx, key)
	if client.HasCode(err, wire.CodeRevoked, wire.CodeConflict) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if e.ID == old.ID {
		e.Keys = old.Keys // a new key must be proven, and renewal proves nothing
	} else if err := en.retire(ctx, old); err != nil { // the invite is another org's
		return nil, err
	}
	return e, en.Home.SaveEnrolment(e)
}

// retire sends what the old identity has signed. old is nil if that enrolment can't be read.
func (en *enrolling) retire(ctx context.Context, old *state.Enrolment) error {
	unsent, why, err := en.drain(ctx, old)
	if open := session.BacklogOf(en.Home).Open; err == nil && open != "" && en.req.Force && !en.req.SetAside {
		return fmt.Errorf("session %q is in a turn, whose record another org couldn't take; enrol when that turn has ended", open)
	}
	if err == nil && len(unsent) > 0 && !en.req.SetAside {
		return fmt.Errorf("%s\n%w", why, ErrKeptIdentity)
	}
	en.unsent = unsent
	return err
}

func (en *enrolling) withKey(ctx context.Context, newKey func() (ed25519.PrivateKey, error)) (*state.Enrolment, error) {
	key, err := newKey()
	if err != nil {
		return nil, err
	}
	e, err := en.ask(ctx, key)
	if err != nil {
		return nil, err
	}
	if err := en.Home.SaveEnrolment(e); err != nil {
		return nil, err
	}
	if err := en.Home.DropReplacement(); err != nil { // it was the old identity's
		return nil, err
	}
	_, err = en.Home.SigningKey(e)
	return e, err
}

func (en *enrolling) ask(ctx context.Context, key ed25519.PrivateKey) (*state.Enrolment, error) {
	// Keys come first, so that failing to get them spends no invite.
	keys, err := en.api.Keys(ctx)
	if err != nil {
		return nil, err
	}
	name := en.req.Name
	if name == "" {
		name, _ = os.Hostname()
		name = record.Clip(strings.ToValidUTF8(name, "?"), 64)
	}
	daemon, err := en.enter(ctx, name, key)
	e := &state.Enrolment{Daemon: daemon, APIURL: en.api.URL(), Keys: keys, LocalData: os.Getenv(wire.LocalDataEnv), LimitsKnown: true}
	if en.req.Invite == "" {
		e.CIJob = state.ThisCIJob()
	}
	return e, err
}

// learnLimits fetches the owner and repositories of a host that doesn't know them.
func (h *Host) learnLimits(ctx context.Context, remote *outbox.Remote) error {
	if remote.Host.LimitsKnown {
		return nil
	}
	who, err := remote.API.Whoami(ctx)
	if err != nil {
		return err
	}
	_, err = h.Home.UpdateEnrolment(func(e *state.Enrolment) error {
		if e.ID == who.DaemonID {
			e.Owner, e.Repos, e.LimitsKnown = who.Owner, who.HostRepos, true
		}
		return nil
	})
	return err
}

// Repoint moves the enrolment to the same control plane's new address, the user's
// API URL. It sends the host's token there, so only the user may ask for it.
func (h *Host) Repoint(ctx context.Context) (*state.Enrolment, error) {
	e, err := h.Home.UpdateEnrolment(func(e *state.Enrolment) error {
		api, err := client.New(h.APIURL, e.Token)
		if err != nil {
			return err
		}
		// Anyone can publish these keys, so this catches a slip and not an attacker.
		keys, err := api.Keys(ctx)
		if err != nil {
			return err
		}
		if len(e.Keys) > 0 && !slices.ContainsFunc(keys, e.HasPinned) {
			return fmt.Errorf("%s publishes none of the keys that this host pinned, so %w", api.URL(), ErrOtherPlane)
		}
		who, err := api.Whoami(ctx)
		if err == nil && (who.OrgID != e.OrgID || who.DaemonID != e.ID) {
			err = fmt.Errorf("%s knows this host's token as someone else's", api.URL())
		}
		e.APIURL = api.URL()
		return err
	})
	return e, h.logEnrolment("host.repoint", e, err)
}

// isExpired reports whether an ephemeral host's time is up. If this host's clock is
// outside the enrolment's life, it may be the clock that is wrong, so the control
// plane has the say as long as it answers.
func isExpired(ctx context.Context, e *state.Enrolment) bool {
	return (e.Expired() || time.Now().Before(e.EnrolledAt)) && isExpiredThere(ctx, e)
}

func isExpiredThere(ctx context.Context, e *state.Enrolment) bool {
	if e.ExpiresAt.IsZero() {
		return false
	}
	remote, err := outbox.Connect(e)
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		_, err = remote.API.Whoami(ctx)
	}
	return client.HasCode(err, wire.CodeExpired) || err != nil && e.Expired()
}
