package verify_test

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/proof"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/verify"
)

func load(name string) []byte {
	data, err := os.ReadFile("testdata/example/" + name)
	if err != nil {
		log.Fatal(err)
	}
	return data
}

// Check a job's bundle, and then read what it says.
func Example() {
	keys, err := keyset.Read(bytes.NewReader(load("keys.json")))
	if err != nil {
		log.Fatal(err)
	}
	verdict, err := verify.Stream(bytes.NewReader(load("bundle.json")), verify.Options{Keys: keys, Org: "acme"})
	if err != nil {
		log.Fatal(err)
	}
	if verdict.Job == nil || !verdict.Included {
		log.Fatal("the file is genuine, but it doesn't prove one job")
	}
	job := verdict.Job.Record
	fmt.Println(job.JobID, "was asked to:", job.Intent.Task)
	fmt.Println(job.Verification.TestCmd, "passed:", record.Is(job.Verification.FinalOutcome, record.OutcomePass))
	fmt.Println("merges:", len(verdict.Job.Merges))
	// Output:
	// job2 was asked to: Fix the rounding of cart totals
	// go test ./... passed: true
	// merges: 1
}

// Check an org's whole chain against a checkpoint, which shows that none of it is missing.
func ExampleStream_chain() {
	keys, err := keyset.Read(bytes.NewReader(load("keys.json")))
	if err != nil {
		log.Fatal(err)
	}
	checkpoint, err := proof.ReadNote(bytes.NewReader(load("chain.checkpoint")))
	if err != nil {
		log.Fatal(err)
	}
	verdict, err := verify.Stream(bytes.NewReader(load("chain.jsonl")), verify.Options{Keys: keys, Org: "acme", Checkpoint: checkpoint})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(verdict)
	// Output:
	// Verified: 4 records of org acme, seq 1 to 4
	//   control plane  signed with key "0ylNgMwe2SGlHKyG4lmj3rry3gGPXExkm-OH86iacaM"
	//   hosts          signatures hold; only the control plane vouches for their keys
	//   enrolment      1 host; 0 records enrolled, 3 not enrolled in this file, 0 in doubt
	//   revocations    any after seq 4 don't show
	//   org            pinned
	//   inclusion      checked against the signed checkpoint of "countersign/acme" at seq 4
	//   last hash      sha256:d67e967d88224897ca6faa0caecbdcd561cf453e85dd55426a8846d6333ff152
}

// A failure names the first record that breaks a rule.
func ExampleFailure() {
	keys, err := keyset.Read(bytes.NewReader(load("keys.json")))
	if err != nil {
		log.Fatal(err)
	}
	edited := bytes.Replace(load("chain.jsonl"), []byte(`"head_matches":true`), []byte(`"head_matches":false`), 1)
	_, err = verify.Stream(bytes.NewReader(edited), verify.Options{Keys: keys, Org: "acme"})
	if failure, ok := errors.AsType[*verify.Failure](err); ok {
		fmt.Println(failure.RecordID, "at seq", failure.Seq, "fails", failure.Rule)
	}
	// Output:
	// mrg_job2_7_0 at seq 4 fails bad-signature
}
