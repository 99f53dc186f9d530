package cli

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/countersign/countersign/daemon/internal/evidence/mergegate"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// A pullEvent is what started a GitHub Actions job, as far as it names a pull request.
type pullEvent struct {
	Action     string `json:"action"`
	Repository struct {
		URL string `json:"html_url"`
	} `json:"repository"`
	PullRequest struct {
		URL string `json:"html_url"`
	} `json:"pull_request"`
	MergeGroup struct {
		HeadRef string `json:"head_ref"`
	} `json:"merge_group"`
	Review struct {
		ID          int64  `json:"id"`
		State       string `json:"state"`
		Association string `json:"author_association"`
		User        struct {
			Login string `json:"login"`
		} `json:"user"`
	} `json:"review"`
}

// readPullEvent returns the zero event outside GitHub Actions.
func readPullEvent() (event pullEvent, err error) {
	file := env("GITHUB_EVENT_PATH")
	if file == "" {
		return event, nil
	}
	if err := readEvent(file, &event); err != nil {
		return event, fmt.Errorf("can't learn the pull request from GITHUB_EVENT_PATH, %q: %w; unset it, and give --pr-url", file, err)
	}
	return event, nil
}

// pullURL is "" for an event of no pull request. A merge queue gives only the number, in its branch's name.
func (e pullEvent) pullURL() string {
	queued := regexp.MustCompile(`gh-readonly-queue/.+/pr-(\d+)-[0-9a-f]+$`).FindStringSubmatch(e.MergeGroup.HeadRef)
	if queued != nil {
		return mergegate.PullURL(e.Repository.URL + "/pull/" + queued[1])
	}
	return mergegate.PullURL(e.PullRequest.URL)
}

// review returns the review that started the job, if it is one that the control plane seals.
func (e pullEvent) review() (review record.ForgeReview, sealed bool) {
	review = record.ForgeReview{
		ID: record.Known(e.Review.ID), State: strings.ToLower(e.Review.State),
		By: record.Known(wire.LoginPrefix + e.Review.User.Login), Association: record.Known(e.Review.Association),
	}
	if e.Action == record.ReviewDismissed {
		review.State = record.ReviewDismissed
	}
	switch review.State {
	case record.ReviewApproved, record.ReviewChangesRequested, record.ReviewDismissed:
		return review, review.ByMember()
	}
	return review, false
}
