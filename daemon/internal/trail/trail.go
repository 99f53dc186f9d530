// Package trail keeps the list of a job's or a turn's tool calls.
package trail

import (
	"errors"
	"time"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/shared/record"
)

// Notes is the file that hooks append to while the agent works.
type Notes string

// Add notes the start or the end of a tool call, redacted. Any number of processes may call it at once.
func (n Notes) Add(agent.Event) error { return errors.ErrUnsupported }

// An Activity is what notes show of an agent's work.
type Activity struct {
	// First and Last are the times of those notes. Pending is set if a call began and never ended.
	First, Last time.Time
	Pending     bool
	// Written are the absolute paths that its calls are known to have written. Ran is set if it ran a command, which may write anywhere.
	Written []string
	Ran     bool
}

// Activity reads the notes. If there is no file, nothing happened.
func (n Notes) Activity() (Activity, error) { return Activity{}, errors.ErrUnsupported }

// Seal makes one trail of the notes, in a job's folder, and returns what the record says of it.
// If that folder has its trail already, that one stands.
func Seal(_ string, _ ...Notes) (record.Trail, error) { return record.Trail{}, errors.ErrUnsupported }
