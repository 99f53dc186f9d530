package mergegate

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/countersign/countersign/shared/record"
)

// CheckPullAfter is [Gate.CheckPull] for a run that a review started. GitHub starts the run and sends
// the webhook at the same time, so it waits up to wait for that review's record.
func (g Gate) CheckPullAfter(
	ctx context.Context, started record.ForgeReview, wait time.Duration, target *Target, getenv func(string) string,
) (*PullReport, error) {
	arrived, err := g.awaitReview(ctx, started, wait)
	if err != nil {
		return nil, err
	}
	report, err := g.CheckPull(ctx, target, getenv)
	if err != nil || arrived {
		return report, err
	}
	late := fmt.Sprintf("the review by %s that started this run has not reached the control plane; "+
		"check the repository's webhook, redeliver the event, and run this again", started.By)
	if started.State != record.ReviewApproved && slices.ContainsFunc(report.Approvers, func(by string) bool {
		return samePerson(by, started.By.String())
	}) {
		return nil, fmt.Errorf("an approval may have been taken back: %s", late)
	}
	report.Notes = append(report.Notes, late)
	return report, nil
}

func (g Gate) awaitReview(ctx context.Context, want record.ForgeReview, wait time.Duration) (arrived bool, err error) {
	giveUp := time.Now().Add(wait)
	for pause := 200 * time.Millisecond; ; pause = min(2*pause, 3*time.Second) {
		var found pullRecords
		if err := g.listPull(ctx, g.Terms.PRURL, &found); err != nil {
			return false, err
		}
		arrived = slices.ContainsFunc(found.reviews, func(r sealedReview) bool {
			// A run that is repeated may find its review dismissed since.
			return r.review.ID == want.ID && (r.review.State == want.State || r.review.State == record.ReviewDismissed)
		})
		if arrived || time.Now().After(giveUp) {
			return arrived, nil
		}
		select {
		case <-ctx.Done():
			return false, context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}
