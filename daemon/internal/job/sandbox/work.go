package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/job/proc"
)

// planWork makes the rules for the work tree and its git folders.
func (s *Sandbox) planWork(o Options) error {
	for _, dir := range append([]string{o.WorkTree}, o.GitDirs...) {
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
	for _, dir := range o.GitDirs {
		s.protectGit(endOf(rulesFor(writable, dir)))
	}
	return nil
}

// planRemotes keeps remotes out of the layers, where a push would succeed and then be lost.
// One that the job may write keeps its hooks and settings, which the delivery's push would run.
func (s *Sandbox) planRemotes(dirs []string) {
	lasting := slices.Concat(s.work, s.extra)
	for _, dir := range dirs {
		rules := rulesFor(protected, dir)
		if len(rules) == 0 {
			continue
		}
		if slices.ContainsFunc(lasting, func(r rule) bool { return r.Kind == writable && fspath.Inside(endOf(rules), r.Path) }) {
			s.protectGit(endOf(rules))
			s.keepAbsent(filepath.Join(endOf(rules), ".git")) // a push would go there first
		} else {
			s.discard = append(s.discard, rules...)
		}
	}
}
