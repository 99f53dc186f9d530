// Package shell works out what a shell command would do to files, without running it. It follows
// the script as bash would, takes every branch that it can't rule out, and looks each program up in a table.
package shell

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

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
	// Path is absolute but not cleaned, and may hold Unknown. For Run it is the program, if that was named by a path.
	Path string
	// Below, if not nil, says which files below a folder the effect reaches, by their path from it.
	Below func(rel string) bool
	Args  []string
}

// Everything is the Below of an effect on a whole folder.
func Everything(string) bool { return true }

// Options say where a script starts.
type Options struct {
	Dir   string
	Env   expand.Environ
	Files *View
	// Protected lists the protected files at or below a real path. A search such as find's is tried on these alone.
	Protected func(path string) []string
	// Visit receives each effect in order, and returns false to stop.
	Visit func(Effect) bool
}

// Analyse reports a script's effects, except those on a path whose start can't be known. Its error is a Limit.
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
	a := &analysis{
		Options: o, defaulted: map[string]bool{}, funcs: map[string]*syntax.Stmt{},
		written: map[string]*stream{}, compiled: map[string]*regexp.Regexp{},
	}
	frame{analysis: a, scope: &scope{dir: o.Dir, vars: map[string]expand.Variable{}}}.script(script)
	return nil
}

type analysis struct {
	Options
	steps, bytes, rounds int
	defaulted            map[string]bool // variables that the script gives a default
	funcs                map[string]*syntax.Stmt
	written              map[string]*stream // what the script has redirected into files, by clean path
	compiled             map[string]*regexp.Regexp
	ranProgram           bool // so there may be folders that aren't on disk yet
}

// A frame is the setting in which one command runs. It is passed by value.
type frame struct {
	*analysis
	*scope
	in, out *stream // nil for the terminal
	depth   int
	inLoop  bool
}

// abs returns the path that name has from the current folder. It isn't absolute if it is unknown.
func (f frame) abs(name string) string {
	if name == "" {
		return Unknown
	}
	return under(f.dir, name)
}

// under is filepath.Join without the cleaning, which would misread ".." after a link.
func under(dir, name string) string {
	if dir == "" || filepath.IsAbs(name) || strings.HasPrefix(name, Unknown) {
		return name
	}
	return strings.TrimSuffix(dir, "/") + "/" + name
}

func (f frame) resolve(name string) Place {
	f.spendPath(f.abs(name))
	return f.Files.Resolve(f.abs(name), true)
}

func (f frame) isFolder(name string) bool { return f.resolve(name).Kind == Folder }

func (f frame) visit(e Effect) {
	f.spendPath(e.Path)
	if !f.Visit(e) {
		panic(halt{})
	}
}

// affect reports an effect on each name, and on what below picks in a folder.
func (f frame) affect(op Op, below func(string) bool, names ...string) {
	for _, name := range names {
		// Paths such as /dev/stdout would lead to our own descriptors, not the script's.
		if path := f.abs(name); name != "-" && filepath.IsAbs(path) && !strings.HasPrefix(path, "/dev/std") && filepath.Dir(path) != "/dev/fd" {
			f.visit(Effect{Op: op, Path: path, Below: below})
		}
	}
}

func known(text string) bool { return !strings.Contains(text, Unknown) }

// listed reports whether word is in a list that spaces separate.
func listed(list, word string) bool {
	return strings.Contains(list, word) && slices.Contains(strings.Fields(list), word)
}
