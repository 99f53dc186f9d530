package agent

import (
	"slices"
	"strings"
)

// WillAsk reports whether the agent will put a hook's [Agent.Question] about this call to a person, and run it only on a yes.
//
// Only Claude Code will. Codex runs the tool. Gemini CLI lets the question overrule its own policy's refusal,
// and doesn't tell a hook whether anyone is there.
func (a *Agent) WillAsk(decode func(into any) error, getenv func(string) string) bool {
	var p struct {
		Event string `json:"hook_event_name"`
		Mode  string `json:"permission_mode"`
	}
	if a != &claude || decode(&p) != nil || p.Event != "PreToolUse" {
		return false
	}
	// It asks even under bypassPermissions. Under -p and the SDKs a program would answer.
	asking := slices.Contains([]string{"default", "acceptEdits", "auto", "bypassPermissions"}, p.Mode)
	return asking && !strings.HasPrefix(getenv("CLAUDE_CODE_ENTRYPOINT"), "sdk")
}

// Question returns the JSON that a hook prints to have the person asked.
func (a *Agent) Question(text string) any {
	return map[string]any{"hookSpecificOutput": map[string]string{
		"hookEventName": "PreToolUse", "permissionDecision": "ask", "permissionDecisionReason": text,
	}}
}
