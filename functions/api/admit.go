package api

import (
	"errors"
	"net/http"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// admit checks an attestation against the format and the caller's enrolment. It
// returns the attestation whenever that could be read.
func (s *server) admit(c *call, text []byte) (*record.Attestation, *wire.Problem) {
	a, err := record.ParseAttestation(text)
	if fault, ok := errors.AsType[*canon.Error](err); ok && fault.Fault == canon.TooLarge {
		return nil, tooLarge("the attestation is too large: %v", err)
	}
	if errors.Is(err, record.ErrBadSignature) {
		return nil, wire.Problemf(http.StatusBadRequest, wire.CodeBadSignature, "%v", err)
	}
	if err != nil {
		return nil, malformed("the attestation can't be used: %v", err)
	}
	if err := a.CheckComplete(); err != nil {
		return a, malformed("the attestation can't be used: %v", err)
	}
	claimed, host := a.Record.Execution.Identity, c.grant.Daemon
	key, signer := host.PublicKey, claimed.DaemonPubkey.String()
	if signer != key && record.Is(claimed.DaemonID, host.ID) {
		// What was accepted stays so, though the host's key has changed. Under an id that
		// is taken, the ledger accepts only the bytes that it holds, so this lets in a replay and nothing new.
		found, err := s.ledger.Record(c.Context(), c.grant.Org, a.Record.RecordID)
		if err != nil && !errors.Is(err, ledger.ErrNotFound) {
			return a, c.problem(err)
		}
		if err == nil && found.Host == host.ID {
			key = signer
		}
	}
	for _, fact := range [...]struct{ member, claimed, enrolled string }{
		{"org_id", a.Record.OrgID, host.OrgID},
		{"execution.daemon_id", claimed.DaemonID.String(), host.ID},
		{"execution.daemon_pubkey", signer, key},
		{"execution.fleet_id", claimed.FleetID.String(), host.FleetID},
		{"execution.mode", claimed.Mode.String(), host.Mode},
	} {
		if fact.claimed != fact.enrolled {
			return a, wire.Problemf(http.StatusForbidden, wire.CodeIdentityMismatch,
				"%s must be %q, as this token's host was enrolled; post an attestation from the host that signed it", fact.member, fact.enrolled)
		}
	}
	return a, checkLimits(&a.Record, host)
}

// checkLimits holds a record to its host's owner and repositories. It may leave the owner out, as hosts that know of none do.
func checkLimits(r *record.Record, host wire.Daemon) *wire.Problem {
	if owner, given := r.Execution.Owner.Get(); given && owner != host.Owner {
		return wire.Problemf(http.StatusForbidden, wire.CodeIdentityMismatch,
			"execution.owner must be %q, as this token's host was enrolled, or left out", record.Known(host.Owner))
	}
	if r.Ver != record.VerAnchor && !wire.Covers(host.Repos, r.Subject.Repo.Or("")) {
		return wire.Problemf(http.StatusForbidden, wire.CodeIdentityMismatch,
			"this host is enrolled only for %s, and the record's subject.repo is %.300q; do that work on a host whose invite covers it",
			wire.ListRepos(host.Repos), r.Subject.Repo)
	}
	return nil
}
