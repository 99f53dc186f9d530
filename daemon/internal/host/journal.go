package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/countersign/countersign/daemon/durable"
)

// The files of a running job's folder.
const (
	lockFile  = "lock"
	keyFile   = "idempotency-key"
	entryFile = "attestation.json"
)

// A journal is a folder with one folder for each running job. A job's process
// holds the lock in its own, so one that can be locked has been abandoned.
type journal string

func (h *Host) journal() journal { return journal(h.Home.Running()) }

// A journalEntry is a running job's place in the journal.
type journalEntry struct {
	// Dir may hold the job's scratch files; they go when the entry does.
	Dir     string
	journal journal
	lock    *flock.Flock
}

// exclusively runs f while no other process adds or removes an entry.
func (j journal) exclusively(f func() error) error {
	if err := durable.MkdirAll(string(j)); err != nil {
		return err
	}
	unlock, err := durable.LockFile(filepath.Join(string(j), ".lock"))
	if err != nil {
		return err
	}
	defer unlock()
	return f()
}

// Begin claims a job id, which must be valid, and an idempotency key, which may be empty.
func (j journal) Begin(id, key string) (*journalEntry, error) {
	e := &journalEntry{Dir: filepath.Join(string(j), id), journal: j}
	e.lock = flock.New(filepath.Join(e.Dir, lockFile))
	return e, j.exclusively(func() error {
		others, err := os.ReadDir(string(j))
		if err != nil {
			return err
		}
		for _, other := range others {
			if other.Name() == id {
				return fmt.Errorf("job %s is already running on this host; choose another --job-id", id)
			}
			if theirs, _ := os.ReadFile(filepath.Join(string(j), other.Name(), keyFile)); key != "" && string(theirs) == key {
				return fmt.Errorf("job %s is running under this idempotency key; wait for it, or choose another --idempotency-key", other.Name())
			}
		}
		if err := os.Mkdir(e.Dir, 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(e.Dir, keyFile), []byte(key), 0o600); err != nil {
			return err
		}
		return e.lock.Lock()
	})
}

// Write stores, durably, the attestation to send should this process die. It
// is signed already, so that recovery signs nothing that it reads from disk.
func (e *journalEntry) Write(attestation []byte) error {
	if err := durable.WriteFile(filepath.Join(e.Dir, entryFile), attestation); err != nil {
		return err
	}
	return durable.SyncDir(string(e.journal))
}

// End removes the entry, once the job's record is safe or its agent won't start.
func (e *journalEntry) End() error {
	return errors.Join(e.journal.exclusively(func() error { return durable.RemoveAll(e.Dir) }), e.lock.Unlock())
}

// Jobs returns the ids of the jobs that are running, or abandoned and not recovered.
func (j journal) Jobs() ([]string, error) {
	entries, err := os.ReadDir(string(j))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var ids []string
	for _, entry := range entries {
		if entry.IsDir() {
			ids = append(ids, entry.Name())
		}
	}
	return ids, err
}

// Recover hands each abandoned job's attestation to keep, and removes the entries it accepts.
func (j journal) Recover(keep func(id string, attestation []byte) error) error {
	if _, err := os.Stat(string(j)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return j.exclusively(func() error {
		jobs, err := os.ReadDir(string(j))
		for _, job := range jobs {
			if job.IsDir() {
				err = errors.Join(err, j.recoverJob(job.Name(), keep))
			}
		}
		return err
	})
}

func (j journal) recoverJob(id string, keep func(string, []byte) error) error {
	dir := filepath.Join(string(j), id)
	lock := flock.New(filepath.Join(dir, lockFile))
	if abandoned, err := lock.TryLock(); !abandoned {
		return err
	}
	defer func() { _ = lock.Unlock() }()
	attestation, err := os.ReadFile(filepath.Join(dir, entryFile))
	if err == nil {
		err = keep(id, attestation)
	} else if errors.Is(err, fs.ErrNotExist) { // its agent never started
		err = nil
	}
	if err != nil {
		return fmt.Errorf("can't record the abandoned job in %s: %w", dir, err)
	}
	return durable.RemoveAll(dir)
}
