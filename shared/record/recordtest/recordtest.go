// Package recordtest makes made-up records for tests and benchmarks.
package recordtest

import (
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/record"
)

// Key returns the throw-away key with that name, the same each time.
func Key(name string) ed25519.PrivateKey {
	seed := sha256.Sum256([]byte("recordtest " + name))
	return ed25519.NewKeyFromSeed(seed[:])
}

// Public returns the public half of a key.
func Public(key ed25519.PrivateKey) keyset.Key {
	return must(keyset.New(key.Public().(ed25519.PublicKey)))
}

// Job returns a full record of a job that passed. Sealed, it takes about 2.3 KB.
func Job(org, job string) record.Record {
	text := record.Known[string]
	digest := func(what string) record.Text { return text(canon.Digest([]byte(job + what))) }
	object := func(what string) record.Text { return text(digest(what).String()[7:47]) }
	step := func(phase, outcome string) record.Step {
		return record.Step{Step: record.Known[int64](1), Phase: text(phase), Outcome: text(outcome), DetailHash: digest(phase)}
	}
	r := record.Record{Header: record.Header{OrgID: org}, JobID: job}
	r.Intent = record.Intent{Task: text("Fix the rounding of cart totals"), Source: text("cli"), SubmittedAt: text("2027-01-02T09:00:00.000Z")}
	r.Subject = record.Subject{
		Repo: text("git.example/acme/shop"), Ref: text("refs/heads/main"),
		BaseCommit: object("base"), HeadCommit: object("head"), HeadTree: object("tree"),
		FilesTouched: record.Known([]string{"cart/total.go"}), FilesTouchedCount: record.Known[int64](1),
	}
	r.Execution = record.Execution{
		Identity:   record.Identity{Mode: text(record.ModeBYOC), DaemonID: text("dmn_test")},
		ObservedBy: text(record.ObservedByRun),
		Workers: record.Known([]record.Worker{{
			WorkerID: text("w1"), ActorModel: text("model-a"), CostUSD: record.Known(0.42),
			Steps: record.Known([]record.Step{step(record.PhaseActor, record.OutcomeProposed), step(record.PhaseGuard, record.OutcomePass)}),
		}}),
	}
	r.Verification = record.Verification{
		TestCmd: text("go test ./..."), Dir: text("."), Checkout: text(record.CheckoutClean),
		FinalOutcome: text(record.OutcomePass), OutputHash: digest("output"), DurationMS: record.Known[int64](1200),
	}
	return r
}

// Attest signs r with the key named "host".
func Attest(r record.Record) *record.Attestation {
	return must(record.ParseAttestation(must(record.Attest(r, Key("host")))))
}

// A Chain seals drafts with no table. With a nil Key they are unsigned.
type Chain struct {
	Key  ed25519.PrivateKey
	Seq  int64
	Prev string
}

// Seal returns the draft as the chain's next record.
func (c *Chain) Seal(draft canon.Object) canon.Object {
	c.Seq++
	doc := must(record.Link(draft, c.Seq, c.Prev, time.Unix(1798880400+c.Seq, 0), c.Key != nil))
	c.Prev = record.Hash(doc)
	if c.Key == nil {
		return doc
	}
	return must(record.Countersign(doc, record.NewSignature(Public(c.Key).ID, ed25519.Sign(c.Key, []byte(c.Prev)))))
}

// Jobs seals n more jobs of an org, and returns their texts.
func (c *Chain) Jobs(org string, n int) []string {
	lines := make([]string, n)
	for i := range lines {
		lines[i] = string(c.Seal(Attest(Job(org, fmt.Sprint("job", c.Seq+1))).Doc).Bytes())
	}
	return lines
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
