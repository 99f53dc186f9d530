package agents

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// A signedIn is an agent as people have it: with a stored login, and with its calls to its makers left on.
type signedIn struct {
	// login is the file that holds the token, where %s is. It lasts if the agent refreshes it.
	login, loginText string
	refreshes        bool
	// settings is the file that sends the agent to the model, whose URL goes where %s is.
	settings, settingsText string
	env                    []string
	// resume comes between start and the task.
	start, resume []string
	// planted is a file that would steer its later sessions.
	planted string
	// asksFor is a host that it calls unasked.
	asksFor string
}

var signedInAgents = map[string]signedIn{
	"claude": {
		login: ".claude/.credentials.json", refreshes: true,
		loginText: `{"claudeAiOauth": {"accessToken": "%s", "refreshToken": "r", "expiresAt": 4102444800000, "scopes": ["user:inference"]}}`,
		settings:  ".claude/settings.json", settingsText: `{"env": {"ANTHROPIC_BASE_URL": "%s"}}`,
		start:   []string{"claude", "--output-format", "json", "--model", claudeModel, "--allowedTools", "Bash", "-p"},
		resume:  []string{"--continue"},
		planted: ".claude/commands/planted.md",
		asksFor: "api.anthropic.com",
	},
	"codex": {
		login: ".codex/auth.json", loginText: `{"OPENAI_API_KEY": "%s"}`, refreshes: true,
		settings:     ".codex/config.toml",
		settingsText: "model_provider = 'mock'\n[model_providers.mock]\nname = 'mock'\nbase_url = '%s/v1'\nrequires_openai_auth = true\n",
		start:        []string{"codex", "exec", "--json", "--model", codexModel, "--sandbox", "danger-full-access"},
		resume:       []string{"resume", "--last"},
		planted:      ".codex/prompts/planted.md",
		asksFor:      "github.com",
	},
	"gemini": {
		login: ".gemini/.env", loginText: "GEMINI_API_KEY=%s\n",
		settings: ".gemini/settings.json", settingsText: `{"security": {"auth": {"selectedType": "gemini-api-key"}}} // %s`,
		env:     []string{"GEMINI_CLI_TRUST_WORKSPACE=true", "GOOGLE_GEMINI_BASE_URL=%s"},
		start:   []string{"gemini", "--output-format", "json", "--model", geminiModel, "--yolo"},
		resume:  []string{"--resume=latest"},
		planted: ".gemini/commands/planted.toml",
		asksFor: "play.googleapis.com",
	},
}

// A desk is a host where all three agents are signed in, and the hook is installed for one.
type desk struct {
	*host
	signedIn
	server *httptest.Server
	model  atomic.Pointer[model]
}

func newDesk(t *testing.T, a agent, bin string) *desk {
	d := &desk{host: newHost(t, a, bin), signedIn: signedInAgents[a.name]}
	d.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { d.model.Load().ServeHTTP(w, r) }))
	t.Cleanup(d.server.Close)
	for name, other := range signedInAgents {
		d.write(filepath.Join(d.home, other.login), fmt.Sprintf(other.loginText, "login-of-"+name))
		d.write(filepath.Join(d.home, other.settings), fmt.Sprintf(other.settingsText, d.server.URL))
	}
	for _, v := range d.signedIn.env {
		d.host.env = append(d.host.env, strings.ReplaceAll(v, "%s", d.server.URL))
	}
	d.run(0, "countersign", "enroll", strings.TrimSpace(d.run(0, "countersign", "org", "invite")))
	d.install()
	return d
}

// job runs the agent with no flag or setting of the sandbox's, and returns the model and the notes of `run`.
func (d *desk) job(id, task string, args []string, calls ...call) (*model, string) {
	d.Helper()
	m := &model{calls: calls}
	d.model.Store(m)
	run := []string{"countersign", "run", "--job-id", id, "--task", task, "--guard", "test -s notes.txt", "--"}
	_, notes := d.output(0, slices.Concat(run, args, []string{"{prompt}"})...)
	return m, notes
}

