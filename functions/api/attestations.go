package api

import (
	"bytes"
	"errors"
	"net/http"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

func (s *server) attest(c *call) (reply, error) {
	text, media, err := c.body(wire.MaxBody, wire.JSON, wire.NDJSON)
	if err != nil {
		return reply{}, err
	}
	if media == wire.NDJSON {
		return s.attestMany(c, text)
	}
	a, problem := s.admit(c, text)
	if problem != nil {
		return reply{}, problem
	}
	appended := s.accept(c, a)[0]
	result := wire.Result{JobID: a.Record.JobID, RecordID: a.Record.RecordID}
	c.report(a, appended, &result)
	switch {
	case result.Problem != nil:
		return reply{}, result.Problem
	case appended.Sealed == nil:
		return jsonReply(result.Status, result).with("Retry-After", "1"), nil
	}
	return recordReply(result.Status, appended.Sealed), nil
}

// attestMany answers each line by itself, so that a bad one holds up no other.
func (s *server) attestMany(c *call, text []byte) (reply, error) {
	lines, err := splitLines(text)
	if err != nil {
		return reply{}, err
	}
	results := make([]wire.Result, len(lines))
	var admitted []*record.Attestation
	var waiting []*wire.Result
	for i, line := range lines {
		result := &results[i]
		result.Line = line.number
		a, problem := s.admit(c, line.text)
		if a != nil {
			result.JobID, result.RecordID = a.Record.JobID, a.Record.RecordID
		}
		if problem != nil {
			result.Status, result.Problem = problem.Status, problem
			continue
		}
		admitted, waiting = append(admitted, a), append(waiting, result)
	}
	if len(admitted) > 0 {
		for i, appended := range s.accept(c, admitted...) {
			c.report(admitted[i], appended, waiting[i])
		}
	}
	answer := reply{status: http.StatusOK, media: wire.NDJSON}
	for _, result := range results {
		answer.body = append(answer.body, jsonLine(result)...)
	}
	return answer, nil
}

// accept appends attestations, and links any whose merge came first. If that
// fails they are reported as failed, so that their host sends them again.
func (s *server) accept(c *call, attestations ...*record.Attestation) []ledger.Result {
	entries := make([]ledger.Entry, len(attestations))
	for i, a := range attestations {
		entries[i] = ledger.Execution(a)
	}
	results := s.ledger.Append(c.Context(), c.grant.Org, entries...)
	var accepted []*record.Record
	for i, result := range results {
		if result.Err == nil {
			accepted = append(accepted, &attestations[i].Record)
		}
	}
	if err := s.merges.Attested(c.Context(), c.grant.Org, accepted...); err != nil {
		// Not wrapped: a conflict over a link is no conflict over the attestation.
		failed := ledger.Result{Err: errors.New("looking for the job's merge: " + err.Error())}
		for i := range results {
			if results[i].Err == nil {
				results[i] = failed
			}
		}
	}
	return results
}

type line struct {
	number int
	text   []byte
}

func splitLines(text []byte) ([]line, error) {
	var lines []line
	number := 0
	for each := range bytes.Lines(text) {
		number++
		if len(bytes.TrimSpace(each)) == 0 {
			continue
		}
		if len(lines) == wire.MaxBatch {
			return nil, tooLarge("the body has more than %d lines; split it, one attestation a line", wire.MaxBatch)
		}
		lines = append(lines, line{number, each})
	}
	if len(lines) == 0 {
		return nil, malformed("the body is empty; send one attestation a line")
	}
	return lines, nil
}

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
	claimed, host := a.Record.Execution.Identity, c.grant.Daemon
	key := host.PublicKey
	if signer := claimed.DaemonPubkey.String(); signer != key && record.Is(claimed.DaemonID, host.ID) {
		// The host may have replaced the key. Under an id that is taken, the ledger
		// accepts only the bytes that it holds, so this lets in a replay and nothing new.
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
		{"execution.daemon_pubkey", claimed.DaemonPubkey.String(), key},
		{"execution.fleet_id", claimed.FleetID.String(), host.FleetID},
		{"execution.mode", claimed.Mode.String(), host.Mode},
	} {
		if fact.claimed != fact.enrolled {
			return a, wire.Problemf(http.StatusForbidden, wire.CodeIdentityMismatch,
				"%s must be %q, as this token's host was enrolled; post an attestation from the host that signed it", fact.member, fact.enrolled)
		}
	}
	return a, nil
}

// report fills in a result from what the ledger did.
func (c *call) report(a *record.Attestation, appended ledger.Result, result *wire.Result) {
	switch err := appended.Err; {
	case errors.Is(err, ledger.ErrConflict) && a.Record.Ver == record.VerAnchor:
		result.Problem = wire.Problemf(http.StatusConflict, wire.CodeConflict,
			"this host already has a different anchor at audit seq %v, so its log may have been rewritten; run `countersign audit verify --anchored`", a.Record.Execution.Host.AuditSeq)
	case errors.Is(err, ledger.ErrConflict):
		result.Problem = wire.Problemf(http.StatusConflict, wire.CodeConflict, "%v", err)
	case errors.Is(err, ledger.ErrKeyDropped):
		c.fault, result.Problem = err, wire.Problemf(http.StatusServiceUnavailable, wire.CodeUnavailable, "%v", err)
	case err != nil:
		result.Problem = c.problem(err)
	case appended.Sealed == nil:
		result.Status = http.StatusAccepted
	default:
		result.Status, result.Seq, result.RecordHash = http.StatusOK, appended.Sealed.Seq, appended.Sealed.Hash
		if appended.Created {
			result.Status = http.StatusCreated
		}
	}
	if result.Problem != nil {
		result.Status = result.Problem.Status
	}
}
