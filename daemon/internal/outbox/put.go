package outbox

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/outbox/attest"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
)

// ErrConflict reports a second, different account of a job.
var ErrConflict = errors.New("this host has already signed different facts under that job id, and a record never changes; " +
	"give the new job an id of its own")

// Reserve takes the disk space for the record of a job that is about to run, in a folder of that job's under the home.
func (o *Outbox) Reserve(dir string) (durable.Room, error) {
	room := durable.Room(filepath.Join(dir, "room"))
	if err := errors.Join(durable.MkdirAll(o.home.Spool()), room.Reserve(record.MaxAttestation)); err != nil {
		return "", fmt.Errorf("there is no room for the job's record, so the job did not start: %w", err)
	}
	return room, nil
}

// Put signs a job's record and returns once it is on disk: if need be, in the room that was reserved for it.
// For a job that was put before it returns the bytes first signed, or [ErrConflict] if the facts differ.
func (o *Outbox) Put(signer attest.Signer, r record.Record, room durable.Room) (attest.Signed, error) {
	unlock, err := o.home.Lock(storeLock)
	if err == nil {
		defer unlock()
	} else if _, suspended := errors.AsType[*durable.SuspendedError](err); !suspended || room == "" {
		return attest.Signed{}, err
	}
	// A job that has room reserved is running, which keeps others off its id even without the lock.
	return o.put(signer, r, time.Now(), room)
}

// PutAll is [Outbox.Put] for each record, with the disk's waits shared among them.
func (o *Outbox) PutAll(signer attest.Signer, records []record.Record) ([]attest.Signed, []error) {
	signed := make([]attest.Signed, len(records))
	unlock, err := o.home.Lock(storeLock)
	errs := slices.Repeat([]error{err}, len(records))
	if err != nil {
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
			signed[i], errs[i] = o.put(signer, r, now.Add(time.Duration(i)*time.Microsecond), "")
			return nil
		})
	}
	_ = group.Wait()
	return signed, errs
}

func (o *Outbox) put(signer attest.Signer, r record.Record, at time.Time, room durable.Room) (attest.Signed, error) {
	if digest, ok := o.earlierDigest(signer, r); ok {
		r.Intent.Task, signer.DigestTask = digest, false
	}
	signed, err := signer.Sign(r)
	if err == nil {
		signed, err = o.store(signed, at, room)
	}
	if err != nil {
		return signed, err
	}
	if err := o.KeepTask(signer, r); err != nil {
		return signed, fmt.Errorf("the record is spooled, but the text of its task is not kept: %w", err)
	}
	return signed, nil
}

// store spools and keeps a job's attestation or, if the host has signed the same facts before, that one.
func (o *Outbox) store(signed attest.Signed, at time.Time, room durable.Room) (attest.Signed, error) {
	id := signed.Record.JobID
	switch first, err := o.Attestation(id); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return signed, err
	case !attest.SameFacts(first.Record, signed.Record):
		return signed, ErrConflict
	default:
		signed.Bytes, signed.Record = first.Doc.Bytes(), first.Record
	}
	// The spool comes first: from then on the job is sent whatever crashes.
	err := o.enqueue(id, signed.Bytes, at)
	if err != nil && (room == "" || room.Become(o.spoolFile(id), signed.Bytes) != nil) {
		return signed, err
	}
	_ = o.keep(id, signed.Bytes) // the entry stays in the spool until this has worked
	return signed, nil
}

// Adopt spools an attestation of any kind that is signed already, unless the outbox has one of that name.
func (o *Outbox) Adopt(name string, signed []byte) (adopted bool, err error) {
	unlock, err := o.home.Lock(storeLock)
	if err != nil {
		return false, err
	}
	defer unlock()
	if o.Has(name) {
		return false, nil
	}
	err = o.enqueue(name, signed, time.Now())
	return err == nil, err
}

// Resend queues a job's attestation again, from the copy in the job's folder.
func (o *Outbox) Resend(jobID string) error {
	if !record.ValidID(strings.TrimPrefix(jobID, noJob)) || !isKept(jobID) {
		return errors.New("a job id is " + record.IDRule)
	}
	first, err := o.Attestation(jobID)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("this host holds no attestation of job %s; it keeps a delivered one for as long as record.keep says", jobID)
	}
	if err != nil {
		return err
	}
	return o.enqueue(jobID, first.Doc.Bytes(), time.Now())
}

// enqueue leaves the same entry in its place, and keeps aside whatever else has its name.
func (o *Outbox) enqueue(name string, signed []byte, at time.Time) error {
	path := o.spoolFile(name)
	if o.IsSpooled(name) {
		if holds(path, signed) {
			return nil
		}
		if err := o.evict(name, damagedSuffix); err != nil {
			return fmt.Errorf("can't replace the spool's entry: %w", err)
		}
	}
	if err := durable.WriteFile(path, signed); err != nil {
		return fmt.Errorf("can't spool the record: %w", err)
	}
	_ = os.Chtimes(path, at, at) // only the order rests on it, and the entry may be sent already
	return nil
}

func (o *Outbox) keep(jobID string, signed []byte) error {
	path := o.jobFile(jobID, attestationFile)
	if holds(path, signed) {
		return nil
	}
	if err := durable.WriteFile(path, signed); err != nil {
		return err
	}
	_ = o.indexKey(jobID, signed) // the control plane checks the key too
	return nil
}

func holds(path string, signed []byte) bool {
	text, err := durable.ReadFile(path, canon.MaxText)
	return err == nil && bytes.Equal(text, signed)
}
