package agent

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	claudeManaged = "/etc/claude-code/managed-settings.json"
	claudeFiles   = "{CLAUDE.md,settings.json,rules/**,hooks/**,agents/**,skills/**,commands/**,output-styles/**}"
)

var claude = Agent{
	Name:    "claude",
	Title:   "Claude Code",
	Package: "@anthropic-ai/claude-code",
	Folder:  Folder{Name: ".claude", Variable: "CLAUDE_CONFIG_DIR"},
	Settings: Settings{
		File:          "settings.json",
		Managed:       claudeManaged,
		ManagedMac:    "/Library/Application Support/ClaudeCode/managed-settings.json",
		Personal:      ".claude/settings.local.json",
		ByteOrderMark: true,
		Preferences:   claudePreferences,
	},
	Hook: Hook{
		Event: "PreToolUse", Matcher: "*", Handler: Handler{OnFailure: "block"}, TimeoutUnit: time.Second,
		Events: claudeEvents, refine: refineClaude, Obstacles: claudeObstacles,
	},
	Tools: Tools{
		Actions: Actions{
			Write:   {"Write"},
			Edit:    {"Edit", "MultiEdit", "NotebookEdit"},
			Exec:    {"Bash", "PowerShell"},
			MayExec: {"Monitor"}, // it may watch a socket instead
			Read:    {"Read", "NotebookRead"},
			Search:  {"Grep", "Glob", "LS"},
		},
		PathArguments: []string{"file_path", "notebook_path", "path"},
	},
	Policy: Policy{
		User:      []string{claudeFiles},
		Rewritten: []string{"skills/{synced,.trash}/**"},
		Repo:      []string{"**/{CLAUDE,CLAUDE.local,AGENTS}.md", ".mcp.json", "**/.claude/" + claudeFiles, "**/.claude/settings.local.json"},
		Personal:  []string{".claude/settings.local.json", "CLAUDE.local.md"},
		Checkouts: []string{".claude/worktrees"},
	},
	Login: Login{
		Files: []string{".credentials.json"},
		Clouds: []Cloud{
			{Setting: "CLAUDE_CODE_USE_BEDROCK", Store: ".aws", Provider: &bedrock},
			{Setting: "CLAUDE_CODE_USE_FOUNDRY", Store: ".azure", Provider: &foundry},
			{Setting: "CLAUDE_CODE_USE_VERTEX", Store: ".config/gcloud", Provider: &vertex},
		},
		CloudFiles: []string{"settings.json", claudeManaged},
		RepoFiles:  []string{".claude/settings.local.json"},
	},
	Access: Access{
		Settings: `settings.json settings.local.json keybindings.json remote-settings.json CLAUDE.md *.md *.sh
			rules hooks scripts agents skills commands output-styles plugins`,
		Variables: `ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_*BASE_URL ANTHROPIC_*MODEL* ANTHROPIC_CUSTOM_HEADERS ANTHROPIC_BETAS
			ANTHROPIC_LOG CLAUDE_CODE_* CLAUDE_BASH_* CLAUDE_AUTOCOMPACT_* API_TIMEOUT_MS BASH_*_TIMEOUT_MS BASH_MAX_OUTPUT_LENGTH
			MAX_THINKING_TOKENS MAX_MCP_OUTPUT_TOKENS MCP_TIMEOUT MCP_TOOL_TIMEOUT USE_BUILTIN_RIPGREP IS_SANDBOX DO_NOT_TRACK
			DISABLE_AUTOUPDATER DISABLE_TELEMETRY DISABLE_ERROR_REPORTING DISABLE_COST_WARNINGS DISABLE_PROMPT_CACHING*`,
		Family: "ANTHROPIC_* CLAUDE_*",
		Hosts:  "api.anthropic.com platform.claude.com",
		Usual:  "github.com raw.githubusercontent.com downloads.claude.ai *.datadoghq.com",
		URLs:   "ANTHROPIC_*BASE_URL",
		add:    addClaude,
	},
	asks:        claudeAsks,
	transcripts: transcripts{read: readClaudeLine, subagents: claudeSubagents, lag: time.Second},
	readOutput:  readClaude,
}

