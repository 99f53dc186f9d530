package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/integrity"
	"github.com/countersign/countersign/daemon/internal/job/sandbox"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// gate checks the host's policy files and audits a failure. Its error is exit 3,
// and names every file; under KOLO_INTEGRITY=warn it tells stderr instead.
func (a *app) gate(ctx context.Context, h state.Home) (integrity.Result, error) {
	result, err := a.checkIntegrity(ctx, h)
	if err != nil {
		return result, err
	}
	if result.State == record.IntegrityWarn {
		a.Notef("%v\nGoing on, because KOLO_INTEGRITY=warn", result.Err())
		return result, nil
	}
	return result, gateError(result.Err())
}

// checkIntegrity checks and audits. Its error is one that KOLO_INTEGRITY=warn
// doesn't excuse: a failure that can't be logged, an interruption or bad settings.
func (a *app) checkIntegrity(ctx context.Context, h state.Home) (integrity.Result, error) {
	options, done := a.hashProgress()
	result := integrity.Check(ctx, h, options)
	done()
	if len(result.Problems) == 0 {
		return result, nil
	}
	if ctx.Err() != nil {
		return result, gateError(errors.New("the integrity check was interrupted"))
	}
	if first := result.Problems[0]; first.Kind == integrity.KindSettings {
		return result, errors.New(first.Cause)
	}
	if _, err := os.Stat(sandbox.HookSocket); err == nil && result.Problems[0].Kind == integrity.KindKey {
		return result, gateError(errors.New("a job's sandbox hides this host's keys; run this command outside the job"))
	}
	if err := integrity.Audit(h, audit.ByOperator("", "", nil), result); err != nil {
		return result, gateError(fmt.Errorf("%w\nThe audit log didn't take this failure: %w", result.Err(), err))
	}
	return result, nil
}

// gateError marks err, if there is one, as the gate's.
func gateError(err error) error {
	if err == nil {
		return nil
	}
	return console.Exit(console.ExitGate, err)
}

// hashProgress returns options that draw a bar when stderr is a terminal, and a
// function that wipes it.
func (a *app) hashProgress() (_ integrity.Options, wipe func()) {
	f, isFile := a.Stderr.(*os.File)
	if !isFile || !term.IsTerminal(int(f.Fd())) {
		return integrity.Options{}, func() {}
	}
	const width = 24
	drawn := 0
	draw := func(done, total int64) {
		filled := int(width * done / max(total, 1))
		drawn, _ = fmt.Fprintf(f, "\rHashing [%-*s] %d of %d MiB", width, strings.Repeat("=", filled), done>>20, total>>20)
	}
	return integrity.Options{Progress: draw}, func() {
		if drawn > 0 {
			fmt.Fprintf(f, "\r%*s\r", drawn, "")
		}
	}
}
