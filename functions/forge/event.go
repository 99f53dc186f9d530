package forge

import (
	"context"
	"io"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// An event has only the members that a record needs, so that no other can spoil
// a delivery. go-github's types refuse, for one, a multi-select custom property.
// What is null or absent stays empty, which the matcher takes as unknown.
type event struct {
	Action      string     `json:"action"`
	Repository  repository `json:"repository"`
	Sender      user       `json:"sender"`
	PullRequest struct {
		Number      int64  `json:"number"`
		URL         string `json:"html_url"`
		Author      user   `json:"user"`
		Base        branch `json:"base"`
		Head        branch `json:"head"`
		UpdatedAt   string `json:"updated_at"`
		Merged      bool   `json:"merged"`
		MergedAt    string `json:"merged_at"`
		MergedBy    user   `json:"merged_by"`
		MergeCommit string `json:"merge_commit_sha"`
	} `json:"pull_request"`
	Review struct {
		ID          int64  `json:"id"`
		User        user   `json:"user"`
		Association string `json:"author_association"`
		Commit      string `json:"commit_id"`
		SubmittedAt string `json:"submitted_at"`
		State       string `json:"state"`
	} `json:"review"`

	Ref    string `json:"ref"`
	Before string `json:"before"`
	After  string `json:"after"`
	Forced *bool  `json:"forced"`
	Pusher struct {
		Name string `json:"name"`
	} `json:"pusher"`

	// delivery is GitHub's id for the event, which its signature doesn't cover.
	delivery string
}

type repository struct {
	ID            int64  `json:"id"`
	URL           string `json:"html_url"`
	DefaultBranch string `json:"default_branch"`
	// PushedAt is in Unix seconds in a push, and in RFC 3339 elsewhere.
	PushedAt jsontext.Value `json:"pushed_at"`
}

type branch struct {
	Ref    string     `json:"ref"`
	Commit string     `json:"sha"`
	Repo   repository `json:"repo"`
}

type user struct {
	Login string `json:"login"`
	Type  string `json:"type"`
}

func (u user) isBot() bool {
	return u.Type != "" && u.Type != "User" || strings.HasSuffix(u.Login, "[bot]")
}

func decode(payload io.Reader) (*event, error) {
	e := new(event)
	// Half an emoji in a description must not cost the merge its link.
	return e, json.UnmarshalRead(payload, e, jsontext.AllowInvalidUTF8(true))
}

// name returns host/owner/name.
func (r repository) name() string {
	u, err := url.Parse(r.URL)
	if err != nil || u.Host == "" {
		return ""
	}
	return u.Hostname() + strings.TrimRight(u.Path, "/")
}

func (r repository) pushedAt() string {
	text := strings.Trim(string(r.PushedAt), `"`)
	if seconds, err := strconv.ParseInt(text, 10, 64); err == nil {
		text = time.Unix(seconds, 0).UTC().Format(time.RFC3339)
	}
	if _, err := time.Parse(time.RFC3339, text); err != nil {
		return ""
	}
	return text
}

func (e *event) pull() PullRequest {
	pr := &e.PullRequest
	return PullRequest{
		RepoID: e.Repository.ID, Number: pr.Number, Repo: e.Repository.name(), URL: pr.URL, Author: pr.Author.Login,
		BaseRef: pr.Base.Ref, DefaultRef: e.Repository.DefaultBranch, Head: pr.Head.Commit, HeadRepo: pr.Head.Repo.name(),
		MergedBy: pr.MergedBy.Login, MergedAt: pr.MergedAt, MergeCommit: pr.MergeCommit,
	}
}

func ignored(why string) (wire.WebhookReceipt, error) { return wire.WebhookReceipt{Detail: why}, nil }

func stored(what string, err error) (wire.WebhookReceipt, error) {
	return wire.WebhookReceipt{Recorded: true, Detail: "the " + what + " is stored"}, err
}

func (rc *Receiver) pullRequest(ctx context.Context, org string, e *event) (wire.WebhookReceipt, error) {
	switch {
	// An unmerged pull request has a merge_commit_sha too, from GitHub's trial merge.
	case e.Action == "closed" && e.PullRequest.Merged:
		return stored("merge", rc.merges.Merged(ctx, org, e.pull()))
	case e.Action == "opened", e.Action == "reopened", e.Action == "synchronize":
		return wire.WebhookReceipt{Detail: "the pull request's last commit is noted for its merge"},
			rc.merges.Moved(ctx, org, e.pull(), e.Before, e.PullRequest.UpdatedAt)
	}
	return ignored("the event is not a merge")
}

func (rc *Receiver) review(ctx context.Context, org string, e *event) (wire.WebhookReceipt, error) {
	r := Review{
		ID: e.Review.ID, State: strings.ToLower(e.Review.State), Commit: e.Review.Commit, At: e.Review.SubmittedAt,
		By: e.Review.User.Login, Bot: e.Review.User.isBot(), Association: strings.ToUpper(e.Review.Association),
	}
	if e.Action == "dismissed" {
		r.State = record.ReviewDismissed
	}
	if !r.hasState() {
		return ignored("the event is not a submitted or dismissed review")
	}
	err := rc.merges.Reviewed(ctx, org, e.pull(), r)
	if !r.isSealed() {
		return wire.WebhookReceipt{Detail: "only an approval or a request for changes by an OWNER, MEMBER or COLLABORATOR is sealed"}, err
	}
	return stored("review", err)
}

func (rc *Receiver) push(ctx context.Context, org string, e *event) (wire.WebhookReceipt, error) {
	if e.Repository.DefaultBranch == "" {
		return wire.WebhookReceipt{}, malformed("the push doesn't name the repository's default branch")
	}
	if e.Ref != "refs/heads/"+e.Repository.DefaultBranch {
		return ignored("the push is not to the default branch")
	}
	p := Push{
		RepoID: e.Repository.ID, Repo: e.Repository.name(), Ref: e.Ref, Before: e.Before, After: e.After,
		By: e.Sender.Login, At: e.Repository.pushedAt(), Delivery: e.delivery,
	}
	if p.By == "" {
		p.By = e.Pusher.Name
	}
	if e.Forced != nil {
		p.Forced = record.Known(*e.Forced)
	}
	return stored("push", rc.merges.Pushed(ctx, org, p))
}
