package cli

import (
	"cmp"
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
		URL  string `json:"html_url"`
		Base struct {
			Ref string `json:"ref"`
		} `json:"base"`
	} `json:"pull_request"`
	MergeGroup struct {
		BaseRef string `json:"base_ref"`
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

// branch is the one that the pull request goes into, or "".
func (e pullEvent) branch() string {
	return cmp.Or(e.PullRequest.Base.Ref, branchOf(e.MergeGroup.BaseRef))
}

// branchOf returns the name by which the forge knows a local or a remote-tracking branch.
func branchOf(ref string) string {
	return regexp.MustCompile(`^(refs/heads/|refs/remotes/[^/]+/|origin/)`).ReplaceAllString(ref, "")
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
