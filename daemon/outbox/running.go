package outbox

import (
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/attest"
	"github.com/countersign/countersign/shared/record"
)

// Sign signs r as [Outbox.Put] would, and stores nothing.
func (o *Outbox) Sign(r record.Record) (attest.Signed, error) { return o.signer.Sign(r) }

// Adopt spools what [Outbox.Sign] gave for a job whose process has died, unless
// the job got as far as its full record.
func (o *Outbox) Adopt(jobID string, signed []byte) (adopted bool, err error) {
	unlock, err := o.home.Lock(storeLock)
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
	// The spool comes first, because delivery moves attestations out of it.
	for _, place := range []struct{ dir, file string }{{o.home.Spool(), ""}, {o.home.Jobs(), attestationFile}} {
		entries, _ := os.ReadDir(place.dir) // a new host has neither folder
		for _, entry := range entries {
			if entry.Name()[0] == '.' { // a crash's leftover is no job
				continue
			}
			var earlier struct {
				JobID  string        `json:"job_id"`
				Intent record.Intent `json:"intent"`
			}
			text, _ := os.ReadFile(filepath.Join(place.dir, entry.Name(), place.file))
			if json.Unmarshal(text, &earlier) == nil && record.Is(earlier.Intent.IdempotencyKey, key) {
				return earlier.JobID, true
			}
		}
	}
	return "", false
}
