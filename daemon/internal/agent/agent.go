// Package agent holds all that Countersign knows of each coding agent, in files named
// for it. Other packages loop over [All], and name no agent.
// To add one, write its [Agent] value and put it in All.
//
// Every hook call starts this program, so an Agent is static data: it holds no map
// and no regular expression, and nothing here runs at start-up.
package agent

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// All are the known agents. Where several could claim a payload or an output, they are asked in this order.
var All = []*Agent{&claude, &codex, &gemini, &copilot, &cursor}

// An Agent is what differs from one coding agent to the next. What isn't known of it is left zero.
type Agent struct {
	// Name is its program's. It also names its hook command, and it in the audit log.
	Name string
	// Title is what people call it.
	Title string
	// Package is its npm package, and Alias another name of its program.
	Package, Alias string
	// StreamFlag makes it print a line of JSON for each event, if it has a flag of its own for that.
	StreamFlag string

	Folder   Folder
	Settings Settings
	Hook     Hook
	Tools    Tools
	Policy   Policy
	Login    Login
	Access   Access

	transcripts transcripts
	// asks is [Agent.WillAsk], for an agent that ever does.
	asks func(decode func(into any) error, getenv func(string) string) bool
	// readOutput takes one JSON object of a step's stdout, and reports whether it is in this agent's format.
	readOutput func(*Meter, event) bool
}

// A Folder says where an agent keeps its user-level files.
type Folder struct {
	// Name is the folder's, in the user's home.
	Name string
	// Variable names another folder or, with MovesHome, another home to hold it.
	Variable  string
	MovesHome bool
}

// Path returns the folder of a user. It is relative if the variable is.
func (f Folder) Path(userHome string, getenv func(string) string) string {
	if f.MovesHome {
		return filepath.Join(cmp.Or(getenv(f.Variable), userHome), f.Name)
	}
	return cmp.Or(getenv(f.Variable), filepath.Join(userHome, f.Name))
}

// Policy has the patterns of an agent's instruction and settings files.
type Policy struct {
	// User are below its folder, and Rewritten the part of those that it writes itself in normal use.
	User, Rewritten []string
	// Shared lie elsewhere on the host.
	Shared []string
	// Repo are in a repository, and Personal the files there that people keep out of git.
	Repo, Personal []string
	// Text are the extensions of its instructions, beyond those of Markdown and plain text.
	Text []string
	// Checkouts are the folders of a repository where it keeps other work trees.
	Checkouts []string
}

// Login says where an agent's credentials are.
type Login struct {
	// Files are below its folder, or start with ~/. It rewrites them to refresh a token, which spends the old one.
	Files  []string
	Clouds []Cloud
	// CloudFiles are the user's and the administrator's files that can choose a cloud or a base URL: absolute, or below its folder.
	CloudFiles []string
	// RepoFiles are the files of a repository in which people give it variables, and so tokens.
	RepoFiles []string
}

// A Cloud is a credential store that is the agent's own login, once a setting sends it to that cloud.
type Cloud struct {
	// Setting is a variable, or the dotted path of a JSON member. It must have Value or, with none, be switched on.
	Setting, Value string
	// Store is a path from the user's home.
	Store    string
	Provider *Provider
}

// chosenBy reports whether that value of its setting sends the agent to this cloud.
func (c Cloud) chosenBy(value string) bool {
	if c.Value == "" {
		return switchedOn(value)
	}
	return strings.EqualFold(value, c.Value)
}

func switchedOn(value string) bool {
	return slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(value))
}

// Named returns the agent of that name, or nil.
func Named(name string) *Agent {
	for _, a := range All {
		if a.Name == name {
			return a
		}
	}
	return nil
}

// Installable returns the names of the agents whose settings can take the hook.
func Installable() (names []string) {
	for _, a := range All {
		if a.Settings.File != "" {
			names = append(names, a.Name)
		}
	}
	return names
}

// Choices lists [Installable] for a sentence: "a, b or c".
func Choices() string {
	names := Installable()
	return strings.Join(names[:len(names)-1], ", ") + " or " + names[len(names)-1]
}

// Collect returns what field gives for all agents, without repeats.
func Collect[T comparable](field func(*Agent) []T) (all []T) {
	for _, a := range All {
		for _, value := range field(a) {
			if !slices.Contains(all, value) {
				all = append(all, value)
			}
		}
	}
	return all
}
