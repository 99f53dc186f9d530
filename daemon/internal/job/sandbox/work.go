package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/job/proc"
)

// planWork makes the rules for the work tree and its git folders.
func (s *Sandbox) planWork(o Options) error {
	s.git.rules = map[string][]rule{}
	for i, dir := range realPaths(o.GitDirs...) {
		if i == 0 {
			s.git.own = dir
		}
		// A linked worktree's git folder lies in the common one, which comes after it.
		s.git.repository = append(slices.DeleteFunc(s.git.repository, func(inner string) bool { return fspath.Inside(inner, dir) }), dir)
	}
	for _, dir := range append([]string{o.WorkTree}, s.git.repository...) {
		rules, err := resolve(writable, dir)
		if err != nil {
			return err
		}
		s.work = append(s.work, rules...)
	}
	tree := endOf(rulesFor(writable, o.WorkTree))
	s.tree = tree
	for _, r := range rulesFor(protected, "/", proc.Getenv(o.Env, "HOME"), o.State) {
		if r.Kind == protected && r.Path == tree {
			return fmt.Errorf("the agent would be able to write all of %s; run the job in a folder of its own", tree)
		}
	}
	for _, r := range s.always {
		if r.Kind == hidden && fspath.Inside(tree, r.Path) {
			return fmt.Errorf("the work tree lies in %s, which is hidden from jobs; run the job elsewhere", r.Path)
		}
	}
	if info, err := os.Lstat(filepath.Join(tree, ".git")); err == nil && !info.IsDir() {
		s.always = append(s.always, rulesFor(protected, filepath.Join(tree, ".git"))...) // it names the git folder
	}
	for _, dir := range s.git.repository {
		s.findSettings(dir)
	}
	return s.planHooks(o.GitHooks)
}

// findSettings lists the settings files of a git folder, and of its worktrees and submodules.
// What a link leads to lies outside the stand-in, so it is protected where it is.
func (s *Sandbox) findSettings(dir string) {
	if _, err := os.Lstat(filepath.Join(dir, "HEAD")); err != nil {
		entries, _ := os.ReadDir(dir) // most repositories have neither worktrees nor submodules
		for _, entry := range entries {
			if entry.IsDir() {
				s.findSettings(filepath.Join(dir, entry.Name()))
			}
		}
		return
	}
	s.settings = append(s.settings, realPaths(dir+"/config")...)
	for _, name := range []string{"config", "config.worktree", "hooks", "info"} {
		for _, r := range rulesFor(protected, filepath.Join(dir, name)) {
			if !fspath.Inside(r.Path, dir) {
				s.always = append(s.always, r)
			}
		}
	}
	s.findSettings(dir + "/worktrees")
	s.findSettings(dir + "/modules")
}

// planHooks gives steps a copy of hooks that lie in the work tree, since husky writes them at each install.
func (s *Sandbox) planHooks(dir string) error {
	if dir == "" || insideAny(dir, s.git.repository) {
		return nil
	}
	if _, err := os.Lstat(dir); errors.Is(err, os.ErrNotExist) && fspath.Inside(dir, s.tree) {
		if err := os.MkdirAll(dir, 0o777); err != nil { //nolint:gosec // a mount needs a place, or the job could make the folder
			return fmt.Errorf("making the folder that core.hooksPath names: %w", err)
		}
	}
	rules := rulesFor(protected, dir)
	if info, err := os.Stat(dir); err == nil && info.IsDir() && len(rules) > 0 && fspath.Inside(endOf(rules), s.tree) {
		s.git.hooks, rules = endOf(rules), rules[:len(rules)-1]
	}
	s.always = append(s.always, rules...)
	return nil
}

// planRemotes keeps remotes out of the layers, where a push would succeed and then be lost.
// One that the job may write gets a stand-in, since the delivery's push would run its hooks.
func (s *Sandbox) planRemotes(dirs []string) {
	lasting := slices.Concat(s.work, s.extra)
	for _, dir := range dirs {
		rules := rulesFor(protected, dir)
		if len(rules) == 0 || insideAny(endOf(rules), slices.Concat(s.git.repository, s.git.remotes)) {
			continue
		}
		if slices.ContainsFunc(lasting, func(r rule) bool { return r.Kind == writable && fspath.Inside(endOf(rules), r.Path) }) {
			s.git.remotes = append(s.git.remotes, endOf(rules))
			s.always = append(s.always, rules[:len(rules)-1]...)
			s.findSettings(endOf(rules))
		} else {
			s.discard = append(s.discard, rules...)
		}
	}
}

// CoversWork reports whether the daemon's own git finds something else than the host has at a path
// of the work tree, as at one that is hidden. Git's folders and the secret files, which it ignores, don't count.
func (s *Sandbox) CoversWork() bool {
	rules, err := s.rules(Step{Work: true})
	return err != nil || slices.ContainsFunc(rules, func(r rule) bool {
		asItIs := r.Source == "" && slices.Contains([]kind{pinned, writable, shown, protected}, r.Kind)
		return !asItIs && fspath.Inside(r.Path, s.tree) && !insideAny(r.Path, s.git.repository)
	})
}
