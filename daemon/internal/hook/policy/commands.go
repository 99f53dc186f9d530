package policy

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/hook/policy/shell"
)

// operator refuses every command of ours but those that are listed as safe for an agent.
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
	if command := operatorCommand(args); command != "" {
		return refuse("Countersign refused `countersign %s`: it is an operator's command, "+
			"and an agent may not change or vouch for its own rules. Ask a person to run it in their own terminal.",
			strings.ReplaceAll(command, shell.Unknown, "*"))
	}
	return Decision{}
}

func isFlag(arg string) bool { return strings.HasPrefix(arg, "-") }

// operatorCommand returns the words that make a command an operator's, or "" for one that leaves an agent nothing to choose.
func operatorCommand(args []string) string {
	args = slices.DeleteFunc(slices.Clone(args), func(arg string) bool {
		return arg == "" || slices.Contains([]string{"--json", "--json=true", "--json=false", "--help", "-h", "--version", "-v"}, arg)
	})
	if len(args) == 0 {
		return ""
	}
	command, rest := args[0], args[1:]
	refused := -1
	switch command {
	case "help", "version", "completion", "doctor", "jobs", "bundle", "check", "verify":
	case "export", "show": // these flags write a file that the policy has not judged
		refused = slices.IndexFunc(rest, func(arg string) bool { return strings.HasPrefix(arg, "--save-") })
	case "sync": // a word that can't be worked out may be a flag
		refused = slices.IndexFunc(rest, func(arg string) bool { return isFlag(arg) || strings.HasPrefix(arg, shell.Unknown) })
	case "test": // with no flag it runs the reviewed guard under the reviewed rules, in our own sandbox
		if len(rest) > 0 {
			refused = 0
		}
	case "audit", "hook":
		if len(rest) > 0 && (command == "hook" || rest[0] != "verify" && rest[0] != "tail") {
			refused = 0
		}
	default:
		return command
	}
	if refused < 0 {
		return ""
	}
	name, _, _ := strings.Cut(rest[refused], "=")
	return command + " " + name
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
