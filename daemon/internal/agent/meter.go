package agent

import (
	"cmp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/saved"
)

// A Meter is written one step's stdout, in bounded memory. The step may run
// several sessions of Claude Code, Codex or Gemini CLI, one after another.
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

// An event has the members that we read of all three agents' objects.
type event struct {
	Type    string `json:"type"`
	Subtype string `json:"subtype"`
	Session string `json:"session_id"`
	Model   string `json:"model"`
	Usage   tokens `json:"usage"`

	// Claude Code
	Result     string            `json:"result"`
	IsError    bool              `json:"is_error"`
	Cost       figure            `json:"total_cost_usd"`
	ModelUsage map[string]claude `json:"modelUsage"`

	// Codex
	Item struct {
		Type string `json:"type"`
		Text string `json:"text"`
	} `json:"item"`

	// Gemini CLI
	Response string         `json:"response"`
	Error    jsontext.Value `json:"error"`
	Status   string         `json:"status"`
	Role     string         `json:"role"`
	Content  string         `json:"content"`
	Stats    *gemini        `json:"stats"`
}

func (m *Meter) read(object []byte) {
	if saved.CheckCount(object) != nil {
		object = nil
	}
	if object == nil && m.session != nil { // it may have been the answer
		m.session.answer = nil
	}
	var e event
	if json.Unmarshal(object, &e, jsontext.AllowInvalidUTF8(true)) != nil {
		m.splitter.skipped = m.splitter.skipped || !jsontext.Value(object).IsValid(jsontext.AllowInvalidUTF8(true))
		return
	}
	switch {
	case e.Type == "system" && e.Subtype == "init", e.Type == "init" && e.Session != "", e.Type == "thread.started":
		*m.enter(e.Session) = session{id: e.Session, usage: Usage{Models: Names{}.with(e.Model)}}
	case e.Type == "result" && e.Stats != nil:
		m.open().report(e.Stats.streamed())
		m.finish(e.Status == "success")
	case e.Type == "result" && (e.Subtype != "" || e.ModelUsage != nil || e.Cost.given):
		s := m.enter(e.Session)
		s.report(e.claude())
		s.answer = []byte(e.Result)
		m.finish(!e.IsError)
	case e.Type == "" && e.Stats != nil && e.Stats.Models != nil:
		s := m.enter("")
		s.report(e.Stats.whole())
		s.answer = []byte(e.Response)
		m.finish(e.Error == nil || e.Error.Kind() == 'n')
	case e.Type == "item.completed" && e.Item.Type == "agent_message":
		m.open().answer = []byte(e.Item.Text)
	case e.Type == "turn.completed":
		m.open().report(Usage{Input: e.Usage.Input.count(), Output: e.Usage.Output.count()})
		m.finish(true)
	case e.Type == "turn.failed":
		m.open().report(Usage{})
	case e.Type == "message" && e.Role == "assistant" && m.session != nil:
		if m.session.answer = append(m.session.answer, e.Content...); len(m.session.answer) > maxObject {
			m.session.answer = nil
		}
	case e.Type == "tool_use" && m.session != nil: // what it said before using a tool is not its answer
		m.session.answer = nil
	}
}

func (s *session) report(u Usage) {
	if len(u.Models) == 0 {
		u.Models = s.usage.Models
	}
	s.usage = u
}

// claude sums modelUsage, because usage leaves out subagents.
func (e event) claude() Usage {
	var total Usage
	if len(e.ModelUsage) > 0 {
		total = None()
	}
	for model, u := range e.ModelUsage {
		if u.Provider == "firstParty" {
			u.Provider = "anthropic"
		}
		total = total.Plus(Usage{
			Models: Names{model}, Providers: Names{u.Provider}, Cost: u.Cost.cost(),
			Input: sum(MaxTokens, u.Input.count(), u.CacheRead.extra(), u.CacheCreation.extra()), Output: u.Output.count(),
		})
	}
	total.Cost = cmp.Or(e.Cost.cost(), total.Cost)
	return total
}

type claude struct {
	Provider      string `json:"provider"`
	Input         figure `json:"inputTokens"`
	CacheRead     figure `json:"cacheReadInputTokens"`
	CacheCreation figure `json:"cacheCreationInputTokens"`
	Output        figure `json:"outputTokens"`
	Cost          figure `json:"costUSD"`
}

type tokens struct {
	Input  figure `json:"input_tokens"`
	Output figure `json:"output_tokens"`
}

type gemini struct {
	Input  figure `json:"input_tokens"`
	Output figure `json:"output_tokens"`
	Total  figure `json:"total_tokens"`
	Models map[string]struct {
		Tokens struct {
			Prompt     figure `json:"prompt"`
			Tool       figure `json:"tool"`
			Candidates figure `json:"candidates"`
			Thoughts   figure `json:"thoughts"`
		} `json:"tokens"`
	} `json:"models"`
}

func (g gemini) whole() (total Usage) {
	if len(g.Models) > 0 {
		total = None()
	}
	for model, stats := range g.Models {
		t := stats.Tokens
		total = total.Plus(Usage{
			Models: Names{model},
			Input:  sum(MaxTokens, t.Prompt.count(), t.Tool.extra()), Output: sum(MaxTokens, t.Candidates.count(), t.Thoughts.extra()),
		})
	}
	return total
}

func (g gemini) streamed() Usage {
	u := Usage{Models: g.whole().Models, Input: g.Input.count(), Output: g.Output.count()}
	// Here reasoning shows only in the total.
	if u.Input.IsKnown() && u.Output.IsKnown() {
		u.Output = record.Known(max(u.Output.Or(0), g.Total.count().Or(0)-u.Input.Or(0)))
	}
	return u
}
