package sandbox

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/job/proc"
)

// layerOf returns the folder of a step's layer, or "" if it has none.
func (s *Sandbox) layerOf(step Step) string {
	if step.Layer == "" {
		return ""
	}
	return filepath.Join(s.layers, step.Layer)
}

// ownPath returns where a layer keeps a path of a private folder.
func ownPath(layer, path string) string { return filepath.Join(layer, "own", path) }

// storeOf returns the folder in dir that takes the writes to path.
func storeOf(dir, path string) string {
	return filepath.Join(dir, fmt.Sprintf("%.8x", sha256.Sum256([]byte(path))))
}

// planHome makes the rules for the steps' own folders, and for what goes in them.
func (s *Sandbox) planHome(o Options) (err error) {
	if home := rulesAt(private, s.userHome); len(home) > 0 {
		s.home, s.own = endOf(home), home
	}
	s.own = append(s.own, rulesAt(private, "/tmp", "/var/tmp")...)
	for _, name := range []string{"TMPDIR", "GOTMPDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"} {
		dir := proc.Getenv(o.Env, name)
		if real := fspath.Real(dir); filepath.IsAbs(dir) && fspath.Inside(real, s.tree) {
			s.own = append(s.own, rulesFor(discarded, dir)...) // it may hold files of the tree
		} else if !fspath.Inside(real, s.home) || name == "TMPDIR" || name == "GOTMPDIR" {
			s.own = append(s.own, s.admit(private, dir)...)
		}
	}
	s.store = cacheStore{dir: fspath.Real(filepath.Join(o.Repository, "caches")), usable: o.Repository != ""}
	s.caches = s.admit(cached, o.Tools.Caches...)
	caches := pathsOf(cached, s.caches)
	s.tools = slices.DeleteFunc(s.admit(shown, slices.Concat(o.Tools.Readable, o.Borrowed)...), func(r rule) bool {
		return r.Kind == shown && slices.Contains(caches, r.Path)
	})
	s.remotes = s.admit(shown, o.Remotes...)

	// A checkout on a search path may hold this job's own git folder.
	needed := slices.Concat(pathsOf(writable, s.work), realPaths(o.Borrowed...), realPaths(o.Remotes...))
	for _, path := range o.Tools.Secret {
		real := fspath.Real(path)
		if slices.ContainsFunc(needed, func(dir string) bool { return fspath.Inside(dir, real) || fspath.Inside(real, dir) }) {
			continue
		}
		if info, statErr := os.Stat(path); statErr == nil && info.IsDir() && !s.opens(real) {
			s.tools = append(s.tools, rulesFor(hidden, path)...)
		} else if statErr == nil && insideAny(real, append(pathsOf(shown, s.tools), caches...)) {
			// Tools take an empty file better than one that they can't open.
			err = errors.Join(err, s.give(&s.edited, path, nil))
		}
	}
	for path, edit := range o.Tools.Edited {
		if text, readErr := durable.ReadFile(path, largeFile); readErr == nil {
			err = errors.Join(err, s.give(&s.edited, path, edit(text)))
		}
	}
	s.gitNeeds = s.admit(shown, o.GitNeeds...)
	for _, path := range pathsOf(shown, s.gitNeeds) {
		if text, _ := durable.ReadFile(path, smallFile); gitLogin().Match(text) {
			s.gitNeeds = append(s.gitNeeds, rule{Kind: scrubbed, Path: path})
		}
	}
	s.agents = map[Role]*agentFiles{Actor: {}, Critic: {}}
	err = errors.Join(err, s.planAgent(s.agents[Actor], o.AgentNeeds, o))
	o.Session = false
	return errors.Join(err, s.planAgent(s.agents[Critic], o.CriticNeeds, o))
}

// admit returns the rules for those of the paths that a step may have by default. It leaves out what is
// hidden, what a job can write or could have pointed elsewhere, and what would undo one of the step's own folders.
func (s *Sandbox) admit(k kind, paths ...string) (rules []rule) {
	work, lasting, secret := pathsOf(writable, s.work), pathsOf(writable, s.extra), pathsOf(hidden, s.always)
	own := pathsOf(private, s.own)
	for _, path := range paths {
		found := rulesAt(k, path)
		if len(found) == 0 {
			continue
		}
		end := endOf(found)
		if _, err := os.Lstat(end); err != nil && k == shown {
			continue
		}
		planted := slices.ContainsFunc(found, func(r rule) bool { return r.Kind == linked && insideAny(r.Path, work) })
		switch {
		case planted || insideAny(end, secret) || isKernels(end) || k != private && slices.Contains(own, end):
		case insideAny(end, work) || s.within(end, lasting):
			rules = append(rules, found[:len(found)-1]...) // it is in sight, and only the way there is missing
		default:
			rules = append(rules, found...)
		}
	}
	return rules
}

// within reports whether one of dirs brings path into sight. A folder above the home doesn't bring in the home.
func (s *Sandbox) within(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool {
		return fspath.Inside(path, dir) && (fspath.Inside(dir, s.home) || !fspath.Inside(path, s.home))
	})
}

// opens reports whether the host's settings give every step the user's own file at path.
func (s *Sandbox) opens(path string) bool {
	return s.within(path, append(pathsOf(shown, s.readable), pathsOf(writable, s.extra)...))
}

