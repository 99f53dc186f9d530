package outbox

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// WitnessDir returns the folder of what a host knows of an org's chain. Jobs can't reach it.
func WitnessDir(h state.Home, org string) string {
	return filepath.Join(h.Secrets(), "witness", "org-"+url.PathEscape(org))
}

// A Debt is a record that the control plane has acknowledged, and so owes a proof of.
type Debt struct {
	RecordID string `json:"record_id"`
	// JobID is empty for an anchor.
	JobID    string `json:"job_id,omitzero"`
	DaemonID string `json:"daemon_id"`
	// ExecHash is the hash that this host signed.
	ExecHash string `json:"exec_hash"`
	// Seq and RecordHash are the acknowledgement's word, if it gave them.
	Seq        int64     `json:"seq,omitzero"`
	RecordHash string    `json:"record_hash,omitzero"`
	Since      time.Time `json:"since"`
}

// DebtOf returns the debt for an attestation that is acknowledged now.
func (o *Outbox) DebtOf(a *record.Attestation) Debt {
	return Debt{
		RecordID: a.Record.RecordID, JobID: a.Record.JobID, DaemonID: a.Record.Execution.DaemonID.String(),
		ExecHash: record.ExecHash(a.Doc), Since: o.acknowledgedAt(),
	}
}

// acknowledgedAt takes the later of the two clocks, so that one that is behind ages nothing early.
func (o *Outbox) acknowledgedAt() time.Time {
	skew, _ := o.Client.Skew()
	return skew.Later(time.Now()).UTC()
}

// maxBill is several times the size of a full batch's bill.
const maxBill = 1 << 20

// A Bill is the debts of one answer, which share a file so that they share a wait for the disk.
type Bill struct {
	Debts []Debt `json:"debts"`
	path  string
}

func (o *Outbox) owedDir() string {
	return filepath.Join(WitnessDir(o.Home, o.Enrolment.OrgID), "owed")
}

// Owe puts debts on disk. A control plane with no key can prove nothing, so it owes nothing.
func (o *Outbox) Owe(debts ...Debt) error {
	if len(debts) == 0 || len(o.Enrolment.Keys) == 0 {
		return nil
	}
	return Bill{path: filepath.Join(o.owedDir(), rand.Text()+".json")}.Reduce(debts)
}

// Reduce leaves only those debts on the bill. One process at a time may call it.
func (b Bill) Reduce(left []Debt) error {
	switch {
	case slices.Equal(left, b.Debts):
		return nil
	case len(left) == 0:
		return os.Remove(b.path)
	}
	text, err := json.Marshal(Bill{Debts: left})
	if err != nil {
		return err
	}
	return durable.WriteFile(b.path, append(text, '\n'))
}

// Owed returns all that is acknowledged and not proven yet. A bill that can't be
// read is in the error, and the others are returned all the same.
func (o *Outbox) Owed() ([]Bill, error) { return billsIn(o.owedDir()) }

func billsIn(dir string) (bills []Bill, err error) {
	files, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var unread error
	for _, file := range files {
		if file.Name()[0] == '.' { // a crash's leftover
			continue
		}
		bill := Bill{path: filepath.Join(dir, file.Name())}
		text, err := durable.ReadFile(bill.path, maxBill)
		if errors.Is(err, fs.ErrNotExist) { // proven just now
			continue
		}
		if err == nil {
			err = json.Unmarshal(text, &bill)
		}
		if err != nil {
			unread = errors.Join(unread, fmt.Errorf("can't read %s, which lists records that are not proven yet; restore it, or move it away to give up on them: %w", bill.path, err))
			continue
		}
		bills = append(bills, bill)
	}
	return bills, unread
}

// unproven returns the jobs that any org's chain still owes.
func (o *Outbox) unproven() (map[string]bool, error) {
	root := filepath.Dir(WitnessDir(o.Home, ""))
	orgs, err := os.ReadDir(root)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	jobs := map[string]bool{}
	for _, org := range orgs {
		bills, err := billsIn(filepath.Join(root, org.Name(), "owed"))
		if err != nil {
			return nil, err
		}
		for _, bill := range bills {
			for _, debt := range bill.Debts {
				jobs[debt.JobID] = true
			}
		}
	}
	return jobs, nil
}

// Acknowledged returns the org's delivered jobs that the host still keeps, oldest
// first, and apart from them those whose attestation can't be read.
func (o *Outbox) Acknowledged() (kept []Debt, damaged []string, err error) {
	jobs, err := os.ReadDir(o.Home.Jobs())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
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
		if a.Record.OrgID != o.Enrolment.OrgID {
			continue
		}
		var ack Outcome
		text, _ := durable.ReadFile(o.jobFile(id, ackFile), maxBill)
		_ = json.Unmarshal(text, &ack) // without it, the record is only looked for by its id
		debt := o.DebtOf(a)
		debt.Seq, debt.RecordHash, debt.Since = ack.Seq, ack.RecordHash, info.ModTime()
		kept = append(kept, debt)
	}
	slices.SortStableFunc(kept, func(a, b Debt) int { return a.Since.Compare(b.Since) })
	return kept, damaged, nil
}

// KeepForGood exempts a job's folder from pruning.
func (o *Outbox) KeepForGood(jobID string) error {
	if err := os.Remove(o.jobFile(jobID, ackFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
