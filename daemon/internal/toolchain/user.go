package toolchain

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/fspath"
)

// maxSettings is the size of the largest file of settings that is read.
const maxSettings = 1 << 20

// A user is the variables and settings of whoever runs a job, less all that lies in the work tree.
type user struct {
	home, workTree string
	// path are the folders on PATH.
	path []string
	// values are those of variables and kept settings, by name. PREFIXES are the installations that may have settings of their own.
	values map[string][]string
	edited map[string]func([]byte) []byte
	// shared are the folders that hold all sorts of things, without links.
	shared []string
	links  map[string]link
}

type link struct {
	target string
	err    error
}

const sharedPlaces = `~ ~/.local ~/.local/share ~/.local/state ~/.config ~/.cache ~/Desktop ~/Documents ~/Downloads /root /tmp /var/tmp
	{XDG_CONFIG_HOME} {XDG_CACHE_HOME} {XDG_DATA_HOME} {XDG_STATE_HOME} {XDG_RUNTIME_DIR} {TMPDIR} {RUNNER_TEMP}`

func readUser(env []string, workTree string) *user {
	u := &user{values: map[string][]string{}, edited: map[string]func([]byte) []byte{}, links: map[string]link{}}
	for _, v := range env {
		name, value, _ := strings.Cut(v, "=")
		if setting, ok := settingOf(name); ok {
			name = setting
		}
		delete(u.values, name) // the last one counts
		if value != "" {
			u.values[name] = []string{value}
		}
		if matches(javaOptions, name) {
			u.readProperties(value)
		}
	}
	u.home, u.workTree = strings.Join(u.values["HOME"], ""), fspath.Real(workTree)
	for _, dir := range u.places(sharedPlaces) {
		u.shared = append(u.shared, fspath.Real(dir))
	}
	for _, dir := range u.places("{PATH}") {
		if _, ok := u.follow(dir); ok {
			u.path = append(u.path, dir)
		}
	}
	u.values["PREFIXES"] = nil
	for _, name := range strings.Fields("node npm python3 conda mvn") {
		program := u.lookPath(name)
		if route, ok := u.follow(program); ok {
			u.values["PREFIXES"] = append(u.values["PREFIXES"], filepath.Join(route.End, "../.."), filepath.Join(program, "../.."))
		}
	}
	for _, e := range ecosystems {
		for _, s := range e.settings {
			for _, path := range u.places(s.files) {
				u.readSettings(s, path, 0)
			}
		}
	}
	return u
}

func (u *user) readProperties(options string) {
	for word := range strings.FieldsSeq(options) {
		if key, value, ok := property(word); ok {
			u.values["java."+key] = append(u.values["java."+key], value)
		}
	}
}

// readSettings learns the values in one file, and in those that it includes.
func (u *user) readSettings(s settings, path string, depth int) {
	const maxIncludes = 10 // as in git
	route, ok := u.follow(path)
	if !ok || u.edited[path] != nil || depth > maxIncludes {
		return
	}
	info, err := os.Stat(route.End)
	if err != nil || !info.Mode().IsRegular() {
		return
	}
	u.edited[path] = func(text []byte) []byte { return s.edit(text, func(string, string) {}) }
	if info.Size() > maxSettings {
		return
	}
	text, _ := os.ReadFile(route.End) // one that can't be read sets nothing
	s.edit(text, func(key, value string) {
		switch {
		case matches(s.includes, key):
			included := u.withHome(value)
			if !filepath.IsAbs(included) {
				included = filepath.Join(filepath.Dir(path), included)
			}
			u.readSettings(s, included, depth+1)
		case s.name != "":
			u.values[s.name+"."+key] = append(u.values[s.name+"."+key], value)
		case u.values[key] == nil && value != "": // Go's file holds variables, and the real ones come first
			u.values[key] = []string{value}
		}
	})
}

