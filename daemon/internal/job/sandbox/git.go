package sandbox

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/fspath"
)

// draftsAt is where a step finds its copies of git's settings.
const draftsAt = "/run/countersign/git"

// protectGit covers all in a git folder that makes git run a program or read
// another folder's settings, for its linked worktrees and submodules too.
func (s *Sandbox) protectGit(dir string) {
	if _, err := os.Lstat(filepath.Join(dir, "HEAD")); err == nil {
		for _, name := range []string{"config", "config.worktree", "hooks", "commondir"} {
			path := filepath.Join(dir, name)
			s.keepAbsent(path)
			s.protectSettings(path)
		}
		for _, inner := range []string{"worktrees", "modules"} {
			s.protectGit(filepath.Join(dir, inner))
		}
		return
	}
	entries, _ := os.ReadDir(dir) // most repositories have neither folder
	for _, entry := range entries {
		if entry.IsDir() {
			s.protectGit(filepath.Join(dir, entry.Name()))
		}
	}
}

func (s *Sandbox) keepAbsent(path string) {
	if _, err := os.Lstat(path); errors.Is(err, os.ErrNotExist) && !slices.Contains(s.absent, path) {
		s.absent = append(s.absent, path)
	}
}

func (s *Sandbox) protectSettings(path string) {
	rules := rulesFor(protected, path)
	if len(rules) > 0 && filepath.Base(path) == "config" {
		if !slices.Contains(s.settings, endOf(rules)) {
			s.settings = append(s.settings, endOf(rules))
		}
		rules = rules[:len(rules)-1]
	}
	s.always = append(s.always, rules...)
}

// settingsRules lets a step that writes the repository store git's settings, in
// drafts that lie in its layer. Git renames a new file into place, which a mount
// forbids; but it follows a link first, so a link to the draft is what is mounted.
func (s *Sandbox) settingsRules(step Step) (rules []rule, err error) {
	scrub := s.scrubbed(step)
	if step.Layer == "" || !step.Work {
		return append(rulesFor(protected, s.settings...), rulesFor(scrubbed, scrub...)...), nil
	}
	for _, path := range scrub {
		if !slices.Contains(s.settings, path) {
			rules = append(rules, rule{Kind: scrubbed, Path: path})
		}
	}
	for i, path := range s.settings {
		dir, inside := s.draftDir(step.Layer, i), filepath.Join(draftsAt, strconv.Itoa(i))
		if _, err := os.Lstat(dir); err != nil {
			if err := startDraft(path, dir, inside, slices.Contains(scrub, path)); err != nil {
				_ = os.RemoveAll(filepath.Dir(dir)) // or the next start would take half a draft for a whole one
				return nil, fmt.Errorf("copying git's settings: %w", err)
			}
		}
		dir = fspath.Real(dir)
		rules = append(rules, rule{writable, inside, dir}, rule{shown, path, dir + ".link"})
	}
	return rules, nil
}

// startDraft fills dir, which the step will find at inside. What lies beside dir is out of its reach.
func startDraft(path, dir, inside string, scrub bool) error {
	text, err := readSettings(path)
	if err != nil {
		return err
	}
	if scrub {
		text = withoutLogins(text)
	}
	return errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(dir+"/config", text, 0o600),
		os.WriteFile(dir+".before", text, 0o600), os.Symlink(inside+"/config", dir+".link"))
}

func (s *Sandbox) draftDir(layer string, i int) string {
	return filepath.Join(s.layers, layer, "git", strconv.Itoa(i))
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
	i := slices.Index(s.settings, cmp.Or(realPaths(path)...))
	layers, _ := os.ReadDir(s.layers)
	for _, layer := range layers {
		dir := s.draftDir(layer.Name(), i)
		before, _ := readSettings(dir + ".before")
		if after, err := readSettings(dir + "/config"); err == nil && !bytes.Equal(before, after) {
			drafts = append(drafts, Draft{before, after})
		}
	}
	return drafts
}

// removeNewSettings removes the git settings that a step has created, which git would obey in
// the next step, or outside the sandbox.
func (s *Sandbox) removeNewSettings() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, path := range s.absent {
		if _, statErr := os.Lstat(path); !errors.Is(statErr, fs.ErrNotExist) {
			s.removed = append(s.removed, path)
			err = errors.Join(err, durable.RemoveAll(path))
		}
	}
	return err
}
