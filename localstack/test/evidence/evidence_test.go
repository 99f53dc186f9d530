// Package evidence tests reading the chain back: `show`, `jobs`, `bundle`, `export` and `verify`.
package evidence

import (
	"testing"

	"github.com/countersign/countersign/localstack/internal/transcript"
)

func TestTranscripts(t *testing.T) { transcript.Run(t) }
