// Package gateway tests `countersign serve`, its devices and its approvals.
package gateway

import (
	"testing"

	"github.com/countersign/countersign/localstack/internal/transcript"
)

func TestTranscripts(t *testing.T) { transcript.Run(t) }
