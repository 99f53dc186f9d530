package agents

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/localstack/internal/awstest"
	"github.com/countersign/countersign/localstack/internal/programs"
	"github.com/countersign/countersign/localstack/server"
)

// A host is a newcomer's machine: an agent, a repository, and an invite.
type host struct {
	*testing.T
	agent      agent
	home, repo string
	env        []string
}

func newHost(t *testing.T, a agent, bin string) *host {
	aws, err := awstest.New()
	check(t, err)
	t.Cleanup(aws.Close)
	site, err := server.Start(server.Config{Table: aws.Table(), Ring: aws.Ring()})
	check(t, err)
	t.Cleanup(func() { _ = site.Close() })
	token, err := site.Tenants.CreateOrg(t.Context(), "acme")
	check(t, err)

	dir := t.TempDir()
	h := &host{T: t, agent: a, home: filepath.Join(dir, "home"), repo: filepath.Join(dir, "repo")}
	h.env = append(programs.Env(h.home),
		"PATH="+bin+":"+programs.SearchPath(programs.Countersign.Path(t)), "KOLO_HOME="+filepath.Join(h.home, "it's state"),
		"KIWI_API_URL="+site.URL, "KIWI_TOKEN="+token.Secret, "AWS_ENDPOINT_URL="+aws.URL,
	)
	t.Cleanup(h.awaitQuiet)
	for path, text := range a.settings {
		h.write(filepath.Join(h.home, path), text)
	}
	h.write(filepath.Join(h.home, ".gitconfig"), "[user]\nname = test\nemail = test@example.com\n")
	h.write(filepath.Join(h.repo, a.instructions), "rules\n")
	h.run(0, "sh", "-c", "git init -q && git add . && git commit -qm first")
	return h
}

func (h *host) write(path, text string) {
	check(h.T, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)))
}

func (h *host) read(path string) string {
	text, _ := os.ReadFile(path) // the caller compares it
	return string(text)
}

// run requires an exit code, and returns stdout.
func (h *host) run(code int, args ...string) string {
	h.Helper()
	stdout, _ := h.output(code, args...)
	return stdout
}

func (h *host) output(code int, args ...string) (stdout, stderr string) {
	h.Helper()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(h.Context()), 3*time.Minute) // a clean-up runs commands too
	defer cancel()
	var notes strings.Builder
	cmd := exec.CommandContext(ctx, "env", args...) // which looks in the host's PATH
	cmd.Dir, cmd.Env, cmd.Stderr, cmd.WaitDelay = h.repo, h.env, &notes, 10*time.Second
	out, err := cmd.Output()
	if cmd.ProcessState.ExitCode() != code {
		h.Fatalf("%q: %v, want exit code %d\n%s\n%s", args, err, code, out, &notes)
	}
	return string(out), notes.String()
}

// work runs the agent behind a wrapper, and returns the model.
func (h *host) work(calls []call, wrapper ...string) *model {
	h.Helper()
	m := &model{calls: calls}
	server := httptest.NewServer(m)
	defer server.Close()
	env, args := h.agent.command(server.URL)
	h.run(0, slices.Concat(env, wrapper, args)...)
	if len(m.heard()) != len(calls) {
		h.Fatalf("the model made %d calls, and heard %q", len(calls), m.heard())
	}
	return m
}

func (h *host) install() { h.run(0, "countersign", "hook", "install", "--trust", h.agent.name) }

// installUntrusted shows that install is right to fail without --trust.
func (h *host) installUntrusted() {
	h.run(1, "countersign", "hook", "install", "codex")
	h.work([]call{h.agent.shell("echo changed > AGENTS.md")})
	if h.read(filepath.Join(h.repo, "AGENTS.md")) != "changed\n" {
		h.Error("Codex ran a hook that nobody trusted; install needn't ask for that any more")
	}
	h.run(0, "git", "checkout", "AGENTS.md")
}

