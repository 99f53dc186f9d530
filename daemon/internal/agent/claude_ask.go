package agent

import (
	"slices"
	"strings"
)

// claudeAsks is the only [Agent.asks]. Codex runs the tool. Gemini CLI lets the question overrule its own policy's refusal,
// and doesn't tell a hook whether anyone is there.
func claudeAsks(decode func(into any) error, getenv func(string) string) bool {
	var p struct {
		Event string `json:"hook_event_name"`
		Mode  string `json:"permission_mode"`
	}
	if decode(&p) != nil || p.Event != "PreToolUse" {
		return false
	}
	// It asks even under bypassPermissions. Under -p and the SDKs a program would answer.
	asking := slices.Contains([]string{"default", "acceptEdits", "auto", "bypassPermissions"}, p.Mode)
	return asking && !strings.HasPrefix(getenv("CLAUDE_CODE_ENTRYPOINT"), "sdk")
}
