package transcript

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/countersign/countersign/localstack/internal/programs"
)

var probe struct {
	sync.Once
	missing bool
}

// HasSandbox asks the program itself, by running a job. Any other failure is left for the transcripts to report.
func HasSandbox(t *testing.T) bool {
	t.Helper()
	env := programs.Env(t.TempDir(), programs.Countersign.Path(t))
	probe.Do(func() {
		s, err := newSite()
		if err != nil {
			t.Fatal(err)
		}
		defer s.close()
		job := exec.Command("sh", "-c", `KIWI_INVITE=$(countersign org invite) countersign run --task probe --guard true -- true`)
		job.Dir, job.Env = t.TempDir(), append(env, s.env()...)
		said, _ := job.CombinedOutput()
		probe.missing = strings.Contains(string(said), "no sandbox can be set up here")
	})
	return !probe.missing
}

// withoutSandbox returns a script that starts the program, adding --sandbox none to `run`.
func withoutSandbox(t *testing.T, program string) string {
	const text = `#!/bin/sh
[ "$1" != run ] || { shift; set -- run --sandbox none "$@"; }
exec '%s' "$@"
`
	script := filepath.Join(t.TempDir(), filepath.Base(program))
	if err := programs.Write(script, fmt.Appendf(nil, text, strings.ReplaceAll(program, "'", `'\''`))); err != nil {
		t.Fatal(err)
	}
	return script
}
