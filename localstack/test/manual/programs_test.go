package manual_test

import (
	"os/exec"
	"testing"

	"github.com/countersign/countersign/localstack/internal/programs"
	"github.com/countersign/countersign/localstack/internal/transcript"
)

// installed are the programs that `make build` makes, by name.
var installed = map[string]programs.Program{
	"countersign":       programs.Countersign,
	"countersign-local": programs.Local,
	"countersign-admin": programs.Admin,
}

// need skips a test that lacks a program.
func need(t *testing.T, program string) {
	if _, err := exec.LookPath(program); err != nil {
		t.Skipf("%s is not installed", program)
	}
}

func TestTranscripts(t *testing.T) { transcript.Run(t) }
