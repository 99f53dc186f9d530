// Package job runs an agent and then its guard, and gives the account of both.
package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/daemon/proc"
	"github.com/countersign/countersign/daemon/repo"
	"github.com/countersign/countersign/daemon/sandbox"
	"github.com/countersign/countersign/shared/record"
)

// windDown is how long git may still take once a job has been interrupted.
const windDown = 20 * time.Second

// A Spec says what to run, and where.
type Spec struct {
	ID           string
	Intent       record.Intent
	Agent        []string
	Guard        string
	GuardInPlace bool

	Dir     string // where the agent works; absolute
	Env     []string
	Home    string // the host's state, which stays out of the tree
	Scratch string // an existing private folder, for the job's duration
	Folder  string // where output is kept

	Stdin          *os.File
	Stdout, Stderr io.Writer                        // the agent's output, live
	Notef          func(format string, args ...any) // tells the user something
	Gate           Gate
	// Confine sets up the sandbox around r, which is nil without git. With none, steps run as they are.
	Confine func(r *repo.Repo) (*sandbox.Sandbox, error)
}

// A Gate watches a job's policy files.
type Gate interface {
	// Admit decides whether the job may start in r, which is nil without git.
	Admit(ctx context.Context, r *repo.Repo) error
	// Recheck looks again, after a step that could write.
	Recheck(ctx context.Context)
	// Host returns what is known so far. Unless settled, files may have changed since the last check.
	Host(settled bool) record.Host
}

// A Job is a [Spec] that is ready to run.
type Job struct {
	spec   Spec
	env    []string
	repo   *repo.Repo       // nil without git
	box    *sandbox.Sandbox // nil without one
	record record.Record
	steps  []record.Step
	// stray is set once a step may have left a process that still writes.
	stray bool
	// guarding is set while the guard runs.
	guarding bool
}

// Prepare reads all that must be known before the agent starts.
func Prepare(ctx context.Context, spec Spec) (*Job, error) {
	program := spec.Agent[0]
	if strings.Contains(program, "/") && !filepath.IsAbs(program) {
		program = filepath.Join(spec.Dir, program)
	}
	if _, err := exec.LookPath(program); err != nil {
		return nil, fmt.Errorf("can't run the agent %q: %w; name a program after --", spec.Agent[0], errors.Unwrap(err))
	}
	j := &Job{spec: spec, env: environment(spec)}
	j.record = record.Record{JobID: spec.ID, Intent: spec.Intent}
	j.record.Execution.ObservedBy = record.Known(record.ObservedByRun)
	j.record.Verification.TestCmd = record.Known(spec.Guard)
	j.record.Verification.FinalOutcome = record.Known(record.OutcomeNotRun)

	// Git gets a folder of its own, since the sandbox lets it write there.
	scratch := filepath.Join(spec.Scratch, "git")
	if err := os.Mkdir(scratch, 0o700); err != nil {
		return nil, err
	}
	r, err := repo.Open(ctx, repo.Options{Dir: spec.Dir, Env: j.env, Scratch: scratch, Private: spec.Home})
	switch {
	case errors.Is(err, repo.ErrNoGit), errors.Is(err, repo.ErrNoRepository):
		spec.Notef("%v, so the record will name no tree and the guard will run in place", err)
	case err != nil:
		return nil, fmt.Errorf("can't read the repository: %w", err)
	default:
		j.repo = r
		j.record.Subject = record.Subject{Repo: record.Known(r.Remote), Ref: record.Known(r.Branch), BaseCommit: record.Known(r.Base)}
		j.record.Verification.Dir = record.Known(r.Prefix)
		if r.Dirty {
			spec.Notef("the work tree has uncommitted changes: they will be in the job's tree, but not among its touched files")
		}
	}
	if err := spec.Gate.Admit(ctx, j.repo); err != nil {
		return nil, err
	}
	return j, j.confine()
}

