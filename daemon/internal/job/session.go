package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/integrity/repopolicy"
	"github.com/countersign/countersign/daemon/internal/job/proc"
	"github.com/countersign/countersign/shared/record"
)

// A Session is an agent that a person works with, in a job's sandbox. It has no guard, and no record of its own.
// While the agent runs, other goroutines may look at its work.
type Session struct {
	// mu guards the job's repository, review and gate.
	mu   sync.Mutex
	job  *Job
	gate SessionGate
	// resting is set between turns.
	resting bool
	// checked is the tree for which the turn that is ending got its facts.
	checked *git.Moment
	env     []string
}

// A SessionGate watches a session's policy files, which are the person's between turns.
type SessionGate interface {
	Gate
	// BeginTurn takes them as they are. EndTurn comes after the turn's last check, and returns its policy edits.
	BeginTurn(ctx context.Context)
	EndTurn() record.Fact[[]string]
	// IsClosed reports whether a path from the top is that of a policy file which the agent may not change.
	IsClosed(path string) bool
	// Doubts reports whether the last check found such a file that changed between turns.
	Doubts() bool
}

// PrepareSession is [Prepare] for a session. Unless it fails, call [Session.Close].
func PrepareSession(ctx context.Context, spec Spec, gate SessionGate) (*Session, error) {
	spec.InSession, spec.Gate = true, gate
	j, err := Prepare(ctx, spec)
	if err != nil {
		return nil, err
	}
	j.progress = func() {}
	path, err := j.pathWithSelf()
	if err != nil {
		j.Close()
		return nil, fmt.Errorf("can't put countersign on the agent's PATH: %w", err)
	}
	return &Session{job: j, gate: gate, env: slices.Concat(j.env, []string{"PATH=" + path})}, nil
}

// pathWithSelf returns a PATH on which this program comes first, with none of its neighbours.
func (j *Job) pathWithSelf() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(j.inputDir(), "bin")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	return dir + ":" + cmp.Or(proc.Getenv(j.env, "PATH"), "/usr/bin:/bin"), os.Symlink(self, filepath.Join(dir, "countersign"))
}

// Top returns the top of the work tree, or "" without git.
func (s *Session) Top() string {
	if s.job.repo == nil {
		return ""
	}
	return s.job.repo.Top
}

// RepoName returns the name that the session's records will give its repository, or "".
func (s *Session) RepoName() string {
	if s.job.repo == nil {
		return ""
	}
	return record.RepoName(s.job.repo.Remote)
}

// Run runs the agent to its end on the user's own streams, and keeps none of its output. Cancelling ctx ends it.
func (s *Session) Run(ctx context.Context) (proc.Exit, error) {
	j := s.job
	var meter agent.Meter
	stdout, endStdout := j.asItIs(j.spec.Stdout)
	stderr, endStderr := j.asItIs(j.spec.Stderr)
	if !j.watched(j.spec.Stdout) {
		stdout = io.MultiWriter(&meter, stdout)
	}
	exit, err := j.launcher(actorStep).Supervise(ctx, proc.Step{
		Argv: j.spec.Agent, Dir: j.spec.Dir, Env: s.env, Beside: true, Foreground: true,
		Stdin: j.spec.Stdin, Stdout: stdout, Stderr: stderr, Screen: fileOf(j.spec.Stdout),
	})
	endStdout()
	endStderr()

	s.mu.Lock()
	defer s.mu.Unlock()
	j.keepGit(ctx)
	j.actorUsage = meter.Usage()
	j.recordAgent(meter.Program(j.program))
	return exit, err
}

// asItIs passes a stream on untouched, unless it is a CI job's log.
func (j *Job) asItIs(screen io.Writer) (_ io.Writer, end func()) {
	if proc.Getenv(j.env, "CI")+proc.Getenv(j.env, "GITHUB_ACTIONS") == "" {
		return screen, func() {}
	}
	log := &redacting{to: j.escapeCommands(screen)}
	return log, log.end
}

// Usage returns what the agent's stdout said that it used in all. It is known only once the agent has ended.
func (s *Session) Usage() agent.Usage {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.job.actorUsage
}

