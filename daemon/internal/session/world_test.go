package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A world is a host with one repository, in which git, the clock of files and processes are modelled. No file is removed.
type world struct {
	t        *testing.T
	home     state.Home
	top      string
	files    map[string]time.Time
	born     map[string]time.Time
	pids     int
	running  map[int]bool
	speaking *player
	records  []record.Record

	// Of all writes, the one numbered failAt fails: after it is made, if applied.
	writes, failAt int
	applied        bool
	gitErr         error
}

func newWorld(t *testing.T) *world {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	w := &world{t: t, home: state.HomeOf(dir), top: filepath.Join(dir, "repo"), files: map[string]time.Time{}, running: map[int]bool{}}
	w.born = map[string]time.Time{}
	must(t, os.MkdirAll(filepath.Join(w.top, ".git"), 0o700))
	must(t, os.WriteFile(filepath.Join(w.top, state.ProjectFile), []byte(`{org: "acme"}`), 0o600))
	must(t, w.home.SaveEnrolment(&state.Enrolment{Daemon: wire.Daemon{ID: "d", OrgID: "acme", Token: "t"}, APIURL: "http://127.0.0.1"}))
	before := system
	t.Cleanup(func() { system = before })
	system = outside{
		take: w.take, between: w.between,
		write: func(path string, data []byte) error {
			return w.write(func() error {
				return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600))
			})
		},
		changeTime:   func(_, path string) (time.Time, bool) { return w.files[filepath.Base(path)], true },
		birthTime:    func(path string) time.Time { return w.born[filepath.Base(path)] },
		agentProcess: func() process { return process{PID: w.speaking.pid} },
		isRunning:    func(p process) (bool, bool) { return w.running[p.PID] || p == thisProcess(), true },
	}
	return w
}

func (w *world) write(do func() error) error {
	w.writes++
	if w.writes != w.failAt {
		return do()
	}
	if w.applied {
		must(w.t, do())
	}
	return errors.New("the disk failed")
}

func (w *world) take(context.Context, state.Home, string) (git.Moment, error) {
	return git.Moment{Tree: "tree " + strings.Join(slices.Sorted(maps.Keys(w.files)), " ")}, w.gitErr
}

func (w *world) between(_ context.Context, _ state.Home, _ string, from, to git.Moment) (record.Subject, error) {
	names, changes := []string{}, []record.Change{}
	for _, name := range strings.Fields(to.Tree) {
		if !slices.Contains(strings.Fields(from.Tree), name) {
			names, changes = append(names, name), append(changes, record.Change{Path: name})
		}
	}
	return record.Subject{
		FilesTouched: record.Known(names), FilesTouchedCount: record.Known(int64(len(names))), Changes: record.Known(changes),
	}, nil
}

// add makes or edits a file, at a time that is neither the last event's nor the next one's.
func (w *world) add(name string) {
	w.files[name] = tick()
	w.born[name] = cmp.Or(w.born[name], w.files[name])
	_ = tick()
}

func tick() time.Time {
	for start := time.Now().UnixNano(); ; {
		if now := time.Now(); now.UnixNano() != start {
			return now
		}
	}
}

func (w *world) settle() error {
	return Settle(w.t.Context(), w.home, func(_ Setting, r record.Record) error {
		return w.write(func() error {
			if !slices.ContainsFunc(w.records, func(kept record.Record) bool { return kept.JobID == r.JobID }) {
				w.records = append(w.records, r)
			}
			return nil
		})
	})
}

// told puts each record in a few words.
func (w *world) told() string {
	var lines []string
	for _, r := range w.records {
		s := r.Execution.Session.Or(record.Session{})
		line := fmt.Sprint(s.ID, "/", s.Turn, " ", s.Ending.Or("-"), " ", names(r.Subject))
		for _, more := range []struct {
			word string
			n    record.Count
		}{{"quiet", s.QuietTurns}, {"missed", s.MissedTurns}} {
			if more.n.IsKnown() {
				line += fmt.Sprint(" ", more.word, " ", more.n)
			}
		}
		if r.Subject.Overlaps.IsKnown() {
			line += " with " + r.Subject.Overlaps.String()
		}
		if s.Last.Or(false) {
			line += " last"
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

// names has a question mark after each uncertain change.
func names(s record.Subject) (paths []string) {
	for _, c := range s.Changes.Or(nil) {
		if c.Uncertain.Or(false) {
			c.Path += "?"
		}
		paths = append(paths, c.Path)
	}
	return paths
}

func (w *world) expect(lines ...string) {
	w.t.Helper()
	must(w.t, w.settle())
	if got, want := w.told(), strings.Join(lines, "\n"); got != want {
		w.t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

// A player is an agent that keeps a transcript as Gemini CLI does.
type player struct {
	*world
	recorder Recorder
	id       string
	subagent string
	below    string // its working folder, from the top
	pid      int
	calls    int
	tokens   int64
	errs     error
}

func (w *world) start(id string) *player {
	p := &player{world: w, recorder: Recorder{Home: w.home}, id: id}
	p.transcribe(`{"sessionId":%q,"kind":"main"}`, id)
	p.resume()
	return p
}

func (p *player) transcript() string { return filepath.Join(filepath.Dir(p.top), p.id+".jsonl") }

func (p *player) transcribe(format string, args ...any) {
	f, err := os.OpenFile(p.transcript(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	must(p.t, err)
	_, err = fmt.Fprintf(f, format+"\n", args...)
	must(p.t, errors.Join(err, f.Close()))
}

func (p *player) say(e agent.Event) {
	e.Agent, e.Session, e.Subagent, e.Cwd, e.Transcript = "gemini", p.id, p.subagent, filepath.Join(p.top, p.below), p.transcript()
	p.speaking = p
	_, err := p.recorder.Observe(p.t.Context(), e)
	p.errs = errors.Join(p.errs, err)
}

func (p *player) resume() {
	p.pids++
	p.pid = p.pids
	p.running[p.pid] = true
	p.say(agent.Event{Kind: agent.SessionStarted})
}

func (p *player) prompt(text string) { p.say(agent.Event{Kind: agent.TurnStarted, Prompt: text}) }
func (p *player) stop()              { p.say(agent.Event{Kind: agent.TurnEnded}) }
func (p *player) die()               { delete(p.running, p.pid) }

func (p *player) quit() {
	p.say(agent.Event{Kind: agent.SessionEnded})
	p.die()
}

func (p *player) think(tokens int64) {
	p.calls++
	p.tokens += tokens
	p.transcribe(`{"id":"m%d","type":"gemini","model":"m","tokens":{"input":%d,"output":1}}`, p.calls, tokens)
}

// begin starts a call, which names the file that it writes unless it is a command, and returns what ends it.
func (p *player) begin(name string, isCommand bool) (end func()) {
	use := agent.ToolUse{ID: name, Tool: "write_file", Writes: []string{filepath.Join(p.top, name)}}
	if isCommand {
		use.Tool, use.Writes = "run_shell_command", nil
	}
	p.say(agent.Event{Kind: agent.ToolStarted, Use: use})
	use.Outcome = agent.ToolOK
	return func() { p.say(agent.Event{Kind: agent.ToolEnded, Use: use}) }
}

func (p *player) call(name string, isCommand bool) {
	end := p.begin(name, isCommand)
	p.add(name)
	end()
}

func (p *player) edit(name string)    { p.call(name, false) }
func (p *player) command(name string) { p.call(name, true) }
