package verify

import (
	"errors"
	"fmt"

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
		return nil, &Failure{Rule: RuleBundle, Detail: "it is not a bundle with a checkpoint and a record in it"}
	}
	paths, ok := b.paths()
	if !ok {
		return nil, &Failure{Rule: RuleBundle, Detail: "each entry must have a record, and a proof that is a list of 32-byte hashes in strict base64"}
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
			return nil, r.fail(RuleUnsigned, "it is unsigned; check it in the org's whole chain, or pass --allow-unsigned")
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
		return &Failure{Rule: RuleSequence, Detail: "--after is for a chain, and this is a bundle"}
	}
	bundled, failure := openCheckpoint([]byte(note), c.options, org)
	if c.verdict.Checkpoint = bundled; failure != nil || c.options.Checkpoint == nil {
		return failure
	}
	given, failure := openCheckpoint(c.options.Checkpoint, c.options, org)
	switch {
	case failure != nil:
		return failure
	case given.Size != bundled.Size:
		return &Failure{Rule: RuleCheckpoint, Detail: fmt.Sprintf("the bundle's own checkpoint covers %d records and the one given %d, "+
			"which can't be compared offline; leave out --checkpoint, or check the whole chain against each", bundled.Size, given.Size)}
	case bundled.Extends(*given, nil) != nil:
		return &Failure{Rule: RuleRewritten, Detail: "the bundle's checkpoint and the one given are both signed, and disagree: the chain was forked or rewritten"}
	}
	return nil
}

func openCheckpoint(note []byte, o Options, org string) (*proof.Checkpoint, *Failure) {
	checkpoint, err := proof.Open(note, o.Keys, org)
	if err == nil {
		return &checkpoint, nil
	}
	rule := RuleCheckpoint
	for cause, named := range map[error]Rule{proof.ErrUnknownKey: RuleUnknownKey, proof.ErrBadSignature: RuleBadSignature, proof.ErrOtherOrg: RuleOrg} {
		if errors.Is(err, cause) {
			rule = named
		}
	}
	return nil, &Failure{Rule: rule, Detail: "the checkpoint can't be used: " + err.Error()}
}
