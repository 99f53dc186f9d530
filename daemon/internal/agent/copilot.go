package agent

// Copilot CLI runs the hooks in Claude Code's settings.
var copilot = Agent{
	Name:  "copilot",
	Title: "Copilot CLI",
	Hook:  Hook{Recognise: recogniseCopilot, Refusal: copilotRefusal},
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
