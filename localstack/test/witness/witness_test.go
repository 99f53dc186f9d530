// Package witness tests how a host checks the control plane, and how anchors protect its audit log.
package witness

import (
	"testing"

	"github.com/countersign/countersign/localstack/internal/transcript"
)

func TestTranscripts(t *testing.T) { transcript.Run(t) }
