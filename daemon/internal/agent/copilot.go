package agent

import "github.com/countersign/countersign/shared/record"

// Copilot CLI runs the hooks in a repository's settings for Claude Code, but not those in the user's.
var copilot = Agent{
	Name:    "copilot",
	Title:   "Copilot CLI",
	Package: "@github/copilot",
	Folder:  Folder{Name: ".copilot", Variable: "COPILOT_HOME"},
	Hook:    Hook{Recognise: recogniseCopilot, Refusal: copilotRefusal},
	Tools: Tools{
		Actions: Actions{
			Write:      {"create"},
			Edit:       {"edit"}, // its patches come under this name too
			EditOrView: {"str_replace_editor"},
			Read:       {"view"},
			Search:     {"rg"},
		},
		PathArguments: []string{"path", "filePath"},
		DirArguments:  []string{"cwd"},
	},
	Access: Access{
		// Its token is in config.json, which isn't a login that lasts because it can also hold hooks.
		Settings:  "config.json settings.json copilot-instructions.md instructions hooks agents skills",
		Apart:     "session-state",
		Variables: "COPILOT_*",
		Hosts:     "*.githubcopilot.com api.github.com",
		URLs:      "COPILOT_PROVIDER_BASE_URL",
	},
	readOutput: readCopilot,
	Policy: Policy{
		Repo: []string{
			"**/{AGENTS,CLAUDE,GEMINI}.md", ".github/{copilot-instructions.md,mcp.json}",
			".github/{instructions,hooks,copilot,agents,prompts,skills}/**",
		},
		Personal: []string{".github/copilot/settings.local.json"},
	},
}

func recogniseCopilot(c *Call, decode func(any) error) (bool, error) {
	var p struct {
		Tool      string `json:"toolName"`
		Input     any    `json:"toolArgs"`
		Timestamp any    `json:"timestamp"`
	}
	if err := decode(&p); err != nil {
		return false, err
	}
	if p.Tool != "" {
		c.Tool, c.Input = p.Tool, p.Input
		return true, nil
	}
	// It also sends Claude Code's own shape, with one more member.
	return c.Agent == claude.Name && c.Tool != "" && p.Timestamp != nil, nil
}

func copilotRefusal(reason string) any {
	return map[string]string{"permissionDecision": "deny", "permissionDecisionReason": reason}
}

type copilotEvent struct {
	Session  string `json:"sessionId"`
	ExitCode figure `json:"exitCode"`
	Data     struct {
		Content string `json:"content"`
		Message string `json:"message"`
	} `json:"data"`
}

// readCopilot finds no tokens, since its output has none.
func readCopilot(m *Meter, object event) bool {
	e, ok := decodeEvent[copilotEvent](object, "assistant.message", "session.error", "result")
	switch {
	case !ok:
		return false
	case object.Type == "assistant.message":
		s := m.open()
		s.answer, s.failure = []byte(e.Data.Content), ""
	case object.Type == "session.error":
		m.open()
		m.fail(e.Data.Message)
	case e.Session != "" && e.ExitCode.given:
		failure := m.open().failure
		m.finish()
		if !record.Is(e.ExitCode.count(), 0) {
			m.fail(failure)
		}
	default:
		return false
	}
	return true
}
