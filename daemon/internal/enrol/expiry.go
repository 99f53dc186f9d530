package enrol

import (
	"context"
	"time"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/wire"
)

// Expired reports whether an ephemeral host's time is up. If this host's clock is
// outside the enrolment's life, it may be the clock that is wrong, so the control
// plane has the say as long as it answers.
func Expired(ctx context.Context, e *state.Enrolment) bool {
	return (e.Expired() || time.Now().Before(e.EnrolledAt)) && expiredThere(ctx, e)
}

func expiredThere(ctx context.Context, e *state.Enrolment) bool {
	if e.ExpiresAt.IsZero() {
		return false
	}
	api, err := client.New(e.APIURL, e.Token)
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
		_, err = api.Whoami(ctx)
	}
	return client.HasCode(err, wire.CodeExpired) || err != nil && e.Expired()
}
