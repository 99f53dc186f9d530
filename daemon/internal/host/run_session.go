package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/hook"
	"github.com/countersign/countersign/daemon/internal/integrity"
	"github.com/countersign/countersign/daemon/internal/job"
	"github.com/countersign/countersign/daemon/internal/job/proc"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/outbox/attest"
	"github.com/countersign/countersign/daemon/internal/session"
	"github.com/countersign/countersign/shared/record"
)

// A SessionRequest is an agent with no task, and how to confine it.
type SessionRequest struct {
	RunRequest
	// HoldNotes keeps [Host.Notef] off the agent's screen until its result is called.
	HoldNotes func() (release func())
	// Alertf tells the person something at once all the same.
	Alertf func(format string, args ...any)
	// AnswerTest runs a test that was asked for inside, reports it to the caller, and returns the caller's exit code.
	AnswerTest func(TestCall, SessionTest) int
}

// A SessionResult is a session whose agent has ended.
type SessionResult struct {
	// ExitCode is the agent's, as a shell gives it.
	ExitCode      int  `json:"exit_code"`
	PolicyChanged bool `json:"policy_changed"`
	// Records are those of the turns that this process signed.
	Records []outbox.Outcome `json:"records"`
	Tests   int              `json:"tests"`
	// Passed is set if the last test passed, on the tree as the agent left it.
	Passed bool `json:"passed"`
}

// Terminable is [Interruptible] for a session, in which the keyboard's signals are the agent's.
func Terminable(ctx context.Context) (context.Context, context.CancelFunc) {
	signals := slices.DeleteFunc([]os.Signal{syscall.SIGHUP}, signal.Ignored)
	return signal.NotifyContext(ctx, append(signals, syscall.SIGTERM)...)
}

// RunSession runs an agent in the sandbox, and records each of its turns. Cancelling ctx ends the agent.
// The result is nil if the agent didn't start. Beside a result, an error is about its records.
func (h *Host) RunSession(ctx context.Context, req SessionRequest) (*SessionResult, error) {
	// Until the agent starts, Ctrl-C is for us. Afterwards this only keeps it from ending the process.
	starting, stop := Interruptible(ctx)
	defer stop()
	checked, err := h.Gate(starting)
	if err != nil {
		return nil, req.NotStarted(starting, err)
	}
	h.Recover()
	w, err := h.startSession(starting, req, checked)
	if err != nil {
		return nil, req.NotStarted(starting, err)
	}

	showNotes := req.HoldNotes()
	stopSettling := w.settleMeanwhile()
	exit, runErr := w.agent.Run(ctx)
	w.around.closeSocket()
	showNotes()

	// Whatever ended the agent, its last turn is still to be stored.
	ctx = context.WithoutCancel(ctx)
	endErr := w.endTurns(ctx, endingOf(exit))
	passed := w.passed(ctx)
	w.close(ctx)
	stopSettling()

	// From here on the turns are safe, and Ctrl-C only leaves them for the next command.
	ctx, stop = Interruptible(w.wait.On(ctx))
	defer stop()
	settleErr := w.settle(ctx)
	if runErr != nil {
		return nil, fmt.Errorf("can't run the agent: %w", runErr)
	}
	result := &SessionResult{ExitCode: exit.Code, Records: w.records, Tests: w.tests.count, Passed: passed}
	if exit.Signal != 0 {
		result.ExitCode = 128 + int(exit.Signal)
	}
	result.PolicyChanged = w.policyChanged
	return result, errors.Join(endErr, settleErr)
}

// A wrapped session has its agent in our sandbox.
type wrapped struct {
	*running
	id    string
	agent *job.Session
	tests sessionTests

	// mu lets the recorder take in one event at a time.
	mu            sync.Mutex
	recorder      session.Recorder
	allowance     eventAllowance
	reporter      *agent.Agent // of the latest event
	quitting      []agent.Event
	ended         bool
	policyChanged bool

	// due has a value while turns wait to be settled.
	due     chan struct{}
	records []outbox.Outcome
}

