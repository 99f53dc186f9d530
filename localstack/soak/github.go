package main

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/shared/wire"
)

// A pull is a merged pull request.
type pull struct {
	repo           string
	repoID, number int64
	// byCommit has its job name the last commit, and not the URL.
	byCommit bool
}

func (p pull) url() string  { return fmt.Sprintf("https://%s/pull/%d", p.repo, p.number) }
func (p pull) head() string { return fmt.Sprintf("%020x%020x", p.repoID, p.number) }

// github never sends a request twice by itself, as Go may on a connection that it reuses.
var github = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// deliver sends a merge's event as GitHub does, and reports whether it was acknowledged.
func (o *org) deliver(ctx context.Context, p pull) (recorded bool, err error) {
	body, err := json.Marshal(object{
		"action": "closed", "repository": object{"id": p.repoID, "html_url": "https://" + p.repo},
		"pull_request": object{
			"number": p.number, "html_url": p.url(), "head": object{"sha": p.head()}, "base": object{"ref": "main"},
			"merged": true, "merged_by": object{"login": "maintainer"},
		},
	})
	if err != nil {
		return false, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, o.webhookURL, bytes.NewReader(body))
	if err != nil {
		return false, err
	}
	mac := hmac.New(sha256.New, []byte(o.secret))
	mac.Write(body)
	req.Header = http.Header{
		"Content-Type": {wire.JSON}, "X-Github-Event": {wire.EventPullRequest}, "X-Github-Delivery": {rand.Text()},
		"X-Hub-Signature-256": {fmt.Sprintf("sha256=%x", mac.Sum(nil))},
	}
	resp, err := github.Do(req)
	if err != nil {
		return false, context.Cause(ctx)
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 && resp.StatusCode < http.StatusInternalServerError {
		answer, _ := io.ReadAll(resp.Body) // the status is the news
		return false, fmt.Errorf("the merge of %s was refused: %s: %s", p.url(), resp.Status, answer)
	}
	return resp.StatusCode/100 == 2, nil
}
