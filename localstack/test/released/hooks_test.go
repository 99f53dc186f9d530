package released

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/localstack/internal/programs"
)

const (
	toolCall = `echo '{"tool": "exec", "params": {"command": "true"}}' | countersign hook generic`
	// choose saves what people choose in an agent to the user's, the managed and the personal settings.
	choose = `put() { { echo "{$2,"; tail -c +2 "$1"; } >~/next && cat ~/next >"$1"; }
		put ~/.claude/settings.json '"theme": "dark"' && put ~/managed.json '"model": {"name": "auto"}' &&
		echo '{"permissions": {"allow": ["Bash(ls)"], "deny": ["Read(.env)"]}}' >~/shop/.claude/settings.local.json`
)

func hookShell(t *testing.T, home, program string) shell {
	return newShell(t, home, program).with("KOLO_HOME="+home+"/.kolo", "GEMINI_CLI_SYSTEM_SETTINGS_PATH="+home+"/managed.json")
}

// writeHooks saves a home in which a release has installed each agent's hook.
func writeHooks(t *testing.T, archive, programs string) {
	// Not under TMPDIR, and with a copy of the program: these paths get into the fixture.
	root, err := os.MkdirTemp("/tmp", "countersign-release-")
	home, program := filepath.Join(root, "home"), filepath.Join(root, "countersign")
	check(t, err, os.Mkdir(home, 0o755), os.WriteFile(program, []byte(read(t, filepath.Join(programs, "countersign"))), 0o755))
	defer os.RemoveAll(root)
	sh := hookShell(t, home, program)
	sh.ok(`echo "$HOME" >was && mkdir -p .claude shop/.claude && echo Be brief. >.claude/CLAUDE.md &&
		echo '{"model": "sonnet", "env": {"PIN": "1234"}}' >.claude/settings.json &&
		cd shop && git init -q --template= && echo Mine. >CLAUDE.local.md &&
		echo '{"permissions": {"deny": ["Read(.env)"]}}' >.claude/settings.local.json &&
		countersign hook install claude && countersign hook install gemini --managed`)
	sh.exits(1, "countersign hook install codex", "trust")
	sh.ok("rm -r shop/.git")
	pack(t, home, archive)
}

// openHooks unpacks such a home. Its registry signs absolute paths, so it is signed again for its new place,
// and the audit log, which names the old one, is left out.
func openHooks(t *testing.T, archive string) shell {
	home := unpack(t, archive, 0)
	was, path := strings.TrimSpace(read(t, home+"/was")), home+"/.kolo/integrity/registry.json"
	text := strings.ReplaceAll(read(t, path), was, home)
	signed, err := json.Marshal(decode[struct {
		Version   int      `json:"version"`
		CreatedAt string   `json:"createdAt"`
		UpdatedAt *string  `json:"updatedAt"`
		Patterns  []string `json:"patterns"`
		Entries   []struct {
			Path      string  `json:"path"`
			SHA256    string  `json:"sha256"`
			Size      int64   `json:"size"`
			AddedAt   string  `json:"addedAt"`
			UpdatedAt *string `json:"updatedAt"`
		} `json:"entries"`
	}](t, text))
	key, keyErr := hex.DecodeString(strings.TrimSpace(read(t, home+"/.kolo/secrets/integrity.key")))
	check(t, err, keyErr, os.RemoveAll(home+"/.kolo/audit"))
	mac := hmac.New(sha256.New, key)
	mac.Write(signed)
	old := decode[map[string]any](t, text)["signature"].(map[string]any)["value"].(string)
	write(t, path, strings.Replace(text, old, hex.EncodeToString(mac.Sum(nil)), 1))

	sh := hookShell(t, home, programs.Countersign.Path(t))
	sh.dir = filepath.Join(home, "shop")
	sh.ok("git init -q")
	return sh
}

func TestInstalledHooks(t *testing.T) {
	archives, err := filepath.Glob("testdata/*/hooks.tar.gz")
	if err != nil || len(archives) == 0 {
		t.Fatalf("found no fixtures: %v", err)
	}
	const upgrades = `cat "$KOLO_HOME"/audit/audit-* | grep -c '"upgrade":true'`
	for _, archive := range archives {
		t.Run("unchanged", func(t *testing.T) {
			sh := openHooks(t, archive)
			sh.ok(`for i in 1 2 3; do (` + toolCall + ` || touch ~/refused) & done; wait; test ! -e ~/refused`)
			sh.ok(choose + " && " + toolCall)
			sh.ok("countersign integrity status && countersign audit verify", "6 files")
			if n := sh.ok(upgrades); n != "1" {
				t.Errorf("the log has %s upgrades", n)
			}
			sh.exits(2, `cd ~/.claude && sed s/1234/4321/ settings.json >next && mv next settings.json && `+toolCall, "env.PIN changed")
		})
		t.Run("changed before", func(t *testing.T) {
			sh := openHooks(t, archive)
			sh.ok("cp ~/managed.json ~/managed.old && " + choose)
			sh.exits(2, toolCall, "settings.json: changed before", "managed.json: changed before", "local.json: changed before")
			sh.ok("cp ~/managed.old ~/managed.json && countersign integrity update ~/.claude/settings.json")
			sh.exits(2, toolCall, "settings.local.json")
			sh.ok("cd && " + toolCall)
			sh.ok(`echo '// restored, and so seen' >>~/managed.json && cd && ` + toolCall)
		})
		t.Run("repository deleted before", func(t *testing.T) {
			openHooks(t, archive).ok("cd && rm -r shop && " + toolCall)
		})
		t.Run("crash", func(t *testing.T) {
			sh := openHooks(t, archive)
			const stage = `cd "$KOLO_HOME/integrity" && mv registry.json registry.next.json && cp ~/old.json registry.json`
			sh.ok(`cp "$KOLO_HOME/integrity/registry.json" ~/old.json && ` + toolCall)
			sh.ok(stage + " && " + toolCall)                   // after the event was logged
			sh.ok(stage + " && rm -r ../audit && " + toolCall) // before
			sh.ok(choose + " && " + toolCall)
			sh.exits(2, `cp ~/old.json "$KOLO_HOME/integrity/registry.json" && `+toolCall, "an older or another registry")
		})
	}
}