func (h *Host) startSession(ctx context.Context, req SessionRequest, checked integrity.Result) (*wrapped, error) {
	req.ID, req.InSession = newID("session"), true
	run, spec, err := h.claim(req.RunRequest, checked)
	if err != nil {
		return nil, err
	}
	w := &wrapped{running: run, id: spec.ID, allowance: newEventAllowance(), due: make(chan struct{}, 1), records: []outbox.Outcome{}}
	run.around.session = true
	answer := func(ctx context.Context, call TestCall) int { return req.AnswerTest(call, w.testFor(ctx, call)) }
	if err := run.around.listen(&spec, hook.Job{Observe: w.observeEvent, Test: answer}); err != nil {
		return nil, run.giveUp(err)
	}
	w.agent, err = job.PrepareSession(ctx, spec, &sessionGate{jobGate: run.gate, alertf: req.Alertf})
	if err != nil {
		return nil, run.giveUp(asGateError(err))
	}
	if err := w.ensureRecords(ctx); err != nil {
		w.tests.close(h)
		w.agent.Close(ctx)
		return nil, run.giveUp(err)
	}
	return w, nil
}

// ensureRecords makes every check that could cost the session its records, and begins to follow it.
func (w *wrapped) ensureRecords(ctx context.Context) (err error) {
	w.enrolled, err = w.ready(ctx)
	if err != nil {
		return err
	}
	if err := attest.CheckRepo(w.signer.Repos, w.agent.RepoName()); err != nil {
		return err
	}
	if err := cmp.Or(w.probe(ctx, w.id, false), context.Cause(ctx)); err != nil {
		return err
	}
	if err := w.tests.confine(w.around); err != nil {
		return err
	}
	if err := w.gate.logStart(actionSessionStart); err != nil {
		return err
	}
	if w.agent.Top() == "" { // with no tree there is nothing to say of a turn
		w.ended = true
		return nil
	}
	w.recorder = session.Recorder{Home: w.Home, Run: &session.Run{
		ID: w.id, Top: w.agent.Top(), Take: w.agent.Take, Transcript: w.transcript, Facts: w.turnFacts, Usage: w.agent.Usage,
	}}
	return w.recorder.Begin(ctx)
}

func (w *wrapped) transcript(path string) (agent.Transcript, bool) {
	if w.around.box != nil {
		return w.around.box.Transcript(path)
	}
	// An agent with no sandbox can read all that we can.
	if w.reporter == nil {
		return agent.Transcript{}, false
	}
	return w.reporter.TranscriptAt(path), true
}

func (w *wrapped) turnFacts(ctx context.Context, ended bool) record.Record {
	r := w.agent.Facts(ctx, ended)
	w.policyChanged = w.policyChanged || record.Is(r.Execution.Host.Integrity, record.IntegrityFailed)
	return r
}

// endingOf says how a turn ended that was still open when the agent did.
func endingOf(exit proc.Exit) string {
	switch {
	case exit.Interrupted:
		return record.TurnInterrupted
	case exit.Code != 0:
		return record.TurnFailed
	}
	return record.TurnFinished
}

func (w *wrapped) endTurns(ctx context.Context, ending string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended {
		return nil
	}
	w.ended = true
	w.noteDropped()
	if err := w.recorder.End(ctx, ending); err != nil {
		return fmt.Errorf("can't record the end of the session: %w", err)
	}
	return nil
}

// close takes down all that stood around the agent.
func (w *wrapped) close(ctx context.Context) {
	w.tests.close(w.Host)
	w.agent.Close(ctx)
	w.gate.end()
	w.around.release()
	host := w.gate.Host(true)
	w.policyChanged = w.policyChanged || record.Is(host.Integrity, record.IntegrityFailed)
	if _, err := w.AuditLog().Append(starting(w.id, record.ObservedByRun, host).event(actionSessionEnd)); err != nil {
		w.Notef("can't log the session's end: %v", err)
	}
	if err := w.entry.End(); err != nil {
		w.Notef("can't remove the session's journal: %v", err)
	}
}

// settleMeanwhile signs and sends each turn that ends, beside the agent's work, until stop is called.
func (w *wrapped) settleMeanwhile() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	stopping := make(chan struct{})
	var settling sync.WaitGroup
	settling.Go(func() {
		for {
			select {
			case <-w.due:
				_ = w.settle(ctx) // what fails stays, and the last try reports it
			case <-stopping:
				return
			}
		}
	})
	return func() {
		defer cancel()
		defer time.AfterFunc(hungWait, cancel).Stop()
		close(stopping)
		settling.Wait()
	}
}

func (w *wrapped) settle(ctx context.Context) error {
	outcomes, err := w.SettleTurns(ctx)
	w.records = append(w.records, outcomes...)
	return err
}
