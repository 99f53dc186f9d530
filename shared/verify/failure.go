package verify

import (
	"errors"
	"fmt"

	"github.com/countersign/countersign/shared/canon"
)

// A Rule is a class of failure. Its text is stable, and docs/formats.md says when each applies.
type Rule string

// The rules for JSON that two readers could take for different documents.
const (
	RuleSyntax    = Rule(canon.Syntax)
	RuleDuplicate = Rule(canon.Duplicate)
	RuleEncoding  = Rule(canon.Encoding)
	RuleNumber    = Rule(canon.Number)
	RuleTooDeep   = Rule(canon.TooDeep)
	RuleTooLarge  = Rule(canon.TooLarge)
)

// The rules for records, chains and bundles.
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
	RuleNotEnrolled       Rule = "not-enrolled"
	RuleMigration         Rule = "migration"
	RuleRevoked           Rule = "host-revoked"
	RuleRotation          Rule = "key-rotation"
	RuleRetiredKey        Rule = "retired-key"
)

// Causes that a caller may be able to get past, with other [Options] or another
// file. A [Failure] wraps one, and [errors.Is] finds it.
var (
	ErrLaterPart        = errors.New("the chain does not start at seq 1: its start was cut off")
	ErrUncovered        = errors.New("it is unsigned and no later signed record covers it, so anybody could have written it")
	ErrUnsignedInBundle = errors.New("it is unsigned, and only the org's whole chain can show whether a signed record covers it")
	ErrOnlyRetiredKey   = errors.New("only a retired key vouches for it, and whoever has that key now could have written it all")
	ErrAfterInBundle    = errors.New("this is a bundle, and not a later part of a chain")
	ErrOtherSize        = errors.New("checkpoints of different sizes can't be compared offline")
)

// A Failure names the first record that breaks a rule, the rule, and the likely cause.
type Failure struct {
	Rule     Rule   `json:"rule"`
	Line     int    `json:"line,omitzero"`
	Seq      int64  `json:"seq,omitzero"`
	RecordID string `json:"record_id,omitzero"`
	Detail   string `json:"detail"`

	cause error
}

// Unwrap returns one of the causes above, a [saved.Mistake] for a file of another kind, or nil.
func (f *Failure) Unwrap() error { return f.cause }

// failf returns a failure of the whole file, whose cause is what format wraps with %w.
func failf(rule Rule, format string, args ...any) *Failure {
	err := fmt.Errorf(format, args...)
	return &Failure{Rule: rule, Detail: err.Error(), cause: errors.Unwrap(err)}
}

func (f *Failure) Error() string {
	where := "the file"
	if f.RecordID != "" {
		where = fmt.Sprintf("record %.160q", f.RecordID)
	} else if f.Rule == RuleNotEnrolled {
		where = "a record"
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
