package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/countersign/countersign/daemon/cli/verifier"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/keyset"
)

// pinnedKeys is the host's [verifier.Pins].
func pinnedKeys() (keyset.Set, error) {
	e, err := enrolment()
	if notEnrolled(err) {
		return nil, fmt.Errorf("%w: %w", verifier.ErrNoPins, err)
	}
	if err != nil {
		return nil, err
	}
	return e.Keys, nil
}

// newerPins returns the pinned keys, once the control plane has had the chance to prove a new one.
func (a *app) newerPins(ctx context.Context) (keyset.Set, error) {
	h, err := state.Locate()
	if err != nil {
		return nil, err
	}
	e, err := a.followChain(ctx, h)
	if err != nil {
		return nil, fmt.Errorf("the record is signed by a key that this host has not pinned, and can't pin: %w", err)
	}
	return e.Keys, nil
}

func notEnrolled(err error) bool { return errors.Is(err, state.ErrNotEnrolled) }
