package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/internal/enrol"
	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/state"
)

func (a *app) replaceKey(ctx context.Context, h state.Home) error {
	const action = "host.key.replace"
	e, err := enrol.ReplaceKey(ctx, h, enrol.Replacement{
		Release: func(e *state.Enrolment) error {
			box, err := outbox.OpenKeyless(h, e)
			if err != nil {
				return err
			}
			left, why, err := a.drain(ctx, h, box)
			if err != nil || len(left) == 0 {
				return err
			}
			return fmt.Errorf("%s\nA new key could deliver none of that, so this host keeps its own; `countersign sync` says what to put right", why)
		},
		Accepted: func(e *state.Enrolment, oldKey string) error {
			return auditAdmin(action, map[string]any{"org_id": e.OrgID, "daemon_id": e.ID, "from": oldKey, "to": e.PublicKey}, nil)
		},
	})
	if errors.Is(err, state.ErrNotEnrolled) {
		return err
	}
	if err != nil {
		return auditAdmin(action, map[string]any{}, err)
	}
	a.Notef("whoever verifies with --hosts needs a new `countersign org hosts list --keys`")
	e.Token = ""
	return a.Report(e, escape.Line(fmt.Sprintf("Replaced the key of %s; it is now %s", e.ID, e.PublicKey)))
}

// signing keeps the host's key from being replaced while cmd runs, which would
// strand whatever it went on to sign.
func signing(cmd *cobra.Command) *cobra.Command {
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// The command itself reports a home that can't be found or written, after its gate.
		if h, err := state.Locate(); err == nil && h.HasSecrets() {
			if release, err := h.HoldKey(); err == nil {
				defer release()
			}
		}
		return run(cmd, args)
	}
	return cmd
}
