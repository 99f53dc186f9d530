package session

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/shared/record"
)

// totals are what the records say of a session: each file's turn, and the sums.
type totals struct {
	turnOf                map[string]int64
	tokens, turns, missed int64
}

func (w *world) totals() totals {
	sum, changed := totals{turnOf: map[string]int64{}}, map[int64]bool{}
	for _, r := range w.records {
		s := r.Execution.Session.Or(record.Session{})
		for _, name := range names(r.Subject) {
			if _, twice := sum.turnOf[name]; twice {
				w.t.Errorf("%s is in two records:\n%s", name, w.told())
			}
			sum.turnOf[name], changed[s.Turn.Or(0)] = s.Turn.Or(0), true
		}
		sum.tokens += r.Execution.Workers.Or(nil)[0].InputTokens.Or(-1 << 40)
		sum.turns += s.QuietTurns.Or(0)
		sum.missed += s.MissedTurns.Or(0)
	}
	sum.turns += int64(len(changed))
	return sum
}

func TestRandomSessions(t *testing.T) {
	for seed := range uint64(16) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random, w := rand.New(rand.NewPCG(seed, 1)), newWorld(t)
			p, want := w.start("s"), totals{turnOf: map[string]int64{}}
			oneIn := func(n int) bool { return random.IntN(n) == 0 }
			maybe := func(n int, do func()) {
				if oneIn(n) {
					do()
				}
			}
			between := func() {
				maybe(2, func() { w.add(fmt.Sprint("person", len(w.files))) })
				maybe(2, func() { must(t, w.settle()) })
			}
			work := func() {
				name := fmt.Sprint("agent", len(w.files))
				p.call(name, oneIn(2))
				p.think(random.Int64N(1000))
				want.turnOf[name] = want.turns
				maybe(4, func() { must(t, w.settle()) })
			}
			for range 8 {
				want.turns++
				p.prompt(fmt.Sprint(want.turns))
				maybe(4, func() { p.prompt(fmt.Sprint(want.turns)) })
				p.think(random.Int64N(1000))
				for range random.IntN(3) {
					work()
				}
				for !oneIn(3) { // or else it is interrupted, and says nothing
					p.stop()
					maybe(4, p.stop)
					between()
					if !oneIn(3) {
						break
					}
					work()
				}
				between()
				if oneIn(3) {
					p.die()
					maybe(2, p.quit)
					between()
					p.resume()
				}
			}
			p.quit()
			must(t, errors.Join(p.errs, w.settle()))

			got := w.totals()
			if !maps.Equal(got.turnOf, want.turnOf) || got.tokens != p.tokens || got.turns != want.turns || got.missed != 0 {
				t.Errorf("got %v, want %v and %d tokens, from:\n%s", got, want, p.tokens, w.told())
			}
			if live, _ := list(w.home, "live"); len(live) > 0 {
				t.Errorf("%v are left", live)
			}
		})
	}
}

func TestEachWriteFails(t *testing.T) {
	want := map[string]int64{"a": 1, "b": 3, "c": 4}
	play := func(t *testing.T, failAt int, applied bool) (writes int) {
		w := newWorld(t)
		w.failAt, w.applied = failAt, applied
		p := w.start("s")
		var unsettled error
		for i, name := range []string{"a", "", "b", "c"} {
			p.prompt(fmt.Sprint(i))
			p.think(10)
			if name != "" {
				p.edit(name)
			}
			if name != "b" {
				p.stop()
			}
			w.add(fmt.Sprint("person", i))
			unsettled = errors.Join(unsettled, w.settle())
		}
		p.quit()
		unsettled = errors.Join(unsettled, w.settle())
		must(t, w.settle())

		got := w.totals()
		if (failAt > 0) != (p.errs != nil || unsettled != nil) {
			t.Errorf("the failures are %v and %v", p.errs, unsettled)
		}
		if got.missed == 0 && (!maps.Equal(got.turnOf, want) || got.tokens != p.tokens || got.turns != 4) {
			t.Errorf("got %v, from:\n%s", got, w.told())
		}
		// A prompt that couldn't be stored may cost a turn its number and its tokens, but never its files.
		sure := slices.DeleteFunc(slices.Sorted(maps.Keys(got.turnOf)), func(name string) bool { return name[len(name)-1] == '?' })
		if !slices.Equal(sure, []string{"a", "b", "c"}) || got.tokens > p.tokens || got.missed > 0 && p.errs == nil {
			t.Errorf("got %v, from:\n%s", got, w.told())
		}
		return w.writes
	}
	for failAt := range play(t, 0, false) {
		for _, applied := range []bool{false, true} {
			t.Run(fmt.Sprint(failAt+1, applied), func(t *testing.T) { play(t, failAt+1, applied) })
		}
	}
}

