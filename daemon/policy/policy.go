// Package policy decides whether an agent's tool call may go ahead. It reads
// the file system, and runs and writes nothing.
package policy

import (
	"github.com/countersign/countersign/daemon/config"
	"github.com/countersign/countersign/daemon/home"
	"github.com/countersign/countersign/daemon/integrity"
)

// The tools that a Call can name.
const (
	Write      = "write"
	Edit       = "edit"
	ApplyPatch = "apply_patch"
	Exec       = "exec"
	Read       = "read" // reads a file, or searches a folder
)

// A Call is what an agent is about to do.
type Call struct {
	Tool    string
	Path    string // for Write, Edit and Read
	Input   string // the patch, for ApplyPatch
	Command string // for Exec
	Cwd     string // where relative paths start
}

// A Decision answers a Call. Its zero value has no objection.
type Decision struct {
	Deny bool
	// Reason tells the agent what was refused, why, and what to do instead.
	Reason string
	// Path is the protected path, if the refusal is about one.
	Path string
	// Ask is set when a command of a call that isn't denied matches exec.ask.
	Ask bool
}

// Options describe the host.
type Options struct {
	Home     home.Home
	Registry *integrity.Registry // nil if there is none
	Config   config.Config
	Env      []string // the agent's environment, as NAME=value
}

// A Policy judges calls. It is safe for concurrent use.
type Policy struct{}

// New prepares a policy.
func New(o Options) (*Policy, error) { return &Policy{}, nil }

// Decide judges one call.
func (p *Policy) Decide(c Call) Decision {
	return Decision{Deny: true, Reason: "the policy has no rules"}
}
