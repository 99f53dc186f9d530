package host

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/daemon/internal/witness"
	"github.com/countersign/countersign/shared/keyset"
)

// PinOnly drops every pinned key but the one with that x or id. A stolen key can name any
// successor, and so can the keys that lead to it, so dropping just that one would not be enough.
func (h *Host) PinOnly(ctx context.Context, name string) (*state.Enrolment, error) {
	// A key that is pinned already needs no server, and an alarm must not keep a stolen one pinned.
	_, unfollowed := h.follow(ctx)
	e, err := h.Home.UpdateEnrolment(func(e *state.Enrolment) error {
		i := slices.IndexFunc(e.Keys, func(k keyset.Key) bool { return k.ID == name || k.X() == name })
		if i < 0 {
			return errors.Join(unfollowed, fmt.Errorf("no pin was removed: %.60q is not the x or id of a key that the control plane "+
				"has proven to this host; ask its operator for the new key, and whether it is deployed", name))
		}
		e.Keys = keyset.Set{{ID: e.Keys[i].ID, Public: e.Keys[i].Public}}
		return nil
	})
	if err == nil && unfollowed != nil {
		h.Notef("%v", unfollowed)
	}
	return e, h.logEnrolment("host.repin", e, err)
}

// keyInUse returns the one key that a gate needs: that of the newest checkpoint held, or else the first that isn't retired.
func (h *Host) keyInUse(e *state.Enrolment) (keyset.Key, bool) {
	if seen, err := witness.Read(h.Home, e.OrgID); err == nil && seen.Held != nil {
		if key, pinned := e.Keys.Find(seen.Held.KeyID); pinned && !key.Retired {
			return key, true
		}
	}
	if len(e.Keys) == 0 {
		return keyset.Key{}, false
	}
	return e.Keys[max(0, slices.IndexFunc(e.Keys, func(k keyset.Key) bool { return !k.Retired }))], true
}
