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
