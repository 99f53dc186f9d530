package agents

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/shared/record"
)

const envWhole = "COUNTERSIGN_TEST_ACCEPTANCE"

// eachWay runs a test with each agent, plain and wrapped. Those that short doesn't name are left to `make acceptance`.
func eachWay(t *testing.T, short []string, test func(h *host, wrapped bool)) {
	bin := agentCommands(t)
	for _, a := range agents {
		for _, way := range []string{"plain", "wrapped"} {
			if name := a.name + "-" + way; os.Getenv(envWhole) != "" || slices.Contains(short, name) {
				t.Run(name, func(t *testing.T) {
					t.Parallel()
					test(newHost(t, a, bin), way == "wrapped")
				})
			}
		}
	}
}

// records returns those that have reached the control plane, once one of them fits.
func (s *seat) records(what string, fits func(record.Record) bool) (all []record.Record) {
	s.Helper()
	seen := map[string]bool{}
	s.await("a record of "+what, func() string { return s.describe(all) }, func() bool {
		for line := range strings.Lines(s.run(0, "countersign", "jobs")) {
			id := strings.Fields(line)[0]
			if id == "JOB" || id == "No" || seen[id] {
				continue
			}
			var shown record.Record
			check(s.T, json.Unmarshal([]byte(s.run(0, "countersign", "show", id, "--json")), &shown))
			all, seen[id] = append(all, shown), true
		}
		return slices.ContainsFunc(all, fits)
	})
	slices.SortFunc(all, func(a, b record.Record) int { return int(a.Seq - b.Seq) })
	return all
}

func (s *seat) describe(all []record.Record) string {
	var text strings.Builder
	for _, r := range all {
		fmt.Fprintln(&text, r.JobID, encode(r.Execution.Session), files(r), tokensOf(r), encode(r.Execution.Trail.Or(record.Trail{}).Calls))
	}
	return fmt.Sprintf("%sThe model served %v\n%s", &text, s.model.served(), s.run(0, "countersign", "audit", "tail"))
}

func files(r record.Record) []string { return r.Subject.FilesTouched.Or(nil) }

func wrote(file string) func(record.Record) bool {
	return func(r record.Record) bool { return r.IsTurn() && slices.Contains(files(r), file) }
}

func turnOf(r record.Record) int64 { return r.Execution.Session.Or(record.Session{}).Turn.Or(0) }

type tokens struct{ input, output int }

func tokensOf(records ...record.Record) (sum tokens) {
	for _, r := range records {
		for _, w := range r.Execution.Workers.Or(nil) {
			sum.input += int(w.InputTokens.Or(0))
			sum.output += int(w.OutputTokens.Or(0))
		}
	}
	return sum
}

// servedFor adds up the answers for some tasks, or for all. No transcript has an aside.
func (m *model) servedFor(tasks ...string) (sum tokens) {
	for _, a := range m.served() {
		if tasks != nil && !slices.Contains(tasks, a.task) || a.aside {
			continue
		}
		sum.input += a.input
		sum.output += a.output
	}
	return sum
}

func (s *seat) has(file string) bool { return s.read(filepath.Join(s.repo, file)) != "" }

// release ends the slow task's command, which an agent may have left running.
func (h *host) release() { h.write(filepath.Join(h.repo, "..", "released"), "") }

// dayOfWork has a task for each thing that happens in a session. Each writes the file of its name, but for the chat and the test.
func dayOfWork(h *host, wait bool) map[string][]call {
	a, m := h.agent, manners[h.agent.name]
	h.Cleanup(h.release)
	write := func(name string) call { return a.shell("echo done > " + name + ".txt") }
	return map[string][]call{
		"task-one":   a.write(filepath.Join(h.repo, "one.txt"), ""),
		"task-chat":  {},
		"task-two":   {write("two"), a.shell("ls missing")},
		"task-sub":   m.delegate("task-child", wait),
		"task-child": append([]call{write("child")}, m.report...),
		"task-slow":  {a.shell("echo done > slow.txt; until [ -e ../released ]; do sleep 1; done")},
		"task-stall": {write("stall"), stall},
		"task-test":  {a.shell("countersign test")},
		"task-again": {write("again")},
		"task-other": {write("other")},
	}
}

// workADay goes through a day in three sittings. The last resumes the session plain if it was wrapped, and the other way round.
// A wrapped session starts with no hook installed.
func (s *seat) workADay(wrapped bool, sit func(wrapped bool, number int) sitting) {
	if !wrapped {
		s.install()
	}
	first := sit(wrapped, 1)
	first.ask("task-one")
	s.records("the first turn, sent with no further command", wrote("one.txt"))
	s.write(filepath.Join(s.repo, "person.txt"), "mine\n")
	first.ask("task-chat")
	first.ask("task-two")
	first.ask("task-sub")
	s.await("the subagent", func() string { return s.describe(nil) }, func() bool { return len(s.answers("task-child")) == 2 })
	s.records("the subagent", wrote("child.txt"))
	s.write(filepath.Join(s.repo, "person.txt"), "mine again\n")
	first.interrupt("task-slow", func() bool { return s.has("slow.txt") })
	first.interrupt("task-stall", func() bool { return len(s.answers("task-stall")) == 2 })
	if wrapped {
		first.ask("task-test")
	}
	first.leave()

	s.write(filepath.Join(s.repo, "person.txt"), "still mine\n")
	second := sit(wrapped, 2)
	second.ask("task-again")
	second.leave()

	s.install()
	last := sit(!wrapped, 3)
	last.ask("task-other")
	last.leave()
	s.checkDay(wrapped)
}

