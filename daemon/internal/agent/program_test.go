package agent

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestIdentify(t *testing.T) {
	dir := t.TempDir()
	write := func(path, text string) {
		path = filepath.Join(dir, path)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o700)); err != nil {
			t.Fatal(err)
		}
	}
	write("package.json", `{"name":"the-project","version":"9.9.9","bin":"own.sh"}`)
	write("own.sh", "")
	write("bin/gemini", "")
	write("lib/node_modules/@openai/codex/package.json", "\ufeff"+`{"name":"@openai/codex","version":"0.177.4",`+"\r\n"+
		`"bin":{"codex":"./bin/codex.js"}}`)
	write("lib/node_modules/other/package.json", `{"name":"other","version":"1.0.0-rc.1","bin":"cli.js"}`)
	write("lib/node_modules/broken/package.json", `{"name":"broken","version":"1.0.0","bin":"cli.js"`)
	for name, target := range map[string]string{
		"codex": "lib/node_modules/@openai/codex/bin/codex.js", "helper": "lib/node_modules/other/cli.js",
		"stray": "lib/node_modules/other/stray.js", "broken": "lib/node_modules/broken/cli.js",
		"claude": "share/claude/versions/2.1.358", "agent": "share/cursor-agent/versions/2026.11.3-abc/cursor-agent",
		"copilot": "pyenv/versions/3.12.1/bin/copilot",
	} {
		write(target, "")
		if err := os.Symlink(filepath.Join("..", target), filepath.Join(dir, "bin", name)); err != nil {
			t.Fatal(err)
		}
	}
	for command, want := range map[string]string{
		"codex|exec":  "codex 0.177.4",
		"./bin/codex": "codex 0.177.4",
		"claude":      "claude 2.1.358",
		"agent|-p":    "cursor 2026.11.3-abc",
		"helper":      "helper 1.0.0-rc.1",
		"gemini":      "gemini",
		"copilot":     "copilot",
		"stray":       "stray",
		"broken":      "broken",
		"./own.sh":    "own.sh",

		"env|-u|X|A=b|timeout|-k|5|10m|nice|codex": "codex 0.177.4",
		"env|PATH=/elsewhere|codex":                "codex",
		"env|-i|codex":                             "codex",
		"env|-C|claude|codex":                      "env",
		"env|A=b":                                  "env",
		"timeout|-k":                               "timeout",
		"node|lib/node_modules/@openai/codex/bin/codex.js": "codex 0.177.4",
		"node|own.sh": "node",
		"npx|-y|@anthropic-ai/claude-code@latest|-p": "claude",
		"npm|exec|--|@google/gemini-cli":             "gemini",
		"uvx|--from|aider-chat==1.0|aider":           "aider",
		"npx|-p|other|codex":                         "npx",
		"npx|@openai/codex@npm:other":                "npx",
		"npx|https://user:secret@example.com/a.tgz":  "npx",
		"npx|": "npx",
		`sh|-c|A=b exec codex exec "$COUNTERSIGN_TASK" >log`: "codex 0.177.4",
		"sh|-c|echo codex":    "sh",
		"sh|-c|codex; claude": "sh",
		"sh|-c|$AGENT codex":  "sh",
	} {
		p := Identify(strings.Split(command, "|"), dir, "/nowhere:"+filepath.Join(dir, "bin"))
		if got := strings.TrimSpace(p.Name + " " + p.Version); got != want {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
}

func TestTheOutputNamesItsAgent(t *testing.T) {
	says := func(version string) *Meter {
		return metered(nil, `{"type":"system","subtype":"init","claude_code_version":"`+version+`"}`)
	}
	for _, c := range []struct {
		meter       *Meter
		found, want Program
	}{
		{says("2.1.400"), Program{"claude", "2.1.358"}, Program{"claude", "2.1.400"}},
		{says("2.1.400"), Program{Name: "wrapper.sh"}, Program{"claude", "2.1.400"}},
		{says("2.1.400"), Program{"codex", "1"}, Program{"codex", "1"}},
		{says("1 and other words"), Program{Name: "claude"}, Program{Name: "claude"}},
		{metered(nil, codexTurn), Program{Name: "a-fork"}, Program{Name: "a-fork"}},
	} {
		if got := c.meter.Program(c.found); got != c.want {
			t.Errorf("%v became %v, want %v", c.found, got, c.want)
		}
	}
}
