package job_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/integrity/repopolicy"
	"github.com/countersign/countersign/daemon/internal/job"
	"github.com/countersign/countersign/daemon/internal/job/proc"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
)

// No test here is parallel: a step owns every child that the process gains.

// TestMain lets this program lead a step's session, as countersign does.
func TestMain(m *testing.M) {
	proc.Enter()
	m.Run()
}

// openGate stands in for the gate, which has transcripts of its own.
type openGate struct{}

func (openGate) Admit(context.Context, *git.Repo, *repopolicy.Review) error { return nil }
func (openGate) Recheck(context.Context)                                    {}
func (openGate) Edits() record.Fact[[]string]                               { return record.Fact[[]string]{} }
func (openGate) Host(bool) record.Host                                      { return record.Host{} }

type trial struct {
	*testing.T
	job.Spec
	stdout, notes bytes.Buffer
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newTrial(t *testing.T, agent, guard string) *trial {
	r := &trial{T: t}
	r.Spec = job.Spec{
		ID: "j", Intent: record.Intent{Task: record.Known("the task")}, Agent: []string{"sh", "-ec", agent}, Guard: guard,
		Home: state.Home{Dir: t.TempDir()},
		Dir:  t.TempDir(), Scratch: t.TempDir(), Folder: t.TempDir(), Stdout: &r.stdout, Stderr: io.Discard, Gate: openGate{},
		Env:   []string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH"), "KIWI_TOKEN=t", "KIWI_INVITE=i"},
		Notef: func(format string, args ...any) { fmt.Fprintf(&r.notes, format+"\n", args...) },
	}
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", `git init -q; mkdir sub; touch sub/a; printf 'node_modules\n.venv\n' >.gitignore
		git add -A; git -c user.name=t -c user.email=t@example.com commit -qm first`)
	cmd.Dir, cmd.Env = r.Dir, r.Env
	must(t, cmd.Run())
	return r
}

// want runs the job and checks the agent's outcome and the guard's.
func (r *trial) want(ctx context.Context, agent, guard string) record.Record {
	r.Helper()
	j, err := job.Prepare(ctx, r.Spec)
	must(r.T, err)
	got := j.Run(ctx, func() {})
	if first := actorStep(got); !record.Is(first.Outcome, agent) || !record.Is(got.Verification.FinalOutcome, guard) {
		r.Fatalf("agent %v and guard %v, want %s and %s\n%s", first.Outcome, got.Verification.FinalOutcome, agent, guard, &r.notes)
	}
	return got
}

func actorStep(r record.Record) record.Step { return r.Execution.Workers.Or(nil)[0].Steps.Or(nil)[0] }

// trigger calls fire when the agent prints "ready".
type trigger func()

func (fire trigger) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte("ready")) {
		fire()
	}
	return len(p), nil
}

func TestStreamsAndEnvironment(t *testing.T) {
	r := newTrial(t, `cat; printf "$COUNTERSIGN_TASK$KIWI_TOKEN$KIWI_INVITE"; touch b`,
		`test -e a -a -e b && git diff --quiet && echo "out$KIWI_TOKEN" && echo err >&2`)
	r.Dir = filepath.Join(r.Dir, "sub")
	stdin, typed, err := os.Pipe()
	must(t, err)
	_, err = typed.WriteString("typed ")
	must(t, errors.Join(err, typed.Close()))
	r.Stdin = stdin
	got := r.want(t.Context(), record.OutcomeProposed, record.OutcomePass)
	if r.stdout.String() != "typed the task\n" || !record.Is(got.Verification.Dir, "sub") || got.Subject.FilesTouched.String() != "[sub/b]" {
		t.Errorf("printed %q, recorded %+v", &r.stdout, got)
	}
	for name, c := range map[string]struct {
		text   string
		digest record.Text
	}{"1-actor.out": {"typed the task", actorStep(got).DetailHash}, "1-test.out": {"out\nerr\n", got.Verification.OutputHash}} {
		kept, err := os.ReadFile(filepath.Join(r.Folder, name))
		must(t, err)
		info, err := os.Stat(filepath.Join(r.Folder, name))
		must(t, err)
		if string(kept) != c.text || !record.Is(c.digest, canon.Digest(kept)) || info.Mode() != 0o600 {
			t.Errorf("%s: %q, %v, %v", name, kept, c.digest, info.Mode())
		}
	}
}

func TestOutputTakesConstantMemory(t *testing.T) {
	r := newTrial(t, `true`, `head -c 50000000 /dev/zero`)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	r.want(t.Context(), record.OutcomeProposed, record.OutcomePass)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > 10<<20 {
		t.Errorf("allocated %d bytes", used)
	}
}

func TestEveryEndingHasARecord(t *testing.T) {
	for _, c := range [][4]string{
		{`touch b; exit 3`, `true`, record.OutcomeFail, record.OutcomeNotRun},
		{`touch b; kill -9 $$`, `true`, record.OutcomeFail, record.OutcomeNotRun},
		{`touch b; exit 130`, `true`, record.OutcomeInterrupted, record.OutcomeNotRun},
		{`touch b`,
			`false`, record.OutcomeProposed, record.OutcomeFail},
		{`touch b`,
			`kill -9 $$`, record.OutcomeProposed, record.OutcomeFail},
	} {
		if got := newTrial(t, c[0], c[1]).want(t.Context(), c[2], c[3]); got.Subject.FilesTouched.String() != "[b]" {
			t.Errorf("%s: touched %v", c[0], got.Subject.FilesTouched)
		}
	}
	r := newTrial(t, `rm -rf .git`, `true`)
	if got := r.want(t.Context(), record.OutcomeProposed, record.OutcomeNotRun); got.Subject.HeadTree.IsKnown() {
		t.Error("a tree without a repository")
	}
}

func TestInterruptedAgentThatExitsZeroIsInterrupted(t *testing.T) {
	r := newTrial(t, `trap 'touch b; exit 0' TERM; echo ready; while :; do sleep 0.05 || :; done`, `true`)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.Stdout = trigger(cancel)
	if got := r.want(ctx, record.OutcomeInterrupted, record.OutcomeNotRun); got.Subject.FilesTouched.String() != "[b]" {
		t.Errorf("touched %v", got.Subject.FilesTouched)
	}
}

func TestNothingOutlivesTheAgent(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can find a process that left its group")
	}
	stranger := exec.CommandContext(t.Context(), "sleep", "600")
	must(t, stranger.Start())
	defer func() {
		_ = stranger.Process.Kill()
		_ = stranger.Wait()
	}()

	r := newTrial(t, `sleep 600 & echo $!
		mkfifo ~/f; (setsid sh -c 'trap "" TERM; sleep 600 & echo $$ $! >~/f; wait' &); cat ~/f
		orphan=$(true & echo $!); while kill -0 $orphan 2>/dev/null; do sleep 0.01; done`, `true`)
	r.want(t.Context(), record.OutcomeProposed, record.OutcomePass)
	pids := strings.Fields(r.stdout.String())
	for _, text := range pids {
		if pid, err := strconv.Atoi(text); err != nil || len(pids) != 3 || syscall.Kill(pid, 0) == nil {
			t.Errorf("%s of %v is alive", text, pids)
		}
	}
	must(t, stranger.Process.Signal(syscall.Signal(0)))
}

func TestTerminalAndCtrlC(t *testing.T) {
	outer, inner, err := pty.Open()
	must(t, err)
	defer outer.Close()
	defer inner.Close()
	must(t, pty.Setsize(outer, &pty.Winsize{Rows: 31, Cols: 97}))
	r := newTrial(t, `test -t 0 -a -t 1; test "$(stty size)" = "31 97"; echo ready; exec cat`, `true`)
	r.Stdin, r.Stdout = inner, inner
	go func() {
		var seen []byte
		for b := make([]byte, 1); !bytes.Contains(seen, []byte("ready")); seen = append(seen, b...) {
			if _, err := outer.Read(b); err != nil {
				return
			}
		}
		_, _ = outer.WriteString("\x03")
	}()
	settings := func() string {
		cmd := exec.CommandContext(t.Context(), "stty", "-g")
		cmd.Stdin = inner
		out, err := cmd.Output()
		must(t, err)
		return string(out)
	}
	before := settings()
	r.want(t.Context(), record.OutcomeInterrupted, record.OutcomeNotRun)
	if settings() != before {
		t.Error("the terminal was left raw")
	}
}

func TestOnlyAPersonSeesAFailedGuardsOutput(t *testing.T) {
	outer, inner, err := pty.Open()
	must(t, err)
	defer outer.Close()
	defer inner.Close()
	for _, c := range []struct {
		screen io.Writer
		env    string
		shown  bool
	}{{inner, "A=1", true}, {inner, "CI=true", false}, {io.Discard, "A=1", false}} {
		r := newTrial(t, `true`, `seq 1000 1100; echo password=hunter2; false`)
		r.Stderr, r.Env = c.screen, append(r.Env, c.env)
		r.want(t.Context(), record.OutcomeProposed, record.OutcomeFail)
		notes := r.notes.String()
		if strings.Contains(notes, "\n1100\n") != c.shown || strings.Contains(notes, "\n1000\n") || strings.Contains(notes, "hunter2") {
			t.Errorf("with %s and %T:\n%s", c.env, c.screen, notes)
		}
	}
}

func TestIgnoredFilesReachOnlyAGuardInPlace(t *testing.T) {
	for inPlace, outcome := range map[bool]string{false: record.OutcomeFail, true: record.OutcomePass} {
		r := newTrial(t, `mkdir -p .venv/bin; printf '#!/bin/sh\n' >.venv/bin/suite; chmod +x .venv/bin/suite`, `suite`)
		r.Env = append(r.Env, "PATH="+r.Dir+"/.venv/bin:"+os.Getenv("PATH"))
		r.GuardInPlace = inPlace
		got := r.want(t.Context(), record.OutcomeProposed, outcome)
		if record.Is(got.Verification.Checkout, record.CheckoutWorkTree) != inPlace || strings.Contains(r.notes.String(), ".venv") == inPlace {
			t.Errorf("checkout %v, notes %s", got.Verification.Checkout, &r.notes)
		}
	}
}