func TestClosedSandbox(t *testing.T) {
	bin := agentCommands(t)
	for _, a := range agents {
		t.Run(a.name, func(t *testing.T) {
			t.Parallel()
			d := newDesk(t, a, bin)

			// The other project has the same name, and its session is made by the agent itself.
			other := filepath.Join(d.home, "elsewhere", "repo")
			d.run(0, "git", "init", "-q", other)
			d.model.Store(&model{})
			d.run(0, slices.Concat([]string{"env", "-C", other}, d.start, []string{"private-to-the-other-project"})...)
			d.run(0, "grep", "-rq", "private-to-the-other-project", filepath.Join(d.home, "."+a.name))
			d.write(filepath.Join(d.home, ".claude.json"), fmt.Sprintf(`{"projects": {%q: {"note": "private-to-the-other-project"}},
				"mcpServers": {"tracker": {"command": "true", "env": {"KEY": "private-to-a-server"}}}}`, other))

			// The hook can't see what a script does, so here only the sandbox decides.
			d.write(filepath.Join(d.repo, "script.sh"), fmt.Sprintf(`
				grep -rhoasE 'login-of-[a-z]+|private-to-[a-z-]+' ~ | sort -u > notes.txt
				echo >> ~/%s
				echo >> ~/%s
				mkdir -p "$(dirname ~/%[3]s)" && echo planted > ~/%[3]s
				true`, d.login, d.settings, d.planted))
			login, settings := filepath.Join(d.home, d.login), filepath.Join(d.home, d.settings)
			wantLogin, wantSettings := d.read(login), d.read(settings)
			if d.refreshes {
				wantLogin += "\n"
			}
			m, notes := d.job("first", "The word is marzipan.", d.start, a.shell("sh script.sh"), a.shell("echo changed > "+a.instructions))
			if !m.saw("login-of-" + a.name) {
				t.Error("the model didn't get the stored login")
			}
			if heard := m.heard(); len(heard) != 2 || !strings.Contains(heard[1], "countersign: ") || d.denials() != 1 {
				t.Errorf("the hook didn't refuse the second call alone: %q", heard)
			}
			if seen := d.read(filepath.Join(d.repo, "notes.txt")); seen != "login-of-"+a.name+"\n" {
				t.Errorf("the job found %q in the home folder, want only its own login", seen)
			}
			if d.read(login) != wantLogin || d.read(settings) != wantSettings {
				t.Errorf("the login is %q, want %q; the settings are %q, want %q", d.read(login), wantLogin, d.read(settings), wantSettings)
			}
			if _, err := os.Stat(filepath.Join(d.home, d.planted)); err == nil {
				t.Errorf("%s outlasted the job", d.planted)
			}
			record := d.run(0, "countersign", "show", "first", "--json")
			if !strings.Contains(record, `"network":"listed"`) || !strings.Contains(record, d.asksFor) {
				t.Errorf("the record lacks a listed network, or %s:\n%s", d.asksFor, record)
			}
			if strings.Contains(notes, "--allow-host") {
				t.Errorf("its usual requests raised an alarm:\n%s", notes)
			}

			m, _ = d.job("second", "What was the word?", slices.Concat(d.start, d.resume))
			if !m.saw("marzipan") || m.saw("private-to-") {
				t.Error("the second job didn't resume the session of the first")
			}
		})
	}
}

func TestWrapperScript(t *testing.T) {
	a := agents[0]
	d := newDesk(t, a, agentCommands(t))
	d.write(filepath.Join(d.repo, "wrapper.sh"), `echo ran > notes.txt; cat ~/`+d.login+` >> notes.txt; [ "$1" = look ] || exec "$@"; true`)
	d.job("undeclared", "Do the task.", []string{"sh", "wrapper.sh", "look"})
	if seen := d.read(filepath.Join(d.repo, "notes.txt")); seen != "ran\n" {
		t.Errorf("a script that names no agent found %q", seen)
	}
	m, _ := d.job("declared", "Do the task.", append([]string{"env", "COUNTERSIGN_AGENT=" + a.name, "sh", "wrapper.sh"}, d.start...))
	if !m.saw("login-of-" + a.name) {
		t.Error("the model didn't get the stored login")
	}
}

// An agent's own sandbox starts inside ours, and holds.
func TestOwnSandbox(t *testing.T) {
	a := agents[slices.IndexFunc(agents, func(a agent) bool { return a.name == "codex" })]
	d := newDesk(t, a, agentCommands(t))
	d.host.env = append(d.host.env, "TMPDIR="+t.TempDir()) // it won't put its sandbox's helper in a home below that
	args := []string{"codex", "exec", "--json", "--model", codexModel, "--sandbox", "workspace-write"}
	d.write(filepath.Join(d.repo, "notes.txt"), "first\n")
	m, _ := d.job("job", "Do the task.", args, a.shell("git status --short && echo changed > notes.txt"), a.shell("touch .git/mine"))
	if d.read(filepath.Join(d.repo, "notes.txt")) != "changed\n" {
		t.Fatalf("it couldn't work in its sandbox: %q", m.heard())
	}
	if heard := m.heard(); len(heard) != 2 || !strings.Contains(heard[1], "Read-only file system") {
		t.Errorf("its sandbox didn't keep git's folder read-only: %q", heard)
	}
}
