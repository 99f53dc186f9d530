// Package attest is the one path from a job's facts to its signed attestation.
package attest

import (
	"cmp"
	"crypto/ed25519"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
)

// A Signer signs records as one enrolled host.
type Signer struct {
	OrgID    string
	Identity record.Identity
	Key      ed25519.PrivateKey
	// Owner is whose host it is. Repos, unless empty, are the only repositories of which it may attest.
	Owner string
	Repos []string
	// DigestTask puts the task's salted digest in the place of its text.
	DigestTask bool
	// PromptText signs a turn's prompt as text, which is otherwise digested.
	PromptText bool
}

// Signed is an attestation and how it came about.
type Signed struct {
	// Bytes is the attestation in canonical form, which is one line.
	Bytes []byte
	// Record is what it says.
	Record record.Record
	// Trimmed names the parts that were shortened to fit.
	Trimmed []string
}

// CheckTask refuses a task that is over the limit. Call it before the job starts.
func CheckTask(task string) error {
	if len(task) > record.MaxTask {
		return fmt.Errorf("the task is %d bytes, over the limit of %d KiB; put the detail in a file and name that file in the task",
			len(task), record.MaxTask>>10)
	}
	return nil
}

// Sign fills in the host's identity, takes secrets out of r's text, trims it to
// fit and signs it. Neither size nor encoding makes it fail, only a malformed fact,
// such as a short commit id, in another harness's report, or a repository that the host may not attest.
// The caller's slices are left as they were.
func (s Signer) Sign(r record.Record) (Signed, error) {
	r.Header = record.Header{Ver: record.VerExecution, RecordID: record.ExecutionID(r.JobID), OrgID: s.OrgID}
	r.Execution.Identity, r.Execution.Owner = s.Identity, record.Known(s.Owner)
	r.Intent.SubmittedBy = cmp.Or(r.Intent.SubmittedBy, r.Execution.Owner)
	if salt := s.TaskSalt(r); salt != "" {
		r.Intent.Task = record.Known(record.DigestOfTask(salt, r.Intent.Task.Or("")))
	}
	r.Verification.TestCmdHash = record.Text{}
	d := draft{Record: r}
	d.limit()
	d.EditStrings(d.clean)
	d.fit()
	if d.hashGuard(r.Verification.TestCmd.Or("")) {
		d.fit()
	}
	// The control plane would refuse it, and it would lie in the spool for good.
	if err := CheckRepo(s.Repos, d.Subject.Repo.Or("")); err != nil {
		return Signed{}, err
	}
	signed, err := record.Attest(d.Record, s.Key)
	return Signed{signed, d.Record, d.trimmed}, err
}

// FactsHash is the digest of a record's account of its job. What the host says of
// itself is left out, since that moves on between two tellings.
func FactsHash(r record.Record) string {
	r.Header = record.Header{OrgID: r.OrgID}
	if r.Intent.SubmittedBy == r.Execution.Owner {
		r.Intent.SubmittedBy = record.Text{}
	}
	r.Execution.Identity, r.Execution.Host, r.Execution.Owner = record.Identity{}, record.Host{}, record.Text{}
	r.Verification.TestCmdHash = record.Text{} // its salt is the host's
	text, _ := json.Marshal(r)                 // a record that was signed has a JSON form
	return canon.Digest(text)
}

// SameFacts reports whether two records give the same account of a job.
func SameFacts(a, b record.Record) bool { return FactsHash(a) == FactsHash(b) }

// Supersedes reports whether sealed leaves no need for other: they give the same
// account, or other is of that very run and got no further, as its journal would be.
func Supersedes(sealed, other record.Record) bool {
	ran := func(r record.Record) bool { return record.Is(r.Execution.ObservedBy, record.ObservedByRun) }
	sameRun := ran(sealed) && ran(other) && sealed.JobID == other.JobID && sealed.Intent == other.Intent
	return SameFacts(sealed, other) || sameRun && finishedSteps(other) <= finishedSteps(sealed)
}

func finishedSteps(r record.Record) (n int) {
	for _, worker := range r.Execution.Workers.Or(nil) {
		for _, step := range worker.Steps.Or(nil) {
			if !record.Is(step.Outcome, record.OutcomeInterrupted) {
				n++
			}
		}
	}
	return n
}
