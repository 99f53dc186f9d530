// Package githubtest stands in for GitHub's webhook, in the demo and in tests.
package githubtest

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

type object = map[string]any

// A Webhook is what an admin enters in GitHub.
type Webhook struct {
	URL, Secret string
}

// Approve reports that login approved a commit of the pull request at prURL.
func (w Webhook) Approve(ctx context.Context, prURL, login, commit string) error {
	review := object{"id": idOf(prURL + login + commit), "state": "approved", "user": user(login), "commit_id": commit, "submitted_at": now()}
	return w.deliver(ctx, "pull_request_review", prURL,
		object{"action": "submitted", "review": review}, object{"state": "open", "head": object{"sha": commit}})
}

// Merge reports that login merged the pull request at prURL, whose last commit was head, as mergeCommit.
func (w Webhook) Merge(ctx context.Context, prURL, login, head, mergeCommit string) error {
	return w.deliver(ctx, "pull_request", prURL, object{"action": "closed"}, object{
		"state": "closed", "merged": true, "merged_at": now(), "merged_by": user(login),
		"head": object{"sha": head}, "merge_commit_sha": mergeCommit,
	})
}

func now() string              { return time.Now().UTC().Format(time.RFC3339) }
func user(login string) object { return object{"login": login, "id": idOf(login)} }
func idOf(name string) uint32  { return crc32.ChecksumIEEE([]byte(strings.ToLower(name))) }

// deliver posts an event once, as GitHub does, and fails unless the answer is 2xx.
func (w Webhook) deliver(ctx context.Context, kind, prURL string, event, pull object) error {
	repoURL, tail, _ := strings.Cut(prURL, "/pull/")
	number, err := strconv.Atoi(strings.TrimSuffix(tail, "/"))
	if err != nil {
		return fmt.Errorf("%s is not a pull request's URL", prURL)
	}
	_, name, _ := strings.Cut(strings.TrimPrefix(repoURL, "https://"), "/")
	repo := object{"id": idOf(repoURL), "full_name": name, "html_url": repoURL}
	pull["number"], pull["html_url"], pull["base"] = number, prURL, object{"ref": "main", "repo": repo}
	event["number"], event["pull_request"], event["repository"] = number, pull, repo
	body, err := json.Marshal(event, json.Deterministic(true))
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, w.URL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	mac := hmac.New(sha256.New, []byte(w.Secret))
	mac.Write(body)
	req.Header = http.Header{
		"Content-Type": {"application/json"}, "X-Github-Event": {kind}, "X-Github-Delivery": {rand.Text()},
		"X-Hub-Signature-256": {fmt.Sprintf("sha256=%x", mac.Sum(nil))},
	}
	resp, err := (&http.Client{Timeout: time.Minute}).Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		answer, _ := io.ReadAll(resp.Body) // the status is the news
		return fmt.Errorf("%s: %s: %s", kind, resp.Status, answer)
	}
	return nil
}
