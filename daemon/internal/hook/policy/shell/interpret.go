package shell

import (
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/hook/policy/fileview"
	"github.com/countersign/countersign/daemon/internal/hook/policy/inline"
)

// interpret follows an interpreter that is given its program in the command.
func interpret(c *call) {
	c.println(unknown)
	language := inline.JavaScript
	switch c.name {
	case "python", "pypy":
		language = inline.Python
		if i := slices.Index(c.args, "-m"); i >= 0 && !c.has("-c") {
			c.runModule(c.args[i+1:])
			return
		}
	case "perl":
		language = inline.Perl
	case "ruby":
		language = inline.Ruby
	case "php":
		language = inline.PHP
	}
	program, args := strings.Join(c.all(c.given), "\n"), c.operands
	switch {
	case c.has(c.given):
	case len(args) > 1 && args[0] == "eval":
		program, args = args[1], args[2:]
	case len(args) > 0:
		program, args = c.program(args[0]), args[1:]
	default:
		program = c.text(c.in)
	}
	c.operands = args
	c.plain()
	if strings.Contains(program, "$^I") {
		c.affect(Edit, args...)
	}
	c.code(language, program, args)
	c.opaque = true
}

// runModule follows `python -m NAME` for the modules that are formatters.
func (c *call) runModule(args []string) {
	c.opaque = true
	if len(args) == 0 {
		return
	}
	if _, ok := formatters(args[0]); ok {
		c.run(args)
	} else {
		c.affect(Read, args[1:]...)
	}
}

func (f frame) code(language inline.Language, program string, args []string) {
	f.spend(0, 16*len(program))
	if !inline.Scan(language, program, args, host{f.subshell()}) {
		panic(errTokens)
	}
}

// A host carries out what inline code asks for, as the shell commands that do the same.
type host struct{ frame }

func (h host) Do(args ...string) {
	row, _ := describe(args[0])
	h.spend(1, size(args))
	h.newCall(row, args[0], args[1:]).apply()
}

func (h host) Run(args []string)         { h.subshell().run(args) }
func (h host) Script(text string)        { h.subshell().script(text) }
func (h host) Getenv(name string) string { return h.variable(name).String() }
func (h host) Spend(bytes int)           { h.spend(0, bytes) }

func (h host) Glob(glob string) (names []string) {
	dir, match := splitGlob(glob)
	h.tree(dir, func(rel string, _ fileview.Kind) bool {
		if match(rel) {
			names = append(names, strings.TrimPrefix(under(dir, rel), "./"))
		}
		return strings.Contains(glob, "**") || strings.Count(under(dir, rel), "/") <= strings.Count(glob, "/")
	})
	return h.sample(names)
}
