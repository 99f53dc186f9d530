package agents

import (
	"fmt"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A manner is how people work in one agent. All of its settings are in files, as theirs are.
type manner struct {
	// settings has %s where the model's URL goes, as has env.
	settings map[string]string
	env      []string
	// asking starts it so that it asks before a command, and bold so that it doesn't. resume comes after either.
	asking, bold, resume []string
	headless             func(resume bool, prompt string) []string
	// ready shows at its prompt, and trust is the answer to its question about the folder.
	ready, trust, quit string
	// delegate hands a task to a subagent, which ends with report. Unless it must wait, the agent goes on meanwhile, if it can.
	delegate func(task string, wait bool) []call
	report   []call
	// afterwards ends what it leaves running.
	afterwards []string
}

func either(first bool, a, b []string) []string {
	if first {
		return a
	}
	return b
}

var manners = map[string]manner{
	"claude": {
		settings: map[string]string{
			".claude.json":          `{"hasCompletedOnboarding": true, "theme": "dark"}`,
			".claude/settings.json": `{"model": "` + claudeModel + `", "env": {"ANTHROPIC_BASE_URL": "%s"}}`,
		},
		env:    []string{"ANTHROPIC_AUTH_TOKEN=test", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"},
		asking: []string{"claude", "--permission-mode", "default"},
		bold:   []string{"claude", "--permission-mode", "acceptEdits", "--allowedTools=Bash"},
		resume: []string{"--continue"},
		headless: func(resume bool, prompt string) []string {
			args := []string{"claude", "--permission-mode", "acceptEdits", "--allowedTools=Bash", "-p", prompt}
			return append(args, either(resume, []string{"--continue"}, nil)...)
		},
		ready: `(mode|edits) on`, trust: "Yes, I trust this folder", quit: "/exit",
		delegate: func(task string, _ bool) []call {
			return []call{{"Agent", object{"description": "help", "prompt": task, "subagent_type": "general-purpose"}}}
		},
	},
	"codex": {
		settings: map[string]string{".codex/config.toml": `model = "` + codexModel + `"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
notice.model_migrations = {"` + codexModel + `" = "gpt-6-sol"}
[model_providers.mock]
name = "mock"
base_url = "%s/v1"
env_key = "MOCK_API_KEY"
`},
		env:    []string{"MOCK_API_KEY=test"},
		asking: []string{"codex", "--sandbox", "workspace-write", "--ask-for-approval", "on-request"},
		bold:   []string{"codex", "--sandbox", "danger-full-access"},
		resume: []string{"resume", "--last"},
		headless: func(resume bool, prompt string) []string {
			args := []string{"codex", "exec", "--sandbox", "danger-full-access"}
			return append(args, either(resume, []string{"resume", "--last", prompt}, []string{prompt})...)
		},
		ready: `(?i)gpt-\S+ .*· .*/repo`, trust: "Trust and continue", quit: "/quit",
		delegate: func(task string, wait bool) []call {
			calls := []call{{"multi_agent_v1.spawn_agent", object{"message": task}}}
			if wait {
				calls = append(calls, call{"multi_agent_v1.wait_agent", func(results []string) any {
					return object{"targets": regexp.MustCompile(`agent_id\W+([-\w]+)`).FindStringSubmatch(results[0])[1:]}
				}}, call{"exec_command", object{"cmd": "sleep 1"}}) // in a tie of whole seconds, --last takes the subagent's session
			}
			return calls
		},
		afterwards: []string{"codex", "app-server", "daemon", "stop"},
	},
	"gemini": {
		settings: map[string]string{".gemini/settings.json": `{
  "model": {"name": "` + geminiModel + `"}, // Gemini CLI allows comments.
  "security": {"auth": {"selectedType": "gemini-api-key"}},
  "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
  "privacy": {"usageStatisticsEnabled": false}
}`},
		env:    []string{"GEMINI_API_KEY=test", "GOOGLE_GEMINI_BASE_URL=%s"},
		asking: []string{"gemini"},
		bold:   []string{"gemini", "--yolo"},
		resume: []string{"--resume=latest"},
		headless: func(resume bool, prompt string) []string {
			return append([]string{"gemini", "--yolo", "-p", prompt}, either(resume, []string{"--resume=latest"}, nil)...)
		},
		ready: "Type your message", trust: `Trust folder \(repo\)`, quit: "/quit",
		delegate: func(task string, _ bool) []call {
			return []call{{"invoke_agent", object{"agent_name": "generalist", "prompt": task}}}
		},
		report: []call{{"complete_task", object{"result": object{"response": "Finished."}}}},
	},
}

// A seat is an enrolled host with a project, at which a person works with an agent.
type seat struct {
	*host
	manner
	model *model
}

func newSeat(h *host, tasks map[string][]call) *seat {
	s := &seat{h, manners[h.agent.name], &model{tasks: tasks}}
	server := httptest.NewServer(s.model)
	h.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	for path, text := range s.settings {
		h.write(filepath.Join(h.home, path), strings.ReplaceAll(text, "%s", server.URL))
	}
	for _, v := range s.manner.env {
		h.env = append(h.env, strings.ReplaceAll(v, "%s", server.URL))
	}
	h.write(filepath.Join(h.repo, ".countersign.json5"), `{org: "acme", guard: "test -s one.txt"}`)
	h.run(0, "sh", "-c", `git add . && git commit -qm project && countersign enroll "$(countersign org invite)"`)
	return s
}

// A sitting lasts from starting the agent to quitting it.
type sitting interface {
	// ask gives the agent a task, and waits until it has answered.
	ask(task string)
	// interrupt gives it a task, and stops it once a condition holds.
	interrupt(task string, when func() bool)
	leave()
}

func wrap(wrapped bool, args ...[]string) []string {
	return append(either(wrapped, []string{"countersign", "run"}, nil), slices.Concat(args...)...)
}

// answers returns those that the model gave for a task.
func (s *seat) answers(task string) []answer {
	return slices.DeleteFunc(s.model.served(), func(a answer) bool { return a.task != task || a.aside })
}

// finished reports whether the model has said that a task is done.
func (s *seat) finished(task string) bool {
	return slices.ContainsFunc(s.answers(task), func(a answer) bool { return a.step >= len(s.model.tasks[task]) })
}

// A chat is a sitting at the agent's prompt.
type chat struct {
	*seat
	term    *terminal
	wrapped bool
}

// chat starts the agent, and says that the folder is to be trusted if that is asked, which must be so only the first time.
func (s *seat) chat(wrapped, first bool, args ...[]string) chat {
	s.Helper()
	c := chat{s, s.openTerminal(wrap(wrapped, args...)...), wrapped}
	s.Cleanup(c.endServer)
	if first {
		c.term.choose(s.trust)
	}
	c.term.see(s.ready)
	return c
}

const busy = `(?i)esc to (interrupt|cancel)|executing hook|running.* hook|waiting for \d+ background agent.*\n\s*\n[^●]*$`

func (c chat) begin(task string) {
	c.Helper()
	c.term.enter(task, func() bool { return len(c.answers(task)) > 0 })
}

func (c chat) ask(task string) {
	c.Helper()
	c.begin(task)
	c.awaitAnswer(task)
}

func (c chat) awaitAnswer(task string) {
	c.Helper()
	c.await("the end of "+task, func() string { return fmt.Sprint(c.term.screen(), c.answers(task)) }, func() bool {
		if !c.finished(task) {
			return false
		}
		answers, screen := c.answers(task), c.term.screen()
		return strings.Contains(screen, answers[len(answers)-1].text()) && !regexp.MustCompile(busy).MatchString(screen)
	})
}

func (c chat) interrupt(task string, when func() bool) {
	c.Helper()
	c.begin(task)
	c.await("the moment to stop "+task, c.term.screen, when)
	c.term.tmux("send-keys", "Escape")
	c.await("the end of "+task, c.term.screen, func() bool {
		return c.term.shows(`(?is)`+task+`.*(interrupted|cancelled)`) && !c.term.shows(busy)
	})
}

func (c chat) leave() {
	c.Helper()
	c.term.enter(c.quit, c.term.ended)
	if status := c.read(c.term.status); status != "0\n" {
		c.Errorf("the exit status is %s%s", status, c.term.screen())
	}
	c.endServer()
	c.term.close()
}

func (c chat) endServer() {
	if c.afterwards != nil && !c.wrapped {
		c.run(0, c.afterwards...)
		for pid, command := range c.running() {
			if strings.Contains(command, "pid-update-loop") { // the server's updater, which no command of Codex's ends
				_ = syscall.Kill(pid, syscall.SIGTERM) // it may have just gone
			}
		}
	}
}

// A batch is a sitting in which each turn is a command of its own, that resumes the one before.
type batch struct {
	*seat
	wrapped bool
}

func (b batch) command(task string) []string {
	return wrap(b.wrapped, b.headless(len(b.model.served()) > 0, task))
}

func (b batch) ask(task string) {
	b.Helper()
	b.run(0, b.command(task)...)
}

func (b batch) interrupt(task string, when func() bool) {
	b.Helper()
	var output strings.Builder
	cmd := exec.CommandContext(b.Context(), "env", b.command(task)...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = b.repo, b.host.env, &output, &output, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	check(b.T, cmd.Start())
	b.await("the moment to stop "+task, func() string { return fmt.Sprint(b.model.served()) }, when)
	check(b.T, syscall.Kill(-cmd.Process.Pid, syscall.SIGINT)) // as Ctrl-C does
	_ = cmd.Wait()                                             // each has a status of its own for that
}

func (batch) leave() {}
