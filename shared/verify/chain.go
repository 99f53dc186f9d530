package verify

import (
	"slices"

	"github.com/countersign/countersign/shared/proof"
)

// chain applies the rules between records, in order, and builds the verdict.
type chain struct {
	options Options
	trust   trust
	verdict Verdict

	tree        proof.Tree
	first, last checked
	// uncovered is the first of the unsigned records since the last signed one.
	uncovered checked
}

func newChain(o Options) *chain {
	c := &chain{options: o, trust: trust{keys: o.Keys}}
	if o.Hosts != nil {
		c.trust.hosts = make(map[string]bool, len(o.Hosts))
		for _, key := range o.Hosts {
			c.trust.hosts[string(key.Public)] = true
		}
	}
	return c
}

func (c *chain) add(r checked) error {
	if r.failure != nil {
		return r.failure
	}
	failure := c.follows(r)
	if failure == nil {
		failure = c.count(r)
	}
	if failure == nil && c.options.Checkpoint != nil {
		failure = c.grow(r)
	}
	if failure != nil {
		return failure
	}
	return nil
}

// grow rebuilds the Merkle tree, and holds it to the checkpoint once it is as large.
func (c *chain) grow(r checked) (failure *Failure) {
	v := &c.verdict
	if v.Records == 1 {
		v.Checkpoint, failure = openCheckpoint(c.options.Checkpoint, c.options, r.org)
		if failure != nil {
			return failure
		}
		if r.seq != 1 {
			return r.fail(RuleCheckpoint, "a checkpoint can be checked only against a chain from seq 1; for one job, ask for its bundle")
		}
	}
	if r.seq > v.Checkpoint.Size {
		return nil
	}
	c.tree, _, _ = c.tree.Append(r.hash) // a tree that only grew by Append has no error to give
	if r.seq < v.Checkpoint.Size {
		return nil
	}
	if root, _ := c.tree.Root(); root != v.Checkpoint.Root {
		return r.fail(RuleRewritten,
			"the records up to here are not those that the checkpoint was signed over: the chain was forked or rewritten")
	}
	return nil
}

// count adds a record to the verdict.
func (c *chain) count(r checked) *Failure {
	v := &c.verdict
	if v.Records == 0 {
		c.first = r
	}
	if r.keyID == "" {
		// Kiwi left unsigned records wherever its key was unset for a while.
		if r.seq > 0 && len(v.KeyIDs) > 0 {
			return r.fail(RuleUnsignedAfterSeal,
				"it is unsigned but follows a signed record; its signature was stripped, or it was put there by somebody without the key")
		}
		if v.Uncovered == 0 {
			c.uncovered = r
		}
		v.Unsigned++
		v.Uncovered++
	} else {
		v.Uncovered = 0
		if !slices.Contains(v.KeyIDs, r.keyID) {
			v.KeyIDs = append(v.KeyIDs, r.keyID)
		}
	}
	v.Records++
	c.last = r
	return nil
}

func (c *chain) follows(r checked) *Failure {
	after := c.options.After
	switch {
	case c.options.Org != "" && r.org != c.options.Org:
		return r.fail(RuleOrg, "it belongs to org %q, not %q", r.org, c.options.Org)
	case c.verdict.Records == 0 && after > 0 && r.seq != after+1:
		return r.fail(RuleSequence, "the file should start at seq %d", after+1)
	case c.verdict.Records == 0:
		return nil
	case r.org != c.last.org:
		return r.fail(RuleOrg, "it belongs to org %q, and the records before it to %q", r.org, c.last.org)
	case (r.seq == 0) != (c.last.seq == 0):
		return r.fail(RuleMixed, "records that Kiwi wrote (no seq) and Countersign's can't share a chain")
	case r.seq > 0 && r.seq <= c.last.seq:
		return r.fail(RuleSequence, "it follows seq %d: lines were repeated or reordered", c.last.seq)
	case r.seq > 0 && r.seq != c.last.seq+1:
		return r.fail(RuleSequence, "it follows seq %d: seq %d was dropped or moved", c.last.seq, c.last.seq+1)
	case r.prev != c.last.hash:
		return r.fail(RuleLink,
			"its prev_record_hash is not the hash of the record before it: that one was changed or replaced, or a line was dropped or moved")
	case after == 0 && c.first.prev != "" && r.seq == 0:
		return c.first.fail(RuleSequence, "the chain does not start at its first record: its start was cut off")
	case after == 0 && c.first.prev != "":
		return c.first.fail(RuleSequence, "%w", ErrLaterPart)
	}
	return nil
}

func (c *chain) finish() (*Verdict, error) {
	v := &c.verdict
	if v.Records == 0 {
		return nil, &Failure{Rule: RuleEmpty, Detail: "it holds no record; the export or download probably failed"}
	}
	if v.Checkpoint != nil {
		if c.last.seq < v.Checkpoint.Size {
			return nil, c.last.fail(RuleCut, "the file ends here, but the checkpoint covers %d records: "+
				"its end was cut off, or it is older than the checkpoint", v.Checkpoint.Size)
		}
		v.Included = c.last.seq == v.Checkpoint.Size
	}
	v.Job = c.loneJob()
	return c.conclude()
}

func (c *chain) conclude() (*Verdict, error) {
	v := &c.verdict
	if v.Uncovered > 0 && !c.options.AllowUnsigned {
		return nil, c.uncovered.fail(RuleUnsigned, "%w", ErrUncovered)
	}
	v.Format = FormatCountersign
	if c.first.seq == 0 {
		v.Format = FormatKiwi
	}
	v.Org, v.OrgPinned, v.HostsPinned = c.first.org, c.options.Org != "", c.options.Hosts != nil
	v.FirstSeq, v.LastSeq, v.LastHash = c.first.seq, c.last.seq, c.last.hash
	return v, nil
}
