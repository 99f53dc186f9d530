package agent

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/countersign/countersign/daemon/internal/fspath"
)

// Declaration is the variable by which a command says which agents a script runs: `env COUNTERSIGN_AGENT=NAME ./script`.
// It counts only there, since in the user's environment it would hold for every command.
const Declaration = "COUNTERSIGN_AGENT"

type variables map[string]string

func variablesOf(env []string) variables {
	v := variables{}
	v.set(env)
	delete(v, Declaration)
	return v
}

// set takes those of the words that are assignments.
func (v variables) set(words []string) {
	for _, word := range words {
		if name, value, ok := strings.Cut(word, "="); ok && syntax.ValidName(name) {
			v[name] = value
		}
	}
}

// uses finds the known agents that a command runs, behind launchers and in the script of `sh -c`.
func uses(argv []string, dir, workTree string, env variables) (found []*use) {
	if len(argv) == 0 {
		return nil
	}
	env = maps.Clone(env)
	c := command{argv: argv}
	for c.unwrap() {
	}
	env.set(argv[:len(argv)-len(c.argv)])
	names := strings.Split(env[Declaration], ",")
	if script := c.script(); script != nil {
		found = usesInScript(script, dir, workTree, env)
	} else {
		program := command{argv: c.argv, dir: dir, searchPath: env["PATH"], untrusted: fspath.Real(workTree)}
		names = append(names, program.identify().Name)
	}
	for _, a := range All {
		if slices.Contains(names, a.Name) {
			found = append(found, &use{Agent: a, argv: c.argv, dir: dir, workTree: workTree, env: env})
		}
	}
	return found
}

// script returns what the command gives a shell to run, as in `bash -ec SCRIPT`, or nil.
func (c *command) script() *syntax.File {
	if !slices.Contains([]string{"sh", "bash", "dash", "zsh"}, filepath.Base(c.argv[0])) {
		return nil
	}
	for i := 1; i+1 < len(c.argv) && strings.HasPrefix(c.argv[i], "-"); i++ {
		if !strings.HasPrefix(c.argv[i], "--") && strings.Contains(c.argv[i], "c") {
			script, err := syntax.NewParser().Parse(strings.NewReader(c.argv[i+1]), "")
			if err != nil {
				return nil
			}
			return script
		}
	}
	return nil
}

func usesInScript(script *syntax.File, dir, workTree string, env variables) (found []*use) {
	env = maps.Clone(env)
	syntax.Walk(script, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.DeclClause:
			env.set(env.assignments(node.Args))
		case *syntax.CallExpr:
			if len(node.Args) == 0 {
				env.set(env.assignments(node.Assigns))
				break
			}
			argv := append([]string{"env"}, env.assignments(node.Assigns)...)
			for _, word := range node.Args {
				argv = append(argv, env.expand(word.Parts))
			}
			found = append(found, uses(argv, dir, workTree, env)...)
		}
		return true
	})
	return found
}

func (v variables) assignments(assigns []*syntax.Assign) (words []string) {
	for _, a := range assigns {
		if a.Name != nil && a.Value != nil {
			words = append(words, a.Name.Value+"="+v.expand(a.Value.Parts))
		}
	}
	return words
}

// expand returns a word's text, with a $ for each part that only running the script would tell. The task is such a part.
func (v variables) expand(parts []syntax.WordPart) string {
	var text strings.Builder
	for i, part := range parts {
		piece := "$"
		switch part := part.(type) {
		case *syntax.Lit:
			piece = strings.ReplaceAll(part.Value, `\"`, `"`)
			if i == 0 && strings.HasPrefix(piece, "~/") {
				piece = v["HOME"] + piece[1:]
			}
		case *syntax.SglQuoted:
			piece = part.Value
		case *syntax.DblQuoted:
			piece = v.expand(part.Parts)
		case *syntax.ParamExp:
			if part.Param == nil || strings.HasPrefix(part.Param.Value, "COUNTERSIGN_") {
				break
			}
			name := part.Param.Value
			plain := part.Short || int(part.End().Offset()-part.Pos().Offset()) == len("${}")+len(name)
			if value, set := v[name]; set && plain {
				piece = value
			}
		}
		text.WriteString(piece)
	}
	return text.String()
}
