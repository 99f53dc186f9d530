package verify

import (
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/proof"
	"github.com/countersign/countersign/shared/record"
)

// Proven is what a bundle shows: its verdict, and that verdict's job.
type Proven struct {
	*Verdict
	*Job
}

// lenient leaves duplicate members and bad UTF-8 for the rules that name them.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

func isBundle(text []byte) bool {
	var doc struct {
		Ver string `json:"ver"`
	}
	return json.Unmarshal(text, &doc, lenient) == nil && doc.Ver == proof.VerBundle
}

// received is a [proof.Bundle] with its hashes as strings. A [proof.Hash] reads
// its own JSON, and so would refuse an escape such as \/ and take stray bits.
type received struct {
	Ver        string `json:"ver"`
	Checkpoint string `json:"checkpoint"`
	Records    []struct {
		Record jsontext.Value `json:"record"`
		Proof  []string       `json:"proof"`
	} `json:"records"`
}

// paths returns each record's proof, and whether all are there and well written.
func (b received) paths() ([][]proof.Hash, bool) {
	paths := make([][]proof.Hash, len(b.Records))
	for i, included := range b.Records {
		if included.Record == nil || included.Proof == nil {
			return nil, false
		}
		for _, text := range included.Proof {
			hash, err := tlog.ParseHash(text)
			if err != nil || hash.String() != text {
				return nil, false
			}
			paths[i] = append(paths[i], hash)
		}
	}
	return paths, true
}

// Bundle checks a bundle's JSON: each record's signatures, its place under the
// checkpoint, and that each merge names the job's record. It refuses all else.
func Bundle(data []byte, o Options) (*Proven, error) {
	var b received
	if err := canon.CheckStrict(data, canon.MaxDepth+3); err != nil {
		return nil, &Failure{Rule: Rule(err.Fault), Detail: err.Detail}
	}
	if err := record.Decode(data, &b); err != nil {
		return nil, &Failure{Rule: RuleBundle, Detail: err.Error()}
	}
	if b.Ver != proof.VerBundle || b.Checkpoint == "" || len(b.Records) == 0 {
		return nil, failf(RuleBundle, "it is not a bundle with a checkpoint and a record in it")
	}
	paths, ok := b.paths()
	if !ok {
		return nil, failf(RuleBundle, "each entry must have a record, and a proof that is a list of 32-byte hashes in strict base64")
	}

	c, job := newChain(o), &Job{}
	for i, included := range b.Records {
		r := c.trust.check(included.Record, 0)
		if r.failure != nil {
			return nil, r.failure
		}
		if failure := job.add(r, included.Record, c); failure != nil {
			return nil, failure
		}
		if i == 0 {
			if failure := c.openBundled(b.Checkpoint, r.org); failure != nil {
				return nil, failure
			}
		}
		if failure := c.count(r); failure != nil {
			return nil, failure
		}
		if r.keyID == "" && !o.AllowUnsigned { // a bundle's records don't chain over one another
			return nil, r.fail(RuleUnsigned, "%w", ErrUnsignedInBundle)
		}
		if err := c.verdict.Checkpoint.Includes(r.seq, r.hash, paths[i]); err != nil {
			return nil, r.fail(RuleInclusion, "%v: it is not in the org's chain, or the bundle was altered", err)
		}
	}
	c.verdict.Uncovered, c.verdict.Included, c.verdict.JobID = c.verdict.Unsigned, true, job.Record.JobID
	verdict, err := c.conclude()
	if err != nil {
		return nil, err
	}
	verdict.Job = job
	return &Proven{verdict, job}, nil
}

func (c *chain) openBundled(note, org string) *Failure {
	if c.options.After != 0 {
		return failf(RuleSequence, "%w", ErrAfterInBundle)
	}
	bundled, failure := openCheckpoint([]byte(note), c.options, org)
	c.verdict.Checkpoint = bundled
	if failure != nil || c.options.Checkpoint == nil {
		return failure
	}
	given, failure := openCheckpoint(c.options.Checkpoint, c.options, org)
	switch {
	case failure != nil:
		return failure
	case given.Size != bundled.Size:
		return failf(RuleCheckpoint, "the bundle's own checkpoint covers %d records and the one given %d; %w",
			bundled.Size, given.Size, ErrOtherSize)
	case bundled.Extends(*given, nil) != nil:
		return failf(RuleRewritten, "the bundle's checkpoint and the one given are both signed, and disagree: the chain was forked or rewritten")
	}
	return nil
}

func openCheckpoint(note []byte, o Options, org string) (*proof.Checkpoint, *Failure) {
	checkpoint, err := proof.Open(note, o.Keys, org)
	if err == nil {
		return &checkpoint, nil
	}
	rule := RuleCheckpoint
	switch {
	case errors.Is(err, proof.ErrUnknownKey):
		rule = RuleUnknownKey
	case errors.Is(err, proof.ErrBadSignature):
		rule = RuleBadSignature
	case errors.Is(err, proof.ErrOtherOrg):
		rule = RuleOrg
	}
	return nil, failf(rule, "the checkpoint can't be used: %v", err)
}
