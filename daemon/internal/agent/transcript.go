package agent

import (
	"errors"
	"time"

	"github.com/countersign/countersign/shared/record"
)

// A Transcript is the file in which an agent keeps a session. The agent can write there, so nothing outside Root is read.
type Transcript struct {
	// Root is a folder on the host, and Name the file's path from there.
	Root string `json:"root"`
	Name string `json:"name"`
}

// A Mark is a place in a transcript and in those of its subagents. It can be kept as JSON.
type Mark struct{}

// A Reading is what a transcript says between two marks.
type Reading struct {
	// Usage has no cost. It is [None] if no model was asked.
	Usage Usage
	// SessionCost is the agent's own total for the whole session, if it wrote one there.
	SessionCost record.Fact[float64]
	Version     string
	// Interrupted is when a person stopped the turn, if the transcript says so.
	Interrupted time.Time
}

// TranscriptAt describes the transcript that an agent outside any sandbox names by that path.
func (a *Agent) TranscriptAt(string) Transcript { return Transcript{} }

// MarkEnd returns the place where a transcript, which needn't exist yet, ends now. Its cost doesn't grow with the transcript.
func (a *Agent) MarkEnd(Transcript) (Mark, error) { return Mark{}, errors.ErrUnsupported }

// ReadTranscript reads from one mark to another, and returns the mark from which the next reading must start.
func (a *Agent) ReadTranscript(_ Transcript, _, to Mark) (Reading, Mark, error) {
	return Reading{}, to, errors.ErrUnsupported
}
