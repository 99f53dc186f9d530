package shell

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/countersign/countersign/daemon/internal/hook/policy/wordlist"
)

// withVariables follows env and sudo, which take NAME=value before the command.
func withVariables(c *call) {
	f, args := c.subshell(), c.operands
	for len(args) > 0 && (args[0] == "-" || strings.Contains(args[0], "=")) {
		name, value, _ := strings.Cut(args[0], "=")
		f.vars[name], args = scalar(value), args[1:]
	}
	switch split := c.value("-S --split-string"); {
	case split != "":
		f.params = args
		f.script(split + ` "$@"`)
	case c.name == "sudo" && c.has("-e --edit"):
		f.affect(Write, args...)
	case len(args) > 0:
		f.run(args)
	case c.name == "sudo" && c.has("-s -i"):
		f.run([]string{"sh"})
	default:
		f.println(unknown)
	}
}

func flock(c *call) {
	if args := c.files(); len(args) > 1 && wordlist.Has("-c --command", args[0]) {
		c.subshell().script(args[1])
	} else {
		c.run(args)
	}
}

// packageRunner follows `uv run PROGRAM` and its like. A package's own scripts are opaque.
func packageRunner(c *call) {
	c.opaque = true
	switch args := c.operands; {
	case len(args) > 0 && (wordlist.Has("exec dlx x tool", args[0]) || args[0] == "run" && !wordlist.Has("npm pnpm yarn", c.name)):
		c.newCall(c.command, c.name, args[1:]).runPackage()
	case len(args) > 0 && wordlist.Has("pnpm yarn", c.name):
		if _, isFormatter := formatters(args[0]); isFormatter {
			c.run(args)
			return
		}
		fallthrough
	default:
		c.println(unknown)
	}
}

func (c *call) runPackage() {
	if len(c.operands) > 0 && c.operands[0] == "run" {
		c.operands = c.operands[1:]
	}
	c.run(c.operands)
}

func goTool(c *call) {
	c.opaque = true
	if len(c.operands) > 1 && wordlist.Has("run tool", c.operands[0]) {
		c.run(c.args[slices.Index(c.args, c.operands[1]):])
		return
	}
	c.println(unknown)
}

func nestedShell(c *call) {
	f, args := c.subshell(), c.operands
	f.globStar = f.globStar || c.name == "zsh" || slices.Contains(c.all("-O"), "globstar")
	f.loops, f.params = 0, nil
	switch {
	case c.has("-n --version"):
	case c.has("-c") && len(args) > 0:
		f.params = args[min(2, len(args)):]
		if len(args) > 1 {
			f.vars["0"] = scalar(args[1])
		}
		f.script(args[0])
	case c.has("-s") || len(args) == 0:
		f.params, f.in = args, nil
		f.script(c.text(c.in))
	default:
		f.params = args[1:]
		f.script(c.program(args[0]))
	}
}

// launch follows a script that the command wrote and now runs by its path.
func (f frame) launch(text string, args []string) {
	program := []string{"sh"}
	if line, ok := strings.CutPrefix(text, "#!"); ok {
		line, _, _ = strings.Cut(line, "\n")
		program = strings.Fields(line)
	}
	f.run(slices.Concat(program, args))
}

func xargs(c *call) {
	args := c.operands
	if len(args) == 0 {
		args = []string{"echo"}
	}
	input := c.in
	if name := c.value("-a --arg-file"); name != "" {
		c.affect(Read, name)
		input = &stream{parts: []func() string{c.Files.Content(c.abs(name))}}
	}
	items, mark := lines(c.text(input)), c.value("-I -J -i --replace")
	c.in = nil
	if c.has("-I -J -i --replace") {
		c.runEach(args, cmp.Or(mark, "{}"), items)
		return
	}
	if !c.has("-0 --null -d --delimiter") {
		items = strings.Fields(strings.NewReplacer(`"`, "", "'", "").Replace(strings.Join(items, " ")))
	} else if d := c.value("-d --delimiter"); len(d) == 1 {
		items = lines(strings.ReplaceAll(strings.Join(items, "\n"), d, "\n"))
	}
	if c.value("-n -L --max-args") == "1" {
		c.runEach(append(slices.Clip(args), "\x00"), "\x00", items)
	} else if len(items) > 0 {
		c.subshell().run(slices.Concat(args, items))
	}
}

// runEach runs a command once for each item, which takes the place of mark.
func (f frame) runEach(args []string, mark string, items []string) {
	items = f.sample(items)
	f.loops++
	for _, item := range items {
		filled := make([]string, len(args))
		for i, arg := range args {
			f.spend(0, len(arg)+strings.Count(arg, mark)*len(item))
			filled[i] = strings.ReplaceAll(arg, mark, item)
		}
		f.subshell().run(filled)
	}
}

func parallel(c *call) {
	args, items := c.operands, []string(nil)
	if i := slices.Index(args, ":::"); i >= 0 {
		args, items = args[:i], args[i+1:]
	} else {
		items = lines(c.text(c.in))
	}
	script := strings.Join(args, " ")
	if !strings.Contains(script, "{") {
		script += " {}"
	}
	items = slices.Clone(c.sample(items))
	for i, item := range items {
		if quoted, err := syntax.Quote(item, syntax.LangBash); err == nil && len(args) > 0 {
			items[i] = quoted
		}
	}
	c.runEach([]string{"sh", "-c", script}, "{}", items)
}

// under joins a name to a folder that may not have been given.
func under(dir, name string) string {
	if dir == "" || filepath.IsAbs(name) {
		return name
	}
	return strings.TrimSuffix(dir, "/") + "/" + name
}
