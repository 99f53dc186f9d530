package job

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/countersign/countersign/daemon/internal/job/proc"
)

// Programs returns the absolute paths of the programs that a job's own commands name by a path. One in the
// project's guard isn't among them, since a repository opens nothing of the host.
func (s Spec) Programs() (paths []string) {
	for _, name := range slices.Concat(namedIn(s.Agent), namedInScript(s.Guard), namedInScript(s.Critic)) {
		if rest, ok := strings.CutPrefix(name, "~/"); ok {
			paths = append(paths, filepath.Join(proc.Getenv(s.Env, "HOME"), rest))
		} else if filepath.IsAbs(name) {
			paths = append(paths, name)
		} else if strings.Contains(name, "/") {
			paths = append(paths, filepath.Join(s.Dir, name))
		}
	}
	return paths
}

var interpreters = strings.Fields(`sh bash dash zsh python node ruby perl php`)

// namedIn returns a command's program, and the one that it runs if it is env or an interpreter with a script.
func namedIn(argv []string) []string {
	if len(argv) < 2 {
		return slices.Clone(argv)
	}
	switch name, rest := strings.TrimRight(filepath.Base(argv[0]), "0123456789."), argv[1:]; {
	case name == "env":
		for len(rest) > 0 && strings.Contains(rest[0], "=") {
			rest = rest[1:]
		}
		return append(namedIn(rest), argv[0])
	case strings.HasSuffix(name, "sh") && len(rest) > 1 && slices.Contains([]string{"-c", "-ec", "-lc"}, rest[0]):
		return append(namedInScript(rest[1]), argv[0])
	case slices.Contains(interpreters, name) && !strings.HasPrefix(rest[0], "-"):
		return []string{argv[0], rest[0]}
	}
	return []string{argv[0]}
}

func namedInScript(text string) (names []string) {
	for _, argv := range simpleCommands(text) {
		names = append(names, namedIn(argv)...)
	}
	return names
}

// simpleCommands returns the words of each command in a script, with "" for one that isn't plain.
func simpleCommands(text string) (commands [][]string) {
	script, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil { // the shell will say so
		return nil
	}
	syntax.Walk(script, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			words := make([]string, len(call.Args))
			for i, arg := range call.Args {
				words[i] = arg.Lit()
			}
			commands = append(commands, words)
		}
		return true
	})
	return commands
}
