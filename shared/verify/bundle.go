package verify

import (
	"cmp"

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
// checkpoint, that each merge names the job's record, and the job against its host's admin links. It refuses all else.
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
	if failure := c.addBundled(job, b, paths); failure != nil {
		return nil, failure
	}
	c.verdict.Uncovered, c.verdict.Included, c.verdict.JobID = c.verdict.Unsigned, true, job.Record.JobID
	verdict, err := c.conclude()
	if err != nil {
		return nil, err
	}
	verdict.Job = job
	return &Proven{verdict, job}, nil
}

func (c *chain) addBundled(job *Job, b received, paths [][]proof.Hash) *Failure {
	records := make([]checked, len(b.Records))
	for i, included := range b.Records {
		records[i] = c.keys.check(included.Record, 0)
		r := records[i]
		if r.failure != nil && r.failure.Rule != RuleUnknownKey {
			return r.failure
		}
		// A rotation may come after the record that needs its key.
		if r.is(record.KeyRotated) {
			if _, failure := c.keys.rotate(r); failure != nil {
				return failure
			}
		}
	}
	var links []checked
	var previous int64
	for i, r := range records {
		r = c.keys.recheck(r)
		if r.failure != nil {
			return r.failure
		}
		if failure := cmp.Or(c.keys.inForce(r), c.fitsBundle(r, previous)); failure != nil {
			return failure
		}
		if i > 0 {
			previous = r.seq
		}
		if i > 0 && r.admin != nil {
			// The checkpoint vouches for it, even if it is older than every trusted key.
			links = append(links, r)
		} else if failure := c.addOfJob(job, r, b.Records[i].Record, b.Checkpoint); failure != nil {
			return failure
		}
		if err := c.verdict.Checkpoint.Includes(r.seq, r.hash, paths[i]); err != nil {
			return r.fail(RuleInclusion, "%v: it is not in the org's chain, or the bundle was altered", err)
		}
	}
	return c.judgeHost(job, c.first, links)
}

// fitsBundle applies the rules for any record of a bundle. previous is the seq of the one before, unless that is the job's.
func (c *chain) fitsBundle(r checked, previous int64) *Failure {
	org := cmp.Or(c.options.Org, c.first.org, r.org)
	switch {
	case r.seq == 0:
		return r.fail(RuleMixed, "records that Kiwi wrote (no seq) can't be in a bundle")
	case r.org != org:
		return r.fail(RuleOrg, "it belongs to org %q, not %q", r.org, org)
	case r.seq <= previous, r.seq == c.first.seq, r.seq < c.first.seq && r.admin == nil:
		return r.fail(RuleSequence, "it follows seq %d: the bundle's records were repeated or reordered", cmp.Or(previous, c.first.seq))
	}
	return nil
}

// addOfJob takes in the job's record or one of its merges.
func (c *chain) addOfJob(job *Job, r checked, text []byte, note string) *Failure {
	if failure := job.add(r, text); failure != nil {
		return failure
	}
	if c.verdict.Checkpoint == nil {
		if failure := c.openBundled(note, r.org); failure != nil {
			return failure
		}
	}
	if failure := c.count(r); failure != nil {
		return failure
	}
	if r.keyID == "" && !c.options.AllowUnsigned { // a bundle's records don't chain over one another
		return r.fail(RuleUnsigned, "%w", ErrUnsignedInBundle)
	}
	return nil
}

func (c *chain) openBundled(note, org string) *Failure {
	if c.options.After != 0 {
		return failf(RuleSequence, "%w", ErrAfterInBundle)
	}
	bundled, failure := c.keys.openCheckpoint([]byte(note), org)
	c.verdict.Checkpoint = bundled
	if failure != nil || c.options.Checkpoint == nil {
		return failure
	}
	given, failure := c.keys.openCheckpoint(c.options.Checkpoint, org)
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
