package agent

import "cmp"

// Cursor runs the hooks in Claude Code's settings, and its JSON result has the shape of Claude Code's.
var cursor = Agent{
	Name:   "cursor",
	Title:  "Cursor",
	Alias:  "cursor-agent",
	Folder: Folder{Name: ".cursor", Variable: "CURSOR_CONFIG_DIR"},
	Hook:   Hook{Recognise: recogniseCursor},
	Tools: Tools{
		Actions: Actions{
			Edit:   {"StrReplace"},
			Delete: {"Delete"},
			Patch:  {"ApplyPatch"},
			Exec:   {"Shell"},
		},
		PathArguments: []string{"target_file"},
		DirArguments:  []string{"working_directory"},
	},
	Login: Login{Files: []string{"~/.config/cursor/auth.json"}},
	Access: Access{
		Settings:  "cli-config.json hooks.json hooks rules commands agents skills",
		Apart:     "chats",
		Variables: "CURSOR_API_KEY CURSOR_AUTH_TOKEN CURSOR_API_ENDPOINT",
		Hosts:     "*.cursor.sh",
		URLs:      "CURSOR_API_ENDPOINT",
	},
	Policy: Policy{
		Text: []string{".cursorrules"},
		Repo: []string{
			"**/{AGENTS,CLAUDE}.md", ".cursorrules",
			"**/.cursor/{hooks.json,mcp.json,cli.json,hooks/**,rules/**,commands/**,agents/**,skills/**}",
		},
	},
}

func recogniseCursor(c *Call, decode func(any) error) (bool, error) {
	var p struct {
		Event   string   `json:"hook_event_name"`
		Command string   `json:"command"`
		Roots   []string `json:"workspace_roots"`
	}
	if err := decode(&p); err != nil {
		return false, err
	}
	if p.Event == "beforeShellExecution" {
		c.Tool, c.Input = "Shell", map[string]any{"command": p.Command}
	}
	if len(p.Roots) == 0 {
		return false, nil
	}
	c.Cwd = cmp.Or(c.Cwd, p.Roots[0])
	return true, nil
}
