package verify

import (
	"slices"

	"github.com/countersign/countersign/shared/proof"
	"github.com/countersign/countersign/shared/record"
)

// chain applies the rules between records, in order, and builds the verdict.
type chain struct {
	options Options
	keys    keyring
	// roster is nil until the first record, and for Kiwi's records and a bundle's.
	roster  *roster
	verdict Verdict

	// tree grows to the size that the checkpoint claims, and covered is its last record.
	tree                 proof.Tree
	claimedSize          int64
	first, last, covered checked
	// uncovered is the first of the unsigned records since the last signed one.
	uncovered checked
}

func newChain(o Options) *chain {
	c := &chain{options: o, keys: keyring{trust: trust{keys: o.Keys, visit: o.Visit}}}
	if o.Hosts != nil {
		c.keys.hosts = make(map[string]bool, len(o.Hosts))
		for _, key := range o.Hosts {
			c.keys.hosts[string(key.Public)] = true
		}
	}
	return c
}

func (c *chain) add(r checked) error {
	r = c.keys.recheck(r)
	failure := r.failure
	if failure == nil && !r.is(record.KeyRotated) {
		failure = r.unchecked
	}
	for _, rule := range [...]func(checked) *Failure{c.follows, c.keys.follow, c.count, c.grow, c.enrol} {
		if failure == nil {
			failure = rule(r)
		}
	}
	if failure != nil {
		return failure
	}
	switch {
	case r.passed != nil:
		return r.passed()
	case c.options.Visit != nil: // it was checked alone, or again under a new key
		return c.options.Visit(r.doc)()
	}
	return nil
}

func (c *chain) enrol(r checked) *Failure {
	if r.seq == 0 {
		return nil
	}
	if c.roster == nil {
		c.roster = newRoster(r.seq)
	}
	return c.roster.add(&r)
}

// grow rebuilds the Merkle tree that the checkpoint, if there is one, claims to cover.
func (c *chain) grow(r checked) *Failure {
	note := c.options.Checkpoint
	if note == nil {
		return nil
	}
	if c.verdict.Records == 1 {
		// Only a rotation further on can mend an unknown key. Any other fault needn't wait for the file's end.
		if _, failure := c.keys.openCheckpoint(note, r.org); failure != nil && failure.Rule != RuleUnknownKey {
			return failure
		}
		if r.seq != 1 {
			return r.fail(RuleCheckpoint, "a checkpoint can be checked only against a chain from seq 1; for one job, ask for its bundle")
		}
		c.claimedSize = proof.ClaimedSize(note)
	}
	if r.seq <= c.claimedSize {
		c.tree, _, _ = c.tree.Append(r.hash) // a tree that only grew by Append has no error to give
		c.covered = r
	}
	return nil
}

// reach holds the whole file to the checkpoint.
func (c *chain) reach() *Failure {
	checkpoint, failure := c.keys.openCheckpoint(c.options.Checkpoint, c.first.org)
	if failure != nil {
		return failure
	}
	if c.last.seq < checkpoint.Size {
		return c.last.fail(RuleCut, "the file ends here, but the checkpoint covers %d records: "+
			"its end was cut off, or it is older than the checkpoint", checkpoint.Size)
	}
	if root, _ := c.tree.Root(); root != checkpoint.Root {
		return c.covered.fail(RuleRewritten,
			"the records up to here are not those that the checkpoint was signed over: the chain was forked or rewritten")
	}
	c.verdict.Checkpoint, c.verdict.Included = checkpoint, c.last.seq == checkpoint.Size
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
	if failure := c.keys.settled(); failure != nil {
		return nil, failure
	}
	if c.options.Checkpoint != nil {
		if failure := c.reach(); failure != nil {
			return nil, failure
		}
	}
	if c.roster != nil {
		c.roster.conclude(v)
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
	v.RetiredKeys = c.keys.unexplained(v.KeyIDs)
	if v.Checkpoint != nil {
		v.RetiredKeys = c.keys.unexplained(append(v.RetiredKeys, v.Checkpoint.KeyID))
	}
	v.OnlyRetiredKey = len(v.RetiredKeys) > 0 && !c.vouched()
	return v, nil
}

// vouched reports whether a key in use signed something that fixes every record. A bundle's records don't chain.
func (c *chain) vouched() bool {
	v := &c.verdict
	inUse := func(id string) bool {
		key, found := c.keys.keys.Find(id)
		return found && !c.keys.isRetired(key)
	}
	return v.Included && inUse(v.Checkpoint.KeyID) || v.JobID == "" && inUse(c.last.keyID)
}
