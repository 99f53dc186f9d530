package verifier

import (
	"errors"
	"fmt"

	"github.com/countersign/countersign/shared/saved"
	"github.com/countersign/countersign/shared/verify"
)

// Hint returns the flag or command that gets past an error of verify, keyset,
// proof or saved, as a sentence, or "" if there is none.
func Hint(err error) string {
	failure, _ := errors.AsType[*verify.Failure](err)
	file, _ := errors.AsType[saved.Mistake](err)
	switch {
	case failure != nil && errors.Is(err, verify.ErrLaterPart):
		return fmt.Sprintf("If you meant to check a later part only, pass --after %d", failure.Seq-1)
	case errors.Is(err, verify.ErrUncovered):
		return "If the control plane has no signing key, --allow-unsigned checks the rest"
	case errors.Is(err, verify.ErrUnsignedInBundle):
		return "Check it in the org's whole chain, or pass --allow-unsigned"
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