func TestOverlap(t *testing.T) {
	w := newWorld(t)
	a, b := w.start("a"), w.start("b")
	a.prompt("")
	a.edit("a1")
	b.prompt("")
	b.edit("b1")
	a.edit("a2")
	b.command("either")
	b.stop()
	must(t, w.settle())
	a.stop()
	b.prompt("later")
	b.command("b2")
	b.stop()
	must(t, w.settle())
	slices.SortFunc(w.records, func(x, y record.Record) int { return len(names(x.Subject)) - len(names(y.Subject)) })
	w.expect("b/2 finished [b2]", "b/1 finished [b1 either?] with [a]", "a/1 finished [a1 a2 either?] with [b]")
}

func TestOverlapWithAJob(t *testing.T) {
	w := newWorld(t)
	p := w.start("s")
	p.prompt("")
	p.edit("early")
	job, err := Announce(w.home, w.top, "job-1", tick())
	must(t, err)
	p.edit("mine")
	w.add("either")
	// The session wrote "early" before the job began, which explains no change since.
	changed, _ := w.between(t.Context(), w.home, w.top, git.Moment{}, git.Moment{Tree: "early either mine"})
	subject, err := job.End(changed)
	if got := fmt.Sprint(names(subject), subject.Overlaps, subject.FilesTouchedCount); err != nil || got != "[early? either?] [s] 2" {
		t.Errorf("the job has %s: %v", got, err)
	}
	p.stop()
	w.expect("s/1 finished [early either? mine] with [job-1]")
}

func TestCommandThatOutlivesItsAgent(t *testing.T) {
	w := newWorld(t)
	p := w.start("s")
	p.prompt("")
	p.command("before")
	p.begin("endless", true)
	p.die()
	w.add("after")
	w.expect("s/1 unseen [after? before] last")
}

func TestCallThatEndsAfterItsTurn(t *testing.T) {
	w := newWorld(t)
	p := w.start("s")
	p.prompt("")
	end := p.begin("slow", false)
	p.stop()
	w.add("person")
	w.add("slow")
	end()
	p.stop()
	w.expect("s/1 finished [slow]")
}

func TestSubagentInTheBackground(t *testing.T) {
	w := newWorld(t)
	p := w.start("s")
	p.prompt("1")
	p.stop()
	p.subagent = "helper"
	p.edit("a")
	w.add("person")
	p.edit("b")
	p.subagent = ""
	p.prompt("2")
	w.expect("s/1 unseen [a b]")
}

func TestGitFails(t *testing.T) {
	w := newWorld(t)
	p := w.start("s")
	w.gitErr = errors.New("git failed")
	p.prompt("1")
	w.gitErr = nil
	p.edit("lost")
	p.stop()
	p.prompt("2")
	p.edit("kept")
	p.stop()
	if err := w.settle(); p.errs == nil || err == nil {
		t.Errorf("the failures are %v and %v", p.errs, err)
	}
	w.expect("s/2 finished [kept] missed 1")
}

func TestFullDisk(t *testing.T) {
	w := newWorld(t)
	p := w.start("s")
	write := system.write
	system.write = func(string, []byte) error { return errors.New("no space") }
	p.prompt("1")
	p.edit("lost")
	p.edit("too")
	p.stop()
	system.write = write
	p.prompt("2")
	p.edit("kept")
	p.stop()
	w.expect("s/1 finished [kept] missed 1")
}

func TestDamagedSession(t *testing.T) {
	w := newWorld(t)
	p := w.start("s")
	p.prompt("1")
	must(t, os.WriteFile(p.recorder.folder("gemini", "s").file(), []byte("{"), 0o600))
	p.prompt("2")
	p.edit("kept")
	p.stop()
	if !errors.Is(p.errs, errDamaged) {
		t.Errorf("the failure is %v", p.errs)
	}
	w.expect("s/1 finished [kept] missed 1")
}

func TestIdleSessionEnds(t *testing.T) {
	w := newWorld(t)
	p := w.start("s")
	p.prompt("")
	p.stop()
	w.expect()
	long := time.Now().Add(-2 * idleLimit)
	must(t, os.Chtimes(p.recorder.folder("gemini", "s").file(), long, long))
	w.expect("s/1 - [] quiet 1 last")
}

func (w *world) wrap() Recorder {
	r := Recorder{Home: w.home}
	r.Run = &Run{
		ID: "run-1", Top: w.top,
		Take:       func(ctx context.Context) (git.Moment, error) { return w.take(ctx, w.home, w.top) },
		Transcript: func(path string) (agent.Transcript, bool) { return agent.Named("gemini").TranscriptAt(path), true },
		Facts:      func(context.Context, bool) record.Record { return record.Record{} },
	}
	must(w.t, r.Begin(w.t.Context()))
	return r
}

