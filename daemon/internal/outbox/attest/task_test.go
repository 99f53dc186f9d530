package attest

import (
	"bytes"
	"crypto/ed25519"
	"testing"

	"github.com/countersign/countersign/shared/record"
)

// The example of docs/formats.md, which openssl worked out.
func TestTaskDigest(t *testing.T) {
	const salt = "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"
	got := record.DigestOfTask(salt, "Fix the build")
	if got != "hmac-sha256:0d88b84149a6b4f3a6362e1dec00f2ba6a37afe3329b0a41485be6ca34681d58" {
		t.Error(got)
	}
}

func TestASaltOpensOneTaskOfOneJobOnOneHost(t *testing.T) {
	salt := func(seed byte, job, task string) string {
		signer := Signer{OrgID: "acme", Key: ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, 32)), DigestTask: true}
		var r record.Record
		r.JobID, r.Intent.Task = job, record.Known(task)
		return signer.TaskSalt(r)
	}
	first := salt(1, "a", "yes")
	if len(first) != 64 || salt(1, "a", "yes") != first {
		t.Errorf("the same job got the salt %q, then %q", first, salt(1, "a", "yes"))
	}
	if first == salt(2, "a", "yes") || first == salt(1, "b", "yes") || first == salt(1, "a", "no") {
		t.Error("another key, job or task got the same salt")
	}
	if again := salt(1, "a", record.DigestOfTask(first, "yes")); again != "" {
		t.Error("a digest would be digested again")
	}
}

func TestAPromptStaysOnTheHostUnlessTheSettingsSayText(t *testing.T) {
	key := ed25519.NewKeyFromSeed(make([]byte, 32))
	job := record.Record{JobID: "a", Intent: record.Intent{Task: record.Known("Fix it")}}
	turn := job
	turn.Execution.Session, turn.Execution.Workers = record.Known(record.Session{}), record.Known([]record.Worker{{}})
	for _, c := range []struct {
		signer    Signer
		job, turn bool
	}{{Signer{Key: key}, false, true}, {Signer{Key: key, PromptText: true}, false, false}, {Signer{Key: key, DigestTask: true}, true, true}} {
		if (c.signer.TaskSalt(job) != "") != c.job || (c.signer.TaskSalt(turn) != "") != c.turn {
			t.Errorf("want a digest for a job: %v, and for a turn: %v", c.job, c.turn)
		}
	}
}
