package host

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/integrity"
	"github.com/countersign/countersign/daemon/internal/job/sandbox"
	"github.com/countersign/countersign/shared/record"
)

// Gate checks the host's policy files and logs a failure. Its [GateError] names
// every file; under KOLO_INTEGRITY=warn it tells the user instead. dirs are as [integrity.Options.Dirs].
func (h *Host) Gate(ctx context.Context, dirs ...string) (integrity.Result, error) {
	result, err := h.checkPolicy(ctx, dirs)
	switch {
	case err != nil || result.Err() == nil:
		return result, err
	case result.State == record.IntegrityWarn:
		h.Notef("%v\nGoing on, because KOLO_INTEGRITY=warn", result.Err())
		return result, nil
	}
	return result, GateError{result.Err()}
}

// checkPolicy checks and logs. Its error is one that KOLO_INTEGRITY=warn
// doesn't excuse: a failure that can't be logged, an interruption or bad settings.
func (h *Host) checkPolicy(ctx context.Context, dirs []string) (integrity.Result, error) {
	options, end := h.hashing()
	options.Dirs = dirs
	result := integrity.Check(ctx, h.Home, options)
	end()
	if len(result.Problems) == 0 {
		return result, nil
	}
	_, socketErr := os.Stat(sandbox.HookSocket)
	switch first := result.Problems[0]; {
	case ctx.Err() != nil:
		return result, GateError{errors.New("the integrity check was interrupted")}
	case first.Kind == integrity.KindSettings:
		return result, errors.New(first.Cause)
	case first.Kind == integrity.KindKey && socketErr == nil: // only a job has that socket
		return result, GateError{errors.New("a job's sandbox hides this host's keys; run this command outside the job")}
	}
	if err := integrity.Audit(h.Home, operator(), result); err != nil {
		if suspended, ok := errors.AsType[*durable.SuspendedError](err); ok { // which most likely failed the check too
			return result, suspended
		}
		return result, GateError{fmt.Errorf("%w\nThe audit log didn't take this failure: %w", result.Err(), err)}
	}
	return result, nil
}

func (h *Host) hashing() (_ integrity.Options, end func()) {
	if h.Hashing == nil {
		return integrity.Options{}, func() {}
	}
	progress, end := h.Hashing()
	return integrity.Options{Progress: progress}, end
}
