// Package install puts the hook into an agent's settings, and the agent's
// instruction and settings files under the integrity gate.
package install

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

// An agent is what differs between Claude Code, Codex and Gemini CLI.
type agent struct {
	dir                   string // its folder of user-level files
	userFile, managedFile string // where hooks go
	comments              bool   // whether those may hold comments
	event, matcher        string
	handler               handler // less its command

	// own and rewritten are patterns below dir: what steers the agent, and the
	// part of that which it writes itself in normal use.
	own, rewritten []string
	shared         []string // patterns for what steers it from elsewhere
	repo           []string // patterns in a repository
	personal       []string // the files of a repository that people keep out of git

	// obstacles lists what makes the agent skip the hook.
	obstacles func(*Plan) ([]string, error)
	caveat    string
}

const hookName = "countersign"

func lookUp(o Options) (agent, error) {
	system := func(linux, mac string) string {
		if runtime.GOOS == "darwin" {
			linux = mac
		}
		return filepath.Join(cmp.Or(o.Root, "/"), linux)
	}
	switch o.Agent {
	case "claude":
		dir, err := filepath.Abs(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join(o.UserHome, ".claude")))
		const steering = "{CLAUDE.md,settings.json,rules/**,hooks/**,agents/**,skills/**,commands/**,output-styles/**}"
		return agent{
			dir: dir, userFile: filepath.Join(dir, "settings.json"),
			managedFile: system("etc/claude-code/managed-settings.json", "Library/Application Support/ClaudeCode/managed-settings.json"),
			event:       "PreToolUse", matcher: "*", handler: handler{Timeout: float64(o.Timeout), OnFailure: "block"},
			own: []string{steering}, rewritten: []string{"skills/{synced,.trash}/**"},
			repo:      []string{"**/{CLAUDE,CLAUDE.local,AGENTS}.md", ".mcp.json", "**/.claude/" + steering, "**/.claude/settings.local.json"},
			personal:  []string{".claude/settings.local.json", "CLAUDE.local.md"},
			obstacles: claudeObstacles,
		}, err
	case "codex":
		dir, err := filepath.Abs(cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(o.UserHome, ".codex")))
		return agent{
			dir: dir, userFile: filepath.Join(dir, "hooks.json"), managedFile: system("etc/codex/hooks.json", "etc/codex/hooks.json"),
			event: "PreToolUse", matcher: ".*", handler: handler{Timeout: float64(o.Timeout)},
			own:       []string{"{AGENTS.md,AGENTS.override.md,hooks.json,rules/**,prompts/**,agents/**,skills/**}"},
			rewritten: []string{"rules/default.rules", "skills/.system/**"},
			shared:    []string{"~/.agents/skills/**"},
			repo:      []string{"**/{AGENTS,AGENTS.override}.md", "**/.codex/**", "**/.agents/skills/**"},
			personal:  []string{"AGENTS.override.md"},
			obstacles: codexObstacles,
		}, err
	case "gemini":
		dir, err := filepath.Abs(filepath.Join(cmp.Or(os.Getenv("GEMINI_CLI_HOME"), o.UserHome), ".gemini"))
		const steering = "{GEMINI.md,settings.json,system.md,.env,commands/**,skills/**,agents/**,policies/**,hooks/**}"
		return agent{
			dir: dir, userFile: filepath.Join(dir, "settings.json"), comments: true,
			managedFile: cmp.Or(os.Getenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH"),
				system("etc/gemini-cli/settings.json", "Library/Application Support/GeminiCli/settings.json")),
			event: "BeforeTool", matcher: ".*", handler: handler{Name: hookName, Timeout: float64(o.Timeout) * 1000},
			own: []string{steering}, rewritten: []string{"policies/auto-saved.toml"},
			shared:    []string{"~/.agents/skills/**"},
			repo:      []string{"**/GEMINI.md", "**/.gemini/" + steering, "**/.agents/skills/**"},
			personal:  []string{".gemini/.env"},
			obstacles: geminiObstacles,
			caveat:    "Gemini CLI runs hooks only in folders that it trusts",
		}, err
	}
	return agent{}, fmt.Errorf("there is no installer for %q; name claude, codex or gemini", o.Agent)
}
