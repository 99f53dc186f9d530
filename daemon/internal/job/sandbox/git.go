package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/git"
)

// gitFolders are the git folders that a job may change. No step writes one of them: it gets a [git.StandIn].
type gitFolders struct {
	// repository are the job's own, and own is the one of its work tree. remotes are where it may push.
	repository, remotes []string
	own                 string
	// hooks is the folder of the work tree that core.hooksPath names, if git tracks nothing there.
	hooks string

	mu sync.Mutex
	// open are the stand-ins that have not been kept yet, and rules their mounts by layer.
	open  []*git.StandIn
	rules map[string][]rule
	// drafts has the settings as each layer first found them.
	drafts []draft
}

type draft struct {
	layer, path string
	before      []byte
	// copy is the latest that a step was given.
	copy string
}

// gitRules covers the git folders. A step that may write them gets stand-ins, and the daemon's own git only adds objects.
func (s *Sandbox) gitRules(step Step) ([]rule, error) {
	g, scrub := &s.git, s.scrubbed(step)
	if step.Layer != "" && step.Work {
		return s.standInRules(step, scrub)
	}
	rules := slices.Concat(rulesFor(scrubbed, scrub...), rulesFor(shown, g.remotes...), rulesFor(protected, g.hooks))
	if step.Work {
		for _, dir := range g.repository {
			rules = slices.Concat(rules, rulesFor(shown, dir), rulesFor(protected, dir+"/objects/info"))
			for _, store := range []string{dir + "/objects", dir + "/lfs"} {
				if info, err := os.Lstat(store); err == nil && info.IsDir() {
					rules = append(rules, rule{Kind: writable, Path: store})
				}
			}
		}
	}
	return rules, nil
}

func (s *Sandbox) standInRules(step Step, scrub []string) ([]rule, error) {
	g := &s.git
	g.mu.Lock()
	defer g.mu.Unlock()
	if rules, ok := g.rules[step.Layer]; ok {
		return slices.Clone(rules), nil
	}
	parent := filepath.Join(s.layers, step.Layer, "git")
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, err
	}
	parent, err := os.MkdirTemp(fspath.Real(parent), "")
	if err != nil {
		return nil, err
	}
	folders, rules := slices.Concat(g.repository, g.remotes), []rule(nil)
	if !step.Extra {
		folders, rules = g.repository, rulesFor(shown, g.remotes...)
	}
	unscrubbed := slices.Clone(scrub)
	for i, folder := range folders {
		o := git.StandInOptions{Folder: folder, Dir: fmt.Sprint(parent, "/", i), WorkTree: s.tree, GitDir: g.own}
		o.Settings = func(path string, text []byte) []byte {
			if slices.Contains(scrub, fspath.Real(path)) {
				text = withoutLogins(text)
				unscrubbed = slices.DeleteFunc(unscrubbed, func(other string) bool { return other == path })
			}
			if path == folder+"/config" {
				return g.continueDraft(draft{step.Layer, path, text, o.Dir + "/config"})
			}
			return text
		}
		standIn, err := git.NewStandIn(o)
		if err != nil {
			return nil, fmt.Errorf("copying git's folder: %w", err)
		}
		g.open = append(g.open, standIn)
		for _, m := range standIn.Mounts {
			r := rule{Kind: shown, Path: m.Path, Source: m.Source}
			if m.Writable {
				r.Kind = writable
			}
			rules = append(rules, r)
		}
	}
	if g.hooks != "" {
		if err := copyHooks(g.hooks, parent+"/hooks"); err != nil {
			return nil, fmt.Errorf("copying git's hooks: %w", err)
		}
		rules = append(rules, rule{Kind: writable, Path: g.hooks, Source: parent + "/hooks"})
	}
	rules = append(rules, rulesFor(scrubbed, unscrubbed...)...)
	g.rules[step.Layer] = rules
	return slices.Clone(rules), nil
}

// continueDraft returns the settings that a step begins with: in a later round, those that the last one left.
func (g *gitFolders) continueDraft(next draft) []byte {
	for i, d := range g.drafts {
		if d.layer == next.layer && d.path == next.path {
			g.drafts[i].copy = next.copy
			if text, err := readSettings(d.copy); err == nil {
				return text
			}
			return next.before
		}
	}
	g.drafts = append(g.drafts, next)
	return next.before
}

func copyHooks(from, to string) error {
	if err := os.Mkdir(to, 0o700); err != nil {
		return err
	}
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return durable.UnlessAbsent(err)
		}
		if entry.IsDir() {
			return os.MkdirAll(to+path[len(from):], 0o700)
		}
		_, err = git.CopyEntry(path, to+path[len(from):])
		return err
	})
}

// KeepGit takes the commits, branches and index of the step that has just ended into the user's git folders.
func (s *Sandbox) KeepGit(ctx context.Context) error {
	g := &s.git
	g.mu.Lock()
	defer g.mu.Unlock()
	err := g.eachOpen(ctx, (*git.StandIn).Keep)
	g.open = nil
	clear(g.rules)
	return err
}

// RescueGit keeps, under refs of their own, the commits of the steps that a dead process left in its [Options.Scratch].
func RescueGit(ctx context.Context, scratch string, notef func(format string, args ...any)) {
	origins, _ := fs.Glob(os.DirFS(scratch), "layers/*/git/*/*"+git.OriginSuffix) // the pattern is ours
	for _, origin := range origins {
		if folder, refs, err := git.Rescue(ctx, filepath.Join(scratch, origin)); err != nil {
			notef("can't keep the commits of an abandoned job, which `git fsck --lost-found` finds in %q: %v", folder, err)
		} else if len(refs) > 0 {
			notef("an abandoned job's commits are on no branch, so %q keeps them as %q; `git branch NAME REF` takes one up", folder, refs)
		}
	}
}

// SyncGit does the same for a step that goes on, and gives it those that the user has made meanwhile.
// An error names what was left out; all else has been done.
func (s *Sandbox) SyncGit(ctx context.Context) error {
	s.git.mu.Lock()
	defer s.git.mu.Unlock()
	return s.git.eachOpen(ctx, (*git.StandIn).Sync)
}

func (g *gitFolders) eachOpen(ctx context.Context, do func(*git.StandIn, context.Context) error) (err error) {
	for _, standIn := range g.open {
		if failed := do(standIn, ctx); failed != nil {
			err = errors.Join(err, fmt.Errorf("in %s, %w", standIn.Folder, failed))
		}
	}
	return err
}

// readSettings reads a file that a job may have replaced with anything.
func readSettings(path string) ([]byte, error) {
	const limit = 16 << 20
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() > limit {
		return nil, cmp.Or(err, fmt.Errorf("%s is not a regular file of at most %d MiB", path, limit>>20))
	}
	return os.ReadFile(path)
}

// A Draft is git's settings as a step found and left them. After is the job's text, and can't be trusted.
type Draft struct{ Before, After []byte }

// Drafts returns the changes that the steps so far have made to one of git's settings files.
func (s *Sandbox) Drafts(path string) (drafts []Draft) {
	path = filepath.Join(fspath.Real(filepath.Dir(path)), filepath.Base(path))
	for _, d := range s.git.drafts {
		if after, err := readSettings(d.copy); d.path == path && err == nil && !bytes.Equal(d.before, after) {
			drafts = append(drafts, Draft{d.before, after})
		}
	}
	return drafts
}
