package shell

import (
	"slices"
	"strconv"
	"strings"

	"github.com/countersign/countersign/daemon/internal/hook/policy/inline"
	"github.com/countersign/countersign/daemon/internal/hook/policy/patch"
	"github.com/countersign/countersign/daemon/internal/hook/policy/wordlist"
)

func sed(c *call) {
	c.println(unknown)
	if len(c.operands) > 0 && c.operands[0] == "" { // BSD's -i ''
		c.operands = c.operands[1:]
	}
	c.plain()
	scripts := c.all("-e --expression")
	if !c.has(c.given) {
		scripts = c.operands[:min(1, len(c.operands))]
	}
	for _, line := range lines(strings.Join(scripts, "\n")) {
		// The w command, or the w flag of s, takes the rest of its line as a file.
		before, name, ok := strings.Cut(line, "w ")
		if before = strings.TrimRight(before, " gpI0123456789,$"); !ok {
			continue
		}
		slashes := strings.Count(before, "/") - strings.Count(before, `\/`)
		closed := strings.HasPrefix(before, "s") && slashes == 3 || strings.HasPrefix(before, "/") && slashes%2 == 0
		if before == "" || strings.HasSuffix(before, ";") || strings.HasSuffix(before, "/") && closed {
			c.affect(Write, strings.TrimSpace(name))
		}
	}
}

func awk(c *call) {
	c.println(unknown)
	if strings.HasPrefix(c.value("-i --include"), "inplace") {
		c.op = Edit
	}
	c.plain()
	program := c.value("-e --source")
	if !c.has(c.given) && len(c.operands) > 0 {
		program = c.operands[0]
	}
	var preamble strings.Builder
	for _, assignment := range c.all("-v --assign") {
		name, value, _ := strings.Cut(assignment, "=")
		preamble.WriteString(name + "=" + strconv.Quote(value) + ";")
	}
	c.code(inline.Awk, preamble.String()+program, nil)
}

// editor follows vi and ed. Driven by a script, they write only if it tells them to.
func editor(c *call) {
	script := c.all("-c --cmd")
	c.operands = slices.DeleteFunc(c.operands, func(operand string) bool {
		order, ok := strings.CutPrefix(operand, "+")
		if ok {
			script = append(script, order)
		}
		return ok
	})
	if c.in != nil {
		script = append(script, lines(c.text(c.in))...)
	}
	saves := len(script) == 0 || c.has("-S")
	for order := range strings.SplitSeq(strings.Join(script, "|"), "|") {
		verb, name, _ := strings.Cut(strings.TrimLeft(order, ":%,$0123456789 "), " ")
		if writes := wordlist.Has("w wq x wa wqa xa write update saveas W ZZ", strings.TrimSuffix(verb, "!")); writes && name != "" {
			c.affect(Write, strings.TrimLeft(name, "> "))
		} else {
			saves = saves || writes || !known(order)
		}
	}
	if !saves && slices.ContainsFunc(script, func(order string) bool { return strings.ContainsAny(order, "pq") }) {
		c.op = Read
	}
	c.plain()
}

func ruff(c *call) {
	if slices.Contains(c.args, "check") {
		c.when = "--fix"
	}
	c.plain()
}

func applyDiff(c *call) {
	c.println(unknown)
	switch out := c.value("-o --output"); {
	case c.has(c.unless):
	case out != "":
		c.affect(Write, out)
	case len(c.operands) > 0:
		c.affect(Write, c.operands[0])
	default:
		strip, err := strconv.Atoi(c.value("-p --strip"))
		if err != nil {
			strip = -1
		}
		c.patched("", patch.Diff(c.input(c.all("-i --input"))(), strip))
	}
}

func applyEnvelope(c *call) {
	if len(c.operands) > 0 {
		c.patched("", patch.Envelope(c.operands[0]))
	} else {
		c.patched("", patch.Envelope(c.text(c.in)))
	}
}

// complete stops at a patch whose list of files was cut short.
func complete(files []patch.File) []patch.File {
	if len(files) > patch.MaxFiles {
		panic(errPatch)
	}
	return files
}

func (f frame) patched(dir string, files []patch.File) {
	f.opaque = true
	for _, file := range complete(files) {
		if file.Removed {
			f.affect(Remove, under(dir, file.Path))
		} else {
			f.affect(Write, under(dir, file.Path))
		}
	}
}
