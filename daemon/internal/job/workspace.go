package job

import (
	"context"
	"path/filepath"

	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/job/sandbox"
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

// workspaceFor gives the guard a tree: result's own, or that with the reviewed suite put back. result is nil without git.
func (j *Job) workspaceFor(ctx context.Context, result *git.Result, tree string) (workspace, error) {
	if result == nil {
		return workspace{j.guardStep(""), j.spec.Dir, j.env, record.CheckoutWorkTree, func() {}}, nil
	}
	if j.spec.GuardInPlace && tree == result.Tree {
		dir := j.spec.Dir
		if j.guardDir != j.repo.Prefix {
			dir = filepath.Join(j.repo.Top, j.guardDir)
		}
		return workspace{j.guardStep(""), dir, j.env, record.CheckoutWorkTree, func() {}}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	checkout, err := j.repo.Checkout(ctx, result, tree, j.guardDir)
	if err != nil {
		return workspace{}, err
	}
	return workspace{j.guardStep(checkout.Top), checkout.Dir, j.repo.Environment(checkout, j.env), record.CheckoutClean, func() {
		if err := checkout.Remove(); err != nil {
			j.spec.Notef("can't remove the guard's checkout: %v", err)
		}
	}}, nil
}

// guardStep lets the guard write its checkout or, with none, the work tree.
func (j *Job) guardStep(checkout string) sandbox.Step {
	if checkout == "" {
		return sandbox.Step{Layer: j.freshLayer(), Work: true}
	}
	return sandbox.Step{Layer: j.freshLayer(), Writable: []string{checkout}}
}

// explainFailure names what the work tree has and the clean checkout lacks.
func (j *Job) explainFailure(ctx context.Context, _ []byte) {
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
