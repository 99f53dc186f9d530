// Package toolchains tests that real package managers work in the sandbox with no setting, and that a home's secrets stay out of it.
package toolchains

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/countersign/countersign/localstack/internal/programs"
	"github.com/countersign/countersign/localstack/internal/transcript"
)

// TestTranscripts serves packages at $REGISTRY, and has these commands more:
//
//	asuser               run countersign from here on as an ordinary user, even if the tests are root's
//	fill FILE...         put the values of variables in the files
//	fetched REGEXP       require that the registry has served such a path
func TestTranscripts(t *testing.T) {
	countersign := programs.Countersign.Path(t)
	transcript.Suite{
		Setup: serveRegistry,
		Commands: map[string]transcript.Command{
			"asuser":  {Run: func(ts *testscript.TestScript, _ []string) { asUser(ts, countersign) }},
			"fill":    {MinArgs: 1, Run: fill},
			"fetched": {MinArgs: 1, Run: fetched},
		},
	}.Run(t)
}

func fill(ts *testscript.TestScript, files []string) {
	for _, file := range files {
		ts.Check(os.WriteFile(ts.MkAbs(file), []byte(os.Expand(ts.ReadFile(file), ts.Getenv)), 0o600))
	}
}

// dropRoot lends the transcript's files to nobody for one command.
const dropRoot = `#!/bin/sh
chown -hR 65534:65534 "$WORK"
setpriv --reuid=65534 --regid=65534 --clear-groups "$WORK/.programs/countersign" "$@"
status=$?
chown -hR 0:0 "$WORK"
exit $status
`

func asUser(ts *testscript.TestScript, countersign string) {
	work := ts.Getenv("WORK")
	path := []string{filepath.Dir(countersign)}
	if os.Getuid() == 0 {
		path = []string{work + "/.as-user"}
		program, err := os.ReadFile(countersign)
		ts.Check(errors.Join(err,
			os.Chmod(filepath.Dir(work), 0o711), os.Mkdir(path[0], 0o755), os.Mkdir(work+"/.programs", 0o755),
			programs.Write(work+"/.programs/countersign", program), programs.Write(path[0]+"/countersign", []byte(dropRoot)),
		))
	}
	// A version manager in the tester's own home is of no use with another HOME.
	own, err := os.UserHomeDir()
	ts.Check(err)
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if !strings.Contains(dir, "shims") && (os.Getuid() != 0 || !strings.HasPrefix(dir, own+"/")) {
			path = append(path, dir)
		}
	}
	ts.Setenv("PATH", strings.Join(path, string(filepath.ListSeparator)))
}
