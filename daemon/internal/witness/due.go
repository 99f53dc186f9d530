package witness

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/state"
)

const (
	// Every is how often a host checks unasked.
	Every = 5 * time.Minute
	// maxWait is the longest that a job waits for such a check.
	maxWait = 3 * time.Second
)

func checked(h state.Home, org string) durable.Stamp {
	return durable.Stamp(filepath.Join(h.Witness(org), "checked"))
}

// CheckIfDue is [Check] for a command that has other work. It asks the server only
// if no check began within [Every] and none is under way, and otherwise is [Standing].
func CheckIfDue(ctx context.Context, h state.Home, org string) (Report, error) {
	if !checked(h, org).Due(time.Now(), Every) {
		return Report{}, Standing(h, org)
	}
	unlock, ok := h.TryLock(lockName)
	if !ok {
		return Report{}, Standing(h, org)
	}
	defer unlock()
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	report, err := locked(h, func(s *checker) error { return s.round(ctx) })
	if err == nil || Failed(err) {
		return report, err
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("it took over %v; a later job goes on with it, and `countersign sync` finishes it", maxWait)
	}
	return report, fmt.Errorf("the check of the control plane is unfinished: %w", err)
}

// Standing returns the [*Alarm] that stands, or why that can't be known. It asks no server.
func Standing(h state.Home, org string) error {
	state, err := Read(h, org)
	if state.Alarm != nil {
		return state.Alarm
	}
	return err
}
