// Package audit tests the audit log, also with many writers and with writers that are killed.
package audit

import (
	"testing"

	"github.com/countersign/countersign/localstack/internal/transcript"
)

func TestTranscripts(t *testing.T) { transcript.Run(t) }
