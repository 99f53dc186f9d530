package agent

import (
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// An EventKind is a moment in a session of which an agent tells its hooks.
type EventKind string

// The kinds of event.
const (
	SessionStarted EventKind = "session-started"
	TurnStarted    EventKind = "turn-started"
	ToolStarted    EventKind = "tool-started"
	ToolEnded      EventKind = "tool-ended"
	TurnEnded      EventKind = "turn-ended"
	SubagentEnded  EventKind = "subagent-ended"
	SessionEnded   EventKind = "session-ended"
)

// An Event is what an agent told a hook, in the same words for every agent. All of it is the agent's own word.
type Event struct {
	// Kind is empty for an event that is of no use to us.
	Kind EventKind `json:"kind"`
	// Agent is the name of the one that reports. Session is its id for the session, in a subagent too.
	Agent   string `json:"agent"`
	Session string `json:"session,omitzero"`
	// Subagent is set inside one.
	Subagent string `json:"subagent,omitzero"`
	Cwd      string `json:"cwd,omitzero"`
	// Transcript is the path of the session's, as the agent sees it. Not every event has it.
	Transcript string `json:"transcript,omitzero"`
	Model      string `json:"model,omitzero"`
	// Prompt comes with [TurnStarted].
	Prompt string `json:"prompt,omitzero"`
	// Ending comes with [TurnEnded], in the record's words.
	Ending string `json:"ending,omitzero"`
	// Use comes with [ToolStarted] and [ToolEnded].
	Use ToolUse `json:"use,omitzero"`
}

// A ToolUse is one call of a tool. Nothing in it has been redacted.
type ToolUse struct {
	// ID pairs its start with its end, for an agent that gives one.
	ID   string `json:"id,omitzero"`
	Tool string `json:"tool"`
	// Target is its command or its paths, and Writes are the absolute paths that it is known to write.
	Target string   `json:"target,omitzero"`
	Writes []string `json:"writes,omitzero"`
	// Payload is a digest of the whole event, for an agent that gives no ID. It shows when a hook is called twice.
	Payload string `json:"payload,omitzero"`
	// Refusal is the hook's reason, at the start of a call that may not go on.
	Refusal string `json:"refusal,omitzero"`
	// Outcome comes at its end.
	Outcome string `json:"outcome,omitzero"`
}

// The outcomes of a tool call.
const (
	ToolOK          = "ok"
	ToolFailed      = "failed"
	ToolInterrupted = "interrupted"
	ToolDone        = "done" // it ended, and the agent doesn't say how
)

// A HookEvent is one of an agent's events to which we attach a hook. That judges a [ToolStarted], and only records the others.
type HookEvent struct {
	Name string
	Kind EventKind
	// Result is the Ending of a turn or the Outcome of a tool, unless the payload knows better.
	Result string
	// OfTools is set if the hook needs [Hook.Matcher].
	OfTools bool
	// MaxSeconds is the longest timeout that the agent allows, where it has a limit.
	MaxSeconds int
}

// A payload has the members that we use of any agent's events.
type payload struct {
	Event      string `json:"hook_event_name"`
	Session    string `json:"session_id"`
	Subagent   string `json:"agent_id"`
	Cwd        string `json:"cwd"`
	Transcript string `json:"transcript_path"`
	Model      word   `json:"model"`
	Source     word   `json:"source"`
	Prompt     word   `json:"prompt"`

	Tool        string         `json:"tool_name"`
	ToolID      string         `json:"tool_use_id"`
	Response    jsontext.Value `json:"tool_response"`
	IsInterrupt bool           `json:"is_interrupt"`

	// These tell apart the agents that run the same settings.
	PromptID     any `json:"prompt_id"`
	Timestamp    any `json:"timestamp"`
	Conversation any `json:"conversation_id"`
	Roots        any `json:"workspace_roots"`
}

// A word is a member that should be a string. Any other value leaves it empty.
type word string

// UnmarshalJSONFrom accepts any value.
func (w *word) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '"' {
		return dec.SkipValue()
	}
	token, err := dec.ReadToken()
	if err == nil {
		*w = word(token.String())
	}
	return err
}

// decodeLoosely takes what an agent's own parser would.
func decodeLoosely(text []byte, into any) error {
	return json.Unmarshal(text, into, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

// ReadEvent reads the payload of any of the agent's hook events. It leaves a tool's Target and Writes empty.
func (a *Agent) ReadEvent(text []byte) (Event, error) {
	useless := Event{Agent: a.Name}
	var p payload
	if err := decodeLoosely(text, &p); err != nil {
		return useless, err
	}
	i := slices.IndexFunc(a.Hook.Events, func(known HookEvent) bool { return known.Name == p.Event })
	if i < 0 {
		return useless, nil
	}
	known := a.Hook.Events[i]
	e := Event{
		Kind: known.Kind, Agent: a.Name, Session: p.Session, Subagent: p.Subagent,
		Cwd: p.Cwd, Transcript: p.Transcript, Model: string(p.Model),
	}
	switch {
	case e.Kind == ToolStarted || e.Kind == ToolEnded:
		e.Use = ToolUse{ID: p.ToolID, Tool: p.Tool, Outcome: known.Result}
	case e.Subagent != "" && e.Kind != SubagentEnded: // its prompts and endings are not the session's
		return useless, nil
	case e.Kind == SessionStarted && p.Source == "compact": // the session goes on, perhaps in the middle of a turn
		return useless, nil
	case e.Kind == TurnStarted:
		e.Prompt = string(p.Prompt)
	case e.Kind == TurnEnded:
		e.Ending = known.Result
	}
	if !a.Hook.refine(&e, &p) {
		return useless, nil
	}
	return e, nil
}
