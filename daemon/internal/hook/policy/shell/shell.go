// Package shell works out what a shell command would do to files, without
// running it. It follows the script as bash would, takes every branch that it
// can't rule out, and looks each program up in a table.
package shell

import (
	"path/filepath"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/countersign/countersign/daemon/internal/hook/policy/fileview"
	"github.com/countersign/countersign/daemon/internal/hook/policy/wordlist"
)

const unknown = fileview.Unknown

// An Op is a kind of effect.
type Op uint8

// The kinds of effect.
const (
	Read       Op = iota + 1
	Write         // makes or overwrites a file, through a link
	Edit          // changes a file that exists, through a link
	Replace       // puts something in the path's place, even if that holds a link
	Remove        // deletes or renames away; a link, not its target
	MakeFolder    // makes an empty folder
	Run           // runs Args; a wrapper and what it wraps are each reported
)

// Follows reports whether the effect reaches through a link in a path's last name.
func (op Op) Follows() bool { return op != Replace && op != Remove }

// An Effect is one thing that a script may do.
type Effect struct {
	Op Op
	// Path is absolute but not cleaned, and may hold fileview.Unknown. For Run it
	// is the program, if that was named by a path.
	Path string
	// Tree is set when the effect reaches what is below a folder.
	Tree bool
	// Only, if not nil, picks the files of a tree by their path from Path.
	Only func(rel string) bool
	Args []string
}

// Options say where a script starts.
type Options struct {
	Dir string
	Env expand.Environ
	// Files is kept up to date with the links, folders and files that the script makes.
	Files *fileview.View
	// Notable lists the files at or below a real path that matter to the caller.
	// They are still looked at when a folder or a loop is too large to go through.
	Notable func(path string) []string
	// Visit receives each effect in order, and returns false to stop.
	Visit func(Effect) bool
}

// Analyse reports a script's effects. Those on a path whose start can't be
// known are left out. An error names a limit that the script has passed.
func Analyse(script string, o Options) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case halt:
			err = r.err
		default:
			panic(r)
		}
	}()
	a := &analysis{Options: o, optional: map[string]bool{}, active: map[*syntax.Stmt]bool{}}
	s := &scope{dir: o.Dir, vars: map[string]expand.Variable{}, funcs: map[string]*syntax.Stmt{}}
	frame{analysis: a, scope: s}.script(script)
	return nil
}

type analysis struct {
	Options
	steps, bytes int
	optional     map[string]bool       // variables that the script gives a default
	active       map[*syntax.Stmt]bool // functions being followed
	// opaque is set once a program may have made folders that we don't know of.
	opaque bool
}

// A frame is the setting in which one command runs. It is passed by value.
type frame struct {
	*analysis
	*scope
	in, out      *stream // nil for the terminal
	depth, loops int
	unsure       bool // the innermost loop or function may not get here
}

// abs returns the path that name has from the current folder. It isn't absolute if it is unknown.
func (f frame) abs(name string) string {
	if name == "" || strings.HasPrefix(name, unknown) {
		return unknown
	}
	if rest, ok := strings.CutPrefix(name, "/proc/self/cwd"); ok {
		return f.dir + rest
	}
	if filepath.IsAbs(name) {
		return name
	}
	return strings.TrimSuffix(f.dir, "/") + "/" + name
}

func (f frame) kind(name string) fileview.Kind { return f.Files.Kind(f.abs(name)) }

// report passes on an effect whose Path is as the script gave it.
func (f frame) report(e Effect) {
	if e.Op != Run {
		if e.Path = f.abs(e.Path); !filepath.IsAbs(e.Path) || isStream(e.Path) {
			return
		}
	}
	f.spend(0, 256+len(e.Path)*(1+strings.Count(e.Path, "/")/8))
	if !f.Visit(e) {
		panic(halt{})
	}
}

func (f frame) affect(op Op, names ...string) {
	for _, name := range names {
		f.report(Effect{Op: op, Path: name})
	}
}

// isStream reports a path that would lead to our own descriptors, not the script's.
func isStream(path string) bool {
	return wordlist.Has("/dev/null /dev/stdin /dev/stdout /dev/stderr /dev/tty", path) ||
		wordlist.Has("/dev/fd /proc/self/fd", filepath.Dir(path))
}

func known(text string) bool { return !strings.Contains(text, unknown) }

// A stream is text on its way between commands. It is worked out only when
// something depends on it, so `find / | less` costs nothing.
type stream struct {
	parts []func() string
	ready string
}

func textStream(text string) *stream { return &stream{ready: text} }

func (f frame) print(text func() string) {
	if f.out != nil {
		f.out.parts = append(f.out.parts, text)
	}
}

func (f frame) println(text string) { f.print(func() string { return text + "\n" }) }

func (f frame) printLines(lines func() []string) {
	f.print(func() string { return strings.Join(append(lines(), ""), "\n") })
}

func (a *analysis) text(s *stream) string {
	if s == nil {
		return unknown
	}
	if parts := s.parts; parts != nil {
		s.parts = nil // a file may be fed from itself
		texts := []string{s.ready}
		for _, part := range parts {
			text := part()
			a.spend(0, 16+len(text))
			texts = append(texts, text)
		}
		s.ready = strings.Join(texts, "")
	}
	return s.ready
}

// lines splits text at newlines and NULs, and drops what is empty.
func lines(text string) []string {
	if len(text) > maxScript {
		return []string{unknown}
	}
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == 0 })
}
