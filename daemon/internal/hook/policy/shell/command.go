package shell

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/hook/policy/fileview"
	"github.com/countersign/countersign/daemon/internal/hook/policy/wordlist"
)

// A command is a row of the table: how a program reads its arguments and what
// it does with them. Lists of options are separated by spaces.
type command struct {
	values   string // options that take a value, beyond those listed below
	attached string // options whose value, if they have one, is in the same word
	pairs    string // options that take two values
	whole    bool   // -abc is one option, not three
	ordered  bool   // options end at the first operand

	reads, writes string // options whose value is a file that is read, or written
	fills         string // options whose value is a folder that gets new files
	chdir         string // options whose value is the folder to work in
	scripts       string // options whose value is a shell script

	verbs string // if set, the row holds only when the first operand is one of these
	skip  int    // leading operands that aren't files…
	given string // …unless one of these options, which take a value, stands in for them
	last  bool   // only the last of several operands is affected

	op      Op     // what happens to the operands; otherwise they are read
	when    string // if set, op needs one of these options
	unless  string // options that turn op off
	recurse string // options that make it reach into folders, or always
	types   string // the extensions that it touches in a folder, if not all
	here    bool   // with no operand it works on the current folder

	inert bool // the operands aren't opened at all
	wraps bool // the operands are a command

	does  func(*call)        // what the columns can't say
	judge func(*call) status // the same, for a command whose status matters
}

const always = "always"

type option struct{ name, value string }

// A call is a command with its arguments sorted out.
type call struct {
	frame
	command
	name     string
	args     []string
	options  []option
	operands []string
	dashes   int // the number of operands before --, or -1
}

func (c *command) takesValue(name string) bool {
	return slices.ContainsFunc([]string{c.values, c.pairs, c.reads, c.writes, c.fills, c.chdir, c.scripts, c.given},
		func(list string) bool { return wordlist.Has(list, name) })
}

func (f frame) newCall(row command, name string, args []string) *call {
	c := &call{frame: f, command: row, name: name, args: args, dashes: -1}
	f.spend(0, 32*len(args))
	for i := 0; i < len(args); i++ {
		arg := args[i]
		add := func(name, value string, hasValue bool) {
			if !hasValue && c.takesValue(name) && i+1 < len(args) {
				i++
				value = args[i]
			}
			if wordlist.Has(c.pairs, name) {
				i++
			}
			f.spend(0, 256)
			c.options = append(c.options, option{name, value})
		}
		switch {
		case c.dashes >= 0 || len(arg) < 2 || arg[0] != '-' || c.ordered && len(c.operands) > 0:
			c.operands = append(c.operands, arg)
		case arg == "--":
			c.dashes = len(c.operands)
		case arg[1] == '-' || c.whole || c.takesValue(arg):
			add(strings.Cut(arg, "="))
		default:
			for j := 1; j < len(arg); j++ {
				name, rest := "-"+arg[j:j+1], arg[j+1:]
				if c.takesValue(name) || wordlist.Has(c.attached, name) {
					add(name, rest, rest != "")
					break
				}
				add(name, "", true)
			}
		}
	}
	return c
}

// all returns the values of the listed options.
func (c *call) all(list string) []string {
	var values []string
	for _, o := range c.options {
		if wordlist.Has(list, o.name) {
			values = append(values, o.value)
		}
	}
	return values
}

func (c *call) has(list string) bool { return list == always || c.all(list) != nil }

// value returns the last value of the listed options.
func (c *call) value(list string) string {
	if values := c.all(list); values != nil {
		return values[len(values)-1]
	}
	return ""
}

// run follows one program, given its whole argument list.
func (f frame) run(args []string) status {
	if len(args) == 0 {
		return maybe
	}
	f = f.deeper(4)
	e := Effect{Op: Run, Args: args}
	if strings.Contains(args[0], "/") {
		e.Path = f.abs(args[0])
	}
	f.spend(0, size(args))
	f.report(e)
	if text := f.Files.Written(e.Path); text != nil {
		f.launch(text(), args)
		return maybe
	}
	name := filepath.Base(args[0])
	row, listed := describe(name)
	if !listed { // python3.12, prettier@latest
		name, _, _ = strings.Cut(name, "@")
		name = strings.TrimRight(name, "0123456789.")
		row, listed = describe(name)
	}
	f.opaque = f.opaque || !listed
	return f.newCall(row, name, args[1:]).apply()
}

