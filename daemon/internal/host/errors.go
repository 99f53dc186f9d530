package host

import (
	"errors"
	"fmt"
	"time"

	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/hook/approval"
	"github.com/countersign/countersign/daemon/internal/job"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/state"
)

var (
	// ErrNoSuchApproval reports an answer to a command that isn't waiting for one.
	ErrNoSuchApproval = approval.ErrNotPending
	// ErrNoGuard reports a job that has no guard of its own, in a project that names none.
	ErrNoGuard = job.ErrNoGuard
	// ErrTokenAsInvite reports a token in an invite's place.
	ErrTokenAsInvite = errors.New("that is a token, not an invite")
	// ErrOtherPlane reports that a new address is not that of the host's control plane.
	ErrOtherPlane = errors.New("it is another control plane")
	// ErrKeptIdentity and ErrKeptKey report records in the spool that a new identity or key would strand.
	ErrKeptIdentity = errors.New("a new identity could deliver none of that, so this host keeps its own")
	ErrKeptKey      = errors.New("a new key could deliver none of that, so this host keeps its own")
)

// A GateError is a failure of the integrity gate: policy files that changed, or that can't be vouched for.
type GateError struct{ error }

func (e GateError) Unwrap() error { return e.error }

// An EnrolledError reports a host that has an enrolment already.
type EnrolledError struct{ *state.Enrolment }

func (e *EnrolledError) Error() string {
	return fmt.Sprintf("this host is already enrolled, in org %s as %s", e.OrgID, e.ID)
}

// An ExpiredError reports an ephemeral host whose time is up.
type ExpiredError struct{ At time.Time }

func (e *ExpiredError) Error() string {
	return "this ephemeral host expired at " + e.At.UTC().Format(time.RFC3339)
}

// An OtherURLError says that the user's API URL is not followed.
type OtherURLError struct{ Enrolled string }

func (e *OtherURLError) Error() string {
	return fmt.Sprintf("KIWI_API_URL is ignored: this host's token goes only to %s, where it enrolled", e.Enrolled)
}

// A StuckError is a spool entry that sending again won't help.
type StuckError struct {
	outbox.Outcome
	// Damaged tells an entry that can't be read from one that was refused.
	Damaged bool
}

func (e *StuckError) Error() string {
	if e.Damaged {
		return e.Reason
	}
	return fmt.Sprintf("job %s was refused: %s", e.JobID, e.Reason)
}

// An UnsentError reports records that are signed and still in the spool.
type UnsentError struct {
	Count  int
	Reason string
	// Ephemeral is set when the spool won't outlive the host, and Retried when the next command may well send it.
	Ephemeral, Retried bool
}

func (e *UnsentError) Error() string {
	return fmt.Sprintf("%s signed and spooled, not delivered: %s", escape.Count(e.Count, "record"), e.Reason)
}

// An UnsavedError holds the only copy of a job's record, which could be neither stored nor sent.
type UnsavedError struct {
	outbox.Outcome
	Attestation []byte
}

func (e *UnsavedError) Error() string {
	return fmt.Sprintf("the record of job %s can be neither stored nor delivered: %s", e.JobID, e.Reason)
}

// A RejectedError counts the reports that [Host.Attest] did not sign.
type RejectedError struct {
	Rejected, Signed int
	// OnlyConflicts is set when nothing is wrong but that other jobs have their ids.
	OnlyConflicts bool
}

func (e *RejectedError) Error() string {
	return fmt.Sprintf("%d not attested, %d signed; put that right and give all of the input again", e.Rejected, e.Signed)
}
