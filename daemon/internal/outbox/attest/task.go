package attest

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"

	"github.com/countersign/countersign/shared/record"
)

// TaskSalt returns the salt of r's task, or "" if the record is to hold the task as it is.
// It comes from the host's key, so each signing of a job gives one digest. It comes from the job
// and the text too, so a salt that is handed out opens nothing else.
func (s Signer) TaskSalt(r record.Record) string {
	task, known := r.Intent.Task.Get()
	isPrompt := r.IsTurn() || record.Is(r.Execution.ObservedBy, record.ObservedByHook)
	staysOnHost := s.DigestTask || isPrompt && !s.PromptText
	// A record that was set aside and is attested again has its digest already.
	if !known || !staysOnHost || r.Intent.HasTaskDigest() {
		return ""
	}
	h := hmac.New(sha256.New, s.Key.Seed())
	h.Write([]byte("countersign/task-salt/v1\x00" + s.OrgID + "\x00" + r.JobID + "\x00" + task))
	return hex.EncodeToString(h.Sum(nil))
}
