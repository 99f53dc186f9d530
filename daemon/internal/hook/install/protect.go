package install

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/integrity"
	"github.com/countersign/countersign/daemon/internal/integrity/pattern"
	"github.com/countersign/countersign/daemon/internal/jsonedit"
	"github.com/countersign/countersign/daemon/internal/state"
)

// A GateError reports a gate that fails. Installing past it would accept the change.
type GateError struct{ error }

// What tools leave beside skills and scripts.
const toolFiles = "**/{.git,node_modules,.venv,__pycache__,.DS_Store}"

// patternFor writes a path from ~ where it can, so that the settings suit other hosts.
func (p *Plan) patternFor(path string) string {
	if rest, ok := fspath.Rel(path, p.UserHome); ok && rest != "." && p.UserHome != "/" {
		return "~/" + pattern.Escape(rest)
	}
	return pattern.Escape(path)
}

func (p *Plan) hostPatterns() (patterns []string) {
	dir := p.patternFor(p.site.Dir) + "/"
	for _, own := range p.site.Policy.User {
		patterns = append(patterns, dir+own)
	}
	for _, rewritten := range append([]string{toolFiles}, p.site.Policy.Rewritten...) {
		patterns = append(patterns, "!"+dir+rewritten)
	}
	for _, shared := range p.site.Policy.Shared {
		patterns = append(patterns, shared, "!"+strings.TrimSuffix(shared, "**")+toolFiles)
	}
	if p.Managed {
		patterns = append(patterns, p.patternFor(p.File))
	}
	return patterns
}

// missing returns those of want that have lacks.
func missing(have, want []string) []string {
	sorted := slices.Sorted(slices.Values(have))
	return slices.DeleteFunc(slices.Clone(want), func(s string) bool {
		_, found := slices.BinarySearch(sorted, s)
		return found
	})
}

// A protection is the change to config.json5 and the registry.
type protection struct {
	*Plan
	config   edit
	registry *integrity.Registry // as it was; nil if there was none
	patterns []string            // to sign
}

func (p *Plan) protection(ctx context.Context) (*protection, error) {
	settings, err := state.LoadSettings(p.Home.ConfigFile())
	if err != nil {
		return nil, err
	}
	checked := integrity.Check(ctx, p.Home, integrity.Options{Dirs: []string{p.site.Top}})
	if slices.ContainsFunc(checked.Problems, func(p integrity.Problem) bool { return p.Kind != integrity.KindUninitialised }) {
		return nil, GateError{fmt.Errorf("nothing was installed, because %w", checked.Err())}
	}
	text, err := agent.ReadFile(p.Home.ConfigFile())
	if err != nil {
		return nil, err
	}
	g := &protection{p, edit{p.Home.ConfigFile(), text, text}, checked.Registry, settings.Integrity.Paths}
	for _, s := range missing(settings.Integrity.Paths, p.hostPatterns()) {
		g.config.after, err = jsonedit.Append(g.config.after, []string{"integrity", "paths"}, s)
		if err != nil {
			return nil, agent.Unparsed(g.config.path, err)
		}
	}
	if g.registry != nil {
		g.patterns = g.registry.Patterns // other edits to integrity.paths still wait for an init
	}
	g.patterns = slices.Concat(g.patterns, missing(g.patterns, p.hostPatterns()))
	set, err := pattern.Compile(g.patterns, p.Home.Dir, p.UserHome)
	if err == nil && !set.Match(p.File) {
		err = fmt.Errorf("integrity.paths excludes %s, so the agent could remove the hook; "+
			"drop that ! pattern, then run `countersign integrity init --force`", p.File)
	}
	return g, err
}

// apply returns the files that it added to the registry. Of those that were
// registered, it accepts only the bytes that this installation wrote.
func (g *protection) apply(ctx context.Context, settings edit) ([]string, error) {
	known, registry := paths(g.registry), g.registry
	if registry == nil {
		c, err := integrity.Init(ctx, g.Home, g.patterns, false, integrity.Options{})
		if err != nil {
			return nil, err
		}
		registry = c.Registry
	}
	// Not before, because integrity.paths with no registry fails the gate.
	if err := g.config.save(0o600); err != nil {
		return nil, err
	}
	registered, accept := paths(registry), map[string]string{}
	for _, path := range missing(registered, append(g.personalFiles(ctx), g.File)) {
		accept[path] = ""
	}
	if settings.changed() && g.registry != nil {
		accept[g.File] = fmt.Sprintf("%x", sha256.Sum256(settings.after))
	}
	if g.config.changed() && slices.Contains(registered, g.config.path) {
		accept[g.config.path] = fmt.Sprintf("%x", sha256.Sum256(g.config.after))
	}
	if more := missing(registry.Patterns, g.patterns); len(more)+len(accept) > 0 {
		c, err := integrity.Extend(ctx, g.Home, more, accept)
		if err != nil {
			return nil, err
		}
		registry = c.Registry
	}
	return missing(known, paths(registry)), nil
}

// personalFiles are this repository's instruction files that git can't vouch for.
func (g *protection) personalFiles(ctx context.Context) (files []string) {
	// Outside a repository there are none.
	names, _ := git.Untracked(ctx, g.site.Top, g.site.Policy.Personal...)
	for _, name := range names {
		files = append(files, filepath.Join(g.site.Top, name))
	}
	return files
}

func paths(r *integrity.Registry) (all []string) {
	if r != nil {
		for _, e := range r.Protected() {
			all = append(all, e.Path)
		}
	}
	return all
}
