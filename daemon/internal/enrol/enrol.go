// Package enrol ties a host to a control plane.
package enrol

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

const lock = "enrolment"

// ErrEnrolled reports a host that already has an enrolment.
var ErrEnrolled = errors.New("this host is already enrolled")

// A Request says how to enrol.
type Request struct {
	// API needs no token.
	API    *client.Client
	Invite string
	// Name is shown in the org's list of hosts. The default is the host name.
	Name string
	// Force replaces an enrolment that still stands.
	Force bool
	// Release is asked before the host gives up its identity, and stops that
	// with an error. Its argument is nil if the old enrolment can't be read.
	Release func(old *state.Enrolment) error
}

// Host enrols the host and pins the control plane's keys. Unless it is forced or
// expired, an enrolled host gives its enrolment and [ErrEnrolled], so of many
// processes that start at once, one enrols. An expired host keeps its identity
// if the invite lets it, so that what it has signed can still be delivered.
func Host(ctx context.Context, h state.Home, req Request) (*state.Enrolment, error) {
	if strings.HasPrefix(req.Invite, wire.TokenPrefix) {
		return nil, errors.New("that is a token, not an invite; get an invite with `countersign org invite`")
	}
	unlock, err := h.Lock(lock)
	if err != nil {
		return nil, err
	}
	defer unlock()
	old, err := h.Enrolment()
	switch {
	case req.Force:
	case errors.Is(err, state.ErrNotEnrolled):
		return req.enrol(ctx, h, h.Key)
	case err != nil:
		return nil, err
	case !expiredThere(ctx, old):
		return old, ErrEnrolled
	default:
		if e, err := req.renew(ctx, h, old); e != nil || err != nil {
			return e, err
		}
	}
	if err := req.Release(old); err != nil {
		return nil, err
	}
	// A new identity gets a new key: the old one may be why the host was revoked.
	return req.enrol(ctx, h, h.NextKey)
}

// renew returns neither an enrolment nor an error if it takes a new key to go on.
func (req Request) renew(ctx context.Context, h state.Home, old *state.Enrolment) (*state.Enrolment, error) {
	key, err := h.SigningKey(old)
	if err != nil {
		return nil, nil
	}
	e, err := req.ask(ctx, key)
	if client.HasCode(err, wire.CodeRevoked, wire.CodeConflict) {
		return nil, nil
	}
	if err == nil && e.ID != old.ID { // the invite is another org's
		err = req.Release(old)
	} else if err == nil {
		e.Keys = old.Keys // a new key must be proven, and renewal proves nothing
	}
	if err != nil {
		return nil, err
	}
	return e, h.SaveEnrolment(e)
}

func (req Request) enrol(ctx context.Context, h state.Home, newKey func() (ed25519.PrivateKey, error)) (*state.Enrolment, error) {
	key, err := newKey()
	if err != nil {
		return nil, err
	}
	e, err := req.ask(ctx, key)
	if err != nil {
		return nil, err
	}
	if err := h.SaveEnrolment(e); err != nil {
		return nil, err
	}
	if err := h.DropReplacement(); err != nil { // it was the old identity's
		return nil, err
	}
	_, err = h.SigningKey(e)
	return e, err
}

func (req Request) ask(ctx context.Context, key ed25519.PrivateKey) (e *state.Enrolment, err error) {
	// Keys come first, so that failing to get them spends no invite.
	e = &state.Enrolment{APIURL: req.API.URL(), LocalData: os.Getenv(wire.LocalDataEnv)}
	if e.Keys, err = req.API.Keys(ctx); err != nil {
		return nil, err
	}
	if req.Name == "" {
		name, _ := os.Hostname()
		req.Name = record.Clip(strings.ToValidUTF8(name, "?"), 64)
	}
	e.Daemon, err = req.API.Enrol(ctx, req.Invite, req.Name, key)
	return e, err
}

// Repoint moves the enrolment to the same control plane's new address. It sends
// the host's token there, so only the user may ask for it.
func Repoint(ctx context.Context, h state.Home, apiURL string) (*state.Enrolment, error) {
	return change(h, func(e *state.Enrolment) error {
		api, err := client.New(apiURL, e.Token)
		if err != nil {
			return err
		}
		// Anyone can publish these keys, so this catches a slip and not an attacker.
		keys, err := api.Keys(ctx)
		if err != nil {
			return err
		}
		if len(e.Keys) > 0 && !slices.ContainsFunc(keys, func(k keyset.Key) bool { return holds(e.Keys, k) }) {
			return fmt.Errorf("%s publishes none of the keys that this host pinned, so it is another control plane; to move to it, run `countersign enroll --force INVITE`", api.URL())
		}
		who, err := api.Whoami(ctx)
		if err == nil && (who.OrgID != e.OrgID || who.DaemonID != e.ID) {
			err = fmt.Errorf("%s knows this host's token as someone else's", api.URL())
		}
		e.APIURL = api.URL()
		return err
	})
}

// Pin adds a key that the control plane has proven to the daemon with that id.
func Pin(h state.Home, daemonID string, key keyset.Key) (*state.Enrolment, error) {
	return change(h, func(e *state.Enrolment) error {
		if e.ID != daemonID {
			return errors.New("this host enrolled again meanwhile; try again")
		}
		if !holds(e.Keys, key) {
			e.Keys = append(e.Keys, key)
		}
		return nil
	})
}

// Stands waits for any enrolment under way, and reports whether e's token is still the host's.
func Stands(h state.Home, e *state.Enrolment) bool {
	unlock, err := h.Lock(lock)
	if err != nil {
		return false
	}
	defer unlock()
	now, err := h.Enrolment()
	return err == nil && now.Token == e.Token
}

func change(h state.Home, edit func(*state.Enrolment) error) (*state.Enrolment, error) {
	unlock, err := h.Lock(lock)
	if err != nil {
		return nil, err
	}
	defer unlock()
	e, err := h.Enrolment()
	if err != nil {
		return nil, err
	}
	if err := edit(e); err != nil {
		return nil, err
	}
	return e, h.SaveEnrolment(e)
}

func holds(set keyset.Set, key keyset.Key) bool {
	return slices.ContainsFunc(set, func(k keyset.Key) bool { return k.Public.Equal(key.Public) })
}
