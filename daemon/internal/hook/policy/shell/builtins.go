package shell

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"

	"github.com/countersign/countersign/daemon/internal/hook/policy/fileview"
	"github.com/countersign/countersign/daemon/internal/hook/policy/wordlist"
)

func changeFolder(c *call) status {
	target := c.variable("HOME").String()
	switch {
	case c.name != "cd" && len(c.operands) == 0:
		if len(c.pushed) == 0 {
			c.dir = unknown
			return maybe
		}
		last := len(c.pushed) - 1
		target, c.pushed = c.pushed[last], c.pushed[:last:last]
	case len(c.operands) == 0:
	case c.operands[0] == "-":
		target = c.variable("OLDPWD").String()
	default:
		target = cmp.Or(c.operands[0], ".")
	}
	dir, result := c.abs(target), maybe
	if filepath.IsAbs(dir) && len(dir) <= 4096 {
		if c.has("-P") {
			dir = c.Files.Resolve(dir, true).Real
		}
		dir = filepath.Clean(dir)
		if c.kind(dir) == fileview.Folder {
			result = yes
		} else if known(dir) && !c.opaque {
			return no
		}
	} else {
		dir = unknown + "/" + unknown
	}
	if c.name == "pushd" {
		c.pushed = append(c.pushed, c.dir)
	}
	c.vars["OLDPWD"], c.dir = scalar(c.dir), dir
	return result
}

func compare(c *call) status {
	args := c.args
	if c.name == "[" && len(args) > 0 {
		args = args[:len(args)-1]
	}
	if len(args) == 3 && wordlist.Has("= == !=", args[1]) && known(args[0]+args[2]) {
		return statusOf((args[0] == args[2]) == (args[1] != "!="))
	}
	return maybe
}

func readVariables(c *call) {
	input, names := lines(scalar(c.text(c.in)).Str), c.operands
	if c.name != "read" {
		c.vars[append(names, "MAPFILE")[0]] = array(input)
		return
	}
	line := append(input, "")[0]
	if name := c.value("-a"); name != "" {
		c.vars[name] = array(expand.ReadFields(c.expander(), line, -1, true))
		return
	}
	if len(names) == 0 {
		names = []string{"REPLY"}
	}
	fields := expand.ReadFields(c.expander(), line, len(names), true)
	for i, name := range names {
		if c.vars[name] = scalar(unknown); i < len(fields) {
			c.vars[name] = scalar(fields[i])
		}
	}
}

func changeState(c *call) {
	switch c.name {
	case "set":
		if c.dashes >= 0 || len(c.options) == 0 && len(c.args) > 0 && !strings.HasPrefix(c.args[0], "+") {
			c.params = c.operands
		}
	case "shift":
		n, _ := strconv.Atoi(append(c.operands, "1")[0])
		c.params = c.params[min(max(n, 0), len(c.params)):]
	case "unset":
		for _, name := range c.operands {
			c.vars[name] = expand.Variable{}
			delete(c.funcs, name)
		}
	case "shopt":
		c.globStar = c.globStar || c.has("-s") && slices.Contains(c.operands, "globstar")
		c.dotGlob = c.dotGlob || c.has("-s") && slices.Contains(c.operands, "dotglob")
	case "alias":
		for _, operand := range c.operands {
			if name, text, ok := strings.Cut(operand, "="); ok {
				if c.aliases == nil {
					c.aliases = map[string]string{}
				}
				c.aliases[name] = text
			}
		}
	default:
		if !c.unsure && (c.loops > 0) == (c.name != "return") {
			c.leaving = c.name
		}
	}
}

func evaluate(c *call) {
	if c.name == "trap" && len(c.operands) > 0 {
		c.subshell().script(c.operands[0])
		return
	}
	c.script(strings.Join(c.operands, " "))
}

func source(c *call) {
	if len(c.operands) > 0 {
		c.script(c.program(c.operands[0]))
	}
}

// program returns the text of a script that comes from this same command. One
// that was on disk already is a program like any other, and isn't followed.
func (c *call) program(name string) string {
	if wordlist.Has("- /dev/stdin", name) {
		return c.text(c.in)
	}
	c.affect(Read, name)
	if text := c.Files.Written(c.abs(name)); text != nil {
		return text()
	}
	return unknown
}

func echo(c *call) {
	args, escapes, end := c.args, false, "\n"
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' && strings.Trim(args[0][1:], "neE") == "" {
		escapes = escapes || strings.Contains(args[0], "e")
		if strings.Contains(args[0], "n") {
			end = ""
		}
		args = args[1:]
	}
	c.print(func() string {
		text := strings.Join(args, " ")
		if escapes {
			shielded(func() { text, _, _ = expand.Format(&expand.Config{}, text, nil) })
		}
		return text + end
	})
}

func printf(c *call) {
	if len(c.operands) == 0 {
		return
	}
	text := func() string {
		format, args := strings.ReplaceAll(c.operands[0], "%q", "%s"), append([]string{}, c.operands[1:]...)
		for _, verb := range strings.Split(format, "%")[1:] {
			if verb = strings.TrimLeft(verb, "+- "); len(verb)-len(strings.TrimLeft(verb, "0123456789")) > 2 {
				return unknown // padding as wide as that could fill memory
			}
		}
		var b strings.Builder
		for more := true; more; {
			more = false
			shielded(func() {
				text, used, _ := expand.Format(&expand.Config{}, format, args)
				c.spend(0, len(text)+len(format))
				b.WriteString(text)
				args = args[used:]
				more = used > 0 && len(args) > 0
			})
		}
		return b.String()
	}
	if name := c.value("-v"); name != "" {
		c.vars[name] = scalar(text())
		return
	}
	c.print(text)
}

func printPath(c *call) {
	if c.name == "pwd" {
		c.operands = []string{c.dir}
	}
	for _, name := range c.operands {
		switch path := c.abs(name); {
		case c.name == "printenv":
			name = c.variable(name).String()
		case c.name == "basename" && len(c.operands) == 2 && len(c.options) == 0:
			c.println(strings.TrimSuffix(filepath.Base(name), c.operands[1]))
			return
		case !known(name):
			name = unknown
		case c.name == "basename":
			name = strings.TrimSuffix(filepath.Base(name), c.value("-s"))
		case c.name == "dirname":
			name = filepath.Dir(name)
		case c.name == "which" || c.name == "command":
			name = c.lookPath(name)
		case c.name == "readlink" && len(c.options) == 0:
			name, _ = c.Files.Target(path)
		case filepath.IsAbs(path) && (c.name != "pwd" || c.has("-P")):
			name = c.Files.Resolve(path, true).Real
		}
		c.println(name)
	}
}

func (f frame) lookPath(name string) string {
	for dir := range strings.SplitSeq(f.variable("PATH").String(), ":") {
		f.spend(0, 1024)
		if path := filepath.Join(dir, name); f.Files.Kind(path) == fileview.File {
			return path
		}
	}
	return unknown + "/" + name
}

func makeTemporary(c *call) {
	path := cmp.Or(c.value("-p --tmpdir"), "/tmp") + "/" + unknown + strconv.Itoa(c.steps)
	if len(c.operands) > 0 && !c.has("-t -p --tmpdir") {
		path = c.operands[0] + unknown
	}
	if c.has("-d --directory") {
		c.Files.MakeFolder(c.abs(path))
	} else {
		c.affect(Write, path)
	}
	c.println(path)
}
