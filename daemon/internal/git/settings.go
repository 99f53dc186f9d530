package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// contentKeys are the settings that decide what a file is stored as, beside filter.* and lfs.*.
var contentKeys = []string{
	"core.autocrlf", "core.eol", "core.filemode", "core.symlinks", "core.ignorecase",
	"core.precomposeunicode", "core.checkroundtripencoding", "core.sharedrepository",
}

// settings is the part of the user's git set-up that a private git folder gets.
type settings struct {
	config          map[string]string
	files           map[string][]byte // by path in the git folder
	sparse, partial bool
}

// cloneFiles returns those of the files that the user's fresh clone would go by. A job can write the repository's own rules.
func (s settings) cloneFiles() map[string][]byte {
	files := maps.Clone(s.files)
	delete(files, "info/attributes")
	delete(files, "info/exclude")
	return files
}

// foldsNames reports whether git may take two spellings for one name, as on macOS.
func (s settings) foldsNames() bool {
	return cmp.Or(s.config["core.ignorecase"], "false") != "false" || cmp.Or(s.config["core.precomposeunicode"], "false") != "false"
}

// attributeFiles returns the attributes that hold beside those in the tree.
func (s settings) attributeFiles() string {
	return fmt.Sprintf("%q %q", s.files["info/attributes"], s.files["user-attributes"])
}

func parseConfig(items []string) map[string]string {
	values := map[string]string{}
	for _, item := range items {
		key, value, hasValue := strings.Cut(item, "\n")
		if !hasValue {
			value = "true"
		}
		// A remote is fetched from its first URL; elsewhere the last value wins.
		if _, seen := values[key]; !seen || !isRemoteURL(key) {
			values[key] = value
		}
	}
	return values
}

func (r *Repo) readSettings(ctx context.Context, config map[string]string) (settings, error) {
	s := settings{config: map[string]string{}, files: map[string][]byte{}, sparse: config["core.sparsecheckout"] == "true"}
	for key, value := range config {
		if slices.Contains(contentKeys, key) || strings.HasPrefix(key, "filter.") || strings.HasPrefix(key, "lfs.") {
			s.config[key] = value
		}
		s.partial = s.partial || strings.HasSuffix(key, ".promisor") || key == "extensions.partialclone"
	}
	s.config["lfs.storage"] = absolute(r.commonDir, cmp.Or(config["lfs.storage"], "lfs"))

	sources := map[string]string{}
	for _, name := range []string{"info/exclude", "info/attributes", "shallow"} {
		sources[name] = filepath.Join(r.commonDir, name)
	}
	userDir := cmp.Or(r.user.getenv("XDG_CONFIG_HOME"), filepath.Join(r.user.getenv("HOME"), ".config"))
	for key, name := range map[string]string{"core.excludesfile": "ignore", "core.attributesfile": "attributes"} {
		path := filepath.Join(userDir, "git", name)
		if _, set := config[key]; set {
			var err error
			path, err = r.user.text(ctx, "config", "--type=path", key)
			if err != nil {
				return s, err
			}
		}
		if path != "" {
			sources["user-"+name] = absolute(r.Top, path)
		}
	}
	for name, path := range sources {
		data, err := readFile(path, maxSettings)
		if err == nil {
			s.files[name] = data
		} else if !isAbsent(err) && !errors.Is(err, fs.ErrPermission) { // git goes on without them too
			return s, err
		}
	}
	return s, nil
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// ownConfig returns the settings of every git folder of ours, for one that git finds at dir.
func (r *Repo) ownConfig(dir string) map[string]string {
	return map[string]string{
		"core.repositoryformatversion": "1",
		"extensions.objectformat":      r.format,
		"core.excludesfile":            filepath.Join(dir, "user-ignore"),
		"core.attributesfile":          filepath.Join(dir, "user-attributes"),
		"core.hookspath":               filepath.Join(dir, "hooks"), // Git LFS would make /dev/null a folder of the work tree
		"core.fsmonitor":               "",
		"core.untrackedcache":          "false",
		"core.splitindex":              "false",
		"core.safecrlf":                "false",
		"core.commitgraph":             "false",
	}
}

// writeGitDir makes a git folder from the remembered settings and extra files.
func (r *Repo) writeGitDir(dir string, extra map[string][]byte) error {
	config, files := maps.Clone(r.settings.config), maps.Clone(r.settings.files)
	maps.Copy(config, r.ownConfig(dir))
	maps.Copy(files, extra)
	if err := writeGitFiles(dir, config, files); err != nil {
		return err
	}
	// The git-crypt filter looks for its keys in the git folder.
	if keys := filepath.Join(r.gitDir, "git-crypt"); exists(keys) {
		return os.Symlink(keys, filepath.Join(dir, "git-crypt"))
	}
	return nil
}

// linkedRepo makes an empty repository at top that reads the objects of others.
func (r *Repo) linkedRepo(top string, files map[string][]byte, commonDirs ...string) (program, error) {
	for _, dir := range commonDirs {
		files[alternatesFile] = append(files[alternatesFile], quote(filepath.Join(dir, "objects"))+"\n"...)
	}
	gitDir := filepath.Join(top, ".git")
	return r.user.isolated(gitDir, top), r.writeGitDir(gitDir, files)
}

const alternatesFile = "objects/info/alternates"

func writeGitFiles(dir string, config map[string]string, extra map[string][]byte) error {
	files := map[string][]byte{"HEAD": []byte("ref: refs/heads/main\n"), "config": formatConfig(config)}
	maps.Copy(files, extra)
	if err := os.MkdirAll(filepath.Join(dir, "refs"), 0o700); err != nil {
		return err
	}
	return writeFiles(dir, files)
}

func writeFiles(dir string, files map[string][]byte) error {
	for name, data := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, data, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

var escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// quote writes a string as git's config and alternates files read it.
func quote(s string) string { return `"` + escaper.Replace(s) + `"` }

func formatConfig(config map[string]string) []byte {
	var text []byte
	for key, value := range config {
		section, name, _ := strings.Cut(key, ".")
		if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
			section, name = section+" "+quote(name[:dot]), name[dot+1:]
		}
		text = fmt.Appendf(text, "[%s]\n\t%s = %s\n", section, name, quote(value))
	}
	return text
}
