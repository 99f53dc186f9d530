package outbox

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// An Ack is the control plane's acknowledgement of a record, which it must then prove to be in the chain.
type Ack struct {
	RecordID string `json:"record_id"`
	// JobID is empty for a record of no job.
	JobID    string `json:"job_id,omitzero"`
	DaemonID string `json:"daemon_id"`
	// ExecHash is the hash that this host signed.
	ExecHash string `json:"exec_hash"`
	// Seq and RecordHash are the acknowledgement's word, if it gave them.
	Seq        int64     `json:"seq,omitzero"`
	RecordHash string    `json:"record_hash,omitzero"`
	Since      time.Time `json:"since"`
}

// Name is that of the record's entry in the spool.
func (a Ack) Name() string { return cmp.Or(a.JobID, noJob+a.RecordID) }

// IsKept reports whether the host keeps a copy of the record, from which it can be sent again.
func (a Ack) IsKept() bool { return isKept(a.Name()) }

func ackOf(a *record.Attestation, at time.Time) Ack {
	r := a.Record
	return Ack{RecordID: r.RecordID, JobID: r.JobID, DaemonID: r.Execution.DaemonID.String(), ExecHash: record.ExecHash(a.Doc), Since: at}
}

// An AckList is the unproven records of one answer, which share a file so that they share a wait for the disk.
type AckList struct {
	Acks []Ack `json:"debts"`
	path string
}

const (
	unprovenDir = "owed"
	// maxAckList is several times the size of a full batch's list.
	maxAckList = 1 << 20
)

// awaitProof puts acks on disk. A control plane with no key can prove nothing, so nothing is awaited from it.
func (o *Outbox) awaitProof(host *state.Enrolment, acks []Ack) error {
	if len(host.Keys) == 0 {
		return nil
	}
	return AckList{path: filepath.Join(o.home.Witness(host.OrgID), unprovenDir, rand.Text()+".json")}.Replace(acks)
}

// Replace leaves only those acks in the list's file. One process at a time may call it.
func (l AckList) Replace(left []Ack) error {
	switch {
	case slices.Equal(left, l.Acks):
		return nil
	case len(left) == 0:
		return os.Remove(l.path)
	}
	text, err := json.Marshal(AckList{Acks: left})
	if err != nil {
		return err
	}
	return durable.WriteFile(l.path, append(text, '\n'))
}

// Unproven returns all that an org's control plane has acknowledged and not proven
// yet. A list that can't be read is in the error, and the others are returned all the same.
func (o *Outbox) Unproven(org string) ([]AckList, error) { return ackListsIn(o.home.Witness(org)) }

func ackListsIn(orgDir string) (lists []AckList, err error) {
	dir := filepath.Join(orgDir, unprovenDir)
	files, err := readDir(dir)
	if err != nil {
		return nil, err
	}
	var unread error
	for _, file := range files {
		list := AckList{path: filepath.Join(dir, file.Name())}
		text, err := durable.ReadFile(list.path, maxAckList)
		if err == nil {
			err = json.Unmarshal(text, &list)
		}
		if err == nil {
			lists = append(lists, list)
		} else if !errors.Is(err, fs.ErrNotExist) { // which was proven just now
			unread = errors.Join(unread, fmt.Errorf(
				"can't read %s, which lists records that are not proven yet; restore it, or move it away to give up on them: %w", list.path, err))
		}
	}
	return lists, unread
}

// unprovenJobs returns the jobs that any org's chain has yet to prove.
func (o *Outbox) unprovenJobs() (map[string]bool, error) {
	orgs, err := readDir(o.home.Witnesses())
	if err != nil {
		return nil, err
	}
	jobs := map[string]bool{}
	for _, org := range orgs {
		lists, err := ackListsIn(filepath.Join(o.home.Witnesses(), org.Name()))
		if err != nil {
			return nil, err
		}
		for _, list := range lists {
			for _, ack := range list.Acks {
				jobs[ack.Name()] = true
			}
		}
	}
	return jobs, nil
}

// Acknowledged returns the org's acknowledged jobs that the host still keeps, oldest
// first, and apart from them those whose attestation can't be read.
func (o *Outbox) Acknowledged(org string) (kept []Ack, damaged []string, err error) {
	jobs, err := readDir(o.home.Jobs())
	if err != nil {
		return nil, nil, err
	}
	for _, job := range jobs {
		id := job.Name()
		info, err := os.Stat(o.jobFile(id, attestationFile))
		if err != nil || exists(o.spoolFile(id)) {
			continue
		}
		a, err := load(o.jobFile(id, attestationFile), id)
		if err != nil {
			damaged = append(damaged, id)
			continue
		}
		if a.Record.OrgID != org {
			continue
		}
		var answer Outcome
		text, _ := durable.ReadFile(o.jobFile(id, ackFile), maxAckList)
		_ = json.Unmarshal(text, &answer) // without it, the record is only looked for by its id
		ack := ackOf(a, info.ModTime())
		ack.Seq, ack.RecordHash = answer.Seq, answer.RecordHash
		kept = append(kept, ack)
	}
	slices.SortStableFunc(kept, func(a, b Ack) int { return a.Since.Compare(b.Since) })
	return kept, damaged, nil
}

// KeepForGood exempts a job's folder from pruning.
func (o *Outbox) KeepForGood(jobID string) error {
	return durable.UnlessAbsent(os.Remove(o.jobFile(jobID, ackFile)))
}
