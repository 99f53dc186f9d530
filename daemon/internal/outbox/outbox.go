// Package outbox keeps each record that a host has signed, of any kind, until the chain is proven to hold it.
//
//	spool/<job>.json                 not acknowledged yet; its mtime is its place in the queue
//	spool/@<record id>.json          the same, for a record of no job
//	jobs/<job>/attestation.json      a job's bytes again, for as long as its folder is kept
//	jobs/@<record id>/               a verdict's folder, which is kept as a job's is
//	jobs/<job>/task.txt              the task, when the record holds only its digest
//	jobs/<job>/task.salt             that digest's salt
//	jobs/<job>/ack.json              the control plane's acknowledgement
//	jobs/.keys/<digest>              the id of the job that has that idempotency key
//	secrets/witness/org-<org>/owed/  acknowledged, and not proven yet
//	undelivered/*/<job>.json         set aside, as it can't be sent; never removed
//
// A record's bytes never change once they are signed, and the control plane answers
// a replay with the same record. So any process may send any entry at any time.
package outbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/outbox/attest"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
)

const (
	attestationFile = "attestation.json"
	taskFile        = "task.txt"
	taskSaltFile    = "task.salt"
	ackFile         = "ack.json"
	storeLock       = "outbox"
	// noJob starts the name of an entry that is no job's. No job id starts with it.
	noJob = "@"
)

// An Outbox is a host's signed records on disk. Many processes may use it at once.
// It holds no key and no token: the methods that sign or send are given one.
type Outbox struct{ home state.Home }

// Open returns a host's outbox.
func Open(h state.Home) *Outbox { return &Outbox{h} }

// NameOf returns the name of a record's entry in the spool, which for a job is its id.
func NameOf(r record.Record) string { return Ack{RecordID: r.RecordID, JobID: r.JobID}.Name() }

// isKept reports whether an entry is a job or a verdict. Those can't be signed again as an anchor
// can, so they go with every flush, and are kept after it.
func isKept(name string) bool {
	return !strings.HasPrefix(name, noJob) || strings.HasPrefix(name, noJob+attest.VerdictIDs)
}

func (o *Outbox) jobFile(jobID, file string) string { return filepath.Join(o.home.Job(jobID), file) }

func (o *Outbox) spoolFile(name string) string { return filepath.Join(o.home.Spool(), name+".json") }

// IsSpooled reports whether an entry is waiting to be sent.
func (o *Outbox) IsSpooled(name string) bool {
	_, err := os.Lstat(o.spoolFile(name))
	return err == nil
}

// Has reports whether this host holds an attestation of the job.
func (o *Outbox) Has(jobID string) bool {
	return exists(o.jobFile(jobID, attestationFile)) || exists(o.spoolFile(jobID))
}

// Waiting returns the names of the jobs and verdicts in the spool, oldest first.
func (o *Outbox) Waiting() ([]string, error) { return o.waiting(isKept) }

// WaitingRecords returns the entries of no job whose record ids start with a prefix, oldest first.
func (o *Outbox) WaitingRecords(idPrefix string) ([]string, error) {
	return o.waiting(func(name string) bool { return strings.HasPrefix(name, noJob+idPrefix) })
}

func (o *Outbox) waiting(wanted func(name string) bool) ([]string, error) {
	files, err := readDir(o.home.Spool())
	if err != nil {
		return nil, fmt.Errorf("can't read the spool: %w", err)
	}
	var names []string
	queued := map[string]time.Time{}
	for _, file := range files {
		name, isEntry := strings.CutSuffix(file.Name(), ".json")
		if !isEntry || !wanted(name) {
			continue
		}
		names = append(names, name)
		if info, err := file.Info(); err == nil {
			queued[name] = info.ModTime()
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return queued[a].Compare(queued[b]) })
	return names, nil
}

// Attestation returns what this host signed under a name. It reads the spool before
// the job's folder, because sending moves an attestation in that direction.
// The error is fs.ErrNotExist if neither has one.
func (o *Outbox) Attestation(name string) (*record.Attestation, error) {
	spooled, spoolErr := load(o.spoolFile(name), name)
	if spoolErr == nil {
		return spooled, nil
	}
	kept, err := load(o.jobFile(name, attestationFile), name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, spoolErr
	}
	return kept, err
}

func load(path, name string) (*record.Attestation, error) {
	text, err := durable.ReadFile(path, canon.MaxText)
	if err != nil {
		return nil, err
	}
	a, err := record.ParseAttestation(text)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	}
	if NameOf(a.Record) != name {
		return nil, fmt.Errorf("%s holds job %s, not %s", path, NameOf(a.Record), name)
	}
	return a, nil
}

// readDir lists a folder that a new host doesn't have, less the files that a crash left half written.
func readDir(dir string) ([]os.DirEntry, error) {
	entries, err := os.ReadDir(dir)
	return slices.DeleteFunc(entries, func(e os.DirEntry) bool { return e.Name()[0] == '.' }), durable.UnlessAbsent(err)
}

// exists counts a path that it can't examine as there.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
