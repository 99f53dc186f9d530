package enrol

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/wire"
)

// A Replacement holds the caller's steps in [ReplaceKey]. An error from either stops it.
type Replacement struct {
	// Release delivers all that the old key has signed.
	Release func(*state.Enrolment) error
	// Accepted is told the enrolment to be, before it is saved. After a crash it may be told twice.
	Accepted func(e *state.Enrolment, oldKey string) error
}

// ReplaceKey gives the host a new key under the same id. The new key is on disk
// before the control plane hears of it, and the old one goes only once the
// enrolment names the new, so calling it again finishes whatever was cut short.
func ReplaceKey(ctx context.Context, h state.Home, steps Replacement) (*state.Enrolment, error) {
	if _, err := h.Enrolment(); err != nil {
		return nil, err
	}
	release, ok := h.SeizeKey()
	if !ok {
		return nil, errors.New("a job or another command is using this host's key; replace it when that has ended")
	}
	defer release()
	e, err := change(h, func(e *state.Enrolment) error { return steps.replace(ctx, h, e) })
	if err == nil {
		_, err = h.SigningKey(e)
	}
	if err != nil && h.Replacing() {
		err = fmt.Errorf("%w\nThe control plane may have the new key, so this host signs nothing until `countersign enroll --replace-key` has finished", err)
	}
	return e, err
}

func (steps Replacement) replace(ctx context.Context, h state.Home, e *state.Enrolment) error {
	api, err := client.New(e.APIURL, e.Token)
	if err != nil {
		return err
	}
	resumed := h.Replacing()
	if _, err = h.SigningKey(e); err != nil && !errors.Is(err, state.ErrReplacing) {
		return err
	}
	if resumed && err == nil { // only the key's file was left to move
		return nil
	}
	if !resumed {
		// An outage or a revocation that shows now leaves the host as it was.
		if _, err := api.Whoami(ctx); err != nil {
			return err
		}
		if err := steps.Release(e); err != nil {
			return err
		}
	}
	old, next, err := h.BeginReplacement(e)
	if err != nil {
		return err
	}
	d, err := api.ReplaceKey(ctx, e.Daemon, old, next)
	// Other refusals come before the keys are looked at, and say nothing of an earlier try.
	if client.HasCode(err, wire.CodeBadSignature, wire.CodeConflict, wire.CodeRevoked) {
		return errors.Join(err, h.DropReplacement())
	}
	if err != nil {
		return err
	}
	// The host keeps its own list: the control plane's could name a key that it never held.
	e.EarlierKeys = append(e.EarlierKeys, wire.EarlierKey{PublicKey: e.PublicKey, ReplacedAt: time.Now().UTC().Truncate(time.Second)})
	e.PublicKey = d.PublicKey
	return steps.Accepted(e, state.PublicKey(old))
}
