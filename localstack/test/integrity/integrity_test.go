// Package integrity tests the registry of policy files, and the gate that checks them around a job.
package integrity

import (
	"testing"

	"github.com/countersign/countersign/localstack/internal/transcript"
)

func TestTranscripts(t *testing.T) { transcript.Run(t) }
