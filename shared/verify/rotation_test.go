package verify_test

import (
	"testing"

	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/verify"
)

func rotationVectors() []vector {
	before := newOrg().enrol("a", "i").job("a")
	o := before.rotate("plane", "second").job("a")
	twice := before.under("third").state(statement("plane", "second", "plane")).rotate("second", "third").job("a")
	first, second := public("plane"), public("second")
	marked, named, forged := first, second, second
	marked.Retired = true
	named.Rotation, forged.Rotation = new(statement("plane", "second", "plane")), new(statement("plane", "second", "second"))
	follows := func(name, file string, jobs int64) vector { return holds(name, file, 1, jobs, 0, 0) }
	vouched := func(name, file string, jobs int64) vector {
		v := follows(name, file, jobs).trusting(marked, second)
		v.Counts.RetiredKeys = 1
		return v
	}
	thief := before.rotate("plane", "thief")
	unlinked := before.under("second")
	return []vector{
		follows("a rotation", o.file(), 2).against(o.checkpoint()),
		follows("a rotation, and a checkpoint from before it", o.file(), 2).against(before.checkpoint()),
		follows("a rotation that the key set has too", o.file(), 2).trusting(named, marked),
		follows("two rotations under the newest key", twice.file(), 2),
		follows("a bundle from after a rotation", o.bundle(4, 1, 3), 1),
		follows("a bundle from before a rotation", o.bundle(2, 1, 3), 1),
		follows("a bundle from after two rotations", twice.bundle(5, 1, 3, 4), 1),
		follows("a bundle, with only the newest key pinned", o.bundle(4, 1, 3), 1).trusting(named),
		follows("a forged statement in the key set", thief.file(), 1).trusting(first, forged),
		vouched("a retired key under a later record of the key in use", unlinked.job("a").file(), 2),
		vouched("a retired key under a checkpoint of the key in use", before.file(), 1).against(unlinked.checkpoint()),
		vouched("a retired key in a bundle of the key in use", unlinked.bundle(2, 1), 1),

		fails("a retired key and no link", verify.RuleRetiredKey, before.file()).trusting(marked, second),
		fails("a retired key under its own checkpoint", verify.RuleRetiredKey, before.file()).trusting(marked, second).
			against(before.checkpoint()),
		fails("a retired key past a checkpoint of the key in use", verify.RuleRetiredKey, before.job("a").file()).trusting(marked, second).
			against(unlinked.checkpoint()),
		fails("a key that the key set's statement retires", verify.RuleRetiredKey, before.bundle(2, 1)).trusting(first, named),
		fails("a key that a retired key brought in", verify.RuleRetiredKey, thief.file()).trusting(marked, second),
		fails("a new key with no link", verify.RuleUnknownKey, before.under("second").job("a").file()),
		fails("a bundle without its rotation", verify.RuleUnknownKey, o.bundle(4, 1)),
		fails("an old key that only the key set's statement names", verify.RuleUnknownKey, before.file()).trusting(named),
		fails("a statement by an untrusted key", verify.RuleUnknownKey, before.rotate("thief", "second").file()),
		fails("an untrusted key's statement under a trusted seal", verify.RuleUnknownKey,
			before.state(statement("thief", "second", "thief")).file()),
		fails("a bundle with an untrusted key's statement", verify.RuleUnknownKey, before.rotate("thief", "second").bundle(2, 3)),
		fails("a rotation sealed by a key that nothing brings in", verify.RuleUnknownKey, file(twice.lines[:3]...)),
		fails("a record between a rotation and its seal's", verify.RuleUnknownKey,
			before.under("third").state(statement("plane", "second", "plane")).under("second").job("a").rotate("second", "third").file()),
		fails("a statement that the old key didn't sign", verify.RuleRotation,
			before.under("second").state(statement("plane", "second", "second")).file()),
		fails("a rotation to the same key", verify.RuleRotation, before.rotate("plane", "plane").file()),
		fails("an unsigned rotation", verify.RuleRotation, newOrg().unsigned().state(*named.Rotation).file()),
		fails("two statements by one key", verify.RuleRotation, o.rotate("plane", "thief").file()),
		fails("two statements by one key, in a bundle", verify.RuleRotation, o.rotate("plane", "thief").bundle(2, 3, 5)),
		fails("another statement than the key set's", verify.RuleRotation, thief.file()).trusting(first, named),
		fails("a return to an old key", verify.RuleRotation, o.rotate("second", "plane").file()),
		fails("a return that only the key set shows", verify.RuleRotation, newOrg().rotate("second", "plane").file()).trusting(first, named),
		fails("the old key after the link", verify.RuleRetiredKey, o.under("plane").job("a").file()),
		fails("a link that the old key sealed", verify.RuleRetiredKey, before.state(*named.Rotation).file()),
		fails("the old key's checkpoint over the link", verify.RuleRetiredKey, o.file()).against(o.under("plane").checkpoint()),
		fails("a bundle under the old key's checkpoint", verify.RuleRetiredKey, o.under("plane").bundle(2, 3)),
		fails("a bundle of the old key's later record", verify.RuleRetiredKey, o.under("plane").job("a").under("second").bundle(5, 3)),
	}
}

// Records are checked in batches, ahead of the link that brings in their key.
func TestALearntKeyServesEveryLaterBatch(t *testing.T) {
	o := newOrg().enrol("a", "i").rotate("plane", "second")
	for range 1500 {
		o = o.job("a")
	}
	trusted := append(make(keyset.Set, 0, 2), keys...)
	v, err := check(o.lines, verify.Options{Keys: trusted})
	if err != nil || v.Enrolled != 1500 || len(v.KeyIDs) != 2 {
		t.Fatal(v, err)
	}
	if trusted[:2][1].ID != "" {
		t.Error("the key was written into the caller's set")
	}
}
