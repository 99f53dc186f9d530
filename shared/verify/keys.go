package verify

import (
	"errors"
	"slices"

	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/proof"
	"github.com/countersign/countersign/shared/record"
)

// A keyring is the control plane's keys, as the file's rotations so far leave them. Its maps are by JWK "x".
type keyring struct {
	// trust's keys are replaced and never changed in place, since other goroutines hold earlier copies.
	trust
	// replaced has the seq of the link that ended each key.
	replaced map[string]int64
	// published has the successors that the key set's own statements name. It is nil until it is needed.
	published map[string]string
	// unchecked are rotations whose own seal is by a key that a later one may yet bring in.
	unchecked []checked
}

// recheck checks again a record that was checked before its key was learnt.
func (k *keyring) recheck(r checked) checked {
	if r.unchecked == nil && (r.failure == nil || r.failure.Rule != RuleUnknownKey) {
		return r
	}
	if _, learnt := k.keys.Find(r.keyID); !learnt {
		return r
	}
	return k.check(r.doc.Bytes(), r.line)
}

// follow applies the rules for keys to a chain's next record.
func (k *keyring) follow(r checked) *Failure {
	if !r.is(record.KeyRotated) {
		if failure := k.settled(); failure != nil {
			return failure
		}
		return k.inForce(r)
	}
	trusted, failure := k.rotate(r)
	if failure != nil {
		return failure
	}
	if !trusted {
		return r.fail(RuleUnknownKey, "it replaces a signing key that is not among the %d trusted, so its statement proves nothing. "+
			"The key set is probably another control plane's", len(k.keys))
	}
	waiting := slices.Concat(k.unchecked, []checked{r})
	k.unchecked = nil
	for _, link := range waiting {
		link = k.recheck(link)
		if link.failure != nil {
			return link.failure
		}
		if link.unchecked != nil {
			k.unchecked = append(k.unchecked, link)
		} else if failure := k.inForce(link); failure != nil {
			return failure
		}
	}
	return nil
}

// settled fails if a rotation's own seal is still unchecked.
func (k *keyring) settled() *Failure {
	if len(k.unchecked) > 0 {
		return k.unchecked[0].unchecked
	}
	return nil
}

// rotate takes in a key.rotate link, and reports whether its old key is trusted. Only then is its new one.
func (k *keyring) rotate(r checked) (trusted bool, failure *Failure) {
	statement := keyset.Rotation(r.admin.SigningKey.Or(record.KeyRotation{}))
	old, next, err := statement.Open()
	successor, stated := k.successors()[statement.Old]
	switch {
	case err != nil:
		return false, r.fail(RuleRotation, "%v", err)
	case r.keyID == "":
		return false, r.fail(RuleRotation, "a rotation can't be unsigned")
	case k.replaced[statement.Old] != 0:
		return false, r.fail(RuleRotation, "the link at seq %d has replaced the key %s already; it may be stolen",
			k.replaced[statement.Old], old.ID)
	case stated && successor != statement.New:
		return false, r.fail(RuleRotation, "the key %s names one successor here and another in the key set; it may be stolen", old.ID)
	case k.replaced[statement.New] != 0 || k.leads(statement.New, statement.Old):
		return false, r.fail(RuleRotation, "it returns to the key %s, which was replaced before", next.ID)
	}
	if k.replaced == nil {
		k.replaced = map[string]int64{}
	}
	k.replaced[statement.Old] = r.seq
	if !k.keys.Has(old) {
		return false, nil
	}
	if !k.keys.Has(next) {
		// The key set would have had a retired key's true successor, and a thief must not shed the mark.
		next.Retired = k.isRetired(old)
		k.keys = slices.Concat(k.keys, keyset.Set{next})
	}
	return true, nil
}

func (k *keyring) successors() map[string]string {
	if k.published != nil {
		return k.published
	}
	k.published = map[string]string{}
	for _, key := range k.keys {
		if key.Rotation == nil {
			continue
		}
		if _, _, err := key.Rotation.Open(); err == nil {
			k.published[key.Rotation.Old] = key.Rotation.New
		}
	}
	return k.published
}

// leads reports whether the key set's statements lead from one key to another.
func (k *keyring) leads(from, to string) bool {
	for range len(k.successors()) {
		from = k.successors()[from]
		if from == to {
			return true
		}
	}
	return false
}

func (k *keyring) isRetired(key keyset.Key) bool {
	marked := func(held keyset.Key) bool { return held.Retired && held.Public.Equal(key.Public) }
	return slices.ContainsFunc(k.keys, marked) || k.successors()[key.X()] != ""
}

// endedBy returns the seq of the link that replaced the key with that id, if that is no later than seq, or else 0.
func (k *keyring) endedBy(id string, seq int64) int64 {
	if len(k.replaced) == 0 {
		return 0
	}
	key, _ := k.keys.Find(id)
	if at := k.replaced[key.X()]; at <= seq {
		return at
	}
	return 0
}

// inForce fails a record whose key had been replaced.
func (k *keyring) inForce(r checked) *Failure {
	if at := k.endedBy(r.keyID, r.seq); at != 0 {
		return r.fail(RuleRetiredKey, "it is signed with the key %.80q, which the link at seq %d replaced; that key may be stolen", r.keyID, at)
	}
	return nil
}

// unexplained returns those of ids whose key is retired, though no link in the file says since when.
func (k *keyring) unexplained(ids []string) (retired []string) {
	for _, id := range ids {
		key, found := k.keys.Find(id)
		if found && k.replaced[key.X()] == 0 && k.isRetired(key) && !slices.Contains(retired, id) {
			retired = append(retired, id)
		}
	}
	return retired
}

// openCheckpoint opens a checkpoint under the keys that were in force at its size.
func (k *keyring) openCheckpoint(note []byte, org string) (*proof.Checkpoint, *Failure) {
	size := proof.ClaimedSize(note)
	inForce := slices.DeleteFunc(slices.Clone(k.keys), func(key keyset.Key) bool { return k.endedBy(key.ID, size) != 0 })
	checkpoint, err := proof.Open(note, inForce, org)
	if err == nil {
		return &checkpoint, nil
	}
	rule := RuleCheckpoint
	switch {
	case errors.Is(err, proof.ErrUnknownKey):
		rule = RuleUnknownKey
		if late, err := proof.Open(note, k.keys, org); err == nil {
			return nil, failf(RuleRetiredKey, "the checkpoint is signed with the key %.80q, yet covers the link at seq %d that replaced it; "+
				"that key may be stolen", late.KeyID, k.endedBy(late.KeyID, size))
		}
	case errors.Is(err, proof.ErrBadSignature):
		rule = RuleBadSignature
	case errors.Is(err, proof.ErrOtherOrg):
		rule = RuleOrg
	}
	return nil, failf(rule, "the checkpoint can't be used: %v", err)
}
