// Package threats tests the attacks in docs/threat-model.md that belong to no other subject.
package threats

import (
	"testing"

	"github.com/countersign/countersign/localstack/internal/transcript"
)

func TestTranscripts(t *testing.T) { transcript.Run(t) }
