package gateway

import (
	"slices"

	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/integrity"
	"github.com/countersign/countersign/shared/record"
)

// A recheck verifies again while the gateway runs. It logs a failure once, however often it is seen.
type recheck struct {
	*Gateway
	logged     []integrity.Problem
	configured bool
}

func (c *recheck) status() Status {
	result := integrity.Check(c.running, c.host.Home, integrity.Options{Dirs: []string{integrity.NoRepo}})
	if c.configured && result.State == record.IntegrityUnconfigured {
		result.Add(integrity.Problem{
			Path: c.host.Home.Registry(), Kind: integrity.KindRegistry, Cause: "was deleted while the gateway ran",
		})
	}
	c.configured = c.configured || result.Registry != nil
	if c.running.Err() == nil && !slices.Equal(result.Problems, c.logged) {
		if len(result.Problems) > 0 {
			c.warn(result.Err())
		}
		if err := integrity.Audit(c.host.Home, audit.Event{Identity: identity, Source: "gateway"}, result); err != nil {
			c.warn(err)
		} else {
			c.logged = result.Problems
		}
	}
	return statusOf(result)
}

// statusOf reads an unconfigured host as a warning: "ok" would claim a check that was never made.
func statusOf(r integrity.Result) Status {
	health := Health{Integrity: r.State, Configured: true}
	if r.State == record.IntegrityUnconfigured {
		health = Health{Integrity: Warn}
	}
	return Status{Health: health, Report: map[string]any{"files": len(r.Files), "problems": r.Problems}}
}