func TestRunOfASilentAgent(t *testing.T) {
	w := newWorld(t)
	r := w.wrap()
	w.add("all")
	must(t, r.End(t.Context(), record.TurnFailed))
	w.expect("run-1/1 failed [all] last")
}

func TestRunResumesAPlainSession(t *testing.T) {
	w := newWorld(t)
	p := w.start("s")
	p.prompt("1")
	p.edit("plain")
	p.stop()
	p.quit()
	must(t, w.settle())
	p.recorder = w.wrap()
	w.add("person")
	p.prompt("2")
	p.edit("wrapped")
	if place := p.recorder.Place(); fmt.Sprint(place.ID, place.Turn) != "s 2" {
		t.Errorf("its place is %v", place)
	}
	p.stop()
	must(t, errors.Join(p.errs, p.recorder.End(t.Context(), record.TurnFinished)))
	w.expect("s/1 finished [plain]", "s/1 - [] last", "s/2 finished [wrapped]", "s/2 - [] last")
	if by := fmt.Sprint(w.records[1].Execution.ObservedBy, w.records[2].Execution.ObservedBy); by != "hook run" {
		t.Errorf("observed by %s", by)
	}
}

func TestProcesses(t *testing.T) {
	cmd := exec.Command("cat")
	input, err := cmd.StdinPipe()
	must(t, errors.Join(err, cmd.Start()))
	info, err := inspect(cmd.Process.Pid)
	must(t, err)
	p := identify(cmd.Process.Pid, info)
	reused, elsewhere := p, p
	reused.Started--
	elsewhere.Space, elsewhere.Started = "a container", 0
	if p.isDead() || !reused.isDead() || elsewhere.isDead() {
		t.Errorf("dead: itself %v, an earlier one of its id %v, one out of sight %v", p.isDead(), reused.isDead(), elsewhere.isDead())
	}
	must(t, errors.Join(input.Close(), cmd.Wait()))
	if !p.isDead() {
		t.Error("it has ended, and is not dead")
	}
}

func TestOnlyTheHookBeforeATool(t *testing.T) {
	play := func(t *testing.T) (*world, *player) {
		w := newWorld(t)
		p := w.start("s")
		p.begin("a", false)
		w.add("a")
		w.add("person")
		p.begin("b", true)
		p.think(1)
		return w, p
	}
	t.Run("it is told of", func(t *testing.T) {
		w, p := play(t)
		p.die()
		if err := w.settle(); !errors.Is(err, errUnhooked) {
			t.Errorf("the failure is %v", err)
		}
		p = w.start("next")
		p.prompt("")
		p.edit("c")
		p.stop()
		w.expect("next/1 finished [c] missed 1")
	})
	t.Run("the others are installed meanwhile", func(t *testing.T) {
		w, p := play(t)
		p.prompt("")
		w.expect("s/1 unseen [a? person?]")
	})
	t.Run("and it is resumed", func(t *testing.T) {
		w, p := play(t)
		p.die()
		p.resume()
		w.expect("s/1 unseen [a? person?] last")
	})
}

func TestTranscriptOfAnotherFormat(t *testing.T) {
	w := newWorld(t)
	p := w.start("s")
	p.prompt("")
	p.transcribe(`{"type":"answer","spent":{"in":5,"out":1}}`)
	p.edit("a")
	p.stop()
	w.expect("s/1 finished [a]")
	if worker := w.records[0].Execution.Workers.Or(nil)[0]; worker.InputTokens.IsKnown() || worker.OutputTokens.IsKnown() {
		t.Errorf("its tokens are %v and %v", worker.InputTokens, worker.OutputTokens)
	}
}

func TestAgentStepsIntoASubmodule(t *testing.T) {
	w := newWorld(t)
	p := w.start("s")
	p.prompt("1")
	p.stop()
	p.below = "sub"
	must(t, os.MkdirAll(filepath.Join(w.top, "sub", ".git"), 0o700))
	p.prompt("2")
	p.command("above")
	p.stop()
	w.expect("s/2 finished [above] quiet 1")
}

func TestLaunchers(t *testing.T) {
	for name, want := range map[string]bool{"sh": true, "zsh-5.9": true, "ksh93": true, "tcsh": true, "node22": false, "2.1.358": false} {
		if isLauncher(name) != want {
			t.Errorf("%s is a launcher: %v", name, !want)
		}
	}
}

func TestPersonEditsWhatACommandMade(t *testing.T) {
	w := newWorld(t)
	p := w.start("s")
	p.prompt("")
	p.command("both")
	p.die()
	w.add("both")
	w.add("person")
	w.expect("s/1 unseen [both?] last")
}
