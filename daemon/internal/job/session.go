package job

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/git"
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
	env     []string
}

// A SessionGate watches a session's policy files, which are the person's between turns.
type SessionGate interface {
	Gate
	// BeginTurn takes them as they are. EndTurn comes after the turn's last check, and returns its policy edits.
	BeginTurn(ctx context.Context)
	EndTurn() record.Fact[[]string]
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
	s.job.syncGit(ctx)
	ctx, cancel := withWindDown(ctx)
	defer cancel()
	m, err := s.job.repo.Moment(ctx)
	m.Review = s.job.review.Reviewed()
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
// takes the hosts that were asked for since the last.
func (s *Session) Facts(ctx context.Context, ended bool) record.Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	j := s.job
	r := record.Record{Intent: j.spec.Intent, Execution: j.record.Execution}
	r.Execution.Sandbox.Hosts = record.Fact[[]record.NetworkHost]{}
	if ended {
		j.syncGit(ctx)
		s.recheck(ctx)
		r.Subject.PolicyEdits = s.gate.EndTurn()
	} else {
		s.gate.BeginTurn(ctx)
	}
	s.resting = ended
	if ended && j.box != nil {
		r.Execution.Sandbox = j.box.TakeFacts()
	}
	r.Execution.Host = j.spec.Gate.Host(ended)
	return r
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
