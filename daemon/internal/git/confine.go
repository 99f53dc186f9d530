package git

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/fspath"
)

// A Confiner returns a launcher under which git can write the repository and the given folders.
type Confiner func(writable ...string) Launcher

// Confine makes every later git command start through c. Call it before the
// agent starts: from then on git may run filters that the agent has edited.
// covered says that git won't find some path of the work tree as the host has it.
func (r *Repo) Confine(c Confiner, covered bool) {
	if r.settings.config["filter.lfs.clean"]+r.settings.config["filter.lfs.process"] != "" {
		_ = os.Mkdir(filepath.Join(r.commonDir, "lfs"), 0o777) //nolint:gosec // a confined filter can fill it, but not make it
	}
	r.confine, r.user.launch, r.covered = c, c(r.scratch), covered
}

// GitDirs returns the repository's git folder and its common folder, which may be one.
func (r *Repo) GitDirs() []string { return []string{r.gitDir, r.commonDir} }

// UntrackedHooks returns the folder that core.hooksPath names, unless it holds
// tracked files, a change to which shows in the job's tree.
func (r *Repo) UntrackedHooks() (dir string, ok bool) {
	if r.hooks == "" {
		return "", false
	}
	dir = r.configuredPath(r.hooks)
	rel, inside := fspath.Rel(dir, r.Top)
	return dir, !inside || !slices.ContainsFunc(r.before, func(e entry) bool { return e.path != rel && fspath.Inside(e.path, rel) })
}

// configuredPath reads a path of the settings, which may start at the home folder or at the top.
func (r *Repo) configuredPath(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(r.user.getenv("HOME"), rest)
	}
	return absolute(r.Top, path)
}

// HasHooks reports whether git seems to have hooks to run.
func (r *Repo) HasHooks() bool {
	entries, _ := os.ReadDir(filepath.Join(r.commonDir, "hooks"))
	return r.hooks != "" || slices.ContainsFunc(entries, func(e os.DirEntry) bool { return filepath.Ext(e.Name()) != ".sample" })
}

// InTree reports whether a file was part of the work, tracked or not, before the job.
func (r *Repo) InTree(path string) bool {
	rel, inside := fspath.Rel(path, r.Top)
	return inside && slices.ContainsFunc(r.before, func(e entry) bool { return fspath.Inside(rel, e.path) })
}

// LocalRemotes returns the git folders of the remotes that are paths on this host.
func (r *Repo) LocalRemotes() []string { return r.localRemotes }

func (r *Repo) findLocalRemotes(config []string) (dirs []string) {
	for _, item := range config {
		key, url, _ := strings.Cut(item, "\n")
		if !isRemoteURL(strings.Replace(key, ".pushurl", ".url", 1)) {
			continue
		}
		path := r.configuredPath(strings.TrimPrefix(url, "file://"))
		for _, suffix := range []string{"/.git", "", ".git/.git", ".git"} { // as git tries them
			if exists(filepath.Join(path+suffix, "HEAD")) {
				dirs = append(dirs, path+suffix)
				break
			}
		}
	}
	return dirs
}
