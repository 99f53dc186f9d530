package api

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/localstack/internal/programs"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// What the example payloads say, and the merge that they are edited into.
const (
	exampleHead = "ec26c3e57ca3a959ca5aad62de7213c562f8c821"
	mergeCommit = "c4295bd74fb0f4fda03689c3df3f2803b658fd85"
	mergedAt    = "2019-05-15T15:30:00Z"
	sha256Head  = "X-Hub-Signature-256"
)

// A payload is a GitHub event and its name.
type payload struct {
	t     *testing.T
	event string
	doc   map[string]any
}

func example(t *testing.T, name string) payload {
	text, err := os.ReadFile(filepath.Join(programs.Fixtures(t), "github", name+".json"))
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("GitHub's example payloads are not in ../shared/fixtures/github")
	}
	event, _, _ := strings.Cut(name, ".")
	return payload{t, event, decoded[map[string]any](answer{t: t, body: must(text, err)})}
}

type absent struct{}

// with sets the member at a dotted path, or removes it.
func (p payload) with(path string, value any) payload {
	object, names := p.doc, strings.Split(path, ".")
	for _, name := range names[:len(names)-1] {
		object = object[name].(map[string]any)
	}
	last := names[len(names)-1]
	object[last] = value
	if _, remove := value.(absent); remove {
		delete(object, last)
	}
	return p
}

func pullURL(n int) string { return fmt.Sprint("https://github.com/Codertocat/Hello-World/pull/", n) }

func (p payload) of(n int) payload {
	return p.with("pull_request.number", n).with("pull_request.html_url", pullURL(n))
}

func (p payload) text() []byte { return must(json.Marshal(p.doc)) }

func merged(t *testing.T, n int) payload {
	return example(t, "pull_request.closed").of(n).with("pull_request.merged", true).with("pull_request.merged_at", mergedAt).
		with("pull_request.merged_by", map[string]any{"login": "maintainer"}).with("pull_request.merge_commit_sha", mergeCommit)
}

// A hook is GitHub's side of an org's webhook.
type hook struct {
	client
	org, secret string
}

func (c client) hook() hook {
	c.t.Helper()
	made := decoded[wire.WebhookSecret](c.do("POST /api/v1/webhook-secret", nil).is(http.StatusCreated))
	return hook{c.as(""), made.OrgID, made.Secret}
}

func mac(name string, h func() hash.Hash, secret string, body []byte) string {
	m := hmac.New(h, []byte(secret))
	m.Write(body)
	return fmt.Sprintf("%s=%x", name, m.Sum(nil))
}

// deliver signs and sends a body; headers replace the usual ones.
func (h hook) deliver(event string, body []byte, headers ...string) answer {
	usual := []string{"X-GitHub-Event", event, sha256Head, mac("sha256", sha256.New, h.secret, body)}
	return h.do("POST "+wire.WebhookPath+h.org, body, append(usual, headers...)...)
}

func (h hook) send(p payload) answer { return h.deliver(p.event, p.text()) }

func (h hook) ping() answer { return h.deliver("ping", []byte(`{"zen":"z"}`)) }

func (a answer) recorded(want bool) {
	a.t.Helper()
	if decoded[wire.WebhookReceipt](a.is(http.StatusOK)).Recorded != want {
		a.t.Errorf("got %s, want recorded to be %v", a.body, want)
	}
}

// deliverPull attests a job that opened pull request n, and returns its sealed record.
func (h host) deliverPull(n int) answer {
	return h.attest(h.sign(fmt.Sprint("job", n), func(r *record.Record) {
		r.Subject.HeadCommit, r.Delivery.PRURL = record.Known(exampleHead), record.Known(pullURL(n))
	}))
}

// links returns the merge links of pull request n, or of the org when n is 0.
func (c client) links(n int) (links []record.Merge) {
	query := ""
	if n > 0 {
		query = "pr=" + pullURL(n)
	}
	lines, _ := c.walk(query, "after")
	for line := range bytes.Lines(lines) {
		if link := decoded[record.Merge](answer{t: c.t, body: line}); link.Ver == record.VerMerge {
			links = append(links, link)
		}
	}
	return links
}

func (c client) awaitLink(n int) record.Merge {
	c.t.Helper()
	eventually(c.t, "the merge link", func() bool { return len(c.links(n)) > 0 })
	links := c.links(n)
	if len(links) != 1 {
		c.t.Fatalf("got %d links: %+v", len(links), links)
	}
	return links[0]
}
