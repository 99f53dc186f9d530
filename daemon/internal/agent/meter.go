package agent

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/shared/saved"
)

// A Meter is written one step's stdout, in bounded memory. The step may run
// several sessions, of any of the agents, one after another.
type Meter struct {
	// Totals, unless nil, is shared with the meters of a job's other steps, whose sessions this one may resume.
	Totals Totals

	splitter splitter
	earlier  *Usage   // the sessions before this one
	session  *session // nil until an agent's output is recognised
	reader   *Agent   // the one that is being asked about an event
	stated   Program
}

// Totals holds the running total that each session last reported, by its id.
type Totals map[string]Usage

// These bound a [Totals]. A session past them is counted as if it were new.
const (
	maxSessions  = 10_000
	maxSessionID = 256
)

// A session is an agent's work up to one report of its usage.
type session struct {
	agent *Agent
	// id is "" unless the agent reports running totals.
	id       string
	usage    Usage
	answer   []byte
	finished bool
	// failure is the error that the agent last reported, unless it has recovered since.
	failure string
}

// Write never fails.
func (m *Meter) Write(p []byte) (int, error) {
	m.splitter.split(p, m.read)
	return len(p), nil
}

// Usage returns what this step has used so far. A session that gave no figures makes it unknown.
func (m *Meter) Usage() Usage {
	switch {
	case m.session == nil:
		return Usage{}
	case m.earlier == nil:
		return m.session.usage
	}
	return m.earlier.Plus(m.session.usage)
}

// Answer returns the model's last words, which are empty if its session failed or
// didn't end. Recognised is false when the output is in no agent's format.
func (m *Meter) Answer() (text string, recognised bool) {
	if m.session == nil || !m.session.finished {
		return "", m.session != nil
	}
	return string(m.session.answer), true
}

// EndsInJSON reports whether nothing but JSON has followed the end of the last session.
func (m *Meter) EndsInJSON() bool { return !m.splitter.skipped && m.splitter.depth == 0 }

// Failure returns the error with which the last session ended, in the agent's words, or "".
// An error that it recovered from is none, and neither is one that a later session followed.
func (m *Meter) Failure() string {
	if m.session == nil {
		return ""
	}
	return m.session.failure
}

// finish ends the session well.
func (m *Meter) finish() { m.session.finished, m.session.failure, m.splitter.skipped = true, "", false }

// fail notes an error, which stands unless the session goes on to finish.
func (m *Meter) fail(message string) {
	m.session.finished, m.session.failure = false, cmp.Or(message, "it gave no reason")
}

// start begins a session, or resumes it.
func (m *Meter) start(id, model string) {
	*m.enter(id) = session{agent: m.reader, id: id, usage: Usage{Models: Names{}.with(model)}}
}

// enter returns the session with this id that has yet to give its figures. One with no id is always new.
func (m *Meter) enter(id string) *session {
	if s := m.own(); s != nil && id != "" && id == s.id && !s.usage.hasTokens() {
		return s
	}
	if m.session != nil {
		total := m.Usage()
		m.earlier = &total
	}
	m.session = &session{agent: m.reader, id: id}
	return m.session
}

// own returns the last session if it is that of the agent that is reading.
func (m *Meter) own() *session {
	if m.session == nil || m.session.agent != m.reader {
		return nil
	}
	return m.session
}

// open returns the session to which an event with no id belongs.
func (m *Meter) open() *session {
	switch s := m.own(); {
	case s == nil:
		return m.enter("")
	case s.finished || s.usage.hasTokens():
		return m.enter(s.id)
	default:
		return s
	}
}

// report takes the session's figures. Of a running total, it counts what is new.
func (m *Meter) report(u Usage) {
	s := m.session
	if len(u.Models) == 0 {
		u.Models = s.usage.Models
	}
	s.usage = u
	if s.id == "" || len(s.id) > maxSessionID || !u.hasTokens() {
		return
	}
	if m.Totals == nil {
		m.Totals = Totals{}
	}
	before, resumed := m.Totals[s.id]
	if resumed {
		s.usage = u.since(before)
	}
	if resumed || len(m.Totals) < maxSessions {
		m.Totals[s.id] = Usage{Input: u.Input, Output: u.Output, Cost: u.Cost}
	}
}

// An event is one JSON object of the output.
type event struct {
	Type string `json:"type"`
	text []byte
}

// decodeEvent returns the members that one agent's format gives an event, if it has one of the types.
func decodeEvent[T any](e event, types ...string) (members T, ok bool) {
	ok = slices.Contains(types, e.Type) && json.Unmarshal(e.text, &members, jsontext.AllowInvalidUTF8(true)) == nil
	return members, ok
}

func (m *Meter) read(object []byte) {
	if saved.CheckCount(object) != nil {
		object = nil
	}
	if object == nil && m.session != nil { // it may have been the answer
		m.session.answer = nil
	}
	e := event{text: object}
	if json.Unmarshal(object, &e, jsontext.AllowInvalidUTF8(true)) != nil {
		m.splitter.skipped = m.splitter.skipped || !jsontext.Value(object).IsValid(jsontext.AllowInvalidUTF8(true))
		return
	}
	for _, a := range All {
		m.reader = a
		if a.readOutput != nil && a.readOutput(m, e) {
			return
		}
	}
}
