package agent

import (
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/countersign/countersign/daemon/internal/fspath"
)

// A use is one place where a command runs a known agent, with all that the user has set for it.
type use struct {
	*Agent
	argv          []string
	dir, workTree string
	env           variables
	// hooked are those of the user's files that lack our hooks, with them.
	hooked []Copy
	// settings has the values of its variables and of its files' members, the latter by their dotted paths.
	// A name may have several, since which of them wins is the agent's affair.
	settings map[string][]string
}

func (u *use) folder() string {
	folder := u.Folder.Path(u.env["HOME"], func(name string) string { return u.env[name] })
	if filepath.IsAbs(folder) {
		return filepath.Clean(folder)
	}
	return filepath.Join(u.dir, folder)
}

// path places a name that is absolute, starts with ~/, or else is below the agent's folder.
func (u *use) path(name string) string {
	if rest, ok := strings.CutPrefix(name, "~/.config/"); ok && filepath.IsAbs(u.env["XDG_CONFIG_HOME"]) {
		return filepath.Join(u.env["XDG_CONFIG_HOME"], rest)
	}
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		return filepath.Join(u.env["HOME"], rest)
	}
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(u.folder(), name)
}

func (u *use) paths(names ...string) (paths []string) {
	for _, name := range names {
		paths = append(paths, u.path(name))
	}
	return paths
}

// values returns those of the settings that match one of the patterns, which spaces separate.
func (u *use) values(patterns string) (values []string) {
	for _, pattern := range strings.Fields(patterns) {
		for _, name := range slices.Sorted(maps.Keys(u.settings)) {
			if matches, _ := path.Match(pattern, name); matches {
				values = append(values, u.settings[name]...)
			}
		}
	}
	return values
}

// options returns the values that the command gives an option.
func (u *use) options(short, long string) (values []string) {
	for i, arg := range u.argv {
		if arg == "--" {
			break
		}
		if value, joined := strings.CutPrefix(arg, long+"="); joined {
			values = append(values, value)
		} else if (arg == short || arg == long) && i+1 < len(u.argv) {
			values = append(values, u.argv[i+1])
		}
	}
	return values
}

func (u *use) readSettings() {
	u.settings = map[string][]string{}
	for name, value := range u.env {
		u.take(name, value)
	}
	for _, file := range u.paths(u.Login.CloudFiles...) {
		u.readFile(file)
	}
}

// isUsers reports whether a file lies outside the work tree. A repository's settings are no reason to open anything.
func (u *use) isUsers(file string) bool {
	tree := fspath.Real(u.workTree)
	return filepath.IsAbs(file) && !fspath.Inside(fspath.Real(file), tree) && !fspath.Inside(fspath.Real(filepath.Dir(file)), tree)
}

func (u *use) usersText(file string) (text []byte) {
	if u.isUsers(file) {
		text, _ = ReadFile(file) // one that can't be read opens nothing
	}
	return text
}

// readFile takes the settings of one file. One that can't be parsed opens nothing, and the agent will say so itself.
func (u *use) readFile(file string) {
	switch filepath.Ext(file) {
	case ".json":
		var members map[string]any
		if u.isUsers(file) {
			_, _ = u.Settings.Read(file, &members)
		}
		u.take("", members)
		u.take("", members["env"])
	case ".toml":
		_ = u.takeTOML(u.usersText(file))
	default:
		for line := range strings.Lines(string(u.usersText(file))) {
			name, value, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "=")
			value, _, _ = strings.Cut(value, " #")
			if !strings.HasPrefix(name, "#") {
				u.take(strings.TrimSpace(name), strings.Trim(value, "\"' \t"))
			}
		}
	}
}

func (u *use) takeTOML(text []byte) error {
	var members map[string]any
	if err := toml.Unmarshal(text, &members); err != nil {
		return err
	}
	u.take("", members)
	return nil
}

func (u *use) take(name string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			u.take(strings.TrimPrefix(name+"."+key, "."), member)
		}
	case string, bool, float64:
		u.settings[name] = append(u.settings[name], fmt.Sprint(value))
	}
}

// isIn reports whether a folder that an agent names lies in tree.
func isIn(dir, tree string) bool {
	return filepath.IsAbs(dir) && fspath.Inside(filepath.Clean(dir), tree)
}
