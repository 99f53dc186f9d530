package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/cli/console"
	"github.com/countersign/countersign/daemon/cli/verifier"
	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/evidence"
	"github.com/countersign/countersign/daemon/internal/evidence/mergegate"
	"github.com/countersign/countersign/daemon/internal/host"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/daemon/internal/witness"
	"github.com/countersign/countersign/shared/verify"
)

// A failed is a check that the command line itself found to have failed.
type failed struct{ error }

func (e failed) Unwrap() error { return e.error }

var (
	// errFailed and errPolicyChanged end a command whose result says so already.
	errFailed        = console.Said(failed{errors.New("the result is a failure")})
	errPolicyChanged = console.Said(errors.New("the job's policy files changed"))
)

// An exitCode is that of another program, which has said what there is to say.
type exitCode int

func (e exitCode) Error() string { return fmt.Sprint("exit status ", int(e)) }

func exitWith(code int) error {
	if code == 0 {
		return nil
	}
	return console.Said(exitCode(code))
}

// explain is the one place that turns an error into an exit code and the user's next step.
func explain(err error) (code int, hint string) {
	hints := []string{verifier.Hint(err), hostHint(err), witnessHint(err), readingHint(err), state.Remedy(err)}
	hint = strings.Join(slices.DeleteFunc(hints, func(hint string) bool { return hint == "" }), "\n")

	rejected, _ := errors.AsType[*host.RejectedError](err)
	passedOn, _ := errors.AsType[exitCode](err)
	switch {
	case passedOn != 0:
		return int(passedOn), hint
	case is[host.GateError](err), errors.Is(err, errPolicyChanged):
		return console.ExitGate, hint
	case is[failed](err), is[*verify.Failure](err), is[client.WrongAnswer](err), witness.Failed(err),
		is[evidence.NotFound](err), is[evidence.Unproven](err), rejected != nil && rejected.OnlyConflicts:
		return console.ExitFailed, hint
	}
	return console.ExitUsage, hint
}

func is[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}

func hostHint(err error) string {
	stuck, _ := errors.AsType[*host.StuckError](err)
	unsent, _ := errors.AsType[*host.UnsentError](err)
	unsaved, _ := errors.AsType[*host.UnsavedError](err)
	switch {
	case errors.Is(err, state.ErrNotEnrolled):
		return "Get an invite with `countersign org invite`, then run `countersign enroll INVITE` or set KIWI_INVITE"
	case errors.Is(err, host.ErrNoGuard):
		return "Run `countersign init` to give the project one, or give --guard, such as --guard 'make test'"
	case errors.Is(err, host.ErrNoGuardFound):
		return "Give the command that runs the tests, such as `countersign init --guard 'sh test.sh'`"
	case errors.Is(err, host.ErrTokenAsInvite):
		return "Get an invite with `countersign org invite`"
	case errors.Is(err, host.ErrOtherPlane):
		return "To move to it, run `countersign enroll --force INVITE`"
	case errors.Is(err, host.ErrKeptIdentity):
		return "Put that right and run `countersign sync`; an expired host needs an invite like its first, without --force. " +
			"If that can't be done, `countersign enroll --force --set-aside INVITE` keeps the files and goes on"
	case errors.Is(err, host.ErrKeptKey):
		return "`countersign sync` says what to put right"
	case is[*host.EnrolledError](err):
		return "To replace that, enrol with --force"
	case is[*host.ExpiredError](err):
		return "To enrol again, set KIWI_INVITE, or run `countersign enroll INVITE`"
	case is[*host.OtherURLError](err):
		return "If the control plane has moved, run `countersign enroll --repoint`"
	case stuck != nil:
		return stuckHint(stuck)
	case unsent != nil && unsent.Ephemeral:
		return "This host is ephemeral, so what is undelivered is lost with it; run `countersign sync` before it goes"
	case unsent != nil && unsent.Retried:
		return "The next run, attest or sync sends what is spooled"
	case unsaved != nil:
		return "The line above is its only copy. Save it as " + unsaved.Path +
			", then run `countersign sync`; without it the job is recorded as interrupted"
	case errors.Is(err, host.ErrNoSuchApproval):
		return "See `countersign approvals list`"
	}
	return ""
}

