package agent

import (
	"bytes"
	"cmp"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/saved"
)

// maxManifest is the largest package.json that is read.
const maxManifest = 1 << 20

// A Program is what a job runs as its agent. Version is "" if nothing gives it.
type Program struct{ Name, Version string }

// Identify names the program that a command runs in dir, with searchPath as its PATH. It reads files and runs nothing.
func Identify(argv []string, dir, searchPath string) Program {
	return command{argv: argv, dir: dir, searchPath: searchPath}.identify()
}

func (c command) identify() Program {
	for c.unwrap() {
	}
	name := filepath.Base(c.argv[0])
	if pkg := c.fetchedPackage(); pkg != "" {
		return Program{Name: cmp.Or(nameOfPackage(pkg), pkg)}
	}
	if inner := c.shellCommand(); inner != nil {
		// A script's one command is worth naming only if it is known to be an agent.
		c.argv = inner
		if p := c.identify(); Named(p.Name) != nil {
			return p
		}
		return Program{Name: name}
	}
	if name == "node" && len(c.argv) > 1 {
		if pkg, version := npmPackage(c.realPath(c.argv[1])); pkg != "" {
			return Program{cmp.Or(nameOfPackage(pkg), pkg), version}
		}
	}
	file := c.find()
	if pkg, version := npmPackage(file); pkg != "" {
		return Program{cmp.Or(nameOfPackage(pkg), name), version}
	}
	for _, a := range All {
		if name == a.Name || a.Alias != "" && (name == a.Alias || filepath.Base(file) == a.Alias) {
			return Program{a.Name, a.versionInPath(file)}
		}
	}
	return Program{Name: name}
}

// Program returns p, or what the output says of the agent. That wins, unless p is another known agent.
func (m *Meter) Program(p Program) Program {
	if m.stated.Version == "" || p.Name != m.stated.Name && Named(p.Name) != nil {
		return p
	}
	return m.stated
}

// state takes the version that an agent's output gives.
func (m *Meter) state(version string) {
	if isVersion(version) {
		m.stated = Program{m.reader.Name, version}
	}
}

func isVersion(s string) bool {
	const digits, rest = "0123456789", ".+-_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	return strings.IndexAny(s, digits) == 0 && len(s) <= record.MaxWord && strings.Trim(s, digits+rest) == ""
}

func nameOfPackage(pkg string) string {
	for _, a := range All {
		if a.Package == pkg {
			return a.Name
		}
	}
	return ""
}

// find returns the real path of the command's program, or "".
func (c *command) find() string {
	if strings.Contains(c.argv[0], "/") {
		return c.realPath(c.argv[0])
	}
	for _, dir := range filepath.SplitList(c.searchPath) {
		file := c.realPath(filepath.Join(dir, c.argv[0]))
		if _, err := exec.LookPath(file); err == nil {
			return file
		}
	}
	return ""
}

func (c *command) realPath(path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(c.dir, path)
	}
	route, err := fspath.Follow(path, fspath.OnDisk)
	planted := func(path string) bool { return c.untrusted != "" && fspath.Inside(path, c.untrusted) }
	if err != nil || planted(route.End) || slices.ContainsFunc(route.Links, func(l fspath.Link) bool { return planted(l.Path) }) {
		return "" // only the command's words name it then
	}
	return route.End
}

// npmPackage returns the installed package that has file as one of its commands.
func npmPackage(file string) (name, version string) {
	for dir := filepath.Dir(file); strings.Contains(dir, "/node_modules/"); dir = filepath.Dir(dir) {
		var manifest struct {
			Name    string `json:"name"`
			Version string `json:"version"`
			Bin     any    `json:"bin"`
		}
		text, err := durable.ReadFile(filepath.Join(dir, "package.json"), maxManifest)
		if err != nil || json.UnmarshalRead(saved.Text(bytes.NewReader(text)), &manifest) != nil || !isVersion(manifest.Version) {
			continue
		}
		commands, several := manifest.Bin.(map[string]any)
		if !several {
			commands = map[string]any{"": manifest.Bin}
		}
		for _, command := range commands {
			if path, ok := command.(string); ok && filepath.Join(dir, path) == file {
				return manifest.Name, manifest.Version
			}
		}
	}
	return "", ""
}

// versionInPath reads the layouts of an agent's own installer, NAME/versions/VERSION, and of Homebrew, Caskroom/NAME/VERSION.
func (a *Agent) versionInPath(file string) string {
	parts := strings.Split(file, "/")
	names := []string{a.Name, cmp.Or(a.Alias, a.Name), filepath.Base(a.Package)}
	for i := 2; i < len(parts); i++ {
		installer := parts[i-1] == "versions" && slices.Contains(names, parts[i-2])
		homebrew := parts[i-2] == "Caskroom" && slices.Contains(names, parts[i-1])
		if (installer || homebrew) && isVersion(parts[i]) {
			return parts[i]
		}
	}
	return ""
}
