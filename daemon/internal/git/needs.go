package git

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// Borrowed returns the object folders of other repositories that this one reads, and its store of large files.
func (r *Repo) Borrowed() []string {
	dirs := slices.DeleteFunc(objectFolders(r.commonDir)[1:], func(dir string) bool {
		return filepath.Base(dir) != "objects" || !exists(filepath.Join(dir, "pack")) // a job may have written the list
	})
	if storage := r.config["lfs.storage"]; storage != "" {
		dirs = append(dirs, filepath.Join(absolute(r.commonDir, storage), "objects"))
	}
	return dirs
}

// UserFiles returns the paths that git may read or run by the user's settings: those settings, the lists of
// ignored files and attributes, and what the filters name. They needn't exist.
func (r *Repo) UserFiles() []string {
	home := r.user.getenv("HOME")
	folder := filepath.Join(cmp.Or(r.user.getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git")
	paths := []string{
		filepath.Join(home, ".gitconfig"), r.user.getenv("GIT_CONFIG_GLOBAL"), r.user.getenv("GIT_CONFIG_SYSTEM"),
		filepath.Join(folder, "config"), filepath.Join(folder, "ignore"), filepath.Join(folder, "attributes"),
	}
	for _, item := range r.configItems {
		key, value, _ := strings.Cut(item, "\n")
		switch {
		case key == "core.excludesfile" || key == "core.attributesfile":
			paths = append(paths, r.configuredPath(value))
		case strings.HasPrefix(key, "include") && strings.HasSuffix(key, ".path"):
			// A relative path starts at the file that names it.
			paths = append(paths, r.configuredPath(value), absolute(home, value), absolute(folder, value), absolute(r.commonDir, value))
		case strings.HasPrefix(key, "filter."):
			for word := range strings.FieldsSeq(strings.NewReplacer(`"`, "", "'", "", "$HOME/", "~/").Replace(value)) {
				if filepath.IsAbs(word) || strings.HasPrefix(word, "~/") {
					paths = append(paths, r.configuredPath(word))
				}
			}
		}
	}
	return paths
}
