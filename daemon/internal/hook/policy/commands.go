package policy

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/hook/policy/shell"
)

// operator refuses the commands of ours that are for people.
func (g *guard) operator(e shell.Effect) Decision {
	name, _, _ := strings.Cut(filepath.Base(e.Args[0]), "@")
	if name != "countersign" && name != filepath.Base(g.binary) &&
		(!filepath.IsAbs(e.Path) || !sameFile(g.files.Resolve(e.Path, true).Real, g.binary)) {
		return Decision{}
	}
	args := e.Args[1:]
	if n := len(args); n > 1 && (args[n-1] == "--help" || args[n-1] == "-h") && !slices.ContainsFunc(args[:n-1], isFlag) {
		return Decision{}
	}
	// A flag may come before the subcommand, and may or may not take the next word.
	for _, takesValue := range []bool{false, true} {
		var words []string
		for i := 0; i < len(args); i++ {
			if !isFlag(args[i]) {
				words = append(words, args[i])
			} else if takesValue && args[i] != "--json" && !strings.Contains(args[i], "=") {
				i++
			}
		}
		if command := operatorCommand(append(words, "", "")); command != "" {
			return refuse("Countersign refused `countersign %s`: it is an operator's command, "+
				"and an agent may not change or vouch for its own rules. Ask a person to run it in their own terminal.", command)
		}
	}
	return Decision{}
}

func isFlag(arg string) bool { return strings.HasPrefix(arg, "-") }

func operatorCommand(words []string) string {
	switch words[0] {
	case "integrity", "devices", "approvals", "org", "enroll", "attest", "run", "init":
		return words[0]
	}
	switch both := words[0] + " " + words[1]; both {
	case "audit append", "audit acknowledge", "hook install":
		return both
	}
	return ""
}

// asks reports whether a command matches exec.ask, by its program's path or bare name.
func (p *Policy) asks(args []string) bool {
	if len(p.ask) == 0 {
		return false
	}
	full := strings.Join(args, " ")
	bare := filepath.Base(args[0]) + full[len(args[0]):]
	return slices.ContainsFunc(p.ask, func(pattern string) bool {
		pattern = strings.Join(strings.Fields(pattern), " ")
		// "git push *" is meant for a plain `git push` too.
		return starMatch(pattern, bare) || starMatch(pattern, full) || starMatch(pattern, bare+" ")
	})
}

// starMatch matches text to a pattern in which only * is special.
func starMatch(pattern, text string) bool {
	parts := strings.Split(pattern, "*")
	text, ok := strings.CutPrefix(text, parts[0])
	if !ok || len(parts) == 1 {
		return ok && text == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		_, text, ok = strings.Cut(text, part)
		if !ok {
			return false
		}
	}
	return strings.HasSuffix(text, parts[len(parts)-1])
}
