package job

import (
	"context"
	"slices"
	"time"

	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/job/proc"
	"github.com/countersign/countersign/shared/record"
)

// guard runs the guard on result, which is nil without git. Its output is kept, and not shown live.
func (j *Job) guard(ctx context.Context, result *git.Result) (feedback string) {
	top, dir, env, where := "", j.spec.Dir, j.env, record.CheckoutWorkTree
	if result != nil && !j.spec.GuardInPlace {
		bounded, cancel := context.WithTimeout(ctx, gitTimeout)
		checkout, err := j.repo.Checkout(bounded, result)
		cancel()
		if err != nil {
			j.spec.Notef("can't check out the job's tree, so the guard did not run: %v", err)
			return ""
		}
		defer func() {
			if err := checkout.Remove(); err != nil {
				j.spec.Notef("can't remove the guard's checkout: %v", err)
			}
		}()
		top, dir, env, where = checkout.Top, checkout.Dir, j.repo.Environment(checkout, j.env), record.CheckoutClean
	}
	verification := &j.record.Verification
	verification.Checkout = record.Known(where)
	j.begin(record.PhaseGuard)

	var output tail
	j.spec.Notef("running the guard (%s checkout); its output goes to %s", where, j.outputPath())
	started := time.Now()
	exit, digest, err := j.supervise(ctx, j.guardStep(top), proc.Step{
		Argv: shell(j.spec.Guard), Dir: dir, Env: slices.Concat(env, []string{"PWD=" + dir}),
	}, &output)
	if err == nil {
		verification.DurationMS = record.Known(time.Since(started).Milliseconds())
	}
	outcome := j.outcomeOf(ctx, "guard", exit, err, record.OutcomePass)
	verification.FinalOutcome, verification.OutputHash = record.Known(outcome), record.Known(digest)
	j.end(outcome, digest, "")
	if outcome != record.OutcomeFail {
		return ""
	}
	if where == record.CheckoutClean {
		j.explainFailure(ctx)
	}
	if j.round >= j.spec.Rounds {
		return ""
	}
	return asFeedback("The check `"+j.spec.Guard+"` failed. Its output ends:", string(output))
}

// explainFailure names what the work tree has and the clean checkout lacks.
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
