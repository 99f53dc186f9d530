package repopolicy

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/integrity/pattern"
	"github.com/countersign/countersign/daemon/internal/state"
)

const (
	// foreign are the folders where package managers and people keep other projects and other checkouts.
	foreign = "!**/{node_modules,bower_components,vendor,.venv,venv,site-packages,.tox,.nox,.terraform,Pods,.worktrees}/**"
	// installed are the packages of a skill's or a hook's own scripts.
	installed = "!**/{skills/*,hooks}/**/{node_modules,.venv,venv}/**"
	// litter is what programs leave beside skills and scripts as they run.
	litter = "!**/{__pycache__,.DS_Store,*.lock,*.log,*.pid,.*.swp}"
)

// Patterns say which files of one repository are policy: the project file, every known agent's
// instruction and settings files, and those of integrity.repoPaths. They are safe for concurrent use.
type Patterns struct {
	top string
	// own are the user's patterns, and sets those and the defaults. Only the user's exclusions reach across them.
	own  *pattern.Set
	sets []*pattern.Set
	// written are the patterns that take files in.
	written []string
}

// Compile returns the patterns of the repository at the absolute path top. repoPaths are the user's, and may be none.
func Compile(repoPaths []string, top, userHome string) (*Patterns, error) {
	own, err := pattern.Compile(repoPaths, top, userHome)
	if err != nil {
		return nil, err
	}
	p := &Patterns{top: filepath.Clean(top), own: own, sets: []*pattern.Set{own}}
	anywhere := agent.Collect(func(a *agent.Agent) []string { return a.Policy.Repo })
	exclusions := []string{foreign, litter}
	for _, dir := range agent.Collect(func(a *agent.Agent) []string { return a.Policy.Checkouts }) {
		exclusions = append(exclusions, "!**/"+dir+"/**")
	}
	// An agent reads a folder named vendor among its rules like any other, so its folders at the top have fewer exclusions.
	var atTop []string
	for _, text := range anywhere {
		if strings.Contains(strings.TrimPrefix(text, "**/"), "**") {
			atTop = append(atTop, strings.TrimPrefix(text, "**/"))
		}
	}
	for _, defaults := range [][]string{slices.Concat(anywhere, exclusions), slices.Concat(atTop, []string{installed, litter})} {
		set, err := pattern.Compile(defaults, top, "")
		if err != nil {
			return nil, err
		}
		p.sets = append(p.sets, set.Less(own))
	}
	for i, set := range p.sets {
		p.sets[i] = set.Without(filepath.Join(top, ".git"))
	}
	p.written = slices.Concat(repoPaths, anywhere, atTop, []string{state.ProjectFile})
	return p, nil
}

// Match reports whether a file at the absolute path is policy.
func (p *Patterns) Match(path string) bool {
	return p.isProjectFile(path) || slices.ContainsFunc(p.sets, func(s *pattern.Set) bool { return s.Match(path) })
}

func (p *Patterns) isProjectFile(path string) bool {
	return strings.HasSuffix(path, state.ProjectFile) && filepath.Clean(path) == filepath.Join(p.top, state.ProjectFile)
}

// MayMatchBelow reports whether a file below the clean, absolute path dir could be policy.
func (p *Patterns) MayMatchBelow(dir string) bool {
	return dir == p.top || slices.ContainsFunc(p.sets, func(s *pattern.Set) bool { return s.MayMatchBelow(dir) })
}

// Sieve is [pattern.Set.Sieve] for all the patterns.
func (p *Patterns) Sieve(dir string) func(name string) bool {
	sieves := make([]func(string) bool, len(p.sets))
	for i, set := range p.sets {
		sieves[i] = set.Sieve(dir)
	}
	return func(name string) bool {
		return name == state.ProjectFile || slices.ContainsFunc(sieves, func(passes func(string) bool) bool { return passes(name) })
	}
}

// isAgentFolder reports whether a pattern names a hidden folder of this name.
func (p *Patterns) isAgentFolder(name string) bool {
	return strings.HasPrefix(name, ".") &&
		slices.ContainsFunc(p.written, func(text string) bool { return strings.Contains("/"+text, "/"+name+"/") })
}

// Written returns the patterns as text.
func (p *Patterns) Written() []string { return p.written }

// Outside returns the first of the user's patterns that doesn't start in the repository.
func (p *Patterns) Outside() (source string, found bool) { return p.own.Outside(p.top) }
