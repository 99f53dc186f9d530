package cli

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/countersign/countersign/daemon/internal/enrol"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/daemon/internal/witness"
)

// witnessOften returns work that anchors and checks once the host is enrolled,
// and then at most every [witness.Every], however often it is called.
func (a *app) witnessOften(h state.Home) func(context.Context) error {
	var next time.Time
	return func(ctx context.Context) error {
		if time.Now().Before(next) {
			return nil
		}
		e, err := h.Enrolment()
		if notEnrolled(err) {
			return nil
		}
		next = time.Now().Add(witness.Every + rand.N(witness.Every/5)) // so that a fleet drifts apart
		if err != nil || enrol.Expired(ctx, e) {
			return err
		}
		box, err := outbox.OpenKeyless(h, e)
		if err == nil {
			_, err = a.witnessRound(ctx, h, box)
		}
		return err
	}
}
