package outbox

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/outbox/attest"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
)

// Sign signs r as [Outbox.Put] would, and stores nothing.
func (o *Outbox) Sign(r record.Record) (attest.Signed, error) { return o.signer.Sign(r) }

// Reserve takes the disk space for the record of the job that is about to run, in
// a folder under the home that goes with that job. [Outbox.Put] falls back on it.
func (o *Outbox) Reserve(dir string) error {
	o.room = durable.Room(filepath.Join(dir, "room"))
	if err := errors.Join(durable.MkdirAll(o.Home.Spool()), o.room.Reserve(record.MaxAttestation)); err != nil {
		return fmt.Errorf("there is no room for the job's record, so the job did not start: %w", err)
	}
	return nil
}

// Carry holds in memory an attestation that could not be spooled. A delivery
// that names its job sends it from there.
func (o *Outbox) Carry(signed []byte) (err error) {
	o.unsaved, err = record.ParseAttestation(signed)
	return err
}

// Adopt spools what [Outbox.Sign] gave for a job whose process has died, unless
// the job got as far as its full record.
func (o *Outbox) Adopt(jobID string, signed []byte) (adopted bool, err error) {
	unlock, err := o.Home.Lock(storeLock)
	if err != nil {
		return false, err
	}
	defer unlock()
	if o.Has(jobID) {
		return false, nil
	}
	err = o.enqueue(jobID, signed, time.Now())
	return err == nil, err
}

// JobWithKey finds the job that this host attested under an idempotency key.
func (o *Outbox) JobWithKey(idempotencyKey record.Text) (jobID string, found bool) {
	key, given := idempotencyKey.Get()
	if !given {
		return "", false
	}
	quoted, _ := json.Marshal(key) // as the canonical form has it, which spares parsing every job
	// The spool comes first, because delivery moves attestations out of it.
	for _, place := range []struct{ dir, file string }{{o.Home.Spool(), ""}, {o.Home.Jobs(), attestationFile}} {
		entries, _ := os.ReadDir(place.dir) // a new host has neither folder
		for _, entry := range entries {
			if entry.Name()[0] == '.' { // a crash's leftover is no job
				continue
			}
			var earlier struct {
				JobID  string        `json:"job_id"`
				Intent record.Intent `json:"intent"`
			}
			text, _ := durable.ReadFile(filepath.Join(place.dir, entry.Name(), place.file), canon.MaxText)
			if bytes.Contains(text, quoted) && json.Unmarshal(text, &earlier) == nil && record.Is(earlier.Intent.IdempotencyKey, key) {
				return earlier.JobID, true
			}
		}
	}
	return "", false
}
