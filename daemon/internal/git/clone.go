package git

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/shared/record"
)

const (
	// storesAt is where a sandbox shows the repository's objects, since the checkout covers their own path.
	storesAt = "/run/countersign/stores"
	// maxAlternates bounds the object folders that one repository borrows.
	maxAlternates = 16
)

// writeClones gives each source a git folder like that of a fresh clone.
func (r *Repo) writeClones(c *Checkout, sources []source, mounted bool) error {
	side := storesAt
	if !mounted {
		side = filepath.Join(c.folder, "stores")
	}
	c.View.Stores = map[string]string{}
	for i, s := range sources {
		if err := r.writeClone(c, s, filepath.Join(side, strconv.Itoa(i))); err != nil {
			return err
		}
	}
	if mounted {
		return nil
	}
	for at, dir := range c.View.Stores {
		if err := errors.Join(os.MkdirAll(filepath.Dir(at), 0o700), os.Symlink(dir, at)); err != nil {
			return err
		}
	}
	return nil
}

func (r *Repo) writeClone(c *Checkout, s source, side string) error {
	// A job can point these folders anywhere, and none may show a work tree.
	workTrees := append(r.otherViews(), r.Top)
	show := func(name, dir string) bool {
		dir = fspath.Real(dir)
		info, err := os.Stat(dir)
		if err != nil || !info.IsDir() || slices.ContainsFunc(workTrees, func(top string) bool { return fspath.Inside(top, dir) }) {
			return false
		}
		c.View.Stores[filepath.Join(side, name)] = dir
		return true
	}
	files := r.settings.cloneFiles()
	maps.Copy(files, refFiles(s.Position))
	files[alternatesFile] = nil
	for i, dir := range objectFolders(s.commonDir) {
		name := "objects" + strings.Repeat("+", i)
		if show(name, dir) {
			files[alternatesFile] = append(files[alternatesFile], quote(filepath.Join(side, name))+"\n"...)
		}
	}
	// Git LFS takes what it lacks from beside an alternate, and writes only its own storage.
	show("lfs/objects", filepath.Join(absolute(s.commonDir, cmp.Or(s.config["lfs.storage"], "lfs")), "objects"))
	keys := filepath.Join(r.gitDir, "git-crypt")
	if s.path != "." {
		keys = filepath.Join(s.commonDir, "git-crypt")
		delete(files, "shallow")
		if ids := shallowCommits(s.commonDir); ids != nil {
			files["shallow"] = ids
		}
	}

	config := r.cloneConfig(s, filepath.Join(c.Top, s.path, ".git"))
	dir := filepath.Join(cmp.Or(c.View.Layer, c.View.Files), s.path, ".git")
	if err := os.MkdirAll(dir, folderMode); err != nil {
		return err
	}
	if err := writeGitFiles(dir, config, files); err != nil || !show("git-crypt", keys) {
		return err
	}
	return os.Symlink(filepath.Join(side, "git-crypt"), filepath.Join(dir, "git-crypt"))
}

// refFiles returns HEAD and the refs, with HEAD's branch at its commit.
func refFiles(p Position) map[string][]byte {
	refs, branch := Refs{}, "refs/heads/"+cmp.Or(p.Branch, "main")
	maps.Copy(refs, p.Refs)
	files := map[string][]byte{"HEAD": []byte(p.Head + "\n")}
	if p.Branch != "" || p.Head == "" {
		files["HEAD"] = []byte(symbolicPrefix + branch + "\n")
		maps.DeleteFunc(refs, func(name, _ string) bool { return fspath.Inside(name, branch) || fspath.Inside(branch, name) })
		refs[branch] = p.Head
	}
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		if record.IsObjectID(refs[name]) {
			files["packed-refs"] = fmt.Appendf(files["packed-refs"], "%s %s\n", refs[name], name)
		} else if refs[refs.Target(name)] != "" && filepath.IsLocal(name) {
			files[name] = []byte(refs[name] + "\n")
		}
	}
	return files
}

// objectFolders returns a repository's own, and then those that it borrows from.
func objectFolders(commonDir string) []string {
	dirs := []string{fspath.Real(filepath.Join(commonDir, "objects"))}
	for i := 0; i < len(dirs); i++ {
		text, _ := readFile(filepath.Join(dirs[i], "info", "alternates"), maxSettings) // most have none
		for line := range strings.Lines(string(text)) {
			line = strings.TrimSuffix(line, "\n")
			if unquoted, err := strconv.Unquote(line); err == nil {
				line = unquoted
			}
			if len(dirs) > maxAlternates {
				return dirs
			}
			if dir := fspath.Real(absolute(dirs[i], line)); !strings.HasPrefix(line, "#") && !slices.Contains(dirs, dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}

// shallowCommits keeps only ids, since a job can make the file a link to any other.
func shallowCommits(commonDir string) (ids []byte) {
	path := filepath.Join(commonDir, "shallow")
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	text, _ := readFile(path, maxSettings) // without it, only the history is cut short with an error
	for id := range strings.FieldsSeq(string(text)) {
		if record.IsObjectID(id) {
			ids = append(ids, id+"\n"...)
		}
	}
	return ids
}

// cloneKeys are the settings, less their middles, that say where a clone came from. None names a program.
var cloneKeys = []string{"remote.url", "remote.fetch", "branch.remote", "branch.merge", "submodule.url", "submodule.active"}

func (r *Repo) cloneConfig(s source, gitDir string) map[string]string {
	config := maps.Clone(r.settings.config)
	delete(config, "lfs.storage")
	for key, value := range s.config {
		if slices.Contains(cloneKeys, shortName(key)) {
			config[key] = value
		}
	}
	clean := r.ownConfig(gitDir)
	for key, value := range config {
		if strings.HasSuffix(key, "url") || strings.HasSuffix(key, ".remote") {
			value = withoutLogin(value)
		}
		clean[withoutLogin(key)] = value
	}
	return clean
}

// An ssh user is no secret, but any other may be a token, and so may a query.
var urlSecrets = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(ssh://[^/:@]*):[^/]*(@)|(ssh://)|(://)[^/]*@|\?.*`)
})

func withoutLogin(url string) string {
	if !strings.Contains(url, "://") {
		return url
	}
	return urlSecrets().ReplaceAllString(url, "$1$2$3$4")
}
