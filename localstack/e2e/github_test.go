package e2e

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"hash/crc32"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/rogpeppe/go-internal/testscript"
)

type object = map[string]any

func merged(ts *testscript.TestScript, args []string) {
	deliver(ts, "pull_request", args[0], object{"action": "closed"}, object{
		"state": "closed", "merged": true, "merged_at": time.Now().UTC().Format(time.RFC3339), "merged_by": object{"login": "merger", "id": 1},
		"head": object{"sha": args[1]}, "merge_commit_sha": args[2],
	})
}

func approved(ts *testscript.TestScript, args []string) {
	deliver(ts, "pull_request_review", args[0], object{"action": "submitted", "review": object{
		"id": idOf(strings.Join(args, " ")), "state": "approved", "user": object{"login": args[1], "id": idOf(args[1])},
		"commit_id": args[2], "submitted_at": time.Now().UTC().Format(time.RFC3339),
	}}, object{"state": "open", "head": object{"sha": args[2]}})
}

func idOf(name string) uint32 { return crc32.ChecksumIEEE([]byte(strings.ToLower(name))) }

// deliver posts an event about the pull request at url, signed as GitHub signs it.
func deliver(ts *testscript.TestScript, kind, url string, event, pull object) {
	repoURL, tail, _ := strings.Cut(url, "/pull/")
	number, err := strconv.Atoi(strings.TrimSuffix(tail, "/"))
	ts.Check(err)
	_, name, _ := strings.Cut(strings.TrimPrefix(repoURL, "https://"), "/")
	repo := object{"id": idOf(repoURL), "full_name": name, "html_url": repoURL}
	pull["number"], pull["html_url"], pull["base"] = number, url, object{"ref": "main", "repo": repo}
	event["number"], event["pull_request"], event["repository"] = number, pull, repo
	body, err := json.Marshal(event, json.Deterministic(true))
	ts.Check(err)
	mac := hmac.New(sha256.New, []byte(webhookSecret(ts)))
	mac.Write(body)
	post(ts, "/api/v1/webhooks/github/acme", body, http.Header{
		"Content-Type": {"application/json"}, "X-Github-Event": {kind}, "X-Github-Delivery": {rand.Text()},
		"X-Hub-Signature-256": {"sha256=" + hex.EncodeToString(mac.Sum(nil))},
	})
}

// webhookSecret asks once, since asking again would change the secret.
func webhookSecret(ts *testscript.TestScript) string {
	s := ts.Value(siteKey{}).(*site)
	if s.webhookSecret == "" {
		var answer struct {
			Secret string `json:"secret"`
		}
		ts.Check(json.Unmarshal(post(ts, "/api/v1/webhook-secret", nil, http.Header{"Authorization": {"Bearer " + s.adminToken}}), &answer))
		s.webhookSecret = answer.Secret
	}
	return s.webhookSecret
}

func post(ts *testscript.TestScript, path string, body []byte, header http.Header) []byte {
	req, err := http.NewRequest(http.MethodPost, ts.Getenv("KIWI_API_URL")+path, bytes.NewReader(body))
	ts.Check(err)
	req.Header = header
	resp, err := http.DefaultClient.Do(req)
	ts.Check(err)
	answer, err := io.ReadAll(resp.Body)
	ts.Check(cmp.Or(err, resp.Body.Close()))
	if resp.StatusCode/100 != 2 {
		ts.Fatalf("POST %s: %s: %s", path, resp.Status, answer)
	}
	return answer
}
