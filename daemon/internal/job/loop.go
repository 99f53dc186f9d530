package job

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/job/proc"
	"github.com/countersign/countersign/shared/record"
)

// notFound is how a shell exits when a program is missing.
const notFound = 127

var errTimeout = errors.New("the job's time is up")

func timedOut(ctx context.Context) bool { return errors.Is(context.Cause(ctx), errTimeout) }

// Run runs the job, and returns its record however it ends. Cancelling ctx
// interrupts it. It calls progress when [Job.IfAbandoned] has changed.
func (j *Job) Run(ctx context.Context, progress func()) record.Record {
	j.progress = progress
	if j.spec.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, j.spec.Timeout, errTimeout)
		defer cancel()
	}
	for feedback := j.attempt(ctx, ""); feedback != "" && j.round < j.spec.Rounds && j.mayContinue() && ctx.Err() == nil; {
		j.round++
		j.spec.Notef("round %d of %d: the agent gets the feedback", j.round, j.spec.Rounds)
		feedback = j.attempt(ctx, feedback)
	}
	j.salvage(actorStep, record.PhaseActor)
	switch outcome := &j.record.Verification.FinalOutcome; {
	case record.Is(*outcome, record.OutcomeNotRun) && timedOut(ctx):
		*outcome = record.Known(record.OutcomeTimeout)
	case !record.Is(*outcome, record.OutcomePass) || j.spec.Deliver == "":
	case j.mayContinue():
		j.deliver(ctx)
	default:
		j.spec.Notef("the gate failed, so the work was not delivered")
	}
	j.keepUpstreams(ctx)
	return j.currentRecord()
}

// mayContinue reports whether more may be built on the job's state.
func (j *Job) mayContinue() bool {
	return !j.leftRunning && !record.Is(j.spec.Gate.Host(true).Integrity, record.IntegrityFailed)
}

// attempt runs one round, and returns the feedback for another, if one could help.
func (j *Job) attempt(ctx context.Context, feedback string) string {
	outcome := j.act(ctx, feedback)
	// Before the tree is taken, so that it lacks what the gate moves away; and before
	// the guard, which could put back what the agent changed.
	j.recheck(ctx)
	if j.leftRunning {
		return ""
	}
	result, err := j.snapshot(ctx)
	if err != nil {
		j.spec.Notef("can't take the job's tree, so the guard did not run: %v", err)
	}
	if err != nil || outcome != record.OutcomeProposed || ctx.Err() != nil {
		return ""
	}
	if result != nil && len(result.Touched) == 0 {
		note := "the agent changed no file of the tree"
		if j.repo.HasSubmodules() {
			note += "; a change inside a submodule counts only once it is committed there"
		}
		j.spec.Notef("%s", note)
	}
	if j.spec.Critic != "" {
		if !j.mayContinue() { // changed policy files would steer the critic too
			return ""
		}
		approved, objection := j.review(ctx, result)
		j.recheck(ctx)
		if !approved || ctx.Err() != nil {
			return objection
		}
	}
	defer j.recheck(ctx)
	return j.guard(ctx, result)
}

// act runs the agent.
func (j *Job) act(ctx context.Context, feedback string) (outcome string) {
	j.forgetTree()
	j.begin(record.PhaseActor)
	screen, _ := j.spec.Stdout.(*os.File)
	s := proc.Step{Dir: j.spec.Dir, Stdin: j.spec.Stdin, Stdout: j.spec.Stdout, Stderr: j.spec.Stderr, Screen: screen}
	done, err := j.instruct(&s, feedback)
	defer done()
	var meter agent.Meter
	var exit proc.Exit
	var digest string
	if err == nil {
		exit, digest, err = j.supervise(ctx, actorStep, s, &meter)
	}
	outcome = j.outcomeOf(ctx, "agent", exit, err, record.OutcomeProposed)
	j.actorUsage = j.actorUsage.Plus(meter.Usage())
	j.end(outcome, digest, "")
	return outcome
}

// forgetTree drops all that was said of a tree that the agent is about to change.
func (j *Job) forgetTree() {
	s, v := &j.record.Subject, &j.record.Verification
	*s = record.Subject{Repo: s.Repo, Ref: s.Ref, BaseCommit: s.BaseCommit}
	*v = record.Verification{TestCmd: v.TestCmd, Dir: v.Dir, FinalOutcome: record.Known(record.OutcomeNotRun)}
}

// recheck has the gate look again, at an interrupted job too.
func (j *Job) recheck(ctx context.Context) {
	ctx, cancel := withWindDown(ctx)
	defer cancel()
	before := j.spec.Gate.Host(false).Integrity
	j.spec.Gate.Recheck(ctx)
	if j.spec.Gate.Host(false).Integrity != before {
		j.progress()
	}
}

// snapshot records the tree, that of an interrupted job too.
func (j *Job) snapshot(ctx context.Context) (*git.Result, error) {
	if j.repo == nil {
		return nil, nil
	}
	ctx, cancel := withWindDown(ctx)
	defer cancel()
	result, err := j.repo.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	for _, dir := range result.LeftOut {
		j.spec.Notef("%q is a git repository with no commit, so it is not in the job's tree", dir)
	}
	subject := &j.record.Subject
	subject.HeadTree, subject.HeadCommit = record.Known(result.Tree), record.Known(result.Commit)
	subject.FilesTouched, subject.FilesTouchedCount = record.Known(result.Touched), record.Known(int64(len(result.Touched)))
	return result, nil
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
