package attest

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/countersign/countersign/shared/record"
)

const taskDigestPrefix = "hmac-sha256:"

// TaskDigest stands in a record for a task's text. Without the salt, no guess at the text can be checked.
func TaskDigest(salt, task string) string {
	return taskDigestPrefix + mac([]byte(salt), task)
}

// TaskSalt returns the salt of r's task, or "" if the record is to hold the task as it is.
// It comes from the host's key, so each signing of a job gives one digest. It comes from the job
// and the text too, so a salt that is handed out opens nothing else.
func (s Signer) TaskSalt(r record.Record) string {
	task, known := r.Intent.Task.Get()
	if !known || !s.DigestTask || isTaskDigest(task) {
		return ""
	}
	return mac(s.Key.Seed(), "countersign/task-salt/v1\x00"+s.OrgID+"\x00"+r.JobID+"\x00"+task)
}

// isTaskDigest holds for the task of a record that was set aside and is attested again.
func isTaskDigest(task string) bool {
	digits, ok := strings.CutPrefix(task, taskDigestPrefix)
	sum, err := hex.DecodeString(digits)
	return ok && err == nil && len(sum) == sha256.Size
}

func mac(key []byte, message string) string {
	h := hmac.New(sha256.New, key)
	h.Write([]byte(message))
	return hex.EncodeToString(h.Sum(nil))
}
