// Package outbox keeps a host's signed attestations and delivers each exactly once.
//
//	spool/<job>.json             not acknowledged yet; its mtime is its place in the queue
//	jobs/<job>/attestation.json  the same bytes, for as long as the job's folder is kept
//	jobs/<job>/task.txt          the task, when the record holds only its digest
//	jobs/<job>/ack.json          the control plane's acknowledgement
//	undelivered/*/<job>.json     set aside, as it can't be delivered; never removed
//
// A job's bytes never change once they are signed, and the control plane answers
// a replay with the same record. So any process may send any entry at any time.
package outbox

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/outbox/attest"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
)

const (
	attestationFile = "attestation.json"
	taskFile        = "task.txt"
	ackFile         = "ack.json"
	storeLock       = "outbox"
)

// ErrConflict reports a second, different account of a job.
var ErrConflict = errors.New("this host has already signed different facts under that job id, and a record never changes; give the new job an id of its own")

// An Outbox belongs to one enrolled host. Many processes may use it at once.
type Outbox struct {
	Home      state.Home
	Enrolment *state.Enrolment
	// Client holds the host's token, and calls the enrolled URL.
	Client *client.Client

	signer attest.Signer
	// room and unsaved belong to the one job that this process runs.
	room    durable.Room
	unsaved *record.Attestation
}

// Open returns the outbox of the host that e describes.
func Open(h state.Home, e *state.Enrolment, settings state.RecordSettings) (*Outbox, error) {
	key, err := h.SigningKey(e)
	if err != nil {
		return nil, err
	}
	o, err := OpenKeyless(h, e)
	if err != nil {
		return nil, err
	}
	o.signer = attest.Signer{OrgID: e.OrgID, Identity: e.Identity(), Key: key, DigestTask: settings.Task == state.TaskDigest}
	return o, nil
}

// OpenKeyless returns an outbox that must not be asked to sign, so that a host
// which lost its key can still deliver. With a nil e it must not be asked to deliver either.
func OpenKeyless(h state.Home, e *state.Enrolment) (o *Outbox, err error) {
	o = &Outbox{Enrolment: e, Home: h}
	if e != nil {
		o.Client, err = client.New(e.APIURL, e.Token)
	}
	return o, err
}

// JobDir returns the path of a job's folder. The id must be a [record.ValidID].
func (o *Outbox) JobDir(jobID string) string { return JobDir(o.Home, jobID) }

// JobDir is [Outbox.JobDir] for a host whose outbox isn't open yet.
func JobDir(h state.Home, jobID string) string { return filepath.Join(h.Jobs(), jobID) }

func (o *Outbox) jobFile(jobID, name string) string { return filepath.Join(o.JobDir(jobID), name) }

func (o *Outbox) spoolFile(jobID string) string { return spoolFile(o.Home, jobID) }

func spoolFile(h state.Home, jobID string) string { return filepath.Join(h.Spool(), jobID+".json") }

// IsSpooled reports whether a job's attestation is waiting to be delivered.
func IsSpooled(h state.Home, jobID string) bool {
	_, err := os.Lstat(spoolFile(h, jobID))
	return err == nil
}

// Has reports whether this host holds an attestation of the job.
func (o *Outbox) Has(jobID string) bool {
	return exists(o.jobFile(jobID, attestationFile)) || exists(o.spoolFile(jobID))
}

// Put signs r and returns once it is on disk. For a job that was put before it
// returns the bytes first signed, or [ErrConflict] if the facts differ.
func (o *Outbox) Put(r record.Record) (attest.Signed, error) {
	signed, errs := o.PutAll([]record.Record{r})
	return signed[0], errs[0]
}

// PutAll is [Outbox.Put] for each record, with the disk's waits shared among them.
func (o *Outbox) PutAll(records []record.Record) ([]attest.Signed, []error) {
	signed, errs := make([]attest.Signed, len(records)), make([]error, len(records))
	unlock, err := o.Home.Lock(storeLock)
	if err != nil {
		for i := range errs {
			errs[i] = err
		}
		return signed, errs
	}
	defer unlock()
	var group errgroup.Group
	group.SetLimit(16)
	now, started := time.Now(), map[string]bool{}
	for i, r := range records {
		folded := strings.ToLower(r.JobID) // as some file systems see it
		if started[folded] {
			_ = group.Wait()
			clear(started)
		}
		started[folded] = true
		group.Go(func() error {
			signed[i], errs[i] = o.put(r, now.Add(time.Duration(i)*time.Microsecond))
			return nil
		})
	}
	_ = group.Wait()
	return signed, errs
}

