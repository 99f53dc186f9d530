package agent

import (
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/shared/saved"
)

// A Meter is written one step's stdout, in bounded memory. The step may run
// several sessions, of any of the agents, one after another.
type Meter struct {
	splitter splitter
	earlier  *Usage   // the sessions before this one
	session  *session // nil until an agent's output is recognised
}

// A session's reports are running totals, so each replaces the one before.
type session struct {
	id       string
	usage    Usage
	answer   []byte
	finished bool
}

// Write never fails.
func (m *Meter) Write(p []byte) (int, error) {
	m.splitter.split(p, m.read)
	return len(p), nil
}

// Usage returns the total so far. A session that gave no figures makes it unknown.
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

func (m *Meter) finish(succeeded bool) { m.session.finished, m.splitter.skipped = succeeded, false }

// start begins a session, or begins it again.
func (m *Meter) start(id, model string) {
	*m.enter(id) = session{id: id, usage: Usage{Models: Names{}.with(model)}}
}

// enter returns the session with this id. One with no id is always new.
func (m *Meter) enter(id string) *session {
	if m.session == nil || id == "" || id != m.session.id {
		if m.session != nil {
			total := m.Usage()
			m.earlier = &total
		}
		m.session = &session{id: id}
	}
	return m.session
}

// open returns the session to which an event with no id belongs.
func (m *Meter) open() *session {
	if m.session == nil || m.session.finished {
		return m.enter("")
	}
	return m.session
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
		if a.readOutput != nil && a.readOutput(m, e) {
			return
		}
	}
}

func (s *session) report(u Usage) {
	if len(u.Models) == 0 {
		u.Models = s.usage.Models
	}
	s.usage = u
}
