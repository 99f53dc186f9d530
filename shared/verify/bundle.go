package verify

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/proof"
	"github.com/countersign/countersign/shared/record"
)

// Proven is what a bundle shows. It can't show that the job has no other merge.
type Proven struct {
	*Verdict
	Record record.Record
	Merges []record.Merge
	// Texts and Hashes are those of the job's record and then of each merge.
	Texts  [][]byte
	Hashes []string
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
		if included.Proof == nil {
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

// Bundle checks a bundle: each record's signatures, its place under the
// checkpoint, and that each merge names the job's record.
func Bundle(data []byte, o Options) (*Proven, error) {
	var b received
	if err := canon.CheckStrict(data, canon.MaxDepth+3); err != nil {
		return nil, &Failure{Rule: Rule(err.Fault), Detail: err.Detail}
	}
	if err := record.Decode(data, &b); err != nil {
		return nil, &Failure{Rule: RuleBundle, Detail: err.Error()}
	}
	if b.Ver != proof.VerBundle || len(b.Records) == 0 {
		return nil, &Failure{Rule: RuleBundle, Detail: "it is not a bundle with a record in it"}
	}
	paths, ok := b.paths()
	if !ok {
		return nil, &Failure{Rule: RuleBundle, Detail: "each record's proof must be a list of 32-byte hashes in strict base64"}
	}

	c, p := newChain(o), &Proven{}
	for i, included := range b.Records {
		r := c.trust.check(included.Record, 0)
		if r.failure != nil {
			return nil, r.failure
		}
		if failure := p.add(r, included.Record, c); failure != nil {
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
	c.verdict.Uncovered, c.verdict.Included, c.verdict.JobID = c.verdict.Unsigned, true, p.Record.JobID
	var err error
	if p.Verdict, err = c.conclude(); err != nil {
		return nil, err
	}
	return p, nil
}

// add applies the rules between a bundle's records.
func (p *Proven) add(r checked, text []byte, c *chain) *Failure {
	first := len(p.Texts) == 0
	p.Texts, p.Hashes = append(p.Texts, text), append(p.Hashes, r.hash)
	switch {
	case r.seq == 0:
		return r.fail(RuleMixed, "records that Kiwi wrote (no seq) can't be in a bundle")
	case c.options.Org != "" && r.org != c.options.Org, !first && r.org != c.first.org:
		return r.fail(RuleOrg, "it belongs to org %q, not %q", r.org, cmp.Or(c.options.Org, c.first.org))
	case first && (json.Unmarshal(r.doc.Bytes(), &p.Record) != nil || p.Record.Ver != record.VerExecution):
		return r.fail(RuleBundle, "a bundle starts with a job's record, and this is not one")
	case first:
		return nil
	case r.seq <= c.last.seq:
		return r.fail(RuleSequence, "it follows seq %d: the bundle's records were repeated or reordered", c.last.seq)
	}
	var m record.Merge
	if json.Unmarshal(r.doc.Bytes(), &m) != nil || m.Ver != record.VerMerge ||
		m.OriginalRecordHash != p.Hashes[0] || m.OriginalRecordID != p.Record.RecordID || m.JobID != p.Record.JobID {
		return r.fail(RuleBundle, "it is not a merge of this bundle's job: it was put here from another")
	}
	p.Merges = append(p.Merges, m)
	return nil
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