// Take takes the work tree as it is now.
func (s *Session) Take(ctx context.Context) (git.Moment, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if checked := s.checked; checked != nil {
		s.checked = nil
		return *checked, nil
	}
	s.job.syncGit(ctx)
	return s.job.moment(ctx)
}

func (j *Job) moment(ctx context.Context) (git.Moment, error) {
	ctx, cancel := withWindDown(ctx)
	defer cancel()
	m, err := j.repo.Moment(ctx)
	m.Review = j.review.Reviewed()
	return m, err
}

// syncGit shows the agent's commits outside, and the person's inside.
func (j *Job) syncGit(ctx context.Context) {
	if j.box == nil {
		return
	}
	if err := j.box.SyncGit(ctx); err != nil {
		j.spec.Notef("can't keep git in step with the session: %s", record.Shorten(err.Error(), 2000))
	}
}

// Facts returns what `run` itself knows of a turn. It checks the policy files and, for one that has ended,
// takes the hosts that were asked for since the last, and the tree that [Session.Take] will return next.
func (s *Session) Facts(ctx context.Context, ended bool) record.Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	j := s.job
	r := record.Record{Intent: j.spec.Intent, Execution: j.record.Execution}
	r.Execution.Sandbox.Hosts, s.checked = record.Fact[[]record.NetworkHost]{}, nil
	if !ended {
		s.resting = false
		s.gate.BeginTurn(ctx)
		r.Execution.Host = s.gate.Host(false)
		return r
	}
	j.syncGit(ctx)
	s.recheck(ctx)
	s.resting, r.Subject.PolicyEdits = true, s.gate.EndTurn()
	if j.box != nil {
		r.Execution.Sandbox = j.box.TakeFacts()
	}
	r.Execution.Host = s.gate.Host(s.takeChecked(ctx) && !s.gate.Doubts())
	return r
}

// takeChecked takes the tree, and reports whether the gate's check holds for it.
func (s *Session) takeChecked(ctx context.Context) bool {
	moment, err := s.job.moment(ctx)
	if err != nil { // [Session.Take] tries again, and reports that
		return false
	}
	s.checked = &moment
	paths, err := s.unvouched(ctx, moment.Tree)
	return err == nil && len(paths) == 0
}

// unvouched returns a tree's closed policy files that are neither the reviewed ones nor as the session found them.
// The gate looks at the work tree, which a running agent can change between that look and the taking of the tree.
func (s *Session) unvouched(ctx context.Context, tree string) (paths []string, err error) {
	j := s.job
	if tree == j.repo.BaseTree {
		return nil, nil
	}
	objects, err := j.repo.Objects(ctx)
	if err != nil {
		return nil, err
	}
	defer objects.Close()
	changes, changesErr := objects.Diff(j.repo.BaseTree, tree)
	reviewed, reviewedErr := objects.Tree(j.review.Commit)
	base, baseErr := objects.Tree(j.repo.BaseTree)
	now, nowErr := objects.Tree(tree)
	if err := errors.Join(changesErr, reviewedErr, baseErr, nowErr); err != nil {
		return nil, err
	}
	for _, c := range changes {
		if !s.gate.IsClosed(c.Path) {
			continue
		}
		entry, err := reviewed.Entry(c.Path)
		if err == nil && entry == (git.Entry{}) && repopolicy.DifferOnlyInPreferences(c.Path, base, now) {
			continue
		}
		if err != nil || entry != c.New {
			paths = append(paths, c.Path)
		}
	}
	return paths, nil
}

// recheck has the gate look again. Between turns it takes what it finds as the person's.
func (s *Session) recheck(ctx context.Context) {
	if s.resting {
		s.gate.BeginTurn(ctx)
		defer s.gate.EndTurn()
	}
	s.job.recheck(ctx)
}

// Close comes when the agent has gone, and nobody looks at its work any more.
func (s *Session) Close(ctx context.Context) {
	j := s.job
	s.recheck(ctx)
	j.salvage(actorStep, record.PhaseActor)
	j.settleSecretFiles(ctx)
	j.keepUpstreams(ctx)
	j.Close()
}
