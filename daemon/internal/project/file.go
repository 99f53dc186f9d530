// Package project writes a repository's project file and its gate's workflows, and finds the guard.
// [state.Project] reads the project file.
package project

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/google/renameio/v2"
	"mvdan.cc/sh/v3/syntax"

	"github.com/countersign/countersign/daemon/internal/jsonedit"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/saved"
)

const template = `// Countersign's settings for this project. A change counts once it is reviewed:
// jobs read this file from the reviewed commit, and check from the base branch.
{
  // Whose records check believes. The keys are public.
  org: "",
  api: "",
  keys: [],

  // Runs at the top of a clean checkout, so it must install what git ignores.
  guard: "",

  // More files that decide what the guard checks, beyond the usual tests and build files.
  // suite: ["scripts/check/**", "!testdata/golden/**"],
}
`

// A File is a project file that is being edited.
type File struct {
	state.Project
	Path string
	// Exists is false for a file that isn't written yet, or is empty.
	Exists bool

	text []byte
	mode fs.FileMode
}

// Open reads the project file of the repository at top, or starts one.
func Open(top string) (*File, error) {
	f := &File{Path: filepath.Join(top, state.ProjectFile), text: []byte(template), mode: 0o644}
	info, err := os.Lstat(f.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return f, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular(): // a cloned repository's link could lead anywhere
		return nil, fmt.Errorf("%s is not a plain file; remove it, and run this again", f.Path)
	}
	f.Project, err = state.LoadProject(top)
	if err != nil {
		return nil, err
	}
	stored, err := os.ReadFile(f.Path)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(saved.Text(bytes.NewReader(stored)))
	if len(bytes.TrimSpace(text)) > 0 {
		f.text, f.Exists = text, true
	}
	f.mode = info.Mode().Perm()
	return f, err
}

// Set gives a member, such as "gate.fleets", a value, and leaves the rest of the text as it is.
func (f *File) Set(member string, value any) error {
	text, err := jsonedit.Set(f.text, strings.Split(member, "."), value)
	if err != nil {
		return fmt.Errorf("can't set %s in %s: %w", member, f.Path, err)
	}
	f.Project, err = state.ReadProject(bytes.NewReader(text), "as it would be")
	f.text = text
	return err
}

// Save writes the file whole or not at all.
func (f *File) Save() error {
	if err := renameio.WriteFile(f.Path, f.text, f.mode, renameio.WithTempDir(filepath.Dir(f.Path))); err != nil {
		return fmt.Errorf("can't write %s: %w", f.Path, err)
	}
	return nil
}

// CheckGuard refuses a command that no job could run or record.
func CheckGuard(guard string) error {
	switch {
	case strings.TrimSpace(guard) == "":
		return errors.New("the guard is empty; give a command, such as 'make test'")
	case len(guard) > record.MaxCommand:
		return fmt.Errorf("the guard is over the limit of %d KiB; put it in a script", record.MaxCommand>>10)
	case !utf8.ValidString(guard):
		return errors.New("the guard is not UTF-8 text; put it in a script")
	}
	if _, err := syntax.NewParser().Parse(strings.NewReader(guard), ""); err != nil {
		return fmt.Errorf("the guard is not a whole shell command (%w); check its quotes", err)
	}
	return nil
}
