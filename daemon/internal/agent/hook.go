package agent

import (
	"slices"
	"strings"
	"time"
)

// HookName is our hook's, for the agents that name theirs.
const HookName = "countersign"

// Hook says how an agent calls the hook.
type Hook struct {
	// Event comes before each tool call, and Matcher matches every tool.
	Event, Matcher string
	// Events are all those that get a hook, Event first.
	Events []HookEvent
	// refine adds what only this agent's payload says, and reports whether the payload is this agent's.
	refine func(*Event, *payload) bool
	// Handler is the judging hook's entry in its settings, less the type, the command and the timeout.
	Handler     Handler
	TimeoutUnit time.Duration
	// Obstacles returns what a person must do before the agent stops skipping the hook.
	Obstacles func(*Site) ([]string, error)
	// Trust is for an agent that skips a hook until a file of its own vouches for it. It returns that file with our hooks in it.
	Trust func(*Site) (file string, before, after []byte, err error)
	// Caveat is told to whoever installs the hook.
	Caveat string

	// Recognise is for an agent that runs another's hooks, so that the command line doesn't tell
	// who calls. It completes c from the payload, and reports whether that is this agent's.
	Recognise func(c *Call, decode func(into any) error) (bool, error)
	// Refusal returns the JSON to print, for an agent that doesn't show the hook's stderr to its model.
	Refusal func(reason string) any
}

// A Handler is one hook in a settings file.
type Handler struct {
	Type      string  `json:"type"`
	Name      string  `json:"name,omitzero"`
	Command   string  `json:"command"`
	Timeout   float64 `json:"timeout"`
	OnFailure string  `json:"onFailure,omitzero"`
	// Either would keep our hook from refusing some calls.
	Async bool   `json:"async,omitzero"`
	If    string `json:"if,omitzero"`
}

// A Call is a tool call, in the members that most agents send.
type Call struct {
	// Agent is the name of the one that calls.
	Agent string `json:"-"`
	Cwd   string `json:"cwd"`
	Tool  string `json:"tool_name"`
	Input any    `json:"tool_input"`
}

// An Action is what a tool does.
type Action int

// The actions.
const (
	Unknown    Action = iota
	Write             // its paths
	Edit              // its paths or, with none, by its patch
	EditOrView        // edits, unless its command is "view"
	Delete            // its paths, with what is below them
	Patch             // applies a patch
	Exec              // runs a shell command
	MayExec           // runs a shell command, if it has one
	Remember          // writes [Tools.Memory]
	Read              // its paths
	ReadGlobs         // reads what its patterns match
	Search            // reads below its paths, or else the working folder
	actionCount
)

// Actions lists the names of the tools that take each action.
type Actions [actionCount][]string

// Tools describes an agent's own tools.
type Tools struct {
	Actions Actions
	// PathArguments name a tool's files, and DirArguments the folder in which it works.
	PathArguments, DirArguments []string
	// Memory is the file in which it keeps what it is told to remember.
	Memory string
}

// FindTool returns what a tool does, and whose it is. Agents run each other's hooks,
// and spell one tool in several cases, so every agent's names count, in any case.
func FindTool(name string) (Action, *Agent) {
	for _, a := range All {
		for action, names := range a.Tools.Actions {
			if slices.ContainsFunc(names, func(known string) bool { return strings.EqualFold(known, name) }) {
				return Action(action), a
			}
		}
	}
	return Unknown, nil
}
