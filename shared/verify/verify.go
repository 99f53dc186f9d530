package verify

import (
	"errors"
	"io"

	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/saved"
)

// Options holds what the verifier trusts and what it demands.
type Options struct {
	// Keys are the control plane's, as [keyset.Read] gives them.
	Keys keyset.Set
	// Org, unless empty, is the org that every record must belong to. One key serves all orgs.
	Org string
	// Hosts, unless nil, are the only daemon keys to accept.
	Hosts keyset.Set
	// AllowUnsigned accepts unsigned records that no signed record covers.
	AllowUnsigned bool
	// AllowDoubt accepts a bundle whose job is in doubt, for a caller that tells its reader of [Job.Doubt].
	AllowDoubt bool
	// AllowRetiredKey lets [Stream] accept a file that only a retired key vouches for. See [Verdict.OnlyRetiredKey].
	AllowRetiredKey bool
	// After, unless 0, is the seq just before the file's first. Without it, a
	// file of several records must start at seq 1, so that a cut start shows.
	After int64
	// Checkpoint, unless nil, is a signed note that the chain must match and reach.
	// ReadNote, in the package proof, reads one from a file.
	Checkpoint []byte
	// Visit, unless nil, lets a caller read a chain in the pass that verifies it. It is called on many goroutines,
	// and the functions that it returns are called one at a time, in order, each once its record has passed. An error
	// from one ends the check. Nothing that was visited may be believed unless the whole check succeeds. A bundle is not visited.
	Visit func(doc canon.Object) (passed func() error)
}

// Record checks one record's JSON on its own. For a file, use [Stream].
func Record(data []byte, o Options) (*Verdict, error) {
	c := newChain(o)
	if err := c.add(c.keys.check(data, 0)); err != nil {
		return nil, err
	}
	return c.finish()
}

// Stream checks a file of one record, a chain or a bundle, as people save it, on all cores. It keeps
// a few bytes of each record and some 50 of each host. A failed check is a [*Failure]; any other error is r's.
func Stream(r io.Reader, o Options) (*Verdict, error) {
	v, err := stream(r, o)
	if err == nil && v.OnlyRetiredKey && !o.AllowRetiredKey {
		return nil, failf(RuleRetiredKey, "%w", ErrOnlyRetiredKey)
	}
	return v, err
}

func stream(r io.Reader, o Options) (*Verdict, error) {
	values := saved.NewValues(r, canon.MaxText)
	first := readBatch(values)
	if len(first.texts) > 0 && isBundle(first.texts[0]) {
		return loneBundle(first, values, o)
	}
	c := newChain(o)
	for result, err := range checkAll(first, values, &c.keys.trust) {
		if err == nil {
			err = c.add(result)
		}
		if err != nil {
			return nil, err
		}
	}
	return c.finish()
}

func loneBundle(b *batch, values *saved.Values, o Options) (*Verdict, error) {
	text, rest := b.texts[0], b.texts[1:]
	if b.err == nil && len(rest) == 0 {
		b = readBatch(values)
		rest = b.texts
	}
	if len(rest) > 0 {
		return nil, &Failure{Rule: RuleBundle, Detail: "more follows the bundle; keep each bundle in a file of its own"}
	}
	if !errors.Is(b.err, io.EOF) {
		return nil, b.err
	}
	proven, err := Bundle(text, o)
	if err != nil {
		return nil, err
	}
	return proven.Verdict, nil
}
