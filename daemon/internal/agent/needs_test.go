package agent

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/countersign/countersign/daemon/internal/fspath"
)

// A user has a home with a repository in it. In their paths and texts, ~ stands for that home.
type user struct{ home string }

func newUser(t *testing.T, files map[string]string) user {
	u := user{fspath.Real(t.TempDir())}
	for name, text := range files {
		path := filepath.Join(u.home, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(u.expand(text)), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return u
}

func (u user) expand(text string) string { return strings.ReplaceAll(text, "~", u.home) }

// needs takes a command with | between its words.
func (u user) needs(command, env string) Needs {
	repo := u.home + "/repo"
	return NeedsOf(strings.Split(command, "|"), repo, repo, strings.Fields(u.expand("HOME=~ "+env)))
}

func TestWhichAgentsACommandRuns(t *testing.T) {
	u := newUser(t, nil)
	for command, want := range map[string]string{
		"claude|-p|codex":                           "claude",
		"env|A=b|timeout|5|codex|exec":              "codex",
		"npx|-y|@google/gemini-cli@latest":          "gemini",
		"sh|-c|git diff >d && claude -p \"$TASK\"":  "claude",
		"bash|-ec|v=$(codex exec x); 'gemini' -p y": "codex gemini",
		"sh|-c|sh -c 'exec cursor-agent'":           "cursor",
		"sh|-c|echo claude # codex":                 "",
		"sh|-c|$COUNTERSIGN_TASK":                   "",
		"sh|-c|claude '":                            "",
		"sh|script|-c|claude":                       "",
		"./wrapper|claude":                          "",
		"./wrapper|COUNTERSIGN_AGENT=claude":        "",

		"env|COUNTERSIGN_AGENT=claude,codex|./wrapper": "claude codex",
		"sh|-c|COUNTERSIGN_AGENT=gemini ./wrapper":     "gemini",
	} {
		n := u.needs(command, "COUNTERSIGN_AGENT=copilot COUNTERSIGN_TASK=claude")
		if got := strings.Join(n.Agents, " "); got != want {
			t.Errorf("%s runs %q, want %q", command, got, want)
		}
		if given := slices.Concat(n.Folders, n.Settings, n.Logins, n.Variables, n.Hosts); want == "" && len(given) > 0 {
			t.Errorf("%s gets %q", command, given)
		}
	}
}

func TestWhatSettingsOpen(t *testing.T) {
	const providers = `
[model_providers.a]
base_url = "https://a.example/v1"
env_key = "A_KEY"
[model_providers.b]
base_url = "https://b.example/v1"
env_key = "*"
env_http_headers = {X-Team = "B_TEAM"}
`
	type files = map[string]string
	for name, c := range map[string]struct {
		command, env string
		files        files
		open, closed string
	}{
		"only its own": {command: "claude", env: "OPENAI_BASE_URL=https://o.example GOOGLE_GENAI_USE_VERTEXAI=1",
			open:   "~/.claude/.credentials.json ~/.claude/settings.json api.anthropic.com ANTHROPIC_API_KEY",
			closed: "~/.codex/auth.json ~/.aws ~/.config/gcloud AWS_* OPENAI_API_KEY o.example api.openai.com"},
		"a moved folder": {command: "sh|-c|CODEX_HOME=~/work codex", open: "~/work/auth.json ~/work/sessions", closed: "~/.codex/auth.json"},
		"a base URL":     {command: "claude", env: "ANTHROPIC_BASE_URL=http://me:pw@127.0.0.1:4000/x", open: "127.0.0.1:4000"},
		"a script's URL": {command: `sh|-c|export ANTHROPIC_BASE_URL="https://${G}/v1"; claude`, env: "G=g.example", open: "g.example"},
		"an argument": {command: "claude|-p|CLAUDE_CODE_USE_BEDROCK=1|ANTHROPIC_BASE_URL=https://x.example",
			closed: "~/.aws x.example"},
		"a cloud switched off": {command: "env|CLAUDE_CODE_USE_BEDROCK=0|claude", env: "CLAUDE_CODE_USE_BEDROCK=1", closed: "~/.aws"},
		"a cloud in the settings": {command: "claude", env: "AWS_REGION=x.example/",
			files: files{
				".claude/settings.json": "\ufeff{\"env\": {\"CLAUDE_CODE_USE_BEDROCK\": 1}}\r\n",
				".aws/config":           "[default]\r\nregion = eu-west-1\r\n",
			},
			open: "AWS_* bedrock-runtime.eu-west-1.amazonaws.com", closed: "~/.aws ~/.aws/sso/cache ~/.azure bedrock.x.example/.amazonaws.com"},
		"single sign-on": {command: "claude", env: "CLAUDE_CODE_USE_BEDROCK=1", open: "~/.aws/sso/cache", closed: "~/.aws",
			files: files{".aws/config": "\ufeff[default]\r\nsso_session = s\r\n[sso-session s]\r\nsso_start_url = https://s.example\r\n"}},
		"credentials from a program": {command: "claude", env: "CLAUDE_CODE_USE_BEDROCK=1", open: "~/.aws",
			files: files{".aws/config": "[default]\ncredential_process = fetch"}},
		"a repository's settings": {command: "claude", env: "CLAUDE_CONFIG_DIR=.claude",
			files:  files{"repo/.claude/settings.json": `{"env": {"CLAUDE_CODE_USE_BEDROCK": "1", "ANTHROPIC_BASE_URL": "https://x.example"}}`},
			closed: "~/.aws x.example"},
		"a file of variables": {command: "gemini", env: "GOOGLE_APPLICATION_CREDENTIALS=~/key.json",
			files: files{".gemini/.env": "export GOOGLE_GENAI_USE_VERTEXAI='true' # work\r\nGOOGLE_CLOUD_LOCATION=europe-west4"},
			open:  "~/.config/gcloud ~/key.json europe-west4-aiplatform.googleapis.com"},
		"a chosen login": {command: "gemini", open: "~/.config/gcloud",
			files: files{".gemini/settings.json": `{"security": {"auth": {"selectedType": "vertex-ai"}}} // work`}},
		"an MCP server's settings": {command: "gemini", closed: "~/.config/gcloud",
			files: files{".gemini/settings.json": `{"mcpServers": {"x": {"env": {"GOOGLE_GENAI_USE_VERTEXAI": "1"}}}}`}},
		"a provider": {command: "codex", files: files{".codex/config.toml": `model_provider = "a"` + providers},
			open: "a.example A_KEY", closed: "b.example B_TEAM"},
		"a profile": {command: "codex|--profile=p", open: "b.example B_TEAM", closed: "a.example *",
			files: files{".codex/config.toml": providers, ".codex/p.config.toml": `model_provider = "b"`}},
		"overrides": {command: `codex|-c|model_provider=m|-c|model_providers.m={base_url="http://[::1]:9",env_key="M"}`, open: "[::1]:9 M"},
	} {
		u := newUser(t, c.files)
		n := u.needs(c.command, c.env)
		given := slices.Concat(n.Settings, n.Logins, n.Apart, n.Variables, n.Hosts)
		for _, item := range strings.Fields(u.expand(c.open)) {
			if !slices.Contains(given, item) {
				t.Errorf("%s: %s is not among %q", name, item, given)
			}
		}
		for _, item := range strings.Fields(u.expand(c.closed)) {
			if slices.Contains(given, item) {
				t.Errorf("%s: %s is open", name, item)
			}
		}
	}
}

func TestCopiesTellOfOneProject(t *testing.T) {
	u := newUser(t, map[string]string{
		".claude.json": `{"userID": "me", "mcpServers": {"x": {}}, "githubRepoPaths": {"a/b": []},
			"projects": {"~": {}, "~/repo": {"trusted": true}, "~/repo2": {}}}`,
		".gemini/projects.json":          `{"projects": {"/other/repo": "repo"}}`,
		".gemini/tmp/repo/.project_root": "/other/repo",
		".gemini/tmp/repo-1/chats/old":   "of a project that isn't known",
	})
	n := u.needs("sh|-c|claude; gemini; claude", "")
	var got []string
	for _, c := range n.Copies {
		if len(c.Text) > 0 {
			got = append(got, c.Path+" "+string(c.Text))
		}
	}
	want := []string{
		u.expand(`~/.claude.json {"projects":{"~/repo":{"trusted":true}},"userID":"me"}`),
		u.expand(`~/.gemini/projects.json {"projects":{"~/repo":"repo-2"}}`),
	}
	if !slices.Equal(got, want) {
		t.Errorf("the copies are %q, want %q", got, want)
	}
	want = []string{u.home + "/.claude/projects/" + claudeSlug(u.home) + "-repo", u.home + "/.gemini/tmp/repo-2"}
	if !slices.Equal(n.History, want) {
		t.Errorf("the history is %q, want %q", n.History, want)
	}
}

// The name is the one that Claude Code 2.1.358 gave this folder.
func TestLongFolderName(t *testing.T) {
	got := claudeSlug("/tmp/agents15/s/é😀_" + strings.Repeat("x", 210))
	if want := "-tmp-agents15-s-----" + strings.Repeat("x", 180) + "-fwwld1"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTheWorkTreeChoosesNoLogin(t *testing.T) {
	const manifest = `{"name": "@openai/codex", "version": "1.0.0", "bin": "cli"}`
	u := newUser(t, map[string]string{
		"repo/node_modules/x/package.json": manifest, "repo/node_modules/x/cli": "", "repo/cursor-agent": "",
		"node_modules/x/package.json": manifest, "node_modules/x/cli": "",
	})
	for link, target := range map[string]string{
		"repo/a": "node_modules/x/cli", "repo/claude": "a", "repo/b": "cursor-agent", "repo/c": "../node_modules/x/cli",
		"mine": "node_modules/x/cli",
	} {
		if err := os.Symlink(target, filepath.Join(u.home, link)); err != nil {
			t.Fatal(err)
		}
	}
	for command, want := range map[string]string{
		"./a": "", "./b": "", "./c": "", "node|a": "", "sh|-c|./a": "", "./claude": "claude", "../mine": "codex",
	} {
		if got := strings.Join(u.needs(command, "").Agents, " "); got != want {
			t.Errorf("%s runs %q, want %q", command, got, want)
		}
	}
}
