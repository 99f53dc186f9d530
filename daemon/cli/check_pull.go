package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/daemon/internal/evidence/mergegate"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/host"
)

// reviewWait is how long a review's webhook may lag behind the job that the same review started.
const reviewWait = 30 * time.Second

// checkPull judges a pull request, seals the verdict if this host's counts, and prints it.
func (a *app) checkPull(f *checkFlags, cmd *cobra.Command, _ []string) (ok bool, err error) {
	ctx := cmd.Context()
	target, err := mergegate.LocatePull(ctx, git.History{}, a.host.Home, f.pull)
	if err != nil {
		return false, a.noVerdict(err)
	}
	gate, unchecked, err := a.setUpGate(f, cmd, target)
	if err != nil {
		return false, a.noVerdict(err)
	}
	report, err := a.judgePull(ctx, gate, target)
	if err != nil {
		return false, a.noVerdict(err)
	}
	report.Unchecked = append(report.Unchecked, unchecked...)
	verdict, err := gate.VerdictOf(ctx, target, report, f.reportOnly)
	if err != nil {
		return false, a.noVerdict(err)
	}
	a.host.CI.Org = gate.Org
	sealed, unsealed := a.host.SealVerdict(ctx, verdict)
	if is[host.NotAGate](unsealed) {
		report.Notes = append(report.Notes, unsealed.Error())
		unsealed = nil
	}
	result := pullResult{PullReport: report, Verdict: sealed, reportOnly: f.reportOnly, unsealed: unsealed}
	a.SummariseMarkdown(result.headline(), result.markdown())
	return report.OK, errors.Join(a.Report(result, result.String()), unsealed)
}

// judgePull takes the pull request's URL from the job's event, and first waits for the record of a review that started the job.
func (a *app) judgePull(ctx context.Context, gate mergegate.Gate, target *mergegate.Target) (*mergegate.PullReport, error) {
	event, err := readPullEvent()
	if err != nil {
		return nil, err
	}
	gate.Terms.PRURL = cmp.Or(mergegate.PullURL(gate.Terms.PRURL), event.pullURL())
	gate.Terms.Branch = cmp.Or(event.branch(), branchOf(target.Base.Ref))
	review, sealed := event.review()
	if !sealed || gate.Terms.PRURL == "" || gate.Terms.PRURL != event.pullURL() {
		return gate.CheckPull(ctx, target, env)
	}
	return gate.CheckPullAfter(ctx, review, reviewWait, target, env)
}
