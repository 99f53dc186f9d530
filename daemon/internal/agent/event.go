package agent

import "errors"

// An EventKind is a moment in a session of which an agent tells its hooks.
type EventKind string

// The kinds of event.
const (
	SessionStarted EventKind = "session-started"
	TurnStarted    EventKind = "turn-started"
	ToolStarted    EventKind = "tool-started"
	ToolEnded      EventKind = "tool-ended"
	TurnEnded      EventKind = "turn-ended"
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
	// Transcript is that file's path, as the agent sees it.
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

// ReadEvent reads the payload of any of the agent's hook events. It leaves a tool's Target and Writes empty.
func (a *Agent) ReadEvent([]byte) (Event, error) { return Event{Agent: a.Name}, errors.ErrUnsupported }