// IfAbandoned is the job's record should this process die in the coming step.
func (j *Job) IfAbandoned() record.Record {
	if len(j.steps) == 0 {
		return j.account(step(record.PhaseActor, record.OutcomeInterrupted, ""))
	}
	if !j.guarding { // between steps
		return j.account()
	}
	r := j.account(step(record.PhaseGuard, record.OutcomeInterrupted, ""))
	r.Verification.FinalOutcome = record.Known(record.OutcomeInterrupted)
	return r
}

// Run runs the job, and returns its record however it ends. Cancelling ctx
// interrupts it. It calls progress when [Job.IfAbandoned] has changed.
func (j *Job) Run(ctx context.Context, progress func()) record.Record {
	outcome := j.act(ctx)
	// Before the tree is taken, so that it lacks what the gate moves away; and before
	// the guard, which could put back what the agent changed.
	j.recheck(ctx, progress)
	if j.stray {
		return j.account()
	}
	result, err := j.snapshot(ctx)
	switch {
	case err != nil:
		j.spec.Notef("can't take the job's tree, so the guard did not run: %v", err)
	case outcome == record.OutcomeProposed && ctx.Err() == nil:
		j.guard(ctx, result, progress)
		j.recheck(ctx, progress)
	}
	return j.account()
}

// recheck has the gate look again, at an interrupted job too.
func (j *Job) recheck(ctx context.Context, progress func()) {
	ctx, cancel := patient(ctx)
	defer cancel()
	before := j.spec.Gate.Host(false).Integrity
	j.spec.Gate.Recheck(ctx)
	if j.spec.Gate.Host(false).Integrity != before {
		progress()
	}
}

// patient returns a context that ends [windDown] after ctx does.
func patient(ctx context.Context) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(windDown, cancel) })
	return longer, func() { stop(); cancel() }
}

// act runs the agent.
func (j *Job) act(ctx context.Context) (outcome string) {
	screen, _ := j.spec.Stdout.(*os.File)
	exit, digest, err := j.supervise(ctx, j.actorLauncher(), AgentOutput, proc.Step{
		Argv: j.spec.Agent, Dir: j.spec.Dir, Env: j.env,
		Stdin: j.spec.Stdin, Stdout: j.spec.Stdout, Stderr: j.spec.Stderr, Screen: screen,
	})
	outcome = j.judge("agent", exit, err, record.OutcomeProposed)
	j.steps = append(j.steps, step(record.PhaseActor, outcome, digest))
	return outcome
}

// snapshot records the tree, that of an interrupted job too.
func (j *Job) snapshot(ctx context.Context) (*repo.Result, error) {
	if j.repo == nil {
		return nil, nil
	}
	ctx, cancel := patient(ctx)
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

// judge turns the end of a step into its outcome, and tells the user of a bad one.
func (j *Job) judge(who string, exit proc.Exit, err error, success string) string {
	switch {
	case err != nil:
		j.stray = true
		j.spec.Notef("can't run the %s: %v", who, err)
		return record.OutcomeError
	case exit.Interrupted:
		j.spec.Notef("the %s was interrupted", who)
		return record.OutcomeInterrupted
	case exit.Signal != 0:
		j.spec.Notef("the %s was ended by signal %d (%v)", who, exit.Signal, exit.Signal)
		return record.OutcomeFail
	case exit.Code != 0:
		j.spec.Notef("the %s failed with exit status %d", who, exit.Code)
		return record.OutcomeFail
	}
	return success
}

func step(phase, outcome, digest string) record.Step {
	return record.Step{Step: record.Known[int64](1), Phase: record.Known(phase), Outcome: record.Known(outcome), DetailHash: record.Known(digest)}
}

func (j *Job) account(pending ...record.Step) record.Record {
	r := j.record
	r.Execution.Host = j.spec.Gate.Host(len(pending) == 0 && !j.stray)
	r.Execution.Workers = record.Known([]record.Worker{{
		WorkerID:         record.Known("w1"),
		DependsOn:        record.Known([]string{}),
		CriticRejections: record.Known[int64](0),
		Steps:            record.Known(slices.Concat(j.steps, pending)),
	}})
	return r
}
