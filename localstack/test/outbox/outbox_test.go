// Package outbox tests `attest`, `sync` and the spool, through outages and refusals.
package outbox

import (
	"testing"

	"github.com/countersign/countersign/localstack/internal/transcript"
)

func TestTranscripts(t *testing.T) { transcript.Run(t) }
