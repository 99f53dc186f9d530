package repopolicy

import (
	"path"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/agent"
)

// A Kind is what a policy file can make an agent do. A greater one can do more.
type Kind int

// The kinds.
const (
	// Instructions are only read to the model.
	Instructions Kind = iota
	// Skill is text too, but a skill, a command or a subagent can name commands that the agent then runs.
	Skill
	// Settings are all the rest: they can run programs, and switch the hook or the recording off.
	Settings
)

// KindOf returns the kind of the policy file at a path from the top of its repository.
func KindOf(name string) Kind {
	text := agent.Collect(func(a *agent.Agent) []string { return a.Policy.Text })
	if !slices.Contains(append(text, ".md", ".mdc", ".txt"), path.Ext(name)) {
		return Settings
	}
	for dir := range strings.SplitSeq(path.Dir(name), "/") {
		if slices.Contains([]string{"skills", "commands", "agents", "prompts", "hooks"}, dir) {
			return Skill
		}
	}
	return Instructions
}

// IsPersonal reports whether people keep a file of this path out of git by custom.
func IsPersonal(name string) bool {
	return slices.ContainsFunc(personalFiles(), func(personal string) bool { return strings.HasSuffix("/"+name, "/"+personal) })
}

func personalFiles() []string {
	return agent.Collect(func(a *agent.Agent) []string { return a.Policy.Personal })
}
