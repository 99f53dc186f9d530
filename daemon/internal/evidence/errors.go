package evidence

import (
	"errors"
	"fmt"

	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/evidence/receipt"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// NotFound says that the chain has no sealed record of what was asked for.
type NotFound struct{ error }

func (e NotFound) Unwrap() error { return e.error }

// Unproven says that something is there, and falls short of a proof.
type Unproven struct{ error }

func (e Unproven) Unwrap() error { return e.error }

var (
	// ErrUnsigned reports a record that the control plane did not sign.
	ErrUnsigned = Unproven{errors.New("the record is unsigned, so it is not verified")}
	// ErrKeyDenied reports a control plane that has stopped signing checkpoints.
	ErrKeyDenied = Unproven{errors.New("inclusion in the chain is not checked: " +
		"the control plane says that it has no signing key, though keys for it are known")}
	// ErrStillSpooled reports a job that this host has yet to send.
	ErrStillSpooled = NotFound{errors.New("still in this host's spool")}
	// ErrHostToken reports a question that takes a read token.
	ErrHostToken = errors.New("a host's token reads only its own records")
)

// Doubted is the error of a job that a revocation has put in doubt.
func Doubted(jobID string, by *record.Admin) error {
	return Unproven{fmt.Errorf("job %s is IN DOUBT: %s", jobID, escape.Line(receipt.Revoked(by)))}
}

// A NoJobError reports a search that found nothing.
type NoJobError struct {
	Sought string
	// OfHost is set when the token sees only this host's jobs.
	OfHost bool
}

func (e *NoJobError) Error() string {
	if e.OfHost {
		return "no job of this host names " + e.Sought
	}
	return "no job or merge on record names " + e.Sought
}

// An ExportError is a failure after part of the chain was written.
type ExportError struct {
	error
	// Reached is the last seq that was written. Whole is set when only the checkpoint is missing.
	Reached int64
	Whole   bool
}

func (e *ExportError) Unwrap() error { return e.error }

// needsWholeChain refuses a limited token, whose listing has gaps that would look like tampering.
func needsWholeChain(what string, who wire.Caller) error {
	return fmt.Errorf("%s needs the whole chain, and this token reads only the records of %s; "+
		"set KIWI_TOKEN to a read token that was made without --repo", what, wire.ListRepos(who.Repos))
}