func size(args []string) (n int) {
	for _, arg := range args {
		n += len(arg)
	}
	return n
}

func (c *call) apply() status {
	for _, dir := range c.all(c.chdir) {
		c.frame = c.inside(dir)
	}
	c.affect(Read, c.all(c.reads)...)
	for _, name := range c.all(c.writes) {
		if name != "-" {
			c.output(name)
		}
	}
	for _, dir := range c.all(c.fills) {
		c.fill(dir)
	}
	for _, script := range c.all(c.scripts) {
		c.subshell().script(script)
	}
	if c.verbs != "" {
		if len(c.operands) == 0 || !wordlist.Has(c.verbs, c.operands[0]) {
			c.command, c.opaque = command{}, true
		} else {
			c.operands = c.operands[1:]
		}
	}
	switch {
	case c.judge != nil:
		return c.judge(c)
	case c.does != nil:
		c.does(c)
	case c.wraps:
		if !c.has(c.unless) {
			return c.run(c.files())
		}
	default:
		c.plain()
		c.println(unknown)
	}
	return maybe
}

// output notes a file that the program writes, or a folder that it writes into.
func (c *call) output(name string) {
	if c.kind(name) == fileview.Folder {
		c.fill(name)
		return
	}
	c.affect(Write, name)
}

// fill notes that a folder gets files whose names aren't known.
func (f frame) fill(dir string) {
	f.opaque = true
	if dir != "" {
		f.affect(Write, dir+"/"+unknown)
	}
}

// files returns the operands that name files.
func (c *call) files() []string {
	if c.has(c.given) {
		return c.operands
	}
	return c.operands[min(c.skip, len(c.operands)):]
}

// plain reports what the row's columns say about the operands.
func (c *call) plain() {
	if c.inert {
		return
	}
	op, files := c.op, c.files()
	if op == 0 || c.when != "" && !c.has(c.when) || c.has(c.unless) {
		op = Read
	}
	if len(files) == 0 && c.here {
		files = []string{"."}
	}
	tree := c.has(c.recurse)
	for i, name := range files {
		e := Effect{Op: op, Path: name, Tree: tree}
		if c.last && (i == 0 || i < len(files)-1) || name == "-" {
			e.Op = Read
		}
		if c.types != "" {
			c.format(e)
			continue
		}
		c.report(e)
		switch e.Op {
		case Remove:
			if tree || c.kind(name) != fileview.Folder {
				c.Files.Remove(c.abs(name))
			}
		case MakeFolder:
			c.Files.MakeFolder(c.abs(name))
		case Read: // as in key=FILE and @FILE
			c.mention(name)
		}
	}
	if c.op == 0 && c.values == "" {
		for _, o := range c.options {
			c.affect(Read, o.value)
			c.mention(o.value)
		}
	}
}

func (c *call) mention(arg string) {
	if i := strings.LastIndexAny(arg, "=@"); i >= 0 && !strings.ContainsAny(arg, " \n") {
		c.affect(Read, arg[i+1:])
	} else if path, ok := strings.CutPrefix(arg, "file://"); ok {
		c.affect(Read, path)
	}
}

// format reports a formatter's effect on a file, a folder or a glob that it expands itself.
func (c *call) format(e Effect) {
	e.Path = strings.TrimSuffix(e.Path, "...")
	typed := func(rel string) bool { return wordlist.Has(c.types, strings.TrimPrefix(filepath.Ext(rel), ".")) }
	e.Tree, e.Only = true, typed
	if strings.ContainsAny(e.Path, "*{") {
		var match func(string) bool
		e.Path, match = splitGlob(e.Path)
		e.Only = func(rel string) bool { return typed(rel) && match(rel) }
	}
	root, only := e.Path, e.Only
	e.Only = func(rel string) bool { return only(rel) && !c.spares(filepath.Join(root, rel)) }
	c.report(e)
}

// spares reports whether a formatter is told to leave a file alone.
func (c *call) spares(name string) bool {
	rules := c.all("--ignore --ignore-pattern --exclude")
	for _, operand := range c.operands {
		if rule, ok := strings.CutPrefix(operand, "!"); ok {
			rules = append(rules, rule)
		}
	}
	rules = append(rules, lines(c.Files.Content(c.abs("."+c.name+"ignore"))())...)
	return ignored(rules, strings.TrimPrefix(name, c.dir+"/"))
}
