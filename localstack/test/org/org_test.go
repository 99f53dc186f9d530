// Package org tests enrolment, tokens, and the keys of hosts and of the control plane.
package org

import (
	"testing"

	"github.com/countersign/countersign/localstack/internal/transcript"
)

func TestTranscripts(t *testing.T) { transcript.Run(t) }
