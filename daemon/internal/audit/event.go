// Package audit keeps the host's hash-chained log of security events.
//
//	audit-YYYY-MM.jsonl  one event a line; the chain runs on across months
//	HEAD                 the newest line, so that a cut tail shows
//	HEADS.jsonl          the last line of each past day
//
// A line's members are ts, seq, identity, device, scope, action, outcome, source,
// detail, prev and hash, in that order. prev is the hex SHA-256 of the line before
// without its newline, 64 zeros at first; hash is that of the line without its
// hash member. Lines are hashed as the bytes they are, and never normalised.
package audit

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/daemon/internal/redact"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
)

// The events that the log writes about itself.
const (
	// ActionTear records the remains of an append that a crash cut short.
	ActionTear = "audit.tear"
	// ActionDamage records that the log's end was not as the last append left it.
	ActionDamage = "audit.damage"
	// ActionAcknowledge records that the operator has seen certain breaks.
	ActionAcknowledge = "audit.acknowledge"
)

// The usual outcomes.
const (
	OK     = "ok"
	Warn   = "warn"
	Denied = "denied"
	Failed = "failed"
)

const (
	// MaxDetail is the most bytes of detail that an event keeps. A larger one is
	// replaced by its start, size and digest, because an event is never refused for size.
	MaxDetail = 64 << 10
	maxField  = 512
)

// An Event is something to log. Empty strings and a nil Detail are written as null.
type Event struct {
	Identity string `json:"identity"` // who acted
	Device   string `json:"device"`   // from where
	Scope    string `json:"scope"`
	Action   string `json:"action"`
	Outcome  string `json:"outcome"`
	Source   string `json:"source"` // the program or interface that saw it
	Detail   any    `json:"detail"` // anything with a JSON form
}

// An Entry is a line of the log, for display.
type Entry struct {
	TS       string         `json:"ts"`
	Seq      int64          `json:"seq"`
	Identity string         `json:"identity"`
	Device   string         `json:"device"`
	Scope    string         `json:"scope"`
	Action   string         `json:"action"`
	Outcome  string         `json:"outcome"`
	Source   string         `json:"source"`
	Detail   jsontext.Value `json:"detail"`
}

// Decode reads a line without checking it. Other writers have left lone surrogates in theirs.
func Decode(line []byte) (Entry, error) {
	var e Entry
	err := json.Unmarshal(line, &e, jsontext.AllowInvalidUTF8(true))
	if err == nil && e.Action == "" {
		err = errors.New("not an audit event")
	}
	return e, err
}

// members returns the redacted text from "identity" to the end of "detail".
func (e Event) members() ([]byte, error) {
	if e.Action == "" || e.Outcome == "" {
		return nil, errors.New("an audit event needs an action and an outcome")
	}
	detail, err := e.detail()
	if err != nil {
		return nil, fmt.Errorf("the detail of audit event %s: %w", e.Action, err)
	}
	text := make([]byte, 0, 256+len(detail))
	for _, field := range [...][2]string{
		{"identity", e.Identity}, {"device", e.Device}, {"scope", e.Scope},
		{"action", e.Action}, {"outcome", e.Outcome}, {"source", e.Source},
	} {
		text = append(append(append(text, '"'), field[0]...), `":`...)
		if field[1] == "" {
			text = append(text, "null,"...)
			continue
		}
		text, _ = jsontext.AppendQuote(text, record.Clip(redact.String(field[1]), maxField)) // invalid UTF-8 becomes U+FFFD
		text = append(text, ',')
	}
	return append(append(text, `"detail":`...), detail...), nil
}

func (e Event) detail() ([]byte, error) {
	text, err := json.Marshal(e.Detail, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err == nil {
		text, err = redact.JSON(text)
	}
	if err != nil || len(text) <= MaxDetail {
		return text, err
	}
	return json.Marshal(struct {
		Clipped string `json:"clipped"`
		Bytes   int    `json:"bytes"`
		Digest  string `json:"digest"`
	}{record.Clip(string(text), MaxDetail/8), len(text), canon.Digest(text)})
}
