package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/hook"
	"github.com/countersign/countersign/daemon/internal/job"
	"github.com/countersign/countersign/daemon/internal/job/sandbox"
	"github.com/countersign/countersign/shared/record"
)

// Each test adds a record to the chain, and an agent can ask in a loop.
const freeTests, testEvery = 30, 10 * time.Second

// A TestCall is `countersign test` inside a session.
type TestCall = hook.TestCall

// A SessionTest is [Host.Run] for such a test. What it has to say goes to notef.
type SessionTest func(notef func(format string, args ...any)) (*RunResult, error)

// InJob reports whether this process is inside a `countersign run`.
func InJob() bool { return hook.InJob(jobSocket()) }

// AskTest has the session around this process run its guard, and returns the exit code.
func AskTest(ctx context.Context, call TestCall) (int, error) {
	dir, err := os.Getwd()
	if err != nil {
		return 0, fmt.Errorf("can't find the current folder: %w", err)
	}
	call.Top, err = git.Top(ctx, dir)
	if err != nil { // the session says what it makes of that
		call.Top = dir
	}
	return hook.AskTest(jobSocket(), call)
}

// sessionTests run one at a time, in a sandbox that is not the agent's.
type sessionTests struct {
	mu        sync.Mutex
	box       *sandbox.Sandbox // nil without one
	allowance *rate.Limiter
	count     int
	// passedOn is the tree of the last test, if that passed.
	passedOn string
	// caller is the host as the running test's caller hears it.
	caller atomic.Pointer[Host]
}

func (t *sessionTests) confine(around *confinement) (err error) {
	t.allowance = rate.NewLimiter(rate.Every(testEvery), freeTests)
	if around.box == nil {
		return nil
	}
	t.box, err = around.box.ForTests(around.plan, func(format string, args ...any) {
		if h := t.caller.Load(); h != nil { // what it says of its plan, the agent's has said already
			h.Notef(format, args...)
		}
	})
	return err
}

func (t *sessionTests) close(h *Host) {
	if t.box == nil {
		return
	}
	if err := t.box.Close(); err != nil {
		h.Notef("taking down the tests' sandbox: %v", err)
	}
}

// testFor returns the test that answers a call. Cancelling ctx interrupts it.
func (w *wrapped) testFor(ctx context.Context, call TestCall) SessionTest {
	return func(notef func(format string, args ...any)) (*RunResult, error) {
		switch top := w.agent.Top(); {
		case top == "":
			return nil, errors.New("this session is in no git repository, so it has no tree to test")
		case fspath.Real(call.Top) != fspath.Real(top):
			return nil, fmt.Errorf("this session tests only its own work tree; run `countersign test` in %s", top)
		}
		if !w.tests.mu.TryLock() {
			return nil, errors.New("another test of this session is running; wait for its result")
		}
		defer w.tests.mu.Unlock()
		if !w.tests.allowance.Allow() {
			return nil, fmt.Errorf("this session has asked for too many tests; wait %v", testEvery)
		}
		h := &Host{Home: w.Home, APIURL: w.APIURL, Invite: w.Invite, Token: w.Token, Notef: notef}
		w.tests.caller.Store(h)
		defer w.tests.caller.Store(nil)
		return w.test(ctx, h)
	}
}

func (w *wrapped) test(ctx context.Context, h *Host) (*RunResult, error) {
	defer h.holdKey()()
	id := newID("job")
	entry, err := h.journal().Begin(id, "")
	if err != nil {
		return nil, err
	}
	run := &running{Host: h, entry: entry, gate: &jobGate{host: h, jobID: id}}
	// A caller that hangs up must not cut the session's own check short.
	test, err := w.agent.PrepareTest(context.WithoutCancel(ctx), job.TestSpec{
		ID: id, Folder: h.Home.Job(id), Place: w.place(), Box: w.tests.box, Notef: h.Notef,
		Gate: func(checked record.Host, edits []string) job.Gate {
			run.gate.facts, run.gate.edits = checked, edits
			return run.gate
		},
	})
	if err == nil {
		run.job = test.Job
		err = run.ensureRecord(ctx, id, false)
	}
	if err != nil {
		return nil, errors.Join(err, entry.End())
	}
	w.tests.count++
	w.tests.passedOn = ""
	facts := test.Run(ctx, run.updateJournal)
	result, err := run.seal(ctx, run.gate.logEnd(facts), false)
	if result != nil && result.Passed {
		w.tests.passedOn = facts.Subject.HeadTree.Or("")
	}
	return result, err
}

// passed reports whether the last test passed on the tree as it is now. No test may be running.
func (w *wrapped) passed(ctx context.Context) bool {
	if w.tests.passedOn == "" {
		return false
	}
	now, err := w.agent.Take(ctx)
	return err == nil && now.Tree == w.tests.passedOn
}

func (w *wrapped) place() record.Session {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.recorder.Place()
}
