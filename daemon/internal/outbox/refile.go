package outbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/daemon/internal/outbox/attest"
	"github.com/countersign/countersign/shared/record"
)

// Refile is the way into the chain for a job whose id or idempotency key another
// record holds. It spools the same facts with no key under a new id, which it
// returns, and sets the refused attestation aside. The same facts always get the
// same id, so neither a crash nor a second telling records the job twice.
func (o *Outbox) Refile(ctx context.Context, jobID string) (newID string, err error) {
	outcome, err := o.stuck(ctx, jobID)
	if err != nil {
		return "", err
	}
	if !outcome.Taken {
		return "", fmt.Errorf("a new id would not help job %s: %s", jobID, outcome.Reason)
	}
	a, err := o.Attestation(jobID)
	if err != nil {
		return "", err
	}
	if !o.signedHere(a) { // or else a file put in the spool would be signed as this host's own observation
		return "", fmt.Errorf("job %s was not signed by this host, so it can't be refiled here", jobID)
	}
	r := a.Record
	r.JobID = record.Clip(jobID, 119) + "." + strings.TrimPrefix(attest.FactsHash(r), "sha256:")[:8]
	r.Intent.IdempotencyKey = record.Text{}
	signed, err := record.Attest(r, o.signer.Key) // its text was cleaned when it was first signed
	if err == nil {
		err = o.putSigned(r, signed)
	}
	if err != nil {
		return "", err
	}
	if err := o.moveOutput(jobID, r.JobID); err != nil {
		return "", err
	}
	_, err = o.SetAside([]string{jobID})
	_ = os.Remove(o.JobDir(jobID)) // unless it holds another account of the job
	return r.JobID, err
}

// putSigned spools and keeps r, as it was first signed if that was before.
func (o *Outbox) putSigned(r record.Record, signed []byte) error {
	unlock, err := o.Home.Lock(storeLock)
	if err != nil {
		return err
	}
	defer unlock()
	first, err := o.firstTelling(attest.Signed{Bytes: signed, Record: r})
	if err != nil {
		return err
	}
	return errors.Join(o.enqueue(r.JobID, first.Bytes, time.Now()), o.keep(r.JobID, first.Bytes))
}

// GiveUp is [Outbox.SetAside] for jobs that can't be delivered. It moves none if one can.
func (o *Outbox) GiveUp(ctx context.Context, jobIDs []string) (dir string, err error) {
	for _, id := range jobIDs {
		if _, err := o.stuck(ctx, id); err != nil {
			return "", err
		}
	}
	return o.SetAside(jobIDs)
}

// stuck offers a spooled job once more, and is an error unless that is of no use.
func (o *Outbox) stuck(ctx context.Context, jobID string) (Outcome, error) {
	if filepath.Base(jobID) != jobID || !IsSpooled(o.Home, jobID) {
		return Outcome{}, fmt.Errorf("the spool holds no job %s; `countersign sync` names those that are stuck", jobID)
	}
	d := delivery{Outbox: o}
	d.add(ctx, jobID, true)
	d.send(ctx, d.batch)
	switch outcome := d.outcomes[0]; {
	case outcome.Stuck():
		return outcome, nil
	case outcome.Delivered():
		return outcome, fmt.Errorf("job %s was not stuck, and is now delivered as it was", jobID)
	default:
		return outcome, fmt.Errorf("job %s may yet be delivered, so it stays as it is: %s", jobID, outcome.Reason)
	}
}

func (o *Outbox) moveOutput(from, to string) error {
	files, err := os.ReadDir(o.JobDir(from))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, file := range files {
		if name := file.Name(); name != attestationFile && name != ackFile {
			err = errors.Join(err, os.Rename(filepath.Join(o.JobDir(from), name), o.jobFile(to, name)))
		}
	}
	return err
}

// signedHere reports whether a key that this host has had under its present id signed a.
func (o *Outbox) signedHere(a *record.Attestation) bool {
	run := a.Record.Execution
	return a.Record.OrgID == o.Enrolment.OrgID && record.Is(run.DaemonID, o.Enrolment.ID) &&
		slices.Contains(o.Enrolment.PublicKeys(), run.DaemonPubkey.String())
}
