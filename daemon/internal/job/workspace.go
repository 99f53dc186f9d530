package job

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/job/sandbox"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// A workspace is where one run of the guard takes place.
type workspace struct {
	step sandbox.Step
	dir  string
	env  []string
	// where is the record's word for it.
	where string
	close func()
}

// startWorkspace starts to check out a job's tree. Call done, whether or not the guard has run.
func (j *Job) startWorkspace(ctx context.Context, result *git.Result) (wait func() (workspace, error), done func()) {
	wait = sync.OnceValues(func() (workspace, error) { return j.workspaceFor(ctx, result, result.Tree) })
	go func() { _, _ = wait() }()
	return wait, func() {
		if place, err := wait(); err == nil {
			place.close()
		}
	}
}

// firstWorkspace gives the guard the job's own tree. w is nil without git.
func (j *Job) firstWorkspace(ctx context.Context, w *work) (workspace, error) {
	switch {
	case w == nil:
		return j.workspaceFor(ctx, nil, "")
	case w.workspace != nil:
		return w.workspace()
	}
	return j.workspaceFor(ctx, w.Result, w.Tree)
}

// workspaceFor gives the guard a tree: result's own, or that with the reviewed suite put back. result is nil without git.
func (j *Job) workspaceFor(ctx context.Context, result *git.Result, tree string) (workspace, error) {
	env, _ := guardEnvironment(j.env)
	step := sandbox.Step{Role: sandbox.Guard, Layer: j.freshLayer(), Work: true}
	place := workspace{step, j.spec.Dir, env, record.CheckoutWorkTree, func() {}}
	if result == nil {
		return place, nil
	}
	if j.spec.GuardInPlace && tree == result.Tree {
		if j.guardDir != j.repo.Prefix {
			place.dir = filepath.Join(j.repo.Top, j.guardDir)
		}
		return place, nil
	}
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	options := git.CheckoutOptions{Tree: tree, Dir: j.guardDir, Full: !j.layered(), InPlace: j.spec.GuardInPlace}
	if j.box != nil {
		if err := j.checkAbove(); err != nil {
			return workspace{}, err
		}
		options.Mount = func(v git.View, writable ...string) git.Launcher {
			return j.box.Launcher(sandbox.Step{View: j.viewOf(v), Writable: writable})
		}
	}
	checkout, err := j.repo.Checkout(ctx, result, options)
	if err != nil {
		return workspace{}, err
	}
	place.step.Work, place.step.View = false, j.viewOf(checkout.View)
	place.dir, place.env = checkout.Dir, j.repo.Environment(checkout, env)
	if !j.spec.GuardInPlace {
		place.where, place.step.Reviewed = record.CheckoutClean, tree == j.reviewedTree
	}
	place.close = sync.OnceFunc(func() {
		if err := checkout.Remove(); err != nil {
			j.spec.Notef("can't remove the guard's checkout: %v", err)
		}
	})
	return place, nil
}

// layered reports whether the guard's checkout may be an overlay.
func (j *Job) layered() bool {
	return j.box != nil && j.box.CanLayer() && !j.spec.FullCheckout && j.project.Checkout != state.CheckoutFull
}

func (j *Job) viewOf(v git.View) *sandbox.View {
	return &sandbox.View{Files: v.Files, Layer: v.Layer, Stores: v.Stores, Hidden: v.Hidden, InPlace: j.spec.GuardInPlace}
}

// checkAbove refuses what the agent may have left above the work tree, where the guard's tools would find it.
func (j *Job) checkAbove() error {
	if j.spec.GuardInPlace || !j.box.LetsWrite(filepath.Dir(j.repo.Top)) {
		return nil
	}
	if paths := slices.DeleteFunc(j.repo.NewAbove(), func(path string) bool { return !j.box.LetsWrite(path) }); len(paths) > 0 {
		return fmt.Errorf("%q appeared or changed during the job and could steer the guard; "+
			"look at that, and keep the folders above the work tree out of sandbox.writable", paths)
	}
	return nil
}

// explainFailure names the ways in which the clean checkout differs from the work tree.
func (j *Job) explainFailure(ctx context.Context) {
	ignored, _ := j.repo.Ignored(ctx) // only advice depends on it
	if len(ignored) > 0 {
		j.spec.Notef("git ignores %q, so the clean checkout lacks that; if the guard needs it, "+
			"install or make it in the guard (--guard 'npm ci && npm test') or use --guard-in-place, which the record will show",
			ignored[:min(len(ignored), 5)])
	}
	if j.repo.HasSubmodules() {
		j.spec.Notef("the guard sees a submodule only if it is checked out (`git submodule update --init`), and as last committed")
	}
}
