package agent

import (
	"strings"
	"testing"
)

func TestSaysAgent(t *testing.T) {
	const person = "Ann <ann@example.com>"
	for _, c := range []struct{ author, message, want string }{
		{person, "Co-Authored-By: Claude Opus 4.5 <noreply@anthropic.com>", "Claude Code"},
		{person, "* one\r\n\r\n    Co-authored-by: Codex <noreply@openai.com>\r\n\r\n* two", "Codex"},
		{person, "🤖 Generated with [Claude Code](https://claude.com/claude-code)", "Claude Code"},
		{person, "Co-authored-by: gemini-cli <218195315+gemini-cli@users.noreply.github.com>", "Gemini CLI"},
		{person, "Co-authored-by: aider (gpt-5) <aider@aider.chat>", "Aider"},
		{person, "Made-with: Cursor", "Cursor"},
		{"Ann (aider) <ann@example.com>", "", "Aider"},
		{"Cursor Agent <cursoragent@cursor.com>", "", "Cursor"},
		{"copilot-swe-agent[bot] <198982749+Copilot@users.noreply.github.com>", "", "Copilot"},
		{"Devin AI <158243242+devin-ai-integration[bot]@users.noreply.github.com>", "", "Devin"},
		{"Claude <claude@example.fr>", "Co-authored-by: Devin <devin@example.com>\nAssisted-by: Claude Martin", ""},
		{"Ann <ann@anthropic.com>", "Reviewed-by: Copilot <copilot@github.com>", ""},
		{"dependabot[bot] <49699333+dependabot[bot]@users.noreply.github.com>", "Bump @openai/codex", ""},
		{person, "Ids are\ngenerated with cursor offsets. Drop the Co-authored-by: Claude <noreply@anthropic.com> line.", ""},
	} {
		got := Authorship(c.author, "Subject\n\n"+c.message+"\n")
		if !strings.HasSuffix(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s, %q: got %q, want %q", c.author, c.message, got, c.want)
		}
	}
}
