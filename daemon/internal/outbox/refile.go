package outbox

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/outbox/attest"
	"github.com/countersign/countersign/shared/record"
)

// Refile is the way into the chain for a job whose id or idempotency key another
// record holds. It spools the same facts with no key under a new id, which it
// returns, and sets the refused attestation aside. The same facts always get the
// same id, so neither a crash nor a second try records the job twice.
func (o *Outbox) Refile(ctx context.Context, to *Remote, key ed25519.PrivateKey, jobID string) (newID string, err error) {
	outcome, err := o.stuck(ctx, to, jobID)
	if err != nil {
		return "", err
	}
	if !outcome.Taken || strings.HasPrefix(jobID, noJob) {
		return "", fmt.Errorf("a new id would not help job %s: %s", jobID, outcome.Reason)
	}
	a, err := o.Attestation(jobID)
	if err != nil {
		return "", err
	}
	if !to.signed(a) { // or else a file put in the spool would be signed as this host's own observation
		return "", fmt.Errorf("job %s was not signed by this host, so it can't be refiled here", jobID)
	}
	r := a.Record
	r.JobID = record.Clip(jobID, 119) + "." + strings.TrimPrefix(attest.FactsHash(r), "sha256:")[:8]
	r.Intent.IdempotencyKey = record.Text{}
	if err := o.putAsItIs(r, key); err != nil {
		return "", err
	}
	if err := o.moveOutput(jobID, r.JobID); err != nil {
		return "", err
	}
	_, err = o.SetAside([]string{jobID})
	_ = os.Remove(o.home.Job(jobID)) // unless it holds another account of the job
	return r.JobID, err
}

// putAsItIs is [Outbox.Put] for a record whose text was cleaned when it was first signed.
func (o *Outbox) putAsItIs(r record.Record, key ed25519.PrivateKey) error {
	signed, err := record.Attest(r, key)
	if err != nil {
		return err
	}
	unlock, err := o.home.Lock(storeLock)
	if err != nil {
		return err
	}
	defer unlock()
	if _, err := o.store(attest.Signed{Bytes: signed, Record: r}, time.Now(), ""); err != nil {
		return err
	}
	return durable.MkdirAll(o.home.Job(r.JobID))
}

// GiveUp is [Outbox.SetAside] for jobs that can't be sent. It moves none if one can.
func (o *Outbox) GiveUp(ctx context.Context, to *Remote, jobIDs []string) (dir string, err error) {
	for _, id := range jobIDs {
		if _, err := o.stuck(ctx, to, id); err != nil {
			return "", err
		}
	}
	return o.SetAside(jobIDs)
}

// stuck offers a spooled job once more, and is an error unless that is of no use.
func (o *Outbox) stuck(ctx context.Context, to *Remote, jobID string) (Outcome, error) {
	if filepath.Base(jobID) != jobID || !o.IsSpooled(jobID) {
		return Outcome{}, fmt.Errorf("the spool holds no job %s; `countersign sync` names those that are stuck", jobID)
	}
	switch outcome, _ := o.Send(ctx, to, jobID); { // the outcome has the reason
	case outcome.Stuck():
		return outcome, nil
	case outcome.Acknowledged():
		return outcome, fmt.Errorf("job %s was not stuck, and is now delivered as it was", jobID)
	default:
		return outcome, fmt.Errorf("job %s may yet be delivered, so it stays as it is: %s", jobID, outcome.Reason)
	}
}

func (o *Outbox) moveOutput(from, to string) error {
	files, err := readDir(o.home.Job(from))
	for _, file := range files {
		if name := file.Name(); name != attestationFile && name != ackFile {
			err = errors.Join(err, os.Rename(filepath.Join(o.home.Job(from), name), o.jobFile(to, name)))
		}
	}
	return err
}
