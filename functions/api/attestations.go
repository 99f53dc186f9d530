package api

import (
	"errors"
	"net/http"

	"github.com/countersign/countersign/functions/ledger"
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
	var result wire.Result
	c.report(a, appended, &result)
	switch {
	case result.Problem != nil:
		return reply{}, result.Problem
	case appended.Sealed == nil:
		return pendingReply(a.Record.JobID, a.Record.RecordID), nil
	}
	return recordReply(result.Status, appended.Sealed), nil
}

// attestMany answers each attestation by itself, so that a bad one holds up no other.
func (s *server) attestMany(c *call, text []byte) (reply, error) {
	entries, err := splitBatch(text)
	if err != nil {
		return reply{}, err
	}
	results := make([]wire.Result, len(entries))
	var admitted []*record.Attestation
	var waiting []*wire.Result
	for i, entry := range entries {
		result := &results[i]
		result.Line = entry.line
		a, problem := s.admit(c, entry.text)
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
		entries[i] = ledger.Execution(a).Needing(c.grant.Link)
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

// report fills in a result from what the ledger did.
func (c *call) report(a *record.Attestation, appended ledger.Result, result *wire.Result) {
	switch err := appended.Err; {
	case errors.Is(err, ledger.ErrConflict) && a.Record.Ver == record.VerAnchor:
		result.Problem = wire.Problemf(http.StatusConflict, wire.CodeConflict,
			"this host already has a different anchor at audit seq %v, so its log may have been rewritten; "+
				"run `countersign audit verify --anchored`", a.Record.Execution.Host.AuditSeq)
	case errors.Is(err, ledger.ErrConflict):
		result.Problem = wire.Problemf(http.StatusConflict, wire.CodeConflict, "%v", err)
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
