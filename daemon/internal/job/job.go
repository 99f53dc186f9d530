// Package job runs an agent, its critic and its guard in rounds, delivers the result,
// and makes the record of it all.
package job

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/job/sandbox"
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

	Critic, Deliver string        // shell commands; each may be empty
	Rounds          int           // the agent always gets one
	Timeout         time.Duration // 0 for none
	Plan            Plan
	Stated          Stated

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
	Confine func(r *git.Repo) (*sandbox.Sandbox, error)
}

// A Gate watches a job's policy files.
type Gate interface {
	// Admit decides whether the job may start in r, which is nil without git.
	Admit(ctx context.Context, r *git.Repo) error
	// Recheck looks again, after a step that could write.
	Recheck(ctx context.Context)
	// Host returns what is known so far. Unless settled, files may have changed since the last check.
	Host(settled bool) record.Host
}

// A Job is a [Spec] that is ready to run.
type Job struct {
	spec   Spec
	env    []string
	repo   *git.Repo        // nil without git
	box    *sandbox.Sandbox // nil without one
	record record.Record
	steps  []record.Step
	// deliveryEnv is to the delivery what env is to the other steps.
	deliveryEnv []string
	// leftRunning is set once a step may have left a process that still writes.
	leftRunning bool

	round                   int
	phase                   string // of the step that is running or about to; empty between steps
	rejections              int64
	actorUsage, criticUsage agent.Usage
	progress                func()
}

// Prepare reads all that must be known before the agent starts.
func Prepare(ctx context.Context, spec Spec) (*Job, error) {
	j := &Job{spec: spec, env: environment(spec), round: 1, phase: record.PhaseActor, actorUsage: agent.None(), criticUsage: agent.None()}
	j.record = record.Record{JobID: spec.ID, Intent: spec.Intent, GoverningSpec: spec.Plan.Spec}
	j.record.Execution.ObservedBy = record.Known(record.ObservedByRun)
	j.record.Verification.TestCmd = record.Known(spec.Guard)
	j.record.Verification.FinalOutcome = record.Known(record.OutcomeNotRun)

	if spec.Plan.Bytes != nil {
		file, err := j.writeInput("plan", from(bytes.NewReader(spec.Plan.Bytes)))
		if err != nil {
			return nil, err
		}
		_ = file.Close()
	}
	// Git gets a folder of its own, since the sandbox lets it write there.
	scratch := filepath.Join(spec.Scratch, "git")
	if err := os.Mkdir(scratch, 0o700); err != nil {
		return nil, err
	}
	r, err := git.Open(ctx, git.Options{Dir: spec.Dir, Env: j.env, Scratch: scratch, Private: spec.Home})
	switch {
	case errors.Is(err, git.ErrNoGit), errors.Is(err, git.ErrNoRepository):
		spec.Notef("%v, so the record will name no tree and the guard will run in place", err)
	case err != nil:
		return nil, fmt.Errorf("can't read the repository: %w", err)
	default:
		j.repo = r
		j.record.Subject = record.Subject{Repo: record.Known(r.Remote), Ref: record.Known(r.Branch), BaseCommit: record.Known(r.Base)}
		j.record.Verification.Dir = record.Known(r.Prefix)
	}
	j.deliveryEnv = j.deliveryEnvironment()
	if err := j.preflight(ctx); err != nil {
		return nil, err
	}
	// The sandbox comes first, since it refuses a folder that the gate would take long to search.
	if spec.Confine != nil {
		j.box, err = spec.Confine(j.repo)
		if err != nil {
			return nil, err
		}
	}
	if err := spec.Gate.Admit(ctx, j.repo); err != nil {
		return nil, err
	}
	if j.repo != nil && j.repo.Dirty {
		spec.Notef("the work tree has uncommitted changes: they will be in the job's tree, but not among its touched files")
	}
	return j, j.confine()
}

// gitTimeout bounds a check, a snapshot or a checkout, whose filters may never end.
const gitTimeout = 10 * time.Minute

// withWindDown returns a context that ends [windDown] after ctx does, or else after [gitTimeout].
func withWindDown(ctx context.Context) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithTimeout(context.WithoutCancel(ctx), gitTimeout)
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(windDown, cancel) })
	return longer, func() {
		stop()
		cancel()
	}
}
