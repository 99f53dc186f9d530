package job

import (
	"context"
	"slices"
	"time"

	"github.com/countersign/countersign/daemon/proc"
	"github.com/countersign/countersign/daemon/repo"
	"github.com/countersign/countersign/shared/record"
)

// guard runs the guard on result, which is nil without git. Its output is kept
// and never shown: tests print secrets, and a CI job's screen is a log.
func (j *Job) guard(ctx context.Context, result *repo.Result) (feedback string) {
	top, dir, env, where := "", j.spec.Dir, j.env, record.CheckoutWorkTree
	if result != nil && !j.spec.GuardInPlace {
		bounded, cancel := context.WithTimeout(ctx, stuck)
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
	outcome := j.judge(ctx, "guard", exit, err, record.OutcomePass)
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

func (j *Job) explainFailure(ctx context.Context) {
	missing, _ := j.repo.IgnoredDependencies(ctx) // only advice depends on it
	if len(missing) == 0 {
		j.spec.Notef("a clean checkout has no ignored files; if the guard needs some, make them in the guard or use --guard-in-place")
		return
	}
	j.spec.Notef("git ignores %q, so the clean checkout lacks those dependencies; if the guard needs them, "+
		"install them in it (--guard 'npm ci && npm test') or use --guard-in-place, which the record will show",
		missing[:min(len(missing), 5)])
}
