package outbox

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
)

// JobWithKey finds the job that this host attested under an idempotency key. Its cost doesn't grow with the jobs that are kept.
// What it can't read it passes over, since the control plane checks the key too.
func (o *Outbox) JobWithKey(idempotencyKey record.Text) (jobID string, found bool) {
	key, given := idempotencyKey.Get()
	if !given {
		return "", false
	}
	// The spool comes first, because sending moves attestations out of it.
	waiting, _ := o.Waiting()
	for _, id := range waiting {
		if record.Is(keyIn(readSigned(o.spoolFile(id))), key) {
			return id, true
		}
	}
	o.indexOnce()
	named, _ := durable.ReadFile(o.keyFile(key), 1<<10)
	id := string(named)
	if !record.ValidID(id) || !record.Is(keyIn(readSigned(o.jobFile(id, attestationFile))), key) {
		return "", false
	}
	return id, true
}

func (o *Outbox) keysDir() string { return filepath.Join(o.home.Jobs(), ".keys") }

func (o *Outbox) keyFile(key string) string {
	return filepath.Join(o.keysDir(), fmt.Sprintf("%x", sha256.Sum256([]byte(key))))
}

// indexOnce takes in the jobs that were kept before there was an index.
func (o *Outbox) indexOnce() {
	done := filepath.Join(o.keysDir(), "complete")
	if exists(done) {
		return
	}
	jobs, err := readDir(o.home.Jobs())
	for _, job := range jobs {
		if _, isTurn := madeAt(job.Name(), "turn"); !isTurn {
			err = errors.Join(err, o.indexKey(job.Name(), readSigned(o.jobFile(job.Name(), attestationFile))))
		}
	}
	if err == nil {
		_ = durable.WriteFile(done, nil) // or else it is done again
	}
}

func (o *Outbox) indexKey(jobID string, signed []byte) error {
	key, given := keyIn(signed).Get()
	if !given {
		return nil
	}
	if err := os.MkdirAll(o.keysDir(), 0o700); err != nil {
		return err
	}
	return os.WriteFile(o.keyFile(key), []byte(jobID), 0o600)
}

// forgetKey comes before a job's folder is removed.
func (o *Outbox) forgetKey(jobID string) error {
	key, given := keyIn(readSigned(o.jobFile(jobID, attestationFile))).Get()
	if !given {
		return nil
	}
	return durable.UnlessAbsent(os.Remove(o.keyFile(key)))
}

func readSigned(path string) []byte {
	text, _ := durable.ReadFile(path, canon.MaxText)
	return text
}

func keyIn(signed []byte) record.Text {
	var r struct {
		Intent record.Intent `json:"intent"`
	}
	_ = json.Unmarshal(signed, &r)
	return r.Intent.IdempotencyKey
}
