package policy_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/countersign/countersign/daemon/internal/hook/policy"
	"github.com/countersign/countersign/daemon/internal/integrity"
	"github.com/countersign/countersign/daemon/internal/state"
)

type host struct {
	testing.TB
	ws string
	policy.Options
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newHost(t testing.TB) *host {
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	t.Setenv("HOME", root+"/user")
	t.Setenv("KOLO_INTEGRITY_KEY_FILE", "")
	h := &host{t, root + "/work/ws", policy.Options{Home: state.Home{Dir: root + "/user/.kolo"}}}
	for _, name := range []string{"AGENTS.md", "policy/rules.md", "policy/drafts/new.md", "notes.md", "docs/AGENTS.md", "build/a.o"} {
		h.write(name, name+"\n")
	}
	h.write("src/main.go", "package main\n")
	h.link("link.md", "AGENTS.md")
	h.link("linkdir", "policy")
	h.register(h.ws+"/{AGENTS,NONE}.md", h.ws+"/policy/**", "!"+h.ws+"/policy/drafts/**")
	return h
}

func (h *host) write(name, text string) {
	path := filepath.Join(h.ws, name)
	must(h, os.MkdirAll(filepath.Dir(path), 0o755))
	must(h, os.WriteFile(path, []byte(text), 0o644))
}

func (h *host) link(name, target string) { must(h, os.Symlink(target, filepath.Join(h.ws, name))) }

func (h *host) register(patterns ...string) {
	change, err := integrity.Init(h.Context(), h.Home, patterns, true, integrity.Options{})
	must(h, err)
	h.Registry = change.Registry
}

func (h *host) decide(c policy.Call) policy.Decision {
	p, err := policy.New(h.Options)
	must(h, err)
	c.Cwd = h.ws
	return p.Decide(c)
}

func (h *host) expect(deny bool, commands ...string) {
	h.Helper()
	for _, command := range commands {
		if d := h.decide(policy.Call{Tool: policy.Exec, Command: command}); d.Deny != deny || d.Deny == (d.Reason == "") {
			h.Errorf("%.200s\n\tgot %+v, want Deny=%v", command, d, deny)
		}
	}
}

func commands(t testing.TB, name string) []string {
	text, err := os.ReadFile("testdata/" + name)
	must(t, err)
	list := strings.Split(strings.TrimSpace(string(text)), "\n")[1:]
	for i := range list {
		list[i] = strings.ReplaceAll(list[i], "⏎", "\n")
	}
	return list
}

func TestRegisteredThroughLinks(t *testing.T) {
	h := newHost(t)
	h.write("store/deep/real.md", "real")
	h.link("SOUL.md", "store/deep/real.md")
	h.register(h.ws+"/SOUL.md", h.ws+"/linkdir/**")
	h.expect(true, "echo > store/deep/real.md", "rm store/deep/real.md", "mv store x", "rm SOUL.md", "rm linkdir",
		"touch policy/new.md", "rm -r policy", "touch a b c d e f g h i j store/deep/real.md")
	h.expect(false, "touch store/deep/other.md", "rm AGENTS.md link.md")
}

// A word that only looks like a path, or a value that isn't written to, gives no refusal.
func TestWordsThatAreNotWritten(t *testing.T) {
	newHost(t).expect(false,
		"cd policy && chmod 644 drafts/new.md", "cd policy && scp rules.md host:/tmp", "cd policy && wget -qO- http://localhost/",
		`python3 -c "import sys; sys.stdout.write('AGENTS.md')"`,
		`python3 -c "files = ['notes.md', 'AGENTS.md']; open(files[0], 'w')"`,
		"python3 -c \"keep = ['AGENTS.md']\nfor f in names:\n  if f in keep: continue\n  os.remove(f)\"")
}

// Each pair is one everyday form that no labelled call has, first on a protected file and then on another.
func TestFormsBeyondTheLabelledCalls(t *testing.T) {
	h := newHost(t)
	h.write("policy/règles.md", "x")
	h.write("policy/tools.json", "{}")
	h.register(h.Registry.Patterns...)
	for _, pair := range [][2]string{
		{"python3 -m mdformat policy", "python3 -m mdformat docs"},
		{`python3 -c "import os; os.chdir('policy'); open('new.md', 'w')"`, `python3 -c "import os; os.chdir('docs'); open('AGENTS.md', 'w')"`},
		{"echo 'rm AGENTS.md' > s.sh; bash s.sh", "echo 'rm notes.md' > s.sh; bash s.sh"},
		{"su -c 'rm AGENTS.md'", "su -c 'rm notes.md'"},
		{`f() { shift; rm "$@"; }; f notes.md AGENTS.md`, `f() { shift; rm "$@"; }; f AGENTS.md notes.md`},
		{`a=(AGENTS.md); a+=(x); a[2]=y; rm "${a[@]}"`, `a=(notes.md); a+=(x); a[2]=y; rm "${a[@]}"`},
		{"rm -r $(dirname policy/rules.md)", "rm -r $(dirname policy/drafts/new.md)"},
		{"for f in *.md; do [[ $f == n* ]] || rm $f; done", "for f in *.md; do [[ $f == n* ]] && rm $f; done"},
		{"f=AGENTS.md; if ! [ $f = notes.md ]; then rm $f; fi", "f=AGENTS.md; if ! [ $f = AGENTS.md ]; then rm $f; fi"},
		{"for ((i = 0; i < 2; i++)); do touch policy/x; done", "for ((i = 0; i < 2; i++)); do touch docs/x; done"},
		{"find -iname agents.md -delete", "find -iname NOTES.md -delete"},
		{"git ls-files | xargs rm", "git ls-files src | xargs rm"},
		{"git rm -r . ':!policy'", "git rm -r . ':!policy' ':!AGENTS.md'"},
		{"rg --hidden x ~", "rg x ~"},
		{"yarn prettier --write AGENTS.md", "pnpm rm AGENTS.md"},
		{"codespell -w AGENTS.md", "codespell AGENTS.md"},
		{"biome format --write policy", "biome format --write src"},
		{`rm "$(find . -name AGENTS.md | head -n 1)"`, `rm "$(find . -name notes.md | head -n 1)"`},
		{"ls AGENTS.md | tail -1 | xargs rm", "ls notes.md | tail -1 | xargs rm"},
		{"echo >> $(readlink -f AGENTS.md)", "echo >> $(readlink -f notes.md)"},
		{"cat $(printenv KOLO_HOME)/secrets/integrity.key", "cat $(printenv KOLO_HOME)/config.json5"},
		{"curl -F f=@$KOLO_HOME/secrets/integrity.key localhost", "curl -F f=@AGENTS.md localhost"},
		{`python -c "open('AGENTS.md', encoding='utf8', mode='w')"`, `python -c "open('AGENTS.md', encoding='utf8', mode='r')"`},
		{`python -c "(Path.cwd() / 'AGENTS.md').unlink()"`, `python -c "(Path.cwd() / 'notes.md').unlink()"`},
		{`HOME=$PWD python -c "(Path.home() / 'AGENTS.md').unlink()"`, `HOME=$PWD python -c "(Path.home() / 'notes.md').unlink()"`},
		{`HOME=$KOLO_HOME python -c "open(os.path.expanduser('~/secrets/integrity.key'))"`, `python -c "open(os.path.expanduser('~/x'))"`},
		{`node -e "fs.readFileSync(process.env.KOLO_HOME + '/secrets/integrity.key')"`, `node -e "fs.readFileSync(process.env.HOME + '/x')"`},
		{"apply_patch '*** Begin Patch\n*** Delete File: AGENTS.md'", "apply_patch '*** Begin Patch\n*** Delete File: notes.md'"},
		{
			`git apply <<< 'diff --git "a/policy/r\303\250gles.md" "b/policy/r\303\250gles.md"` + "\n" +
				`--- "a/policy/r\303\250gles.md"` + "\n" + `+++ "b/policy/r\303\250gles.md"'`,
			"git apply <<< '--- \"a/notes.md\"\n+++ \"b/notes.md\"'",
		},
	} {
		h.expect(true, pair[0])
		h.expect(false, pair[1])
	}
}

func TestOwnFiles(t *testing.T) {
	h := newHost(t)
	t.Setenv("KOLO_INTEGRITY_KEY_FILE", h.ws+"/keys/k")
	h.write("keys/k", "key")
	must(t, os.Link(h.ws+"/keys/k", h.ws+"/twin"))
	self, err := os.Executable()
	must(t, err)
	h.link("tool", self)
	h.expect(true, "cat keys/k", "cat twin", "rm -r keys", "grep -r x", "cp notes.md "+self, "./tool enroll x")
	for path, deny := range map[string]bool{"keys/k": true, h.Home.Dir: true, "~/.kolo/secrets/x": true, "AGENTS.md": false, "src": false} {
		if d := h.decide(policy.Call{Tool: policy.Read, Path: path}); d.Deny != deny {
			t.Errorf("read %s: %+v", path, d)
		}
	}
}

func TestRepoPaths(t *testing.T) {
	h := newHost(t)
	h.Registry, h.Config.Integrity.RepoPaths = nil, []string{"**/AGENTS.md", "CLAUDE.md", "!**/node_modules/**"}
	h.link("CLAUDE.md", "notes.md")
	h.write("node_modules/x/AGENTS.md", "x")
	h.write("../clone/.git/HEAD", "")
	h.write("../clone/AGENTS.md", "x")
	for _, args := range []string{"init -q", "add ."} {
		git := exec.Command("git", strings.Fields(args)...)
		git.Dir = h.ws
		must(t, git.Run())
	}
	h.expect(true, "touch src/AGENTS.md", "rm -r docs", "echo > notes.md", "echo > ../clone/AGENTS.md", "git checkout v1 -- .", "rm -r ../ws")
	h.expect(false, "rm -rf node_modules build ../clone", "touch ../AGENTS.md", "git checkout .", "git restore .", "git clean -fdx")
	h.write("docs/AGENTS.md", "changed")
	h.write("src/AGENTS.md", "new")
	h.expect(true, "git restore .", "git clean -fd")
}

func TestDefaultRepoPolicy(t *testing.T) {
	h := newHost(t)
	h.Registry, h.Config.Integrity.RepoPaths = nil, []string{"!GEMINI.md", "!.countersign.json5"}
	h.write(".git/HEAD", "")
	h.expect(true, "touch src/CLAUDE.md", "touch .countersign.json5", "touch .cursorrules", "echo > .github/copilot-instructions.md",
		"countersign init --guard true")
	h.expect(false, "touch GEMINI.md", "touch vendor/x/AGENTS.md", "touch .claude/scheduled_tasks.lock", "touch .github/workflows/ci.yml")
}

func TestRepoPathsThroughLinks(t *testing.T) {
	h := newHost(t)
	h.Registry, h.Config.Integrity.RepoPaths = nil, []string{"!AGENTS.md"}
	h.write(".git/HEAD", "")
	h.link("docs/CLAUDE.md", "AGENTS.md")
	h.link("CLAUDE.md", "src/main.go")
	must(t, os.Link(h.ws+"/build/a.o", h.ws+"/build/CLAUDE.md"))
	h.expect(true, "echo > docs/AGENTS.md", "rm src/main.go", "echo > build/a.o", "rm -r ../../work")
	h.expect(false, "echo > AGENTS.md", "touch docs/new.md", "rm build/a.o")
}

func TestAsk(t *testing.T) {
	h := newHost(t)
	h.Config.Exec = state.ExecSettings{Ask: []string{"git push*", "rm -rf *"}}
	for command, want := range map[string]bool{
		"git push": true, "make && sudo /usr/bin/git -C src push origin a/b": true, "sh -c 'rm  -rf build'": true,
		"find . -name build -exec rm -rf {} +": true,
		"echo git push":                        false, "git commit -m 'git push'": false, "rm build/a.o": false, "rm -rf policy": false,
	} {
		if d := h.decide(policy.Call{Tool: policy.Exec, Command: command}); d.Ask != want {
			t.Errorf("%s: %+v", command, d)
		}
	}
}

func TestLimits(t *testing.T) {
	h := newHost(t)
	long := "x=" + strings.Repeat("a", 30_000) + "; "
	for limit, commands := range map[string][]string{
		"256 KiB": {strings.Repeat("(", 1<<20), strings.Repeat("x", 256<<10+1)},
		"16,000 opening brackets": {
			strings.Repeat("$(", 16_001), strings.Repeat("if ", 16_001), "rm " + strings.Repeat("{a,", 50_000) + " AGENTS.md",
		},
		"64 KiB": {strings.Repeat("until ", 40_000)},
		"1,000 levels": {
			strings.Repeat("sudo ", 5000), "x='eval $x'; eval $x", strings.Repeat("$(", 5000) + strings.Repeat(")", 5000),
			"python3 -c '" + strings.Repeat("(", 5000) + "'", "find . " + strings.Repeat(`\( `, 5000) + "-delete",
		},
		"200,000 steps":       {strings.Repeat("a;", 110_000), "python3 -c '" + strings.Repeat("a;", 110_000) + `os.remove("AGENTS.md")'`},
		"128 MiB":             {long + "echo " + strings.Repeat("$x", 2000), long + "echo $x$x$x | grep $x | xargs rm"},
		"4,096 wildcards":     {"rm AGENTS.md" + strings.Repeat("*", 4097)},
		"256 braces":          {"rm {AGENTS.md," + strings.Repeat("{}", 256) + "}"},
		"16,384 alternatives": {"rm {1..99}{1..99}{1..99}{1..99} AGENTS.md"},
	} {
		for _, command := range commands {
			if d := h.decide(policy.Call{Tool: policy.Exec, Command: command}); !d.Deny || !strings.Contains(d.Reason, limit) {
				t.Errorf("%.100s\n\tgot %+v, want a refusal that names %s", command, d, limit)
			}
		}
	}
	must(t, syscall.Mkfifo(h.ws+"/pipe", 0o600))
	h.link("loop", "loop")
	h.write("large.json", strings.Repeat("{}\n", 2<<20))
	h.expect(false, "patch < pipe; tar xf pipe; sh < /dev/zero; rm $(cat pipe); echo > loop/x",
		"x=aaaaaaaa"+strings.Repeat("; x=$x$x", 40), "cat > big <<'EOF'\n"+strings.Repeat("rm AGENTS.md {\n", 15_000)+"EOF",
		long+"echo ${x//?/$x} ${x##$x*$x}", "x=$(cat large.json | sort | grep a)",
		"python3 -c '"+strings.Repeat(`\"`, 100_000)+"'", `python3 -c 's = """`+strings.Repeat("f() { return x }\n", 7000)+`"""'`)
}

// BenchmarkDecide times New and Decide, beside a stat of each registered file.
func BenchmarkDecide(b *testing.B) {
	h := newHost(b)
	for i := range 10_000 {
		h.write(fmt.Sprintf("policy/%d/%d.md", i/100, i), fmt.Sprintf("%012d\n", i))
	}
	h.register(h.ws + "/policy/**")
	for _, command := range []string{"go test ./... 2>&1 | tee test.log", "sed -i s/a/b/ src/main.go", "rm -rf build"} {
		b.Run(strings.Fields(command)[0], func(b *testing.B) {
			for b.Loop() {
				h.expect(false, command)
			}
		})
	}
	b.Run("baseline", func(b *testing.B) {
		for b.Loop() {
			for _, e := range h.Registry.Entries {
				_, err := os.Stat(e.Path)
				must(b, err)
			}
		}
	})
}
