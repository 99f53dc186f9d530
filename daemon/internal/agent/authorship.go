package agent

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// commitMarks are what agents leave on their commits, including many of which nothing else is known here.
type commitMarks struct {
	// Addresses and GitHub logins tell an agent, since a person may be called Claude or Devin, or work for an agent's maker.
	addresses, accounts map[string]string
	address, account    *regexp.Regexp
	// A trailer is looked for on every line, since a squash leaves those of its commits in the middle, and may indent them.
	trailer *regexp.Regexp
	// tool matches the start of a trailer's value that has no address, and footer the line that some agents add.
	tool, footer *regexp.Regexp
}

var knownMarks = sync.OnceValue(func() commitMarks {
	return commitMarks{
		addresses: map[string]string{
			"noreply@anthropic.com": "Claude Code", "claude@anthropic.com": "Claude Code",
			"noreply@openai.com": "Codex", "codex@openai.com": "Codex",
			"gemini-cli-agent@google.com": "Gemini CLI", "gemini@google.com": "Gemini",
			"copilot@github.com":     "Copilot",
			"cursoragent@cursor.com": "Cursor", "agent@cursor.com": "Cursor", "noreply@cursor.com": "Cursor",
			"aider@aider.chat": "Aider", "noreply@aider.chat": "Aider",
			"amp@ampcode.com": "Amp", "openhands@all-hands.dev": "OpenHands", "noreply@opencode.ai": "opencode",
			"qwen-coder@alibabacloud.com": "Qwen Code", "agent@warp.dev": "Warp", "oz-agent@warp.dev": "Warp",
		},
		accounts: map[string]string{
			"claude[bot]": "Claude Code", "anthropic-claude[bot]": "Claude Code", "claude-code-action[bot]": "Claude Code",
			"chatgpt-codex-connector[bot]": "Codex", "openai-codex[bot]": "Codex", "codex": "Codex",
			"gemini-cli": "Gemini CLI", "gemini-cli[bot]": "Gemini CLI", "gemini-code-assist[bot]": "Gemini", "google-labs-jules[bot]": "Jules",
			"copilot": "Copilot", "copilot[bot]": "Copilot", "copilot-swe-agent[bot]": "Copilot",
			"cursor[bot]": "Cursor", "devin-ai-integration[bot]": "Devin", "amazon-q-developer[bot]": "Amazon Q Developer",
			"cline[bot]": "Cline", "kiro-agent": "Kiro",
		},
		address: regexp.MustCompile(`<([^<>]*)>`),
		account: regexp.MustCompile(`^(?:\d+\+)?(.+)@users\.noreply\.github\.com$`),
		trailer: regexp.MustCompile(`(?im)^[ \t*]*(co-authored-by|co-developed-by|assisted-by|generated-by|made-with):[ \t]*(.*)$`),
		tool:    regexp.MustCompile(`(?i)^` + toolNames + `\b`),
		footer:  regexp.MustCompile(`(?im)^[ \t]*(?:🤖 )?generated (?:with|by) \[?` + toolNames + `(?:\]\(\S*\))?\.?\s*$`),
	}
})

const toolNames = `(claude[ -](?:code|opus|sonnet|haiku)|claude:claude|(?:openai )?codex|gemini[ -]cli|(?:github[ -])?copilot|` +
	`cursor|aider|opencode)`

// Authorship returns why a commit says that an agent wrote it, or "". The text is ours, but for a word that a pattern matched.
// The committer is left out: an agent that rebases a person's commits has not written them.
func Authorship(author, message string) string {
	marks := knownMarks()
	if agent := marks.agentOf(author); agent != "" {
		return "its author is " + agent
	}
	for _, m := range marks.trailer.FindAllStringSubmatch(message, -1) {
		agent := marks.agentOf(m[2])
		if agent == "" && !marks.address.MatchString(m[2]) {
			agent = marks.tool.FindString(m[2])
		}
		if agent != "" {
			return fmt.Sprintf("its %s trailer names %s", m[1], agent)
		}
	}
	if m := marks.footer.FindStringSubmatch(message); m != nil {
		return "its message says that it was generated with " + m[1]
	}
	return ""
}

// agentOf returns the agent that "name <address>" is, or "".
func (marks commitMarks) agentOf(who string) string {
	who = strings.ToLower(who)
	m := marks.address.FindStringSubmatch(who)
	if m == nil {
		return ""
	}
	if login := marks.account.FindStringSubmatch(m[1]); login != nil && marks.accounts[login[1]] != "" {
		return marks.accounts[login[1]]
	}
	if slices.Contains(strings.Fields(who), "(aider)") { // it adds this to its user's name
		return "Aider"
	}
	return marks.addresses[m[1]]
}
