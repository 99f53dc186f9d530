// Package run tests `countersign run`: its steps and rounds, and each way in which a job ends.
package run

import (
	"testing"

	"github.com/countersign/countersign/localstack/internal/transcript"
)

func TestTranscripts(t *testing.T) { transcript.Run(t) }
