package agent

// WillAsk reports whether the agent will put a hook's [Agent.Question] about this call to a person, and run it only on a yes.
func (a *Agent) WillAsk(decode func(into any) error, getenv func(string) string) bool {
	return a.asks != nil && a.asks(decode, getenv)
}

// Question returns the JSON that a hook prints to have the person asked.
func (a *Agent) Question(text string) any {
	return map[string]any{"hookSpecificOutput": map[string]string{
		"hookEventName": "PreToolUse", "permissionDecision": "ask", "permissionDecisionReason": text,
	}}
}
