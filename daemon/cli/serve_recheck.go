package cli

import (
	"context"
	"slices"

	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/gateway"
	"github.com/countersign/countersign/daemon/internal/integrity"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// A recheck verifies again while the gateway runs. It logs a failure once, however often it is seen.
type recheck struct {
	home       state.Home
	logged     []integrity.Problem
	configured bool
	warn       func(error)
}

func (c *recheck) status(ctx context.Context) gateway.Status {
	result := integrity.Check(ctx, c.home, integrity.Options{})
	if c.configured && result.State == record.IntegrityUnconfigured {
		result.Add(integrity.Problem{
			Path: c.home.Registry(), Kind: integrity.KindRegistry, Cause: "was deleted while the gateway ran",
		})
	}
	c.configured = c.configured || result.Registry != nil
	if ctx.Err() == nil && !slices.Equal(result.Problems, c.logged) {
		if len(result.Problems) > 0 {
			c.warn(result.Err())
		}
		if err := integrity.Audit(c.home, audit.Event{Identity: "gateway", Source: "gateway"}, result); err != nil {
			c.warn(err)
		} else {
			c.logged = result.Problems
		}
	}
	return statusOf(result)
}

// statusOf reads an unconfigured host as a warning: "ok" would claim a check that was never made.
func statusOf(r integrity.Result) gateway.Status {
	health := gateway.Health{Integrity: r.State, Configured: true}
	if r.State == record.IntegrityUnconfigured {
		health = gateway.Health{Integrity: gateway.Warn}
	}
	return gateway.Status{Health: health, Report: map[string]any{"files": len(r.Files), "problems": r.Problems}}
}
