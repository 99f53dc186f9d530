package agent

import (
	"io"
	"maps"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/internal/fspath"
)

const (
	claudeChoices      = "model effortLevel fastMode alwaysThinkingEnabled theme editorMode skip*Prompt"
	claudeStateChoices = `has* last* numStartups migrationVersion theme editorMode tipsHistory customApiKeyResponses
		*Accepted *Seen* *Dismissed* *Notice* projects.*.has* projects.*.*abledMcpjsonServers`
)

func addClaude(n *Needs, u *use) {
	tree := fspath.Real(u.workTree)
	// Sessions go by the working folder, and memory by the top of the repository.
	for _, folder := range u.paths("projects/"+claudeSlug(fspath.Real(u.dir)), "projects/"+claudeSlug(tree)) {
		// Every later session reads its memory unasked, also outside the sandbox.
		memory := filepath.Join(folder, "memory")
		n.History, n.Apart = append(n.History, folder), append(n.Apart, memory)
		if info, err := os.Lstat(memory); err == nil && info.IsDir() { // a link could be a job's
			n.Shares = append(n.Shares, Share{Folder: memory, Belongs: func(string, io.Reader) bool { return true }})
		}
	}
	n.Lists = append(n.Lists, List{u.path("history.jsonl"), func(line []byte, _ map[string]bool) bool {
		var prompt struct {
			Project string `json:"project"`
		}
		return json.Unmarshal(line, &prompt) == nil && isIn(prompt.Project, tree)
	}})
	n.addCopy(u, u.path(u.Settings.File), "", claudeChoices)

	c := Copy{Path: u.path("~/.claude.json"), Choices: claudeStateChoices}
	if u.env[u.Folder.Variable] != "" {
		c.Path = u.path(".claude.json")
	}
	var state members
	if _, err := u.Settings.Read(c.Path, &state); err == nil && state != nil { // or else it starts without one
		projects := orEmpty(state["projects"])
		maps.DeleteFunc(projects, func(dir string, _ any) bool { return !fspath.Inside(dir, tree) })
		state["projects"] = projects
		delete(state, "githubRepoPaths")
		delete(state, "mcpServers") // they hold other services' keys
		c.Text, c.Err = c.format(state)
	}
	n.Copies = append(n.Copies, c)
}
