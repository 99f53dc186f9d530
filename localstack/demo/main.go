// Command demo stands in for GitHub in demo.sh: it reports to a webhook that a
// pull request was approved and then merged, signing with $WEBHOOK_SECRET.
//
//	demo WEBHOOK_URL PR_URL HEAD MERGE_COMMIT
package main

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

type object = map[string]any

func main() {
	log.SetFlags(0)
	if len(os.Args) != 5 {
		log.Fatal("usage: demo WEBHOOK_URL PR_URL HEAD MERGE_COMMIT")
	}
	if err := approveAndMerge(os.Args[1], os.Args[2], os.Args[3], os.Args[4]); err != nil {
		log.Fatal(err)
	}
}

func approveAndMerge(webhook, url, head, mergeCommit string) error {
	now := time.Now().UTC().Format(time.RFC3339)
	repoURL, _, _ := strings.Cut(url, "/pull/")
	repo := object{"id": 1, "full_name": "acme/shop", "html_url": repoURL}
	pull := object{"number": 1, "html_url": url, "head": object{"sha": head}, "base": object{"ref": "main", "repo": repo}}
	review := object{"id": 1, "state": "approved", "user": object{"id": 1, "login": "reviewer"}, "commit_id": head, "submitted_at": now}
	if err := post(webhook, "pull_request_review", object{"action": "submitted", "repository": repo, "pull_request": pull, "review": review}); err != nil {
		return err
	}
	pull["merged"], pull["merged_at"], pull["merged_by"], pull["merge_commit_sha"] = true, now, object{"id": 2, "login": "maintainer"}, mergeCommit
	return post(webhook, "pull_request", object{"action": "closed", "number": 1, "repository": repo, "pull_request": pull})
}

func post(webhook, kind string, event object) error {
	body, err := json.Marshal(event)
	if err != nil {
		return err
	}
	req, err := http.NewRequest(http.MethodPost, webhook, bytes.NewReader(body))
	if err != nil {
		return err
	}
	mac := hmac.New(sha256.New, []byte(os.Getenv("WEBHOOK_SECRET")))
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
	_, err = fmt.Printf("%s %s: %s\n", kind, event["action"], resp.Status)
	return err
}
