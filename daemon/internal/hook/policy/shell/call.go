package shell

import (
	"path/filepath"
	"slices"
	"strings"
)

// A program is a row of the table: how it reads its arguments and what it does with them. Lists are separated by spaces.
type program struct {
	names string
	verbs string // if set, the row holds only when the first operand is one of these

	values   string // options that take a value, beyond those listed below
	attached string // options whose value, if they have one, is in the same word
	whole    bool   // -abc is one option, not three
	ordered  bool   // options end at the first operand
	writes   string // options whose value is a file that is written
	chdir    string // options whose value is the folder to work in

	skip  int    // leading operands that aren't files…
	given string // …unless one of these options, which take a value, stands in for them

	op      Op     // what happens to the operands; otherwise they are read
	when    string // if set, op needs one of these options
	unless  string // options that turn op off
	recurse string // options that make it reach into folders, or always
	types   string // for a formatter, the extensions that it rewrites in a folder

	inert bool        // the operands aren't opened, or `does` reports them
	wraps bool        // the operands are a command
	does  func(*call) // what the columns can't say
}

const always = "always"

type option struct{ name, value string }

// A call is a program with its arguments sorted out.
type call struct {
	frame
	program
	name           string
	args, operands []string
	options        []option
	status         status
}

// run follows one command, given its whole argument list.
func (f frame) run(args []string) status {
	if len(args) == 0 {
		return maybe
	}
	f = f.deeper(4)
	f.spend(0, 4*size(args))
	e := Effect{Op: Run, Args: args}
	if strings.Contains(args[0], "/") {
		e.Path = f.abs(args[0])
	}
	f.visit(e)
	if body := f.funcs[args[0]]; body != nil {
		params := f.params
		f.params = args[1:]
		delete(f.funcs, args[0]) // a recursive call has nothing new to show
		f.stmt(body)
		f.params, f.funcs[args[0]] = params, body
		return maybe
	}
	if script := f.written[filepath.Clean(e.Path)]; script != nil {
		f.shell(f.text(script), args[1:])
	}
	name, _, _ := strings.Cut(filepath.Base(args[0]), "@")
	if strings.HasPrefix(name, "python") {
		name = "python"
	}
	return f.start(programs, name, args[1:])
}

func (f frame) start(table []program, name string, args []string) status {
	c := &call{frame: f, name: name, args: args}
	if i := slices.IndexFunc(table, func(p program) bool { return listed(p.names, name) }); i >= 0 {
		c.program = table[i]
	}
	c.ordered = c.ordered || c.wraps
	c.parse(args)
	if c.verbs != "" && listed(c.verbs, c.operand(0)) {
		c.parse(c.operands[1:])
	} else if c.verbs != "" && (!c.wraps || !isFormatter(c.operand(0))) { // `yarn prettier` needs no verb
		c.program = program{writes: c.writes}
	}
	for _, dir := range c.all(c.chdir) {
		c.frame = c.inside(dir)
	}
	c.affect(Write, nil, c.all(c.writes)...)
	if c.wraps {
		return c.unwrap()
	}
	if !c.inert {
		c.touch()
	}
	if c.does != nil {
		c.does(c)
	} else {
		c.println(Unknown)
	}
	c.ranProgram = c.ranProgram || !c.inert || c.op != 0
	return c.status
}

func isFormatter(name string) bool {
	return slices.ContainsFunc(programs, func(p program) bool { return p.types != "" && listed(p.names, name) })
}

// parse sorts arguments into options and operands.
func (c *call) parse(args []string) {
	c.operands = nil
	takesValue := strings.Join([]string{c.values, c.writes, c.chdir, c.given}, " ")
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		switch {
		case len(arg) < 2 || arg[0] != '-' || c.ordered && len(c.operands) > 0:
			c.operands = append(c.operands, arg)
			continue
		case arg == "--":
			c.operands = append(c.operands, args...)
			return
		case arg[1] == '-' || c.whole || listed(takesValue, arg):
			name, value, _ := strings.Cut(arg, "=")
			c.options = append(c.options, option{name, value})
		default:
			for i := 1; i < len(arg); i++ {
				c.spend(0, 512)
				o := option{name: "-" + arg[i:i+1]}
				if listed(takesValue, o.name) || listed(c.attached, o.name) {
					o.value, i = arg[i+1:], len(arg)
				}
				c.options = append(c.options, o)
			}
		}
		// An empty word after an attached option is its value, as in BSD's `sed -i ''`.
		o := &c.options[len(c.options)-1]
		if o.value == "" && len(args) > 0 && (listed(takesValue, o.name) || listed(c.attached, o.name) && args[0] == "") {
			o.value, args = args[0], args[1:]
		}
	}
}

// all returns the values of the listed options.
func (c *call) all(list string) (values []string) {
	c.spend(0, 8*len(c.options))
	for _, o := range c.options {
		if listed(list, o.name) {
			values = append(values, o.value)
		}
	}
	return values
}

func (c *call) has(list string) bool { return list == always || c.all(list) != nil }

func (c *call) value(list string) string { return append(c.all(list), "")[0] }

func (c *call) operand(i int) string {
	if i < 0 || i >= len(c.operands) {
		return ""
	}
	return c.operands[i]
}

// files returns the operands that name files.
func (c *call) files() []string {
	if c.has(c.given) {
		return c.operands
	}
	return c.operands[min(c.skip, len(c.operands)):]
}

func (c *call) changes() bool {
	return c.op != 0 && (c.when == "" || c.has(c.when)) && !c.has(c.unless)
}

// below returns the test for what the call reaches in a folder, or nil.
func (c *call) below() func(string) bool {
	if !c.has(c.recurse) {
		return nil
	}
	included, excluded := c.all("--include"), c.all("--exclude --exclude-dir")
	return func(rel string) bool {
		return (c.types == "" || listed(c.types, strings.TrimPrefix(filepath.Ext(rel), "."))) &&
			(included == nil || c.matchesAny(included, rel)) && !c.matchesAny(excluded, rel)
	}
}

// touch reports what the row's columns say of the operands.
func (c *call) touch() {
	for _, o := range c.options {
		c.affect(Read, nil, slices.Compact([]string{o.value, o.value[strings.IndexByte(o.value, '@')+1:]})...)
	}
	changes, below, skipped := c.changes(), c.below(), len(c.operands)-len(c.files())
	for i, name := range c.operands {
		switch {
		case !changes || i < skipped:
			c.affect(Read, below, slices.Compact([]string{name, name[strings.IndexAny(name, "@=")+1:]})...)
		case c.types != "":
			c.affect(c.op, below, c.glob(name)...)
		default:
			c.affect(c.op, below, name)
			if c.op == Remove {
				c.Files.unlink(c.abs(name))
			}
		}
	}
}

// unwrap follows the command that a wrapper runs.
func (c *call) unwrap() status {
	args := c.files()
	for len(args) > 0 && strings.Contains(args[0], "=") {
		name, value, _ := strings.Cut(args[0], "=")
		c.frame = c.subshell()
		c.vars[name], args = scalar(value), args[1:]
	}
	switch {
	case c.has(c.unless):
		return maybe
	case c.has(c.given):
		c.shell(c.value(c.given), nil)
	case len(args) > 1 && args[0] == "-c": // after an operand, as in `flock FILE -c SCRIPT`
		c.shell(args[1], nil)
	}
	return c.run(args)
}