func stuckHint(e *host.StuckError) string {
	giveUp := "`countersign sync --set-aside " + e.JobID + "` gives up on it"
	switch {
	case e.Damaged:
		return "The job's folder has no sound copy. Restore the file or its permissions; failing that, " + giveUp
	case e.Taken:
		return fmt.Sprintf("It is kept in %s. `countersign sync --refile %s` records it under a new id, and %s", e.Path, e.JobID, giveUp)
	}
	return fmt.Sprintf("It is kept in %s and offered again each time; %s", e.Path, giveUp)
}

func witnessHint(err error) string {
	const enrolAgain = "run `countersign enroll --force INVITE` and then `countersign sync --accept-fork`"
	var hints []string
	if alarm, ok := errors.AsType[*witness.Alarm](err); ok {
		if alarm.Kind.OfHost() {
			hints = append(hints, foreignHint(alarm))
		} else if alarm.Kind == witness.Forgotten || errors.Is(err, witness.ErrEnrolmentLost) {
			hints = append(hints, "If a restore from backup lost it, "+enrolAgain)
		} else {
			hints = append(hints, "If you know why, as after a restore from backup, run `countersign sync --accept-fork`")
		}
	}
	if errors.Is(err, witness.ErrAnchorConflict) {
		hints = append(hints, "To see what the log has lost, run `countersign audit verify --anchored`")
	}
	return strings.Join(hints, "\n")
}

func foreignHint(alarm *witness.Alarm) string {
	restored := "`countersign sync --accept-fork` ends the alarm"
	if alarm.Kind == witness.ForeignKey {
		restored = "its key is out of date: have it revoked with --retired, and enrol it again in the same way"
	}
	return fmt.Sprintf("Unless you know who did it, have an admin run `countersign org hosts revoke %s --from-seq %d`; "+
		"then run `countersign enroll --force INVITE` and `countersign sync --accept-fork`\n"+
		"If this host was restored from a backup and no other copy is in use, %s", alarm.HostID, alarm.FirstSeq, restored)
}

func readingHint(err error) string {
	noJob, _ := errors.AsType[*evidence.NoJobError](err)
	incomplete, _ := errors.AsType[*evidence.ExportError](err)
	otherOrg, _ := errors.AsType[*mergegate.WrongOrgError](err)
	switch {
	case errors.Is(err, evidence.ErrUnsigned), errors.Is(err, evidence.ErrKeyDenied):
		return "--allow-unsigned accepts that"
	case errors.Is(err, evidence.ErrStillSpooled):
		return "To send it, run `countersign sync`"
	case noJob != nil && noJob.OfHost:
		return "To search the org's jobs and merges, set KIWI_TOKEN to a read token"
	case noJob != nil:
		return "`countersign jobs` lists recent jobs"
	case errors.Is(err, evidence.ErrHostToken):
		return "For another --host or for --checkpoint, set KIWI_TOKEN to a read token"
	case incomplete != nil && incomplete.Whole:
		return fmt.Sprintf("The export is whole; --after %d tries again", incomplete.Reached)
	case incomplete != nil:
		return fmt.Sprintf("The export is incomplete; --after %d continues it", incomplete.Reached)
	case otherOrg != nil:
		return fmt.Sprintf("KIWI_TOKEN belongs to org %q, and the gate is pinned to %q; use a read token of that org",
			otherOrg.TokenOrg, otherOrg.PinnedOrg)
	case errors.Is(err, mergegate.ErrUnpinnedKey):
		return "If the operator has changed the control plane's key, get the new one from them, and put it in --keys or " +
			"the base's project file; a host pins it with `countersign sync`\n" +
			"If the gate has the new key and the job is older, run `countersign test` again"
	case errors.Is(err, mergegate.ErrNoRepoName):
		return "To name it, give --repo HOST/OWNER/NAME"
	}
	return ""
}
