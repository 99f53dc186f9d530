package forge

import (
	"context"
	"io"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/shared/wire"
)

// An event has only the members that a link needs, so that no other can spoil
// a delivery. go-github's types refuse, for one, a multi-select custom property.
// What is null or absent stays empty, which the matcher takes as unknown.
type event struct {
	Action     string `json:"action"`
	Repository struct {
		ID  int64  `json:"id"`
		URL string `json:"html_url"`
	} `json:"repository"`
	PullRequest struct {
		Number      int64  `json:"number"`
		URL         string `json:"html_url"`
		Base        branch `json:"base"`
		Head        branch `json:"head"`
		Merged      bool   `json:"merged"`
		MergedAt    string `json:"merged_at"`
		MergedBy    user   `json:"merged_by"`
		MergeCommit string `json:"merge_commit_sha"`
	} `json:"pull_request"`
	Review struct {
		ID          int64  `json:"id"`
		User        user   `json:"user"`
		Commit      string `json:"commit_id"`
		SubmittedAt string `json:"submitted_at"`
		State       string `json:"state"`
	} `json:"review"`
}

type branch struct {
	Ref    string `json:"ref"`
	Commit string `json:"sha"`
}

type user struct {
	Login string `json:"login"`
}

func decode(payload io.Reader) (*event, error) {
	e := new(event)
	// Half an emoji in a description must not cost the merge its link.
	return e, json.UnmarshalRead(payload, e, jsontext.AllowInvalidUTF8(true))
}

// repo returns host/owner/name.
func (e *event) repo() string {
	u, err := url.Parse(e.Repository.URL)
	if err != nil || u.Host == "" {
		return ""
	}
	return u.Hostname() + strings.TrimRight(u.Path, "/")
}

func (rc *Receiver) pullRequest(ctx context.Context, org string, e *event) (wire.WebhookReceipt, error) {
	pr := &e.PullRequest
	// An unmerged pull request has a merge_commit_sha too, from GitHub's trial merge.
	if e.Action != "closed" || !pr.Merged {
		return wire.WebhookReceipt{Detail: "the event is not a merge"}, nil
	}
	return wire.WebhookReceipt{Recorded: true, Detail: "the merge is stored"}, rc.merges.Merged(ctx, org, PullRequest{
		RepoID: e.Repository.ID, Number: pr.Number, Repo: e.repo(), URL: pr.URL, BaseRef: pr.Base.Ref, Head: pr.Head.Commit,
		MergedBy: pr.MergedBy.Login, MergedAt: pr.MergedAt, MergeCommit: pr.MergeCommit,
	})
}

func (rc *Receiver) review(ctx context.Context, org string, e *event) (wire.WebhookReceipt, error) {
	r := Review{
		RepoID: e.Repository.ID, Number: e.PullRequest.Number, ID: e.Review.ID,
		By: e.Review.User.Login, Commit: e.Review.Commit, At: e.Review.SubmittedAt,
	}
	switch state := strings.ToLower(e.Review.State); {
	case e.Action == "dismissed", state == "dismissed":
		r.State = Dismissed
	case state == "approved":
		r.State = Approved
	case state == "changes_requested":
		r.State = ChangesRequested
	case state == "commented":
		r.State = Commented
	default:
		return wire.WebhookReceipt{Detail: "the event is not a submitted or dismissed review"}, nil
	}
	return wire.WebhookReceipt{Recorded: true, Detail: "the review is stored"}, rc.merges.Reviewed(ctx, org, r)
}