// edit returns what a step gets of a file, and tells found each setting in that.
func (s settings) edit(text []byte, found func(key, value string)) []byte {
	return s.format(bytes.TrimPrefix(text, []byte("\ufeff")), func(key, value string) bool {
		if s.name != "" {
			key = plain(key)
		}
		last := key[strings.LastIndex(key, ".")+1:]
		if !matches(s.keep, key) || matches(secretNames, last) {
			return false
		}
		found(key, value)
		return true
	})
}

// valuesOf returns the values of the variables and settings whose names fit.
func (u *user) valuesOf(patterns string) (found []string) {
	for name, values := range u.values {
		if matches(patterns, name) {
			found = append(found, values...)
		}
	}
	return found
}

// places returns the absolute paths that a list of places stands for.
func (u *user) places(list string) (paths []string) {
	for place := range strings.FieldsSeq(list) {
		starts, rest := []string{"/"}, place
		if name, after, ok := strings.Cut(place, "}"); ok {
			starts, rest = u.pathsIn(name[1:]), after
		} else if place[0] == '~' {
			starts, rest = []string{u.home}, place[1:]
		}
		for _, start := range starts {
			if filepath.IsAbs(start) {
				paths = append(paths, glob(start, rest)...)
			}
		}
	}
	return paths
}

// glob takes no sign in dir for a pattern.
func glob(dir, pattern string) []string {
	if !strings.Contains(pattern, "*") {
		return []string{filepath.Join(dir, pattern)}
	}
	paths, _ := fs.Glob(os.DirFS(dir), strings.TrimPrefix(pattern, "/")) // the patterns are sound
	for i, path := range paths {
		paths[i] = filepath.Join(dir, path)
	}
	return paths
}

func (u *user) pathsIn(name string) (paths []string) {
	if u.values[name] == nil {
		return u.places(usual[name])
	}
	for _, value := range u.values[name] {
		value = strings.TrimPrefix(value, "file://")
		for _, path := range filepath.SplitList(value) {
			path = u.withHome(path)
			if !strings.Contains(value, "://") && !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

func (u *user) withHome(path string) string {
	for _, home := range []string{"~/", "${HOME}/", "${user.home}/"} {
		if rest, ok := strings.CutPrefix(path, home); ok {
			return filepath.Join(u.home, rest)
		}
	}
	return path
}

// follow returns the way that a path takes, and false if any of it is in the work tree, where a job may have laid it.
func (u *user) follow(path string) (fspath.Route, bool) {
	if !filepath.IsAbs(path) {
		return fspath.Route{}, false
	}
	route, _ := fspath.Follow(path, u.readlink) // what is missing is taken as written
	planted := fspath.Inside(route.End, u.workTree) ||
		slices.ContainsFunc(route.Links, func(l fspath.Link) bool { return fspath.Inside(l.Path, u.workTree) })
	return route, !planted
}

// readlink remembers its answers, since most paths start alike.
func (u *user) readlink(path string) (string, error) {
	l, known := u.links[path]
	if !known {
		l.target, l.err = fspath.OnDisk(path)
		u.links[path] = l
	}
	return l.target, l.err
}

func (u *user) exists(path string) bool {
	_, err := fspath.Follow(path, u.readlink)
	return err == nil
}

// wide reports whether a folder without links holds much besides tools: a home, a shared folder, or the work tree's neighbours.
func (u *user) wide(dir string) bool {
	return dir == "/home" || filepath.Dir(dir) == "/home" || fspath.Inside(u.workTree, dir) ||
		slices.ContainsFunc(u.shared, func(shared string) bool { return fspath.Inside(shared, dir) })
}

func (u *user) lookPath(name string) string {
	for _, dir := range u.path {
		if path := filepath.Join(dir, name); u.exists(path) {
			return path
		}
	}
	return ""
}

func (u *user) installed(programs string) bool {
	return slices.ContainsFunc(strings.Fields(programs), func(name string) bool { return u.lookPath(name) != "" })
}