func (o *Outbox) put(r record.Record, at time.Time) (attest.Signed, error) {
	signed, err := o.signer.Sign(r)
	if err == nil {
		signed, err = o.firstTelling(signed)
	}
	if err != nil {
		return signed, err
	}
	// The spool comes first: from then on the job is delivered whatever crashes.
	err = o.enqueue(r.JobID, signed.Bytes, at)
	if err != nil && (o.room == "" || o.room.Become(o.spoolFile(r.JobID), signed.Bytes) != nil) {
		return signed, err
	}
	_ = o.keep(r.JobID, signed.Bytes) // the entry stays in the spool until this has worked
	if task, ok := r.Intent.Task.Get(); ok && o.signer.DigestTask {
		if err := durable.WriteFile(o.jobFile(r.JobID, taskFile), []byte(task)); err != nil {
			return signed, fmt.Errorf("the record is spooled, but the text of its task is not kept: %w", err)
		}
	}
	return signed, nil
}

// firstTelling returns what this host first signed of that job, which may be signed itself.
func (o *Outbox) firstTelling(signed attest.Signed) (attest.Signed, error) {
	first, err := o.Attestation(signed.Record.JobID)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return signed, nil
	case err != nil:
		return signed, err
	case !attest.SameFacts(first.Record, signed.Record):
		return signed, ErrConflict
	}
	signed.Bytes, signed.Record = first.Doc.Bytes(), first.Record
	return signed, nil
}

// Resend queues a job's attestation again, from the copy in the job's folder.
func (o *Outbox) Resend(jobID string) error {
	if !record.ValidID(jobID) {
		return errors.New("a job id is " + record.IDRule)
	}
	first, err := o.Attestation(jobID)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("this host holds no attestation of job %s; it keeps a delivered one for 30 days", jobID)
	}
	if err != nil {
		return err
	}
	return o.enqueue(jobID, first.Doc.Bytes(), time.Now())
}

// enqueue leaves the same entry in its place, and keeps aside whatever else has its name.
func (o *Outbox) enqueue(jobID string, signed []byte, at time.Time) error {
	path := o.spoolFile(jobID)
	if _, err := os.Lstat(path); err == nil {
		if holds(path, signed) {
			return nil
		}
		if err := o.evict(jobID, damagedSuffix); err != nil {
			return fmt.Errorf("can't replace the spool's entry: %w", err)
		}
	}
	if err := durable.WriteFile(path, signed); err != nil {
		return fmt.Errorf("can't spool the record: %w", err)
	}
	_ = os.Chtimes(path, at, at) // only the order rests on it, and the entry may be delivered already
	return nil
}

func (o *Outbox) keep(jobID string, signed []byte) error {
	path := o.jobFile(jobID, attestationFile)
	if holds(path, signed) {
		return nil
	}
	return durable.WriteFile(path, signed)
}

func holds(path string, signed []byte) bool {
	text, err := durable.ReadFile(path, canon.MaxText)
	return err == nil && bytes.Equal(text, signed)
}

// Attestation returns what this host signed of a job. It reads the spool before
// the job's folder, because delivery moves an attestation in that direction.
// The error is fs.ErrNotExist if neither has one.
func (o *Outbox) Attestation(jobID string) (*record.Attestation, error) {
	spooled, spoolErr := load(o.spoolFile(jobID), jobID)
	if spoolErr == nil {
		return spooled, nil
	}
	kept, err := load(o.jobFile(jobID, attestationFile), jobID)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, spoolErr
	}
	return kept, err
}

func load(path, jobID string) (*record.Attestation, error) {
	text, err := durable.ReadFile(path, canon.MaxText)
	if err != nil {
		return nil, err
	}
	a, err := record.ParseAttestation(text)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	}
	if a.Record.JobID != jobID {
		return nil, fmt.Errorf("%s holds job %s, not %s", path, a.Record.JobID, jobID)
	}
	return a, nil
}

// exists counts a path that it can't examine as there.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
