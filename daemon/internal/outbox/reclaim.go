package outbox

import (
	"context"
	"fmt"
	"time"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/outbox/attest"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

const superseded = "the chain already holds this host's record of it, which takes the place of the spool's"

// reclaim sends, in a refused entry's place, the record of that job that this host had
// sealed before. Until it can tell, the entry only waits: refiled, the job might appear twice.
func (s *sender) reclaim(ctx context.Context, e entry) {
	sealed, err := s.to.sealedBefore(ctx, e.Attestation)
	if sealed == nil && err == nil {
		return
	}
	if err == nil {
		err = s.evict(e.Record.JobID, ".superseded")
	}
	outcome := &s.outcomes[e.outcome]
	outcome.State, outcome.Taken = Spooled, false
	if err != nil {
		outcome.Reason = fmt.Sprintf("the control plane may already have job %s from this host: %v", e.Record.JobID, err)
		return
	}
	_ = s.enqueue(e.Record.JobID, sealed.Doc.Bytes(), time.Now()) // it is in the chain whatever happens here
	outcome.Repaired = superseded
	s.post(ctx, []entry{{e.outcome, sealed, sealed.Doc.Bytes()}})
}

// sealedBefore returns the attestation of the same job that this host had sealed
// and then lost track of, as on a disk that could not be written. It is nil if there is none.
func (r *Remote) sealedBefore(ctx context.Context, refused *record.Attestation) (*record.Attestation, error) {
	stored, err := r.API.Record(ctx, refused.Record.JobID)
	if client.HasCode(err, wire.CodeNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	doc, err := canon.Parse(stored)
	if err != nil {
		return nil, err
	}
	unsealed := doc.Without("seq", "prev_record_hash", "sealed_at", "attestation", record.RecordSignatureMember)
	sealed, err := record.ParseAttestation(unsealed.Bytes())
	if err != nil || !r.signed(sealed) || sealed.Doc.Hash() == refused.Doc.Hash() || !attest.Supersedes(sealed.Record, refused.Record) {
		return nil, err
	}
	return sealed, nil
}