// give adds the rules by which a step finds text at path, unless the user's own file is opened.
func (s *Sandbox) give(rules *[]rule, path string, text []byte) error {
	found := s.admit(given, path)
	if len(found) == 0 || found[len(found)-1].Kind != given || s.opens(endOf(found)) {
		*rules = append(*rules, slices.DeleteFunc(found, func(r rule) bool { return r.Kind == given })...)
		return nil
	}
	source, err := s.save(path, text)
	found[len(found)-1].Source = source
	*rules = append(*rules, found...)
	return err
}

// save writes the source of a step's copy of path.
func (s *Sandbox) save(path string, text []byte) (source string, err error) {
	mode := os.FileMode(0o600)
	if info, err := os.Stat(path); err == nil {
		mode |= info.Mode() & 0o100
	}
	text = withoutTokens(text)
	source = storeOf(s.layers+"-given", path+"\x00"+string(text))
	return source, errors.Join(os.MkdirAll(filepath.Dir(source), 0o700), os.WriteFile(source, text, mode))
}

// homeRules returns what a step other than the delivery sees of the host, besides its work.
func (s *Sandbox) homeRules(step Step) []rule {
	rules := slices.Concat(s.system, s.own, s.tools, s.openedRules(step))
	if step.Layer == "" {
		return s.withoutLayer(rules)
	}
	rules = slices.Concat(rules, s.edited, s.caches, s.discard)
	if files := s.agents[step.Role]; files != nil {
		rules = slices.Concat(rules, files.rules, s.remotes)
	}
	return rules
}

// withoutLayer adapts rules to the daemon's own git, which has no layer, and reads the user's settings as they are.
func (s *Sandbox) withoutLayer(common []rule) (rules []rule) {
	for _, r := range common {
		if r.Kind == discarded || r.Kind == private && fspath.Inside(r.Path, s.tree) {
			continue // the tree must be seen whole
		} else if r.Kind == private {
			r.Kind = emptied
		}
		rules = append(rules, r)
	}
	return slices.Concat(rules, s.edited, s.gitNeeds, s.remotes)
}

// openedRules returns the rules for sandbox.readable, and for sandbox.writable where the step's writes must not last.
func (s *Sandbox) openedRules(step Step) (rules []rule) {
	work, lasting, secret := pathsOf(writable, s.work), pathsOf(writable, s.extra), pathsOf(hidden, s.always)
	folders := slices.Concat(pathsOf(private, s.own), pathsOf(cached, s.caches))
	if files := s.agents[step.Role]; files != nil {
		folders = append(folders, files.folders...)
	}
	for _, r := range slices.Concat(s.readable, s.extra) {
		switch {
		case r.Kind == linked:
		case insideAny(r.Path, secret) || insideAny(r.Path, work) || step.Extra && s.within(r.Path, lasting):
			continue
		case step.Layer == "":
			r.Kind = shown
		case r.Kind == writable || slices.Contains(folders, r.Path):
			r.Kind = discarded
		}
		rules = append(rules, r)
	}
	if slices.ContainsFunc(rules, func(r rule) bool { return fspath.Inside(r.Path, s.home) }) {
		rules = append(rules, s.userTokens()...)
	}
	return rules
}

// fillLayer makes what a step's mounts need in its layer. The agent may have left links there in an earlier round.
func (s *Sandbox) fillLayer(step Step, p *plan) error {
	if p.Layer == "" {
		return nil
	}
	if err := os.MkdirAll(ownPath(p.Layer, "/"), 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(ownPath(p.Layer, "/"))
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	for _, r := range p.Rules {
		if r.Kind == private {
			err = errors.Join(err, root.MkdirAll(r.Path[1:], 0o700))
		} else if _, statErr := root.Lstat(r.Path[1:]); r.Kind == given && statErr != nil {
			err = errors.Join(err, copyInto(root, r))
		}
	}
	if files := s.agents[step.Role]; files != nil && p.Path != "" {
		files.layer = p.Layer
		s.logins.lend(p.Layer, files.logins)
	}
	s.placeCaches(step, p)
	return err
}

func copyInto(root *os.Root, r rule) error {
	info, err := os.Stat(r.Source)
	if err != nil {
		return err
	}
	text, err := os.ReadFile(r.Source)
	return errors.Join(err, root.MkdirAll(filepath.Dir(r.Path[1:]), 0o700), root.WriteFile(r.Path[1:], text, info.Mode()))
}

// Lacks reports whether a step can't find a path that the host has.
func (s *Sandbox) Lacks(step Step, path string) bool {
	route, err := fspath.Follow(path, fspath.OnDisk)
	if err != nil || !filepath.IsAbs(path) {
		return false
	}
	rules := arrange(s.hostRules(step))
	for _, link := range route.Links {
		if absent(rules, link.Path) {
			return true
		}
	}
	return absent(rules, route.End)
}

// absent reports whether arranged rules leave nothing at a path without links.
func absent(rules []rule, path string) (is bool) {
	for _, r := range rules {
		if fspath.Inside(r.Path, path) && r.Kind != hidden && r.Kind != closed {
			return false
		} else if fspath.Inside(path, r.Path) && r.Kind > linked {
			is = r.Kind.isEmpty()
		}
	}
	return is
}
