package job

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/job/proc"
	"github.com/countersign/countersign/shared/record"
)

// notFound is how a shell exits when a program is missing.
const notFound = 127

var errTimeout = errors.New("the job's time is up")

func timedOut(ctx context.Context) bool { return errors.Is(context.Cause(ctx), errTimeout) }

// WithTimeout returns the context for [Prepare] and [Job.Run], which ends when the job's time is up.
func (s Spec) WithTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if s.Timeout <= 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, s.Timeout, errTimeout)
}

// NotStarted returns why a job didn't start: err, unless its context ended first.
func (s Spec) NotStarted(ctx context.Context, err error) error {
	switch {
	case timedOut(ctx):
		return fmt.Errorf("the job's --timeout of %v was up during the checks before it, so nothing ran and there is no record", s.Timeout)
	case ctx.Err() != nil:
		return fmt.Errorf("%w before the job started, so nothing ran and there is no record", context.Cause(ctx))
	}
	return err
}

// Run runs the job, and returns its record however it ends. Cancelling ctx
// interrupts it. It calls progress when [Job.IfAbandoned] has changed.
func (j *Job) Run(ctx context.Context, progress func()) record.Record {
	j.progress = progress
	for feedback := j.attempt(ctx, ""); feedback != "" && j.round < j.spec.Rounds && j.mayContinue() && ctx.Err() == nil; {
		j.round++
		j.spec.Notef("round %d of %d: the agent gets the feedback", j.round, j.spec.Rounds)
		feedback = j.attempt(ctx, feedback)
	}
	j.phase = ""
	j.salvage(actorStep, record.PhaseActor)
	switch outcome := &j.record.Verification.FinalOutcome; {
	case record.Is(*outcome, record.OutcomeNotRun) && timedOut(ctx):
		*outcome = record.Known(record.OutcomeTimeout)
	case !record.Is(*outcome, record.OutcomePass) || j.spec.Deliver == "":
	case !j.mayContinue():
		j.spec.Notef("the gate failed, so the work was not delivered")
	case record.Is(j.record.Verification.Suite, record.SuiteChanged) && !j.spec.DeliverChanged:
		j.spec.Notef("the reviewed tests did not pass, so the work was not delivered; read what it does to them, and deliver it by hand. " +
			"If the delivery only asks for a review, --allow-suite-change lets it run")
	default:
		j.deliver(ctx)
	}
	j.settleSecretFiles(ctx)
	j.keepUpstreams(ctx)
	return j.currentRecord()
}

// mayContinue reports whether more may be built on the job's state.
func (j *Job) mayContinue() bool {
	return !j.leftRunning && !record.Is(j.spec.Gate.Host(true).Integrity, record.IntegrityFailed)
}

// attempt runs one round, and returns the feedback for another, if one could help.
func (j *Job) attempt(ctx context.Context, feedback string) string {
	outcome := record.OutcomeProposed
	if j.spec.Agent != nil {
		outcome = j.act(ctx, feedback)
		// Before the tree is taken, so that it lacks what the gate moves away; and before
		// the guard, which could put back what the agent changed.
		j.recheck(ctx)
	}
	if j.leftRunning {
		return ""
	}
	closeWorkspace := func() {}
	defer func() { closeWorkspace() }()
	w, err := j.snapshot(ctx, func(w *work) {
		if outcome == record.OutcomeProposed && j.spec.Critic == "" && len(w.elsewhere) == 0 && !j.spec.GuardInPlace { // the guard is next
			w.workspace, closeWorkspace = j.startWorkspace(ctx, w.Result)
		}
	})
	if err != nil {
		j.spec.Notef("can't take the job's tree, so the guard did not run: %v", err)
	}
	if err != nil || outcome != record.OutcomeProposed || ctx.Err() != nil || !j.worthTesting(w) {
		return ""
	}
	if j.spec.Critic != "" {
		if !j.mayContinue() { // changed policy files would steer the critic too
			return ""
		}
		approved, objection := j.criticise(ctx, w)
		j.recheck(ctx)
		if !approved || ctx.Err() != nil {
			return objection
		}
	}
	defer j.recheck(ctx)
	return j.guard(ctx, w)
}

// act runs the agent.
func (j *Job) act(ctx context.Context, feedback string) (outcome string) {
	j.forgetTree()
	j.begin(record.PhaseActor)
	s := proc.Step{Dir: j.spec.Dir, Stdin: j.spec.Stdin, Stdout: j.spec.Stdout, Stderr: j.spec.Stderr, Screen: fileOf(j.spec.Stdout)}
	done, err := j.instruct(&s, feedback)
	defer done()
	meter := agent.Meter{Totals: j.sessions}
	var exit proc.Exit
	var digest string
	if err == nil {
		exit, digest, err = j.supervise(ctx, actorStep, s, &meter)
	}
	outcome = j.readAgent(&meter, j.outcomeOf(ctx, "agent", exit, err, record.OutcomeProposed))
	j.end(outcome, digest, "")
	return outcome
}

// recheck has the gate look again, at an interrupted job too.
func (j *Job) recheck(ctx context.Context) {
	ctx, cancel := withWindDown(ctx)
	defer cancel()
	if err := j.review.Follow(ctx); err != nil {
		j.spec.Notef("can't follow the job's commits, so what was reviewed before them still counts: %v", err)
	}
	before := j.spec.Gate.Host(false).Integrity
	j.spec.Gate.Recheck(ctx)
	if j.spec.Gate.Host(false).Integrity != before {
		j.progress()
	}
}

// outcomeOf turns the end of a step into its outcome, and tells the user of a bad one.
func (j *Job) outcomeOf(ctx context.Context, who string, exit proc.Exit, err error, success string) string {
	var how string
	outcome := record.OutcomeFail
	switch {
	case err != nil:
		j.leftRunning = true
		j.spec.Notef("can't run the %s: %v", who, err)
		if text := err.Error(); strings.Contains(text, syscall.ENOEXEC.Error()) || strings.Contains(text, syscall.ENOENT.Error()) {
			j.spec.Notef("a script needs a first line such as #!/bin/sh, which names a program that is installed")
		}
		return record.OutcomeError
	case exit.Interrupted && timedOut(ctx):
		outcome, how = record.OutcomeTimeout, fmt.Sprintf("was stopped, because the job's --timeout of %v is up", j.spec.Timeout)
	case exit.Interrupted:
		outcome, how = record.OutcomeInterrupted, "was interrupted"
	case exit.Signal != 0:
		how = fmt.Sprintf("was ended by signal %d (%v)", exit.Signal, exit.Signal)
	case exit.Code == notFound:
		how = fmt.Sprintf("failed with exit status %d, which means that a program was not found", notFound)
	case exit.Code != 0:
		how = fmt.Sprint("failed with exit status ", exit.Code)
	default:
		return success
	}
	j.spec.Notef("the %s %s", who, how)
	return outcome
}
