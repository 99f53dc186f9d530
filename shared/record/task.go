package record

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

const taskDigestPrefix = "hmac-sha256:"

// MaxKeptTask is the most bytes of a prompt that are read back to be checked against its digest.
const MaxKeptTask = 16 << 20

// DigestOfTask stands in a record for a task's text. Without the salt, no guess at the text can be checked.
func DigestOfTask(salt, task string) string {
	h := hmac.New(sha256.New, []byte(salt))
	h.Write([]byte(task))
	return taskDigestPrefix + hex.EncodeToString(h.Sum(nil))
}

// HasTaskDigest reports whether the intent has a [DigestOfTask] in the place of its task.
func (in Intent) HasTaskDigest() bool {
	digits, ok := strings.CutPrefix(in.Task.Or(""), taskDigestPrefix)
	sum, err := hex.DecodeString(digits)
	return ok && err == nil && len(sum) == sha256.Size
}
