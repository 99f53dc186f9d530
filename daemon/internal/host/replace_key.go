package host

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/wire"
)

const actionReplaceKey = "host.key.replace"

// ReplaceKey gives the host a new key under the same id. The new key is on disk
// before the control plane hears of it, and the old one goes only once the
// enrolment names the new, so calling it again finishes whatever was cut short.
func (h *Host) ReplaceKey(ctx context.Context) (*state.Enrolment, error) {
	if _, err := h.Home.Enrolment(); errors.Is(err, state.ErrNotEnrolled) {
		return nil, err
	}
	e, err := h.replaceKeyLocked(ctx)
	if err != nil {
		return nil, h.logAdmin(actionReplaceKey, map[string]any{}, err)
	}
	return e, nil
}

func (h *Host) replaceKeyLocked(ctx context.Context) (*state.Enrolment, error) {
	release, ok := h.Home.LockKey()
	if !ok {
		return nil, errors.New("a job or another command is using this host's key; replace it when that has ended")
	}
	defer release()
	e, err := h.Home.UpdateEnrolment(func(e *state.Enrolment) error { return h.swapKey(ctx, e) })
	if err == nil {
		_, err = h.Home.SigningKey(e)
	}
	if err != nil && h.Home.Replacing() {
		err = fmt.Errorf("%w\nThe control plane may have the new key, so this host signs nothing "+
			"until `countersign enroll --replace-key` has finished", err)
	}
	return e, err
}

// swapKey has the control plane take the new key, and puts that in e.
func (h *Host) swapKey(ctx context.Context, e *state.Enrolment) error {
	remote, err := outbox.Connect(e)
	if err != nil {
		return err
	}
	resumed := h.Home.Replacing()
	_, err = h.Home.SigningKey(e)
	switch {
	case err != nil && !errors.Is(err, state.ErrReplacing):
		return err
	case resumed && err == nil: // only the key's file was left to move
		return nil
	case !resumed:
		// An outage or a revocation that shows now leaves the host as it was.
		if _, err := remote.API.Whoami(ctx); err != nil {
			return err
		}
		if unsent, why, err := h.drain(ctx, e); err != nil {
			return err
		} else if len(unsent) > 0 {
			return fmt.Errorf("%s\n%w", why, ErrKeptKey)
		}
	}

	old, next, err := h.Home.BeginReplacement(e)
	if err != nil {
		return err
	}
	d, err := remote.API.ReplaceKey(ctx, e.Daemon, old, next)
	// Other refusals come before the keys are looked at, and say nothing of an earlier try.
	if client.HasCode(err, wire.CodeBadSignature, wire.CodeConflict, wire.CodeRevoked) {
		return errors.Join(err, h.Home.DropReplacement())
	}
	if err != nil {
		return err
	}
	// The host keeps its own list: the control plane's could name a key that it never held.
	e.EarlierKeys = append(e.EarlierKeys, wire.EarlierKey{PublicKey: e.PublicKey, ReplacedAt: time.Now().UTC().Truncate(time.Second)})
	e.PublicKey = d.PublicKey
	detail := map[string]any{"org_id": e.OrgID, "daemon_id": e.ID, "from": state.PublicKey(old), "to": e.PublicKey}
	return h.logAdmin(actionReplaceKey, detail, nil)
}
