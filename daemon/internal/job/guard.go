package job

import (
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/daemon/internal/job/proc"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// guard runs the guard on w, which is nil without git. Its output is kept, and not shown live.
func (j *Job) guard(ctx context.Context, w *work) (feedback string) {
	place, err := j.firstWorkspace(ctx, w)
	if err != nil {
		j.spec.Notef("can't check out the job's tree, so the guard did not run: %v", err)
		return ""
	}
	verification := &j.record.Verification
	verification.Checkout = record.Known(place.where)
	j.begin(record.PhaseGuard)

	var output tail
	j.spec.Notef("running the guard (%s checkout); its output goes to %s", place.where, j.outputPath())
	started := time.Now()
	outcome, digest := j.runGuard(ctx, "guard", place, &output)
	if outcome != record.OutcomeError {
		verification.DurationMS = record.Known(time.Since(started).Milliseconds())
	}
	place.close()
	if outcome == record.OutcomeFail && place.where == record.CheckoutClean && j.layered() && mentionsEXDEV(output) {
		j.spec.Notef("the clean checkout is an overlay, in which a folder of the tree can't be renamed, so the guard gets a full one; "+
			"`checkout: %q` in %s saves the first run", state.CheckoutFull, state.ProjectFile)
		j.end(outcome, digest, "")
		j.spec.FullCheckout, w.workspace = true, nil
		return j.guard(ctx, w)
	}
	verification.FinalOutcome, verification.OutputHash = record.Known(outcome), record.Known(digest)
	j.end(outcome, digest, "")
	if outcome == record.OutcomePass {
		j.checkSuite(ctx, w)
	}
	if outcome != record.OutcomeFail {
		return ""
	}
	if place.where == record.CheckoutClean {
		j.explainFailure(ctx)
	}
	if j.round >= j.spec.Rounds {
		return ""
	}
	return asFeedback("The check `"+j.spec.Guard+"` failed. Its output ends:", string(output))
}

func mentionsEXDEV(output []byte) bool {
	text := strings.ToLower(string(output))
	return strings.Contains(text, "exdev") || strings.Contains(text, "cross-device link")
}

func (j *Job) runGuard(ctx context.Context, who string, place workspace, output io.Writer) (outcome, digest string) {
	exit, digest, err := j.supervise(ctx, place.step, proc.Step{
		Argv: shell(j.spec.Guard), Dir: place.dir, Env: slices.Concat(place.env, []string{"PWD=" + place.dir}),
	}, output)
	return j.outcomeOf(ctx, who, exit, err, record.OutcomePass), digest
}
