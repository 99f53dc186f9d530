// Package verify checks records, chains and bundles offline. It is pure: bytes and keys
// go in, and a [Verdict] or a [*Failure] comes out.
//
// It works on the JSON as received, never through a struct, and takes keys only
// from its caller, never from the file being checked.
package verify

import (
	"errors"
	"fmt"
	"io"

	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/saved"
)

// Options holds what the verifier trusts and what it demands.
type Options struct {
	// Keys are the control plane's.
	Keys keyset.Set
	// Org, unless empty, is the org that every record must belong to. One key serves all orgs.
	Org string
	// Hosts, unless nil, are the only daemon keys to accept.
	Hosts keyset.Set
	// AllowUnsigned accepts unsigned records that no signed record covers.
	AllowUnsigned bool
	// After, unless 0, is the seq just before the file's first. Without it, a
	// file of several records must start at seq 1, so that a cut start shows.
	After int64
	// Checkpoint, unless nil, is a signed note that the chain must match and reach.
	Checkpoint []byte
}

// Record checks one record on its own.
func Record(data []byte, o Options) (*Verdict, error) {
	c := newChain(o)
	if err := c.add(c.trust.check(data, 0)); err != nil {
		return nil, err
	}
	return c.finish()
}

// Stream checks a file of one record, a chain or a bundle, as people save it, on
// all cores and in bounded memory. A failed check is a [*Failure]; any other error is r's.
func Stream(r io.Reader, o Options) (*Verdict, error) {
	var start prefix
	values := saved.NewValues(io.TeeReader(r, &start), canon.MaxText)
	first := readBatch(values)
	if len(first.texts) == 0 {
		first.err = describeStart(first.err, start)
	} else if isBundle(first.texts[0]) {
		return loneBundle(first, values, o)
	}
	c := newChain(o)
	for result, err := range checkAll(first, values, c.trust) {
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

// A Rule is a class of failure. The faults of [canon.Fault] are rules too.
type Rule string

// The rules.
const (
	RuleEmpty             Rule = "empty"
	RuleNotARecord        Rule = "not-a-record"
	RuleVersion           Rule = "unknown-version"
	RuleFormat            Rule = "format"
	RuleMissingSignature  Rule = "missing-signature"
	RuleSignatureForm     Rule = "signature-form"
	RuleUnknownKey        Rule = "unknown-key"
	RuleBadSignature      Rule = "bad-signature"
	RuleBadExecSignature  Rule = "bad-exec-signature"
	RuleUnknownHost       Rule = "unknown-host"
	RuleOrg               Rule = "wrong-org"
	RuleSequence          Rule = "sequence"
	RuleLink              Rule = "broken-link"
	RuleUnsigned          Rule = "unsigned"
	RuleUnsignedAfterSeal Rule = "unsigned-after-signed"
	RuleMixed             Rule = "mixed-chain"
	RuleBundle            Rule = "bundle"
	RuleInclusion         Rule = "not-included"
	RuleCheckpoint        Rule = "checkpoint"
	RuleCut               Rule = "cut-chain"
	RuleRewritten         Rule = "rewritten"
)

// A Failure names the first record that breaks a rule, the rule, and the likely cause.
type Failure struct {
	Rule     Rule   `json:"rule"`
	Line     int    `json:"line,omitzero"`
	Seq      int64  `json:"seq,omitzero"`
	RecordID string `json:"record_id,omitzero"`
	Detail   string `json:"detail"`
}

func (f *Failure) Error() string {
	where := "the file"
	if f.RecordID != "" {
		where = fmt.Sprintf("record %.160q", f.RecordID)
	}
	switch {
	case f.Seq > 0 && f.Line > 0:
		where += fmt.Sprintf(" (seq %d, line %d)", f.Seq, f.Line)
	case f.Seq > 0:
		where += fmt.Sprintf(" (seq %d)", f.Seq)
	case f.Line > 0:
		where += fmt.Sprintf(" (line %d)", f.Line)
	}
	return fmt.Sprintf("%s fails the rule %s: %s", where, f.Rule, f.Detail)
}

// RuleOf returns the rule that err reports, or "" when err is not a [*Failure].
func RuleOf(err error) Rule {
	if f, ok := errors.AsType[*Failure](err); ok {
		return f.Rule
	}
	return ""
}
