// Package job runs an agent, its critic and its guard in rounds, delivers the result,
// and makes the record of it all.
package job

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/integrity/repopolicy"
	"github.com/countersign/countersign/daemon/internal/job/sandbox"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// windDown is how long git may still take once a job has been interrupted.
const windDown = 20 * time.Second

// A Spec says what to run, and where.
type Spec struct {
	ID     string
	Intent record.Intent
	// Agent is nil for a job that only runs the guard.
	Agent []string
	// InSession is set for a [Session] and its tests. Those share the work tree, and this process, with other work.
	InSession bool
	// Guard is "" for the project's.
	Guard        string
	GuardInPlace bool
	// FullCheckout asks for one whatever the project says.
	FullCheckout bool
	// PolicyRef is "" for the default.
	PolicyRef string
	// ProjectAtTip takes the project file from PolicyRef itself, as the gate does. A branch's author chooses the reviewed commit.
	ProjectAtTip bool
	// AllowEdit are the policy files that the agent may change.
	AllowEdit []string

	Critic, Deliver string        // shell commands; each may be empty
	DeliverChanged  bool          // even if the reviewed tests fail
	Rounds          int           // the agent always gets one
	Timeout         time.Duration // 0 for none
	Plan            Plan
	Stated          Stated

	Dir     string // where the agent works; absolute
	Env     []string
	Home    state.Home // the host's state, which stays out of the tree
	Scratch string     // an existing private folder, for the job's duration
	Folder  string     // where output is kept

	Stdin          *os.File
	Stdout, Stderr io.Writer                        // the agent's output, live
	Notef          func(format string, args ...any) // tells the user something
	Gate           Gate
	// Confine sets up the sandbox around r, which is nil without git. With none, steps run as they are.
	Confine func(ctx context.Context, r *git.Repo, project state.Project) (*sandbox.Sandbox, error)
}

// A Gate watches a job's policy files.
type Gate interface {
	// Admit decides whether the job may start in r, which is nil without git. The job keeps review up to date.
	Admit(ctx context.Context, r *git.Repo, review *repopolicy.Review) error
	// Recheck looks again, after a step that could write.
	Recheck(ctx context.Context)
	// Host returns what is known so far. Unless settled, files may have changed since the last check.
	Host(settled bool) record.Host
	// Edits returns the open policy files that any check has found changed. It is unknown if none is open.
	Edits() record.Fact[[]string]
}

// A Job is a [Spec] that is ready to run.
type Job struct {
	spec    Spec
	env     []string
	repo    *git.Repo        // nil without git
	box     *sandbox.Sandbox // nil without one
	review  *repopolicy.Review
	project state.Project
	// reviewedTree is that of the reviewed commit, as of the last snapshot.
	reviewedTree string
	// guardDir is where the guard runs, from the top of the repository.
	guardDir string
	record   record.Record
	steps    []record.Step
	// deliveryEnv is to the delivery what env is to the other steps.
	deliveryEnv []string
	// leftRunning is set once a step may have left a process that still writes.
	leftRunning bool
	// examining is set by [Examine], which changes nothing and keeps no job out.
	examining bool

	round                   int
	phase                   string // of the step that is running or about to; empty between steps
	rejections              int64
	actorUsage, criticUsage agent.Usage
	sessions                agent.Totals
	program                 agent.Program
	progress                func()
}

// Prepare reads all that must be known before the agent starts. Unless it fails, call [Job.Close].
func Prepare(ctx context.Context, spec Spec) (*Job, error) {
	j := &Job{spec: spec, env: environment(spec), round: 1, phase: record.PhaseActor, actorUsage: agent.None(), criticUsage: agent.None()}
	j.sessions = agent.Totals{}
	if spec.Agent == nil {
		j.phase = record.PhaseGuard
	}
	if err := j.prepare(ctx); err != nil {
		j.repo.Close()
		return nil, err
	}
	return j, nil
}

func (j *Job) prepare(ctx context.Context) (err error) {
	if err := j.writePlan(); err != nil {
		return err
	}
	if err := j.openRepo(ctx); err != nil {
		return err
	}
	awaitIgnored := func() {}
	if j.repo != nil && j.spec.Agent != nil && !j.spec.InSession {
		awaitIgnored = j.repo.ListIgnored(ctx)
	}
	defer awaitIgnored()
	j.deliveryEnv = j.deliveryEnvironment()
	j.review, err = repopolicy.OpenReview(ctx, repopolicy.ReviewOptions{
		Repo: j.repo, Ref: j.spec.PolicyRef, Home: j.spec.Home, JobID: j.spec.ID, Env: j.deliveryEnv, Notef: j.spec.Notef,
	})
	if err != nil {
		return err
	}
	if err := j.readProject(ctx); err != nil {
		return err
	}
	j.startRecord()
	if err := j.preflight(ctx); err != nil {
		return err
	}
	// The sandbox comes first, since it refuses a folder that the gate would take long to search.
	if j.spec.Confine != nil {
		j.box, err = j.spec.Confine(ctx, j.repo, j.project)
		if err != nil {
			return err
		}
	}
	// The gate mostly waits for the disk and the trial for the kernel, so they overlap.
	var trial errgroup.Group
	trial.Go(j.trySandbox)
	if err := cmp.Or(j.spec.Gate.Admit(ctx, j.repo, j.review), trial.Wait()); err != nil {
		return err
	}
	if j.repo != nil && j.repo.Dirty && j.spec.Agent != nil && !j.spec.InSession {
		j.spec.Notef("the work tree has uncommitted changes: they will be in the job's tree, but not among its touched files")
	}
	if err := j.noteSecretFiles(); err != nil {
		return err
	}
	awaitIgnored()
	j.confine()
	return j.review.Begin()
}

func (j *Job) writePlan() error {
	if j.spec.Plan.Bytes == nil {
		return nil
	}
	file, err := j.writeInput("plan", from(bytes.NewReader(j.spec.Plan.Bytes)))
	if err != nil {
		return err
	}
	return file.Close()
}

func (j *Job) openRepo(ctx context.Context) error {
	if err := j.checkEarlierSecrets(ctx); err != nil {
		return err
	}
	// Git gets a folder of its own, since the sandbox lets it write there.
	scratch := filepath.Join(j.spec.Scratch, "git")
	if err := os.Mkdir(scratch, 0o700); err != nil {
		return err
	}
	r, err := git.Open(ctx, git.Options{
		Dir: j.spec.Dir, Env: j.env, Scratch: scratch, Private: j.spec.Home.Dir,
		Exclusive: !j.examining && !j.spec.InSession, ReadOnly: j.examining,
	})
	noGit := errors.Is(err, git.ErrNoGit) || errors.Is(err, git.ErrNoRepository)
	switch {
	case noGit && j.spec.InSession:
		j.spec.Notef("%v, so this session is not recorded", err)
	case noGit:
		j.spec.Notef("%v, so the record will name no tree and the guard will run in place", err)
	case errors.Is(err, git.ErrBusy):
		return err
	case err != nil:
		return fmt.Errorf("can't read the repository: %w", err)
	default:
		j.repo, j.guardDir = r, r.Prefix
	}
	return nil
}

// Close remembers the refs that the job moved, and lets another job have the work tree.
func (j *Job) Close() {
	if err := j.review.Close(); err != nil {
		j.spec.Notef("can't note the refs that the job moved, so the next job will work that out: %v", err)
	}
	j.repo.Close()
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
