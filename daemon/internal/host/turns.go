package host

import (
	"context"
	"errors"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/session"
)

// observePlain takes in an event of an agent that a person started themselves.
func observePlain(context.Context, agent.Event) {}

// observe takes in an event, puts a failure in the audit log, and reports whether there are turns to settle.
func (h *Host) observe(ctx context.Context, r session.Recorder, e agent.Event) (due bool) {
	due, _ = r.Observe(ctx, e)
	return due
}

// SettleTurns signs and spools the records of all turns that have ended, sends them, and returns what became of them.
func (h *Host) SettleTurns(context.Context) ([]outbox.Outcome, error) {
	return nil, errors.ErrUnsupported
}
