package shell

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

func changeFolder(c *call) {
	to := cmp.Or(c.operand(0), c.Get("HOME").Str)
	switch last := len(c.pushed) - 1; {
	case c.name == "popd" && last < 0:
		return
	case c.name == "popd":
		to, c.pushed = c.pushed[last], c.pushed[:last:last]
	case c.name == "pushd":
		c.pushed = append(c.pushed, c.dir)
	case to == "-":
		to = c.Get("OLDPWD").Str
	}
	to = c.abs(to)
	if known(to) {
		to = filepath.Clean(to)
	}
	if c.isFolder(to) {
		c.status = succeeds
	} else if known(to) && !c.ranProgram {
		c.status = fails
		return
	}
	c.vars["OLDPWD"], c.dir = scalar(c.dir), to
}

// decide gives the status of a comparison, or of a command that ends a loop's round.
func decide(c *call) {
	if listed("continue break", c.name) && c.inLoop {
		c.status = endsRound
	} else if len(c.args) >= 3 && len(c.args) <= 4 && listed("= == !=", c.args[1]) && known(c.args[0]+c.args[2]) {
		c.status = statusOf((c.args[0] == c.args[2]) == (c.args[1] != "!="))
	}
}

func setVariables(c *call) {
	switch {
	case c.name == "shift":
		c.params = c.params[min(1, len(c.params)):]
	case c.name != "set":
		for _, name := range c.operands {
			c.vars[name] = scalar(Unknown)
		}
	case slices.Contains(c.args, "--"):
		c.params = c.operands
	}
}

func evaluate(c *call) {
	if c.name == "trap" {
		c.shell(c.operand(0), c.params)
	} else {
		c.script(strings.Join(c.operands, " "))
	}
}

// shell follows a script in a shell of its own.
func (f frame) shell(source string, params []string) {
	f = f.subshell()
	f.params, f.inLoop = params, false
	f.script(source)
}

func nestedShell(c *call) {
	switch {
	case c.has("-n"):
	case c.has("-c"):
		c.shell(c.operand(0), c.operands[min(2, len(c.operands)):])
	default:
		c.shell(c.source(), c.operands[min(1, len(c.operands)):])
	}
}

// source returns the text that an interpreter reads: its input, or a file that the script wrote. One on disk isn't followed.
func (c *call) source() string {
	if name := c.operand(0); name != "" && name != "-" {
		return c.text(c.written[filepath.Clean(c.abs(name))])
	}
	return c.text(c.in)
}

// echo prints its operands. Of printf's formats, only plain text and one item a line are followed.
func echo(c *call) {
	switch {
	case c.name == "echo":
		c.println(strings.Join(c.operands, " "))
	case len(c.operands) == 1:
		c.println(strings.ReplaceAll(c.operand(0), `\n`, "\n"))
	case listed(`%s %s\n %s\0`, c.operand(0)):
		c.println(strings.Join(c.operands[1:], "\n"))
	default:
		c.println(Unknown)
	}
}

func printPath(c *call) {
	switch name := c.operand(0); c.name {
	case "basename":
		c.println(strings.TrimSuffix(filepath.Base(name), c.operand(1)))
	case "dirname":
		if known(name) {
			name = filepath.Dir(name)
		}
		c.println(name)
	case "printenv":
		c.println(c.Get(name).Str)
	case "which":
		c.println(Unknown + "/" + name)
	default:
		c.println(c.resolve(cmp.Or(name, ".")).Real)
		c.status = succeeds
	}
}

func xargs(c *call) {
	text, mark := c.text(c.in), c.value("-I")
	if mark != "" {
		c.each(lines(text), func(f frame, item string) { f.run(f.substituted(c.operands, mark, item)) })
		return
	}
	items := lines(text)
	if !c.has("-0 -d") {
		items = strings.Fields(text)
	}
	if len(c.operands) > 0 {
		c.run(slices.Concat(c.operands, items))
	}
}

func (f frame) substituted(args []string, mark, item string) (out []string) {
	for _, arg := range args {
		f.spend(0, len(arg)+strings.Count(arg, mark)*len(item))
		out = append(out, strings.ReplaceAll(arg, mark, item))
	}
	return out
}
