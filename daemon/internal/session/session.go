// Package session follows an interactive agent by its events, and makes a record of each turn that changed the tree.
//
// The agent waits while [Recorder.Observe] runs, so that only takes what can't be had later, and stores it. [Settle] does the rest.
package session

import (
	"context"
	"errors"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// A Recorder takes in the events of sessions.
type Recorder struct {
	Home state.Home
	// Run is nil for an agent that a person started themselves.
	Run *Run
}

// A Run is a `countersign run` around an agent, whose process is this one.
type Run struct {
	// ID stands for the session of an agent that reports none.
	ID  string
	Top string
	// Take takes the work tree.
	Take func(context.Context) (git.Moment, error)
	// Transcript finds on the host the file that the agent names.
	Transcript func(path string) (agent.Transcript, bool)
	// Facts returns what only `run` knows of the turn that has just ended or, unless ended, of one that it may not live to see end:
	// the intent's source and submitter, the agent, the sandbox, the host's policy files, and the edits of those.
	// At a turn's end it is called before Take.
	Facts func(ctx context.Context, ended bool) record.Record
}

// Observe takes in one event, and reports whether there is now something for [Settle] to do.
func (r Recorder) Observe(context.Context, agent.Event) (due bool, err error) {
	return false, errors.ErrUnsupported
}

// Begin comes before a Run's agent starts, and End when it has gone. If it reported no turn, all that it did is one.
func (r Recorder) Begin(context.Context) error { return errors.ErrUnsupported }

// End ends the sessions of a Run's agent. ending is the record's word for how a turn that is still open ended.
func (r Recorder) End(_ context.Context, _ string) error { return errors.ErrUnsupported }

// Place returns the session and turn that a Run's agent is at.
func (r Recorder) Place() record.Session { return record.Session{} }

// Settle hands keep the record of each turn that has ended, or whose agent has died. It forgets a turn once keep has taken it.
func Settle(_ context.Context, _ state.Home, _ func(top string, r record.Record) error) error {
	return errors.ErrUnsupported
}
