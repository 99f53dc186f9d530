// Package hook tests the hooks: installing them, and their verdicts on labelled tool calls.
package hook

import (
	"testing"

	"github.com/countersign/countersign/localstack/internal/transcript"
)

func TestTranscripts(t *testing.T) { transcript.Run(t) }
