package outbox

import (
	"os"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/outbox/attest"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
)

// KeepTask keeps the text and the salt that open the digest of r's task, if its record has one.
func (o *Outbox) KeepTask(signer attest.Signer, r record.Record) error {
	salt := signer.TaskSalt(r)
	if salt == "" {
		return nil
	}
	if err := durable.MkdirAll(o.home.Job(r.JobID)); err != nil {
		return err
	}
	// The salt comes last, so that where there is one, the text is there too.
	if err := durable.WriteFile(o.jobFile(r.JobID, taskFile), []byte(r.Intent.Task.Or(""))); err != nil {
		return err
	}
	return durable.WriteFile(o.jobFile(r.JobID, taskSaltFile), []byte(salt))
}

// earlierDigest returns the digest under which this host has already signed that job's very task.
// It need not be the one that the signer would make: the host's key may have been replaced, and older records have no salt.
func (o *Outbox) earlierDigest(signer attest.Signer, r record.Record) (record.Text, bool) {
	if signer.TaskSalt(r) == "" || !record.ValidID(r.JobID) {
		return record.Text{}, false
	}
	first, err := o.Attestation(r.JobID)
	if err != nil {
		return record.Text{}, false
	}
	task := r.Intent.Task.Or("")
	digest := canon.Digest([]byte(task))
	if salt, err := os.ReadFile(o.jobFile(r.JobID, taskSaltFile)); err == nil {
		digest = attest.TaskDigest(string(salt), task)
	}
	return first.Record.Intent.Task, first.Record.Intent.Task.Or("") == digest
}
