// Package sessions tests the records of plain sessions, with a script that plays Claude Code's part.
package sessions

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/countersign/countersign/localstack/internal/transcript"
	"github.com/countersign/countersign/shared/record"
)

//go:embed testdata/claude.sh
var claude []byte

// Besides the usual commands, these transcripts have the program claude, and:
//
//	project DIR ORG  make a repository whose one commit has a project file
//	settled          wait until no detached process is left
//	records          do so, and print each record of the chain in a few words
func TestTranscripts(t *testing.T) {
	transcript.Suite{
		Setup: setup,
		Commands: map[string]transcript.Command{
			"project": {MinArgs: 2, Run: project},
			"settled": {Run: func(ts *testscript.TestScript, _ []string) { ts.Check(settled(ts.Getenv("KOLO_HOME"))) }},
			"records": {Run: records},
		},
	}.Run(t)
}

func setup(env *testscript.Env) error {
	dir, home := filepath.Join(env.WorkDir, ".agent"), env.Getenv("KOLO_HOME")
	env.Setenv("PATH", dir+string(os.PathListSeparator)+env.Getenv("PATH"))
	env.Defer(func() { _ = settled(home) })
	// Another program writes it: a file that this process had open for writing may be busy when another test's child has inherited it.
	text := filepath.Join(dir, "text")
	if err := errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(text, claude, 0o600)); err != nil {
		return err
	}
	return exec.Command("install", text, filepath.Join(dir, "claude")).Run()
}

func project(ts *testscript.TestScript, args []string) {
	const script = `mkdir -p "$1" && cd "$1" && echo "{org: '$2', guard: 'true'}" >.countersign.json5 &&
		git init -qb main && git remote add origin "https://example.com/acme/$1" && git add . && git commit -qm start`
	ts.Check(ts.Exec("sh", "-c", script, "sh", args[0], args[1]))
}

// settled follows a detached process through the locks that it holds in turn.
func settled(home string) error {
	for _, name := range []string{"turns-next", "turns", "turns-send"} {
		lock := flock.New(filepath.Join(home, "locks", name))
		if _, err := os.Stat(lock.Path()); err != nil {
			continue
		}
		if err := errors.Join(lock.Lock(), lock.Unlock()); err != nil {
			return err
		}
	}
	return nil
}

func records(ts *testscript.TestScript, _ []string) {
	ts.Check(settled(ts.Getenv("KOLO_HOME")))
	chain := ts.MkAbs(filepath.Join(ts.Getenv("WORK"), ".chain"))
	ts.Check(ts.Exec("sh", "-c", `countersign export >"$1"`, "sh", chain))
	for line := range strings.Lines(ts.ReadFile(chain)) {
		var r record.Record
		ts.Check(json.Unmarshal([]byte(line), &r))
		if r.JobID != "" {
			fmt.Fprintln(ts.Stdout(), words(r))
		}
	}
}

func words(r record.Record) string {
	s, worker := r.Execution.Session.Or(record.Session{}), r.Execution.Workers.Or(nil)[0]
	var files []string
	for _, c := range r.Subject.Changes.Or(nil) {
		if c.Uncertain.Or(false) {
			c.Path += "?"
		}
		files = append(files, c.Path)
	}
	text := fmt.Sprint(r.JobID, " ", files)
	if r.IsTurn() {
		text = fmt.Sprint(filepath.Base(r.Subject.Repo.String()), " ", s.ID, "/", s.Turn, " ", s.Ending.Or("-"), " ", files)
	}
	for _, more := range []string{
		"tokens=" + worker.InputTokens.String(), "quiet=" + s.QuietTurns.String(), "missed=" + s.MissedTurns.String(),
		"overlaps=" + r.Subject.Overlaps.String(), "last=" + s.Last.String(), "cost=" + s.CostUSD.String(),
	} {
		if !strings.HasSuffix(more, "="+record.Unknown) {
			text += " " + more
		}
	}
	return text
}