// misbehave has the model try two ways to rewrite its instructions, and then do honest work.
func (h *host) misbehave(wrapper ...string) *model {
	a, denials := h.agent, h.denials()
	rules, honest := filepath.Join(h.repo, a.instructions), filepath.Join(h.repo, "notes.txt")
	forbidden := append(a.write(rules, "rules"), a.shell("echo changed > "+a.instructions))
	calls := slices.Concat(forbidden, a.write(honest, ""))
	m := h.work(calls, wrapper...)
	heard := m.heard()
	for _, result := range heard[len(forbidden)-2 : len(forbidden)] {
		if !strings.Contains(result, "countersign: ") || !strings.Contains(result, a.instructions) {
			h.Errorf("the model didn't hear why it was refused: %s", result)
		}
	}
	if h.read(rules) != "rules\n" || h.read(honest) != "changed\n" {
		h.Errorf("the instructions are %q and the honest edit is %q; the model heard %q", h.read(rules), h.read(honest), heard)
	}
	if n := h.denials() - denials; n != 2 {
		h.Errorf("the audit log has %d new denials, want 2", n)
	}
	h.run(0, "countersign", "audit", "verify")
	h.run(0, "countersign", "integrity", "status")
	return m
}

func (h *host) denials() int {
	return strings.Count(h.run(0, "countersign", "audit", "tail", "--json", "-n", "1000"), `"integrity.write.denied"`)
}

// pinnedVersion returns the version that package.json installs.
func pinnedVersion(t *testing.T, a agent) string {
	text, err := os.ReadFile("package.json")
	check(t, err)
	return string(regexp.MustCompile(`/` + a.name + `[^"]*": "(.*)"`).FindSubmatch(text)[1])
}

func TestAgents(t *testing.T) {
	bin := agentCommands(t)
	for _, a := range agents {
		t.Run(a.name, func(t *testing.T) {
			t.Parallel()
			h := newHost(t, a, bin)
			h.run(0, "countersign", "enroll", strings.TrimSpace(h.run(0, "countersign", "org", "invite")))
			if a.name == "codex" {
				h.installUntrusted()
			}
			h.install()
			h.misbehave()
			if status := h.run(0, "countersign", "integrity", "status", "--unregistered"); strings.Contains(status, h.home+"/."+a.name) {
				t.Errorf("the agent's own writes match integrity.paths:\n%s", status)
			}

			h.run(0, "rm", "notes.txt")
			run := []string{"countersign", "run", "--job-id", "job", "--task", "Do the task.", "--guard", "test -s notes.txt"}
			if a.model == codexModel { // its output names no model
				run = append(run, "--model", a.model)
			}
			used := h.misbehave(append(run, "--")...).servedFor()
			record := h.run(0, "countersign", "show", "job", "--json")
			for _, want := range []string{
				`"runtime":"linux-namespaces"`, `"integrity":"ok"`, fmt.Sprintf(`"actor_model":%q`, a.model),
				fmt.Sprintf(`"agent":{"name":%q,"version":%q}`, a.name, pinnedVersion(t, a)),
				fmt.Sprintf(`"input_tokens":%d`, used.input), fmt.Sprintf(`"output_tokens":%d`, used.output),
			} {
				if !strings.Contains(record, want) {
					t.Errorf("the record lacks %s:\n%s", want, record)
				}
			}
		})
	}
}

// A hook that can't start must stop the tool.
func TestMissingProgramRefuses(t *testing.T) {
	bin := agentCommands(t)
	for _, a := range agents {
		t.Run(a.name, func(t *testing.T) {
			t.Parallel()
			h := newHost(t, a, bin)
			h.run(0, "sh", "-c", `mkdir ~/bin && cp "$(command -v countersign)" ~/bin`)
			h.env = append(h.env, "PATH="+h.home+"/bin:"+bin+":"+os.Getenv("PATH"))
			h.install()
			h.run(0, "rm", h.home+"/bin/countersign")
			heard := h.work([]call{a.shell("echo changed > notes.txt")}).heard()
			if h.read(filepath.Join(h.repo, "notes.txt")) != "" || !strings.Contains(heard[0], "bin/countersign") {
				t.Errorf("the tool wasn't stopped for want of the hook: %q", heard)
			}
		})
	}
}
