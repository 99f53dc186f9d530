package git

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/fspath"
)

// safeKeys are the settings, less their middles, that init and clone write. None names a program.
var safeKeys = strings.Fields(`
	core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.worktree core.ignorecase
	core.symlinks core.precomposeunicode extensions.objectformat extensions.refstorage lfs.repositoryformatversion
	lfs.access core.sparsecheckout remote.promisor remote.partialclonefilter
	remote.url remote.fetch remote.tagopt branch.remote branch.merge submodule.url submodule.active user.name user.email`)

// CheckPlanted returns an error if the user's own git, started in the work tree,
// could obey a setting that the job wrote. Even `git add` reads those of a nested repository.
func (r *Repo) CheckPlanted(ctx context.Context) error {
	for _, dir := range slices.Compact([]string{r.Top, filepath.Join(r.Top, r.Prefix)}) {
		g := r.user
		g.dir = dir
		if found, err := g.gitDir(ctx); err != nil {
			return err
		} else if found != r.gitDir {
			return fmt.Errorf("git in %q now finds another repository, %q", dir, found)
		}
	}
	return r.checkRepository(ctx, r.user, false, map[string]bool{})
}

// checkRepository reads a repository's settings before it asks for its files, which would obey them.
func (r *Repo) checkRepository(ctx context.Context, g program, nested bool, seen map[string]bool) error {
	top, err := g.text(ctx, "rev-parse", "--show-toplevel")
	if err != nil {
		return err
	}
	g.dir = top
	items, err := g.list(ctx, "config", "--list", "-z", "--show-scope", "--show-origin", "--name-only")
	if err != nil {
		return err
	}
	for item := range slices.Chunk(items, 3) {
		origin, isFile := strings.CutPrefix(item[1], "file:")
		file, key := absolute(top, origin), shortName(item[2])
		own := nested && (item[0] == "local" || item[0] == "worktree")
		if isFile && (!own || !slices.Contains(safeKeys, key)) && r.jobWrote(file, own) {
			return fmt.Errorf("the job wrote %q, which sets %s", file, key)
		}
	}
	paths, err := g.list(ctx, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	if err != nil {
		return err
	}
	for _, path := range paths {
		for dir := filepath.Join(top, path); len(dir) > len(top) && !seen[dir]; dir = filepath.Dir(dir) {
			seen[dir] = true
			if exists(filepath.Join(dir, ".git")) {
				inner := r.user.with("GIT_DIR=" + filepath.Join(dir, ".git"))
				inner.dir = dir
				if err := r.checkRepository(ctx, inner, true, seen); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// jobWrote reports whether a file of settings is new since the job began. Outside the
// repository that is the user's doing, unless the job could choose the file.
func (r *Repo) jobWrote(file string, chosen bool) bool {
	route, err := fspath.Follow(file, fspath.OnDisk)
	if err != nil {
		return true
	}
	if route.End == fspath.Real(r.SettingsFile()) {
		return false // no step can write it
	}
	return slices.ContainsFunc([]string{file, route.End}, func(path string) bool {
		return (chosen || fspath.Inside(path, r.Top) || fspath.Inside(path, r.commonDir)) && stampOf(path).since(r.opened)
	})
}

// UsesLFS reports whether Git LFS holds files of the repository, which only its hook uploads.
func (r *Repo) UsesLFS() bool {
	return r.settings.config["filter.lfs.clean"]+r.settings.config["filter.lfs.process"] != "" &&
		exists(filepath.Join(r.settings.config["lfs.storage"], "objects"))
}
