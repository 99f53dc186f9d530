package agents

import (
	"path/filepath"
	"testing"

	"github.com/countersign/countersign/shared/record"
)

// habits are the ordinary things that a person does in each agent.
var habits = map[string]struct {
	// command needs leave, and always is the answer that gives it for good.
	command call
	always  string
	// chooseModel picks another, whose name then shows.
	chooseModel func(*terminal)
	shows       string
}{
	"claude": {
		command: call{"Bash", object{"command": "git tag -f mine"}}, always: "don.t ask again",
		chooseModel: func(t *terminal) {
			t.enter("/model opus", func() bool { return t.shows("Switch model") })
			t.choose("Yes, switch")
		},
		shows: "Opus",
	},
	"codex": {
		command: call{"exec_command", object{
			"cmd": "git tag -f mine", "sandbox_permissions": "require_escalated", "justification": "May I?", "prefix_rule": []string{"git", "tag"},
		}},
		always: "don.t ask again",
		chooseModel: func(t *terminal) {
			t.enter("/model", func() bool { return t.shows("Select Model") })
			t.choose(`GPT-5.5 \(current`)
			t.choose(`\d\. High`)
		},
		shows: "GPT-5.5 high",
	},
	"gemini": {
		command: call{"run_shell_command", object{"command": "git tag -f mine"}}, always: "Allow for this session",
		chooseModel: func(t *terminal) {
			t.enter("/model set gemini-2.5-flash --persist", func() bool { return t.shows("Model set") })
		},
		shows: "gemini-2.5-flash",
	},
}

// With the hooks installed, a person allows a command for good, chooses a model, starts again, and closes the terminal in a turn.
func TestHabits(t *testing.T) {
	t.Parallel()
	eachWay(t, []string{"claude-wrapped"}, func(h *host, wrapped bool) {
		habit, tasks := habits[h.agent.name], dayOfWork(h, false)
		tasks["task-tag"] = []call{habit.command}
		s := newSeat(h, tasks)
		s.install()

		c := s.chat(wrapped, true, s.asking)
		c.begin("task-tag")
		c.term.choose(habit.always)
		c.awaitAnswer("task-tag")
		habit.chooseModel(c.term)
		c.term.see(habit.shows)
		if c.term.shows(`(?i)failed|error|read-only file|EROFS|EBUSY`) {
			s.Errorf("the agent couldn't save a choice:\n%s", c.term.screen())
		}
		c.leave()
		s.run(0, "git", "rev-parse", "mine")
		if personal := filepath.Join(s.repo, ".claude", "settings.local.json"); h.agent.name == "claude" && s.read(personal) == "" {
			s.Error("the leave wasn't saved")
		}

		c = s.chat(wrapped, false, s.bold)
		c.term.see(habit.shows)
		c.term.tmux("send-keys", "Up")
		c.term.see("task-tag|/model|" + s.quit) // its history of prompts
		c.term.tmux("send-keys", "C-u")
		c.ask("task-two")
		c.begin("task-slow")
		s.await("the command", c.term.screen, func() bool { return s.has("slow.txt") })
		c.term.close()
		c.endServer()
		s.records("the finished turn", wrote("two.txt"))

		s.release()
		s.awaitQuiet()
		s.run(0, "countersign", "sync")
		for _, r := range s.records("the turn that was cut off", wrote("slow.txt")) {
			if r.Execution.Host.Integrity.Or("") == "failed" || r.Execution.Session.Or(record.Session{}).MissedTurns.Or(0) > 0 {
				s.Errorf("%s failed its integrity check, or missed a turn", r.JobID)
			}
		}
		s.run(0, "countersign", "integrity", "status")
	})
}
