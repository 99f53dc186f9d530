package agent

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"
)

// codexFiles leaves out the sessions and logs that it keeps in the folder where that is CODEX_HOME.
const codexFiles = "{*.toml,*.md,hooks.json,hooks/**,rules/**,prompts/**,agents/**,skills/**,environments/**}"

var codex = Agent{
	Name:       "codex",
	Title:      "Codex",
	Package:    "@openai/codex",
	StreamFlag: "--json",
	Folder:     Folder{Name: ".codex", Variable: "CODEX_HOME"},
	Settings:   Settings{File: "hooks.json", Managed: "/etc/codex/hooks.json"},
	Hook: Hook{
		Event: "PreToolUse", Matcher: ".*", TimeoutUnit: time.Second,
		Events: codexEvents, refine: refineCodex, Obstacles: codexObstacles, Trust: codexTrust,
	},
	Tools: Tools{
		Actions: Actions{
			Patch: {"apply_patch"},
			Exec:  {"Bash", "exec", "shell", "shell_command", "exec_command", "local_shell"},
			Read:  {"view_image"},
		},
		PathArguments: []string{"path"},
		DirArguments:  []string{"workdir"},
	},
	Policy: Policy{
		User:      []string{"{AGENTS.md,AGENTS.override.md,hooks.json,rules/**,prompts/**,agents/**,skills/**}"},
		Rewritten: []string{"rules/default.rules", "skills/.system/**"},
		Shared:    []string{"~/.agents/skills/**"},
		Repo:      []string{"**/{AGENTS,AGENTS.override}.md", "**/.codex/" + codexFiles, "**/.agents/skills/**"},
		Personal:  []string{"AGENTS.override.md"},
	},
	Login: Login{
		Files:      []string{"auth.json"},
		CloudFiles: []string{".env", "config.toml", "/etc/codex/config.toml", "/etc/codex/managed_config.toml"},
	},
	Access: Access{
		Settings: `config.toml *.toml hooks.json AGENTS.md AGENTS.override.md *.md .env installation_id
			hooks rules prompts agents skills plugins ~/.agents/skills`,
		Apart: "sessions archived_sessions",
		Variables: `OPENAI_API_KEY OPENAI_BASE_URL OPENAI_ORGANIZATION OPENAI_PROJECT
			CODEX_API_KEY CODEX_ACCESS_TOKEN CODEX_CA_CERTIFICATE CODEX_OSS_* CODEX_REFRESH_TOKEN_URL_OVERRIDE`,
		Family: "OPENAI_* CODEX_*",
		Hosts:  "api.openai.com chatgpt.com auth.openai.com",
		Usual:  "ab.chatgpt.com github.com api.github.com",
		URLs:   "OPENAI_BASE_URL CODEX_OSS_BASE_URL CODEX_REFRESH_TOKEN_URL_OVERRIDE openai_base_url chatgpt_base_url",
		add:    addCodex,
	},
	transcripts: transcripts{read: readCodexLine, subagents: codexSubagents, top: codexSessions},
	readOutput:  readCodex,
}

// addCodex adds the address and the key of the provider that the settings, a profile or the command's -c choose.
func addCodex(n *Needs, u *use) {
	addCodexFiles(n, u)
	for _, override := range u.options("-c", "--config") {
		if u.takeTOML([]byte(override)) != nil { // it takes a value that isn't TOML as a string
			name, value, _ := strings.Cut(override, "=")
			u.take(name, value)
		}
	}
	providers := u.values("model_provider")
	for _, profile := range append(u.options("-p", "--profile"), u.values("profile")...) {
		if filepath.IsLocal(profile) {
			u.readFile(u.path(profile + ".config.toml"))
		}
		providers = slices.Concat(providers, u.values("model_provider"), u.settings["profiles."+profile+".model_provider"])
	}
	n.addURLs(u.values(u.Access.URLs))
	for _, provider := range providers {
		prefix := "model_providers." + provider
		n.addURLs(u.settings[prefix+".base_url"])
		for _, name := range u.values(prefix + ".env_key " + prefix + ".env_http_headers.*") {
			if syntax.ValidName(name) {
				n.Variables = append(n.Variables, name)
			}
		}
	}
}

type codexEvent struct {
	Thread  string  `json:"thread_id"`
	Message string  `json:"message"`
	Error   problem `json:"error"`
	Item    struct {
		Type string `json:"type"`
		Text string `json:"text"`
	} `json:"item"`
	// Usage is the thread's running total.
	Usage struct {
		Input  figure `json:"input_tokens"`
		Output figure `json:"output_tokens"`
	} `json:"usage"`
}

func readCodex(m *Meter, object event) bool {
	e, ok := decodeEvent[codexEvent](object, "thread.started", "item.completed", "turn.completed", "turn.failed", "error")
	switch {
	case !ok:
		return false
	case object.Type == "thread.started":
		m.start(e.Thread, "")
	case object.Type == "item.completed" && e.Item.Type == "agent_message":
		m.open().answer = []byte(e.Item.Text)
	case object.Type == "turn.completed":
		m.open()
		m.report(Usage{Input: e.Usage.Input.count(), Output: e.Usage.Output.count()})
		m.finish()
	case object.Type == "turn.failed":
		m.open()
		m.fail(e.Error.message)
	case object.Type == "error":
		s := m.own()
		if s != nil && !s.finished { // it also says so of a request that it is about to retry
			m.fail(e.Message)
		}
		return s != nil
	}
	return true
}
