package outbox

import (
	"fmt"
	"io/fs"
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

// KeptTask returns the text for which a verified record has a digest, once it matches. The error is fs.ErrNotExist if it isn't kept.
func (o *Outbox) KeptTask(r record.Record) (string, error) {
	if !r.Intent.HasTaskDigest() || !record.ValidID(r.JobID) {
		return "", fs.ErrNotExist
	}
	salt, err := durable.ReadFile(o.jobFile(r.JobID, taskSaltFile), 1<<10)
	if err != nil {
		return "", err
	}
	path := o.jobFile(r.JobID, taskFile)
	text, err := durable.ReadFile(path, record.MaxKeptTask)
	if err != nil {
		return "", err
	}
	if !record.Is(r.Intent.Task, record.DigestOfTask(string(salt), string(text))) {
		return "", fmt.Errorf("%s does NOT match the record's digest, so it is not shown", path)
	}
	return string(text), nil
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
		digest = record.DigestOfTask(string(salt), task)
	}
	return first.Record.Intent.Task, first.Record.Intent.Task.Or("") == digest
}
