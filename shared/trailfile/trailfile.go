// Package trailfile writes and checks a trail: the list of a job's tool calls, whose digest is in the job's record.
//
// A trail is a [Header] and then one [Call] after another, each in RFC 8785 form on a line that ends in LF.
// So it has one encoding, UTF-8 with no byte-order mark, and [Parse] takes no other. Calls are in the order in which
// they began, and a member tagged omitzero is left out when it would be 0 or empty. The salt is in lower-case hex,
// and several targets have LF between them. For example:
//
//	{"calls":3,"refused":1,"salt":"000102030405060708090a0b0c0d0e0f","ver":"countersign/trail/v1"}
//	{"at":"2027-01-04T09:30:00.000Z","outcome":"ok","target":"/src/shop/cart.go","tool":"Edit"}
//	{"at":"2027-01-04T09:30:02.250Z","outcome":"refused","refusal":"AGENTS.md is a policy file","target":"rm AGENTS.md","tool":"Bash"}
//	{"at":"2027-01-04T09:30:05.000Z","outcome":"failed","subagent":"a1","target":"TOKEN=[redacted] echo \"é\"","tool":"Bash"}
//
// The record's execution.trail has the SHA-256 of the whole file, and the header's two counts:
//
//	{"calls":3,"hash":"sha256:22f599539d554f4ee99f1cd336745834d13c95f7363b85aec10ebf6898f36a24","refused":1}
package trailfile

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
)

// Version is a header's "ver".
const Version = "countersign/trail/v1"

const (
	// MaxCalls is the most calls that a trail lists, and MaxSize the most bytes that it takes. Further calls are only counted.
	MaxCalls, MaxSize = 10_000, 16 << 20
	// SaltSize is in bytes.
	SaltSize = 16
)

// The outcomes of a call.
const (
	OK          = "ok"
	Failed      = "failed"
	Interrupted = "interrupted"
	Done        = "done"       // it ended, and the agent doesn't say how
	Refused     = "refused"    // by the hook
	Unfinished  = "unfinished" // no end was reported: a person denied it, or the agent was stopped
)

var outcomes = []string{OK, Failed, Interrupted, Done, Refused, Unfinished}

// A Header is a trail's first line. Its fields, like a call's, are in the order of their names.
type Header struct {
	// Calls and Refused count the unlisted calls too.
	Calls int64 `json:"calls"`
	// Lost counts reports that could not be written down or read back.
	Lost    int64 `json:"lost,omitzero"`
	Refused int64 `json:"refused"`
	// Salt is random, so that the trail's digest can't confirm a guess at its calls.
	Salt string `json:"salt"`
	// Unlisted counts the calls past the limits.
	Unlisted int64  `json:"unlisted,omitzero"`
	Ver      string `json:"ver"`
}

// A Call is one use of a tool.
type Call struct {
	At      string `json:"at"`
	Outcome string `json:"outcome"`
	// Refusal is the hook's reason.
	Refusal  string `json:"refusal,omitzero"`
	Subagent string `json:"subagent,omitzero"`
	// Target is the command, the paths or the URL, redacted.
	Target string `json:"target,omitzero"`
	Tool   string `json:"tool"`
}

// Timestamp writes a call's "at".
func Timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// A Trail is a header and the calls that are listed.
type Trail struct {
	Header
	Listed []Call `json:"listed"`
}

// Encode returns the trail's bytes. It lists as many of the calls as the limits allow, and sets Ver and Unlisted.
func (t Trail) Encode() ([]byte, error) {
	const headerRoom = 256
	var body []byte
	t.Ver, t.Unlisted = Version, t.Calls
	for _, call := range t.Listed[:min(len(t.Listed), MaxCalls)] {
		line, err := json.Marshal(call)
		if err != nil {
			return nil, err
		}
		if len(body)+len(line) >= MaxSize-headerRoom {
			break
		}
		body = append(append(body, line...), '\n')
		t.Unlisted--
	}
	header, err := json.Marshal(t.Header)
	return slices.Concat(header, []byte{'\n'}, body), err
}

// Parse reads a trail. Only [Check] shows that it is some job's.
func Parse(text []byte) (Trail, error) {
	var t Trail
	if len(text) > MaxSize || bytes.Count(text, []byte{'\n'}) > 1+MaxCalls {
		return t, fmt.Errorf("it is over a trail's limits of %d calls and %d MiB", MaxCalls, MaxSize>>20)
	}
	first := text[:bytes.IndexByte(text, '\n')+1]
	if err := parseLine(first, &t.Header); err != nil {
		return t, fmt.Errorf("line 1: %w", err)
	}
	for line := range bytes.Lines(text[len(first):]) {
		var call Call
		err := parseLine(line, &call)
		if err == nil {
			err = call.validate()
		}
		if err != nil {
			return t, fmt.Errorf("line %d: %w", len(t.Listed)+2, err)
		}
		t.Listed = append(t.Listed, call)
	}
	return t, t.validate()
}

func parseLine(line []byte, into any) error {
	if err := json.Unmarshal(line, into); err != nil {
		return errors.New("it is not a line of a trail")
	}
	again, err := json.Marshal(into)
	if err != nil || !bytes.Equal(append(again, '\n'), line) {
		return errors.New("it is not written as " + Version + " requires")
	}
	return nil
}

func (c Call) validate() error {
	at, err := time.Parse(time.RFC3339, c.At)
	switch {
	case err != nil || Timestamp(at) != c.At:
		return errors.New(`"at" is not a time in UTC, to the millisecond`)
	case !slices.Contains(outcomes, c.Outcome):
		return fmt.Errorf("%.40q is not an outcome", c.Outcome)
	case c.Outcome == Refused && c.Refusal == "":
		return errors.New("the refusal has no reason")
	}
	return nil
}

func (t Trail) validate() error {
	var refused int64
	for _, call := range t.Listed {
		if call.Refusal != "" {
			refused++
		}
	}
	salt, _ := hex.DecodeString(t.Salt) // what isn't hex comes back different
	switch {
	case t.Ver != Version:
		return fmt.Errorf("its version is %.40q, and this program reads %s", t.Ver, Version)
	case len(salt) != SaltSize || hex.EncodeToString(salt) != t.Salt:
		return fmt.Errorf("its salt is not %d hexadecimal digits", 2*SaltSize)
	case min(t.Calls, t.Lost, t.Unlisted) < 0, t.Calls-t.Unlisted != int64(len(t.Listed)), t.Refused < refused, t.Refused-refused > t.Unlisted:
		return errors.New("its first line doesn't count the calls that follow")
	}
	return nil
}

// Summary returns what a record says of the trail with that header and text.
func (h Header) Summary(text []byte) record.Trail {
	return record.Trail{Hash: record.Known(canon.Digest(text)), Calls: record.Known(h.Calls), Refused: record.Known(h.Refused)}
}
