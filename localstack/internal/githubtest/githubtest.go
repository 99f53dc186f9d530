// Package githubtest stands in for GitHub's webhook, in the demo and in tests.
package githubtest

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"time"
)

// A Webhook is what an admin enters in GitHub.
type Webhook struct {
	URL, Secret string
}

// Approve reports that login, a member, approved a commit of the pull request at prURL.
func (w Webhook) Approve(ctx context.Context, prURL, login, commit string) error {
	return w.Send(ctx, Pull{URL: prURL, Head: commit}.Reviewed(Review{By: login}))
}

// Merge reports that login merged the pull request at prURL, whose last commit was head, as mergeCommit. It sends no push.
func (w Webhook) Merge(ctx context.Context, prURL, login, head, mergeCommit string) error {
	return w.Send(ctx, Pull{URL: prURL, Head: head}.Merged(Merge{By: login, Commit: mergeCommit}))
}

// Send posts each event once, as GitHub does, and stops at an answer that isn't 2xx. To send an event again is to redeliver it.
func (w Webhook) Send(ctx context.Context, events ...Event) error {
	for _, e := range events {
		if err := w.post(ctx, e); err != nil {
			return err
		}
	}
	return nil
}

// Request returns the request that delivers e.
func (w Webhook) Request(ctx context.Context, e Event) (*http.Request, error) {
	if e.err != nil {
		return nil, e.err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, w.URL, bytes.NewReader(e.Body))
	if err != nil {
		return nil, err
	}
	mac := hmac.New(sha256.New, []byte(w.Secret))
	mac.Write(e.Body)
	req.Header = http.Header{
		"Content-Type": {"application/json"}, "X-Github-Event": {e.Kind}, "X-Github-Delivery": {e.GUID},
		"X-Hub-Signature-256": {fmt.Sprintf("sha256=%x", mac.Sum(nil))},
	}
	return req, nil
}

func (w Webhook) post(ctx context.Context, e Event) error {
	req, err := w.Request(ctx, e)
	if err != nil {
		return err
	}
	resp, err := (&http.Client{Timeout: time.Minute}).Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		answer, _ := io.ReadAll(resp.Body) // the status is the news
		return fmt.Errorf("%s: %s: %s", e.Kind, resp.Status, answer)
	}
	return nil
}
