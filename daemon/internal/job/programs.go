package job

import (
	"path/filepath"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/countersign/countersign/daemon/internal/job/proc"
)

// Programs returns the absolute paths of the programs that a job's own commands name by a path. One in the
// project's guard isn't among them, since a repository opens nothing of the host.
func (s Spec) Programs() (paths []string) {
	var names []string
	if s.Agent != nil {
		names = append(names, s.Agent[0])
	}
	for _, command := range []string{s.Guard, s.Critic} {
		script, err := syntax.NewParser().Parse(strings.NewReader(command), "")
		if err != nil { // the shell will say so
			continue
		}
		syntax.Walk(script, func(node syntax.Node) bool {
			if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
				names = append(names, call.Args[0].Lit())
			}
			return true
		})
	}
	for _, name := range names {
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
