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
func (d *delivery) reclaim(ctx context.Context, e entry) {
	sealed, err := d.sealedBefore(ctx, e.Attestation)
	if sealed == nil && err == nil {
		return
	}
	if err == nil {
		err = d.evict(e.Record.JobID, ".superseded")
	}
	outcome := &d.outcomes[e.outcome]
	outcome.State, outcome.Taken = Spooled, false
	if err != nil {
		outcome.Reason = fmt.Sprintf("the control plane may already have job %s from this host: %v", e.Record.JobID, err)
		return
	}
	_ = d.enqueue(e.Record.JobID, sealed.Doc.Bytes(), time.Now()) // it is in the chain whatever happens here
	outcome.Mended = superseded
	d.send(ctx, []entry{{e.outcome, sealed, sealed.Doc.Bytes()}})
}

// sealedBefore returns the attestation of the same job that this host had sealed
// and then lost track of, as on a disk that could not be written. It is nil if there is none.
func (o *Outbox) sealedBefore(ctx context.Context, refused *record.Attestation) (*record.Attestation, error) {
	stored, err := o.Client.Record(ctx, refused.Record.JobID)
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
	sealed, err := record.ParseAttestation(doc.Without("seq", "prev_record_hash", "sealed_at", "attestation", record.RecordSignatureMember).Bytes())
	if err != nil || !o.signedHere(sealed) || sealed.Doc.Hash() == refused.Doc.Hash() || !attest.Supersedes(sealed.Record, refused.Record) {
		return nil, err
	}
	return sealed, nil
}
