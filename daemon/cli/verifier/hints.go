package verifier

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/saved"
	"github.com/countersign/countersign/shared/verify"
	"github.com/countersign/countersign/shared/wire"
)

// Hint returns the flag or command that gets past an error of verify, keyset,
// proof or saved, as a sentence, or "" if there is none.
func Hint(err error) string {
	failure, _ := errors.AsType[*verify.Failure](err)
	file, _ := errors.AsType[saved.Mistake](err)
	under, _ := errors.AsType[trustError](err)
	switch rule := verify.RuleOf(err); {
	case rule == verify.RuleUnknownKey && slices.ContainsFunc(under.Keys, isHostKey):
		return "--keys was given the hosts' keys, which belong to --hosts. The control plane publishes its own at " + wire.KeysPath
	case rule == verify.RuleUnknownHost && slices.ContainsFunc(under.Hosts, under.signsRecords):
		return "--hosts was given the control plane's keys. `countersign org hosts list --keys` prints the hosts'"
	case rule == verify.RuleUnknownKey && under.Source == Pinned.Source:
		return "The keys are those that this host pinned. If the control plane has a new one, `countersign sync` checks and pins it; " +
			"for any other, give --keys"
	case rule == verify.RuleOrg && under.ownOrg:
		return fmt.Sprintf("This host is enrolled in org %s. To check another org's file, name that org with --org", under.Org)
	case failure != nil && errors.Is(err, verify.ErrLaterPart):
		return fmt.Sprintf("If you meant to check a later part only, pass --after %d", failure.Seq-1)
	case errors.Is(err, verify.ErrUncovered):
		return "If the control plane has no signing key, --allow-unsigned checks the rest"
	case errors.Is(err, verify.ErrUnsignedInBundle):
		return "Check it in the org's whole chain, or pass --allow-unsigned"
	case errors.Is(err, verify.ErrOnlyRetiredKey):
		return "Get it afresh with `countersign bundle`, or with `countersign export --save-checkpoint FILE` and then give --checkpoint. " +
			"If you have kept it since before the key was retired, pass --allow-retired-key"
	case errors.Is(err, verify.ErrAfterInBundle):
		return "--after is for a chain; leave it out"
	case errors.Is(err, verify.ErrOtherSize):
		return "Leave out --checkpoint, or check the whole chain against each"
	case failure != nil && file == saved.Attestation:
		return "Fetch the record with `countersign show --json`"
	case failure != nil && file == saved.Array:
		return "`jq -c '.[]'` writes an array's records one after another"
	case failure != nil && file == saved.OtherJSON:
		return "`countersign show --json` writes a record, `countersign export` a chain and `countersign bundle` a bundle"
	case file == saved.HostList:
		return "`countersign org hosts list --keys` writes the hosts as a key set"
	case file == saved.AuditLog:
		return "`countersign audit verify` checks an audit log"
	}
	return ""
}

// A trustError is an error with what was trusted, since a key set in the wrong place is a usual cause.
type trustError struct {
	error
	Trust
}

func (e trustError) Unwrap() error { return e.error }

// Attach lets [Hint] know what was trusted when err came about.
func (t Trust) Attach(err error) error {
	if err == nil {
		return nil
	}
	return trustError{err, t}
}

// isHostKey recognises a key from `org hosts list --keys`, which names each after its host.
func isHostKey(k keyset.Key) bool { return strings.HasPrefix(k.ID, "dmn_") }

func (t Trust) signsRecords(k keyset.Key) bool {
	_, found := t.Keys.Find(k.ID)
	return found
}
