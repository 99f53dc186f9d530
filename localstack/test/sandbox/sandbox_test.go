// Package sandbox tests what a job can and can't reach.
package sandbox

import (
	"testing"

	"github.com/countersign/countersign/localstack/internal/transcript"
)

func TestTranscripts(t *testing.T) { transcript.Run(t) }
