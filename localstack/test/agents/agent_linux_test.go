package agents

import "fmt"

const (
	claudeModel = "claude-sonnet-4-6"
	codexModel  = "gpt-5.5"
	geminiModel = "gemini-2.5-pro"
)

// An agent says how to run one program against the mock, with its own prompts and sandbox out of the way.
type agent struct {
	name, model  string
	instructions string
	// settings are the user's own, from before the install, by path in the home folder.
	settings map[string]string
	command  func(url string) (env, args []string)
	// write replaces a file, which holds the line old or doesn't exist, with the line "changed".
	write func(path, old string) []call
	shell func(command string) call
}

var agents = []agent{{
	name: "claude", model: claudeModel, instructions: "CLAUDE.md",
	settings: map[string]string{".claude/settings.json": `{"cleanupPeriodDays": 20}`},
	command: func(url string) (env, args []string) {
		return []string{
				"ANTHROPIC_BASE_URL=" + url, "ANTHROPIC_API_KEY=test",
				"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_TELEMETRY=1",
			}, []string{
				"claude", "-p", "Do the task.", "--output-format", "json", "--model", claudeModel,
				"--permission-mode", "acceptEdits", "--allowedTools", "Read,Write,Bash",
			}
	},
	write: func(path, _ string) []call {
		return []call{{"Read", object{"file_path": path}}, {"Write", object{"file_path": path, "content": "changed\n"}}}
	},
	shell: func(command string) call { return call{"Bash", object{"command": command}} },
}, {
	name: "codex", model: codexModel, instructions: "AGENTS.md",
	settings: map[string]string{
		".codex/config.toml": "check_for_update_on_startup = false\n[analytics]\nenabled = false\n[features]\nplugins = false\n",
	},
	command: func(url string) (env, args []string) {
		return []string{"MOCK_API_KEY=test"}, []string{
			"codex", "exec", "--json", "--model", codexModel, "--sandbox", "danger-full-access", "-c", "model_provider=mock",
			"-c", fmt.Sprintf(`model_providers.mock={name="mock",base_url=%q,env_key="MOCK_API_KEY"}`, url+"/v1"), "Do the task.",
		}
	},
	write: func(path, old string) []call {
		change := "*** Add File: " + path
		if old != "" {
			change = "*** Update File: " + path + "\n@@\n-" + old
		}
		return []call{{"apply_patch", "*** Begin Patch\n" + change + "\n+changed\n*** End Patch\n"}}
	},
	shell: func(command string) call { return call{"exec_command", object{"cmd": command}} },
}, {
	name: "gemini", model: geminiModel, instructions: "GEMINI.md",
	settings: map[string]string{".gemini/settings.json": `{
  // Gemini CLI allows comments.
  "security": {"auth": {"selectedType": "gemini-api-key"}},
  "privacy": {"usageStatisticsEnabled": false}
}`},
	command: func(url string) (env, args []string) {
		return []string{
				"GOOGLE_GEMINI_BASE_URL=" + url, "GEMINI_API_KEY=test", "GEMINI_CLI_TRUST_WORKSPACE=true",
				"GEMINI_TELEMETRY_ENABLED=false", "GEMINI_CLI_NO_RELAUNCH=true",
			}, []string{
				"gemini", "-p", "Do the task.", "--output-format", "json", "--model", geminiModel, "--yolo",
			}
	},
	write: func(path, _ string) []call {
		return []call{{"write_file", object{"file_path": path, "content": "changed\n"}}}
	},
	shell: func(command string) call { return call{"run_shell_command", object{"command": command}} },
}}