// claudeSlug names a working folder as Claude Code does, whose strings are UTF-16.
func claudeSlug(dir string) string {
	const longest = 200
	var slug []byte
	var hash int32
	for _, unit := range utf16.Encode([]rune(dir)) {
		hash = hash*31 + int32(unit)
		if unit >= utf8.RuneSelf || !isLabel(string(rune(unit))) {
			unit = '-'
		}
		slug = append(slug, byte(unit))
	}
	if len(slug) <= longest {
		return string(slug)
	}
	return string(slug[:longest]) + "-" + strconv.FormatInt(max(int64(hash), -int64(hash)), 36)
}

func claudeObstacles(s *Site) (todo []string, err error) {
	files, system := []string{s.ManagedFile}, filepath.Dir(s.ManagedFile)
	dropIns, _ := fs.Glob(os.DirFS(system), "managed-settings.d/*.json")
	for _, name := range dropIns {
		files = append(files, filepath.Join(system, name))
	}
	managed := len(files)
	if !s.Managed {
		files = append(files, s.UserFile)
		for _, dir := range slices.Compact([]string{s.Top, s.WorkDir}) {
			files = append(files, filepath.Join(dir, ".claude", "settings.json"), filepath.Join(dir, ".claude", "settings.local.json"))
		}
	}
	for i, file := range files {
		var set struct {
			Disabled    bool `json:"disableAllHooks"`
			ManagedOnly bool `json:"allowManagedHooksOnly"`
			PluginOnly  any  `json:"strictPluginOnlyCustomization"`
		}
		if _, err := s.Settings.Read(file, &set); err != nil {
			return nil, err
		}
		if set.Disabled {
			todo = append(todo, fmt.Sprintf("Remove disableAllHooks from %s.", file))
		}
		kinds, _ := set.PluginOnly.([]any)
		if i < managed && !s.Managed && (set.ManagedOnly || set.PluginOnly == true || slices.Contains(kinds, "hooks")) {
			todo = append(todo, managedOnly(file))
		}
	}
	for _, name := range []string{"CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"} {
		if switchedOn(os.Getenv(name)) {
			todo = append(todo, fmt.Sprintf("Unset %s, under which Claude Code skips hooks.", name))
		}
	}
	return todo, nil
}

type claudeEvent struct {
	Subtype    string `json:"subtype"`
	Session    string `json:"session_id"`
	Model      string `json:"model"`
	Version    string `json:"claude_code_version"`
	Result     string `json:"result"`
	IsError    bool   `json:"is_error"`
	Cost       figure `json:"total_cost_usd"`
	ModelUsage map[string]struct {
		Provider      string `json:"provider"`
		Input         figure `json:"inputTokens"`
		CacheRead     figure `json:"cacheReadInputTokens"`
		CacheCreation figure `json:"cacheCreationInputTokens"`
		Output        figure `json:"outputTokens"`
		Cost          figure `json:"costUSD"`
	} `json:"modelUsage"`
}

func readClaude(m *Meter, object event) bool {
	e, ok := decodeEvent[claudeEvent](object, "system", "result")
	switch {
	case ok && object.Type == "system" && e.Subtype == "init":
		m.start(e.Session, e.Model)
		m.state(e.Version)
	case ok && object.Type == "result" && (e.Subtype != "" || e.ModelUsage != nil || e.Cost.given || e.IsError):
		m.enter(e.Session).answer = []byte(e.Result)
		m.report(e.usage())
		m.finish()
		if strings.HasPrefix(e.Subtype, "error") { // such as error_max_turns, which may come without is_error
			m.fail(e.Subtype)
		} else if e.IsError {
			m.fail(e.Result)
		}
	default:
		return false
	}
	return true
}

// usage sums modelUsage, because the member "usage" leaves out subagents. It is the session's running total.
func (e claudeEvent) usage() (total Usage) {
	if len(e.ModelUsage) > 0 {
		total = None()
	}
	for model, u := range e.ModelUsage {
		if u.Provider == "firstParty" {
			u.Provider = "anthropic"
		}
		total = total.Plus(Usage{
			Models: Names{model}, Providers: Names{u.Provider}, Cost: u.Cost.cost(),
			Input: sum(MaxTokens, u.Input.count(), u.CacheRead.extra(), u.CacheCreation.extra()), Output: u.Output.count(),
		})
	}
	total.Cost = cmp.Or(e.Cost.cost(), total.Cost)
	return total
}