func (s *seat) checkDay(wrapped bool) {
	all := s.records("the last turn", wrote("other.txt"))
	defer func() {
		if s.Failed() {
			s.Log(s.describe(all))
		}
	}()
	s.await("all tokens", func() string { return s.describe(all) }, func() bool {
		all = s.records("the last turn", wrote("other.txt"))
		return tokensOf(all...).input >= s.model.servedFor().input
	})
	turns := slices.DeleteFunc(slices.Clone(all), func(r record.Record) bool { return !r.IsTurn() })
	slices.SortStableFunc(turns, func(a, b record.Record) int { return int(turnOf(a) - turnOf(b)) })
	var written, trails []string
	for _, r := range turns {
		if len(files(r)) > 0 {
			written = append(written, strings.Join(files(r), "+"))
		}
		if r.Execution.Trail.IsKnown() {
			trails = append(trails, s.run(0, "countersign", "show", r.JobID, "--trail"))
		}
		s.checkTurn(r, turns[0], wrapped)
	}
	if got, want := strings.Join(written, " "), "one.txt two.txt child.txt slow.txt stall.txt again.txt other.txt"; got != want {
		s.Errorf("the turns wrote %s, want %s", got, want)
	}
	if got, want := tokensOf(turns...), s.model.servedFor(); got != want {
		s.Errorf("the records have %v tokens, and the model served %v", got, want)
	}
	for _, name := range []string{"two", "child", "slow", "stall", "again", "other"} {
		// A subagent's call may be under way as the turn ends, and is then in the next trail too.
		if n := strings.Count(strings.Join(trails, ""), "| echo done > "+name); n != 1 && (name != "child" || n != 2) {
			s.Errorf("the trails have the call that wrote %s.txt %d times:\n%s", name, n, trails)
		}
	}
	passed := slices.ContainsFunc(all, func(r record.Record) bool {
		return !r.IsTurn() && r.Execution.Session.IsKnown() && r.Verification.FinalOutcome.Or("") == "pass"
	})
	if passed != wrapped {
		s.Errorf("a test passed inside the session: %v", passed)
	}
	s.run(0, "countersign", "audit", "verify")
}

func (s *seat) checkTurn(r, first record.Record, wrapped bool) {
	session, name := r.Execution.Session.Or(record.Session{}), strings.Join(files(r), "+")
	if session.ID != first.Execution.Session.Or(record.Session{}).ID {
		s.Errorf("%s is of another session than the first turn", r.JobID)
	}
	if session.MissedTurns.Or(0) > 0 || r.Execution.Host.Integrity.Or("") == "failed" {
		s.Errorf("%s missed turns, or failed its integrity check", r.JobID)
	}
	if name == "" {
		return
	}
	if by := r.Execution.ObservedBy.Or(""); (by == "run") != (wrapped != (name == "other.txt")) {
		s.Errorf("%s was observed by %s", name, by)
	}
	if stopped := name == "slow.txt" || name == "stall.txt"; stopped == (session.Ending.Or("") == record.TurnFinished) {
		s.Errorf("the turn of %s ended as %v", name, session.Ending)
	}
	if tasks := map[string][]string{"one.txt": {"task-one"}, "other.txt": {"task-other"}}[name]; tasks != nil {
		if got, want := tokensOf(r), s.model.servedFor(tasks...); got != want {
			s.Errorf("the turn of %s has %v tokens, and the model served it %v", name, got, want)
		}
	}
	if model := r.Execution.Workers.Or(nil)[0].ActorModel.Or(""); model != s.agent.model {
		s.Errorf("the turn of %s names the model %q", name, model)
	}
}

func TestInteractive(t *testing.T) {
	t.Parallel()
	eachWay(t, []string{"claude-plain", "codex-wrapped"}, func(h *host, wrapped bool) {
		s := newSeat(h, dayOfWork(h, false))
		s.workADay(wrapped, func(nowWrapped bool, number int) sitting {
			// What a person answers inside the sandbox doesn't count outside.
			first := number == 1 || number == 3 && wrapped
			c := s.chat(nowWrapped, first, s.bold, either(number > 1, s.resume, nil))
			if number > 1 {
				c.term.see(`Done\d+`) // Gemini CLI loses a prompt that comes before the history
				c.term.see(s.ready)
			}
			return c
		})
	})
}

func TestHeadless(t *testing.T) {
	t.Parallel()
	eachWay(t, nil, func(h *host, wrapped bool) {
		h.env = append(h.env, "GEMINI_CLI_TRUST_WORKSPACE=true")
		s := newSeat(h, dayOfWork(h, true))
		s.workADay(wrapped, func(nowWrapped bool, _ int) sitting { return batch{s, nowWrapped} })
	})
}
