package job

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/countersign/countersign/daemon/internal/job/sandbox"
	"github.com/countersign/countersign/shared/record"
)

// A TestSpec is all that a session's test has of its own. The rest was read before the agent started, so that it can't steer the test.
type TestSpec struct {
	ID, Folder string
	Place      record.Session
	// Box is the sandbox for the session's tests, or nil.
	Box   *sandbox.Sandbox
	Notef func(format string, args ...any)
	// Gate returns one that reports the session's check. It is asked for no other, since the guard can't write the work tree.
	Gate func(checked record.Host, edits []string) Gate
}

// A Test is a job that runs only the guard, on a snapshot of a session's work.
type Test struct {
	*Job
	work *work
}

// PrepareTest checks the policy files and takes the snapshot. From then on the agent may go on working.
func (s *Session) PrepareTest(ctx context.Context, t TestSpec) (*Test, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	of := s.job
	if strings.TrimSpace(of.spec.Guard) == "" {
		return nil, errors.New("this session began with no guard; give the project one with `countersign init`, " +
			"or give `countersign run` a --guard, and resume the session")
	}
	of.syncGit(ctx)
	s.recheck(ctx)

	spec := of.spec
	spec.ID, spec.Folder, spec.Notef, spec.Agent = t.ID, t.Folder, t.Notef, nil
	spec.Intent.SubmittedAt = record.Known(record.Timestamp(time.Now()))
	j := &Job{
		spec: spec, env: environment(spec), repo: of.repo, box: t.Box, review: new(*of.review), project: of.project,
		guardDir: of.guardDir, round: 1, phase: record.PhaseGuard,
	}
	if err := j.preflight(ctx); err != nil {
		return nil, err
	}
	j.noteDroppedVariables()
	j.startRecord()
	j.record.Execution.Sandbox, j.record.Execution.Session = of.record.Execution.Sandbox, record.Known(t.Place)
	w, err := j.snapshotAsFound(ctx)
	if err != nil {
		return nil, fmt.Errorf("can't take the work tree: %w", err)
	}
	unvouched, err := s.unvouched(ctx, w.Tree)
	if err != nil {
		return nil, fmt.Errorf("can't check the policy files of the snapshot: %w", err)
	}
	j.spec.Gate = t.Gate(s.gate.Host(true), append(unvouched, s.gate.Edits().Or(nil)...))
	return &Test{j, w}, nil
}

// snapshotAsFound takes the tree for a job that starts and ends on it.
func (j *Job) snapshotAsFound(ctx context.Context) (*work, error) {
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	result, err := j.repo.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	objects, err := j.repo.Objects(ctx)
	if err != nil {
		return nil, err
	}
	defer objects.Close()
	w := newWork(j.repo, objects, result, j.review.Commit, &j.record.Subject)
	w.own, w.ownBase = nil, result.Tree
	w.subject.BaseTree, w.subject.BaseCommit = record.Known(w.Tree), record.Known(w.Head)
	w.subject.FilesTouched, w.subject.FilesTouchedCount = record.Known([]string{}), record.Known[int64](0)
	if err := w.compareWithReviewed(); err != nil {
		return nil, err
	}
	w.suite = j.compareSuite(ctx, w.reviewed, w.head, w.sinceReview)
	return w, w.describe(ctx)
}

// Run is [Job.Run] on the snapshot.
func (t *Test) Run(ctx context.Context, progress func()) record.Record {
	t.progress = progress
	t.guard(ctx, t.work)
	t.phase = ""
	r := t.currentRecord()
	if t.box != nil {
		r.Execution.Sandbox = t.box.TakeFacts()
		if err := t.box.DropLayers(); err != nil {
			t.spec.Notef("can't remove what the guard wrote: %v", err)
		}
	}
	return r
}
