package agent

import (
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Needs are what an agent's program must have inside the sandbox. Paths are absolute, and needn't exist.
type Needs struct {
	// Agents names the known agents that the command runs. With none, the rest is empty too.
	Agents []string
	// Folders are where it keeps its files. They must be there and writable, but only what is listed below is the user's.
	Folders []string
	// Settings are files and folders that can be read. Writes to them don't last.
	Settings []string
	// Copies stand in for files that also tell of other projects or services, or that take our hooks.
	// They are plain files of the home that is thrown away.
	Copies []Copy
	// Logins are files whose writes must last, since a refreshed token spends the old one.
	Logins []string
	// History are the user's folders of its sessions in this work tree, to be made if missing. Writes to them last.
	History []string
	// Apart are folders in which it mixes the sessions of all projects, or leaves itself instructions. The user's stay out of sight:
	// in the place of each goes a folder that is kept for this repository. Writes to that last.
	Apart []string
	// Shares and Lists pick out what is this work tree's.
	Shares []Share
	Lists  []List
	// Variables are patterns, for [path.Match], of the variables that it gets.
	Variables []string
	// Hosts are its model's service and that of its login, each as HOST, HOST:PORT or *.DOMAIN.
	// Only the user chooses them, so one may be a local or private address.
	Hosts []string
	// Usual are hosts that it asks for and does well without.
	Usual []string
	// InCloud is set if the user sends it to a cloud, whose credentials are then its login.
	InCloud bool
}

// A Share names the files of one of [Needs.Apart] that a step gets copies of.
type Share struct {
	Folder  string
	Belongs func(name string, text io.Reader) bool
	// Grows is set for transcripts, which are only added to. What a step adds goes back to the user's folder.
	Grows bool
}

// A List is a file in which an agent keeps a line for each prompt or session of all projects.
type List struct {
	Path string
	// Belongs is given the ids of the sessions that the step has.
	Belongs func(line []byte, sessions map[string]bool) bool
}

// Access is the part of an agent's [Needs] that is the same for everyone.
// A path is below its folder, or starts with ~/. Spaces separate the items of each list.
type Access struct {
	// Settings may be patterns, for [fs.Glob].
	Settings, Apart         string
	Variables, Hosts, Usual string
	// Family are patterns of all its maker's variables, of which it may get only some.
	Family string
	// URLs are patterns of the settings that give the address of its model or its login.
	URLs string
	// add adds what depends on the user's files or on the work tree.
	add func(*Needs, *use)
}

// NeedsOf returns the needs of the known agents that a command runs in dir, of a user with that environment.
// The command must be as the user gave it, without the task's text.
func NeedsOf(argv []string, dir, workTree string, env []string) Needs {
	return NeedsWithHooks(argv, dir, workTree, env, func(_, _ string) []Copy { return nil })
}

// NeedsWithHooks is [NeedsOf], with the settings files that hooked returns for an agent and its folder in the place of the user's.
func NeedsWithHooks(argv []string, dir, workTree string, env []string, hooked func(agent, folder string) []Copy) Needs {
	var n Needs
	for _, u := range uses(argv, dir, workTree, variablesOf(env)) {
		if u.Settings.File != "" && filepath.IsAbs(u.env["HOME"]) {
			u.hooked = hooked(u.Name, u.folder())
		}
		u.readSettings()
		n.add(u)
	}
	for _, list := range []*[]string{&n.Agents, &n.Folders, &n.Settings, &n.Logins, &n.History, &n.Apart, &n.Variables, &n.Hosts, &n.Usual} {
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
	slices.SortStableFunc(n.Copies, func(a, b Copy) int { return strings.Compare(a.Path, b.Path) })
	n.Copies = slices.CompactFunc(n.Copies, func(a, b Copy) bool { return a.Path == b.Path })
	slices.SortStableFunc(n.Lists, func(a, b List) int { return strings.Compare(a.Path, b.Path) })
	n.Lists = slices.CompactFunc(n.Lists, func(a, b List) bool { return a.Path == b.Path })
	n.Usual = slices.DeleteFunc(n.Usual, func(host string) bool { return slices.Contains(n.Hosts, host) })
	return n
}

func (n *Needs) add(u *use) {
	access := u.Access
	n.Agents = append(n.Agents, u.Name)
	n.Variables = append(append(n.Variables, u.Folder.Variable), strings.Fields(access.Variables)...)
	n.Hosts = append(n.Hosts, strings.Fields(access.Hosts)...)
	n.Usual = append(n.Usual, strings.Fields(access.Usual)...)
	n.addURLs(u.values(access.URLs))
	for _, cloud := range u.Login.Clouds {
		if slices.ContainsFunc(u.values(cloud.Setting), cloud.chosenBy) {
			n.addCloud(cloud, u)
		}
	}
	if !filepath.IsAbs(u.env["HOME"]) {
		return
	}
	n.Folders = append(n.Folders, u.folder())
	for _, name := range strings.Fields(access.Settings) {
		found := []string{name}
		if strings.Contains(name, "*") {
			found, _ = fs.Glob(os.DirFS(u.folder()), name) // the patterns are ours
		}
		n.Settings = append(n.Settings, u.paths(found...)...)
	}
	n.Logins = append(n.Logins, u.paths(u.Login.Files...)...)
	n.Apart = append(n.Apart, u.paths(strings.Fields(access.Apart)...)...)
	if access.add != nil {
		access.add(n, u)
	}
}

func (n *Needs) addURLs(addresses []string) {
	for _, address := range addresses {
		parsed, err := url.Parse(address)
		if err == nil && parsed.Hostname() != "" && !strings.ContainsAny(parsed.Host, "*$") {
			n.Hosts = append(n.Hosts, strings.ToLower(parsed.Host))
		}
	}
}

func (n *Needs) addCloud(c Cloud, u *use) {
	p := c.Provider
	n.InCloud = true
	n.Variables = append(n.Variables, strings.Fields(p.Variables)...)
	n.addURLs(u.values(p.URLs))
	files := u.values(p.Paths)
	if filepath.IsAbs(u.env["HOME"]) && (p.addChosen == nil || !p.addChosen(n, u)) {
		files = append(files, u.path("~/"+c.Store))
	}
	files = slices.DeleteFunc(files, func(file string) bool { return !filepath.IsAbs(file) })
	n.Settings = append(n.Settings, files...)

	places := append(u.values(p.Places), strings.Fields(p.DefaultPlace)...)
	if p.morePlaces != nil {
		places = append(places, p.morePlaces(u)...)
	}
	for _, host := range strings.Fields(p.Hosts) {
		if !strings.Contains(host, "{}") {
			n.Hosts = append(n.Hosts, host)
			continue
		}
		for _, place := range places {
			if isLabel(place) {
				n.Hosts = append(n.Hosts, strings.Replace(host, "{}", strings.ToLower(place), 1))
			}
		}
	}
}

// isLabel reports whether s can be one label of a host's name.
func isLabel(s string) bool {
	return s != "" && strings.Trim(strings.ToLower(s), "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
}
