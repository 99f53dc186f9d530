package origin

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/git"
)

// Agents are known by their addresses and accounts, since a person may be called Claude or Devin, or work for an agent's maker.
var (
	agentAddresses = map[string]string{
		"noreply@anthropic.com": "Claude Code", "claude@anthropic.com": "Claude Code",
		"noreply@openai.com": "Codex", "codex@openai.com": "Codex",
		"gemini-cli-agent@google.com": "Gemini CLI", "gemini@google.com": "Gemini",
		"copilot@github.com":     "Copilot",
		"cursoragent@cursor.com": "Cursor", "agent@cursor.com": "Cursor", "noreply@cursor.com": "Cursor",
		"aider@aider.chat": "Aider", "noreply@aider.chat": "Aider",
		"amp@ampcode.com": "Amp", "openhands@all-hands.dev": "OpenHands", "noreply@opencode.ai": "opencode",
		"qwen-coder@alibabacloud.com": "Qwen Code", "agent@warp.dev": "Warp", "oz-agent@warp.dev": "Warp",
	}
	// agentAccounts are logins on GitHub.
	agentAccounts = map[string]string{
		"claude[bot]": "Claude Code", "anthropic-claude[bot]": "Claude Code", "claude-code-action[bot]": "Claude Code",
		"chatgpt-codex-connector[bot]": "Codex", "openai-codex[bot]": "Codex", "codex": "Codex",
		"gemini-cli": "Gemini CLI", "gemini-cli[bot]": "Gemini CLI", "gemini-code-assist[bot]": "Gemini", "google-labs-jules[bot]": "Jules",
		"copilot": "Copilot", "copilot[bot]": "Copilot", "copilot-swe-agent[bot]": "Copilot",
		"cursor[bot]": "Cursor", "devin-ai-integration[bot]": "Devin", "amazon-q-developer[bot]": "Amazon Q Developer",
		"cline[bot]": "Cline", "kiro-agent": "Kiro",
	}

	address = regexp.MustCompile(`<([^<>]*)>`)
	account = regexp.MustCompile(`^(?:\d+\+)?(.+)@users\.noreply\.github\.com$`)
	// A trailer is looked for on every line, since a squash leaves those of its commits in the middle, and may indent them.
	trailer = regexp.MustCompile(`(?im)^[ \t*]*(co-authored-by|co-developed-by|assisted-by|generated-by|made-with):[ \t]*(.*)$`)
	// tool matches the start of a trailer's value that has no address, and footer the line that some agents add.
	tool   = regexp.MustCompile(`(?i)^` + toolNames + `\b`)
	footer = regexp.MustCompile(`(?im)^[ \t]*(?:🤖 )?generated (?:with|by) \[?` + toolNames + `(?:\]\(\S*\))?\.?\s*$`)
)

const toolNames = `(claude[ -](?:code|opus|sonnet|haiku)|claude:claude|(?:openai )?codex|gemini[ -]cli|(?:github[ -])?copilot|` +
	`cursor|aider|opencode)`

// saysAgent returns why a commit says that an agent wrote it, or "". The text is ours, but for a word that a pattern matched.
func saysAgent(c git.LogEntry) string {
	// The committer is left out: an agent that rebases a person's commits has not written them.
	if agent := agentOf(c.Author); agent != "" {
		return "its author is " + agent
	}
	for _, m := range trailer.FindAllStringSubmatch(c.Message, -1) {
		agent := agentOf(m[2])
		if agent == "" && !address.MatchString(m[2]) {
			agent = tool.FindString(m[2])
		}
		if agent != "" {
			return fmt.Sprintf("its %s trailer names %s", m[1], agent)
		}
	}
	if m := footer.FindStringSubmatch(c.Message); m != nil {
		return "its message says that it was generated with " + m[1]
	}
	return ""
}

// agentOf returns the agent that "name <address>" is, or "".
func agentOf(who string) string {
	who = strings.ToLower(who)
	m := address.FindStringSubmatch(who)
	if m == nil {
		return ""
	}
	if login := account.FindStringSubmatch(m[1]); login != nil && agentAccounts[login[1]] != "" {
		return agentAccounts[login[1]]
	}
	if slices.Contains(strings.Fields(who), "(aider)") { // it adds this to its user's name
		return "Aider"
	}
	return agentAddresses[m[1]]
}
