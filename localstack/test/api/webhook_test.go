package api

import (
	"bytes"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/intercept"
	"github.com/countersign/countersign/functions/tenant"
	"github.com/countersign/countersign/functions/tenant/vault"
	"github.com/countersign/countersign/localstack/internal/awstest"
	"github.com/countersign/countersign/localstack/server"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

func orders(steps []string) (all [][]string) {
	if len(steps) == 1 {
		return [][]string{steps}
	}
	for i, first := range steps {
		for _, rest := range orders(slices.Concat(steps[:i], steps[i+1:])) {
			all = append(all, append([]string{first}, rest...))
		}
	}
	return all
}

func TestWebhookEventsInEveryOrderAndTwice(t *testing.T) {
	events := map[string]payload{
		"merge":     merged(t, 1),
		"approval":  example(t, "pull_request_review.submitted").with("review.state", "approved"),
		"dismissal": example(t, "pull_request_review.dismissed"),
	}
	admin := start(t, inMemory).org("acme")
	h, github := admin.host(), admin.hook()
	all := orders([]string{"job", "merge", "approval", "dismissal"})
	for i, order := range all {
		n, seen := i+1, map[string]bool{}
		var job answer
		var link record.Merge
		for _, step := range slices.Concat(order, order) {
			switch {
			case step != "job":
				github.send(events[step].of(n)).recorded(true)
			case seen["job"]:
				h.deliverPull(n).is(http.StatusOK)
			default:
				job = h.deliverPull(n).is(http.StatusCreated)
			}
			seen[step] = true
			if link.Seq > 0 || !seen["job"] || !seen["merge"] {
				continue
			}
			link = admin.awaitLink(n)
			reviews, known := link.Reviews.Get()
			want := "[]"
			if seen["approval"] && !seen["dismissal"] {
				want = "[{gh:Codertocat " + exampleHead + " 2019-05-15T15:20:38Z}]"
			}
			if known != (seen["approval"] || seen["dismissal"]) || fmt.Sprint(reviews) != want {
				t.Errorf("%v: the reviews are %v, want %s", order, link.Reviews, want)
			}
		}
		got := fmt.Sprintln(link.RecordID, link.OriginalRecordHash, link.PRURL, link.BaseRef,
			link.ApprovedBy, link.MergedAt, link.MergeCommit, link.MergedHead, link.HeadMatches)
		want := fmt.Sprintln(fmt.Sprintf("mrg_job%d_186853002_%[1]d", n), job.header.Get(wire.RecordHashHeader), pullURL(n),
			"master gh:maintainer", mergedAt, mergeCommit, exampleHead, true)
		if got != want {
			t.Errorf("%v:\ngot  %swant %s", order, got, want)
		}
		if !bytes.Equal(admin.get(fmt.Sprintf("/api/v1/jobs/job%d/record", n)).body, job.body) {
			t.Errorf("%v: the job's record changed", order)
		}
	}
	if jobs := admin.chain(); len(jobs) != 5*len(all) {
		t.Errorf("after %d orders the chain holds %q", len(all), jobs)
	}
}

func TestWebhookReadsWhatGitHubSends(t *testing.T) {
	admin := start(t, inMemory).org("acme")
	h, github := admin.host(), admin.hook()
	edit := func(path string, value any) func(payload) answer {
		return func(p payload) answer { return github.send(p.with(path, value)) }
	}
	const usual = "master gh:maintainer " + mergeCommit + " true"
	for i, c := range []struct {
		name string
		send func(payload) answer
		want string
	}{
		{"a form, which the gateway passes in base64", func(p payload) answer {
			form := url.Values{"payload": {string(p.with("pull_request.base.ref", "a+b&c=🚀").text())}}
			return github.deliver(p.event, []byte(form.Encode()), "Content-Type", "application/x-www-form-urlencoded")
		}, "a+b&c=🚀 gh:maintainer " + mergeCommit + " true"},
		{"JSON in base64, with half an emoji", func(p payload) answer {
			text := p.with("pull_request.title", "HALF").text()
			return github.deliver(p.event, bytes.Replace(text, []byte("HALF"), []byte(`\ud83d`+"\xf0\x9f"), 1))
		}, usual},
		{"a charset", func(p payload) answer {
			return github.deliver(p.event, p.text(), "Content-Type", "application/json; charset=utf-8")
		}, usual},
		{"emoji", edit("pull_request.base.ref", "🚀"), "🚀 gh:maintainer " + mergeCommit + " true"},
		{"a multi-select property", edit("repository.custom_properties", map[string]any{"teams": []string{"a", "b"}}), usual},
		{"a null merged_by", edit("pull_request.merged_by", nil), "master unknown " + mergeCommit + " true"},
		{"no merge_commit_sha", edit("pull_request.merge_commit_sha", absent{}), "master gh:maintainer unknown true"},
		{"a later push", edit("pull_request.head.sha", strings.Repeat("1", 40)), "master gh:maintainer " + mergeCommit + " false"},
	} {
		h.deliverPull(i + 1).is(http.StatusCreated)
		c.send(merged(t, i+1)).recorded(true)
		if l := admin.awaitLink(i + 1); fmt.Sprint(l.BaseRef, l.ApprovedBy, l.MergeCommit, l.HeadMatches) != c.want {
			t.Errorf("%s: got %+v, want %s", c.name, l, c.want)
		}
	}
}

func TestWebhookMatchesByRepoAndCommit(t *testing.T) {
	event, admin := merged(t, 1), start(t, inMemory).org("acme")
	h := admin.host()
	admin.hook().send(event).recorded(true)
	job := h.sign("no-url", func(r *record.Record) {
		r.Subject.Repo, r.Subject.HeadCommit = record.Known("github.com/codertocat/hello-world"), record.Known(exampleHead)
	})
	h.attestMany(slices.Concat(h.sign("other"), []byte("\n"), job))
	if link := admin.awaitLink(1); link.JobID != "no-url" {
		t.Errorf("got %+v", link)
	}
}

func TestWebhookStoresNothingElse(t *testing.T) {
	event, s := merged(t, 2), start(t)
	acme, rival := s.org("acme"), s.org("rival")
	s.org("bare")
	github, theirs, body := acme.hook(), rival.hook(), event.text()
	acme.host().deliverPull(2).is(http.StatusCreated)
	github.send(example(t, "pull_request.opened")).recorded(false)
	before := s.stored()

	for _, name := range []string{"ping", "pull_request.closed"} {
		github.send(example(t, name)).recorded(false)
	}
	github.send(merged(t, 2).with("action", "edited")).recorded(false)
	github.deliver("an_event_of_next_year", body).recorded(false)
	github.deliver(wire.EventReview, body).recorded(false)
	github.deliver(wire.EventPush, []byte(`{"ref":"refs/tags/main","repository":{"id":1,"default_branch":"main"}}`)).recorded(false)
	github.deliver(wire.EventPush, []byte(`{"ref":"refs/heads/main","repository":{"id":1}}`)).refused(400, wire.CodeMalformed, "default")
	github.deliver(wire.EventPush, body).recorded(false)

	old := mac("sha1", sha1.New, github.secret, body)
	github.deliver(event.event, body, sha256Head, "", "X-Hub-Signature", old).refused(401, wire.CodeUnauthenticated, sha256Head)
	for _, signature := range []string{
		old, "sha256=", "sha256=zz", mac("sha256", sha256.New, "", body), mac("sha256", sha256.New, theirs.secret, body),
		mac("sha256", sha256.New, github.secret, body[1:]),
	} {
		github.deliver(event.event, body, sha256Head, signature).refused(401, wire.CodeBadSignature, "webhook-secret")
	}
	github.deliver(event.event, []byte("{"), sha256Head, "sha256=00", "Content-Type", "text/plain").is(401)
	github.deliver(event.event, []byte("{")).refused(400, wire.CodeMalformed, "not a GitHub event")
	github.deliver("", body).refused(400, wire.CodeMalformed, "X-Github-Event")
	github.deliver(event.event, body, "Content-Type", "text/plain").refused(415, wire.CodeMediaType, wire.JSON)
	github.deliver(event.event, bytes.Repeat([]byte(" "), wire.MaxBody+1)).refused(413, wire.CodeTooLarge, "limit")
	github.send(merged(t, 2).with("repository.id", absent{})).refused(400, wire.CodeMalformed, "repository's id")

	for _, signature := range []string{"", mac("sha256", sha256.New, "", body)} {
		var answers []string
		for _, org := range []string{"bare", "nobody", "no%23name"} {
			a := hook{github.client, org, ""}.deliver(event.event, body, sha256Head, signature).
				refused(503, wire.CodeUnavailable, "no webhook secret")
			a.header.Del("Date")
			a.header.Del("Apigw-Requestid")
			answers = append(answers, fmt.Sprint(a.header, string(a.body)))
		}
		if len(slices.Compact(answers)) != 1 {
			t.Errorf("an org with no secret can be told from a missing one: %q", answers)
		}
	}
	if s.stored() != before {
		t.Error("the table changed")
	}

	// Signed for their own org, the same merge finds no job of acme's.
	theirs.send(event).recorded(true)
	rival.host().deliverPull(2).is(http.StatusCreated)
	if link := rival.awaitLink(2); link.OrgID != "rival" || len(acme.chain()) != 1 {
		t.Errorf("acme's chain holds %q after %+v", acme.chain(), link)
	}
}

// fixedSecret gives every org the same webhook secret.
type fixedSecret struct {
	vault.Key
	secret string
}

func (f fixedSecret) Decrypt(context.Context, string, []byte) ([]byte, error) {
	return []byte(f.secret), nil
}

func TestWebhookTakesGitHubsTestVector(t *testing.T) {
	const signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
	with := func(secret string) hook {
		return start(t, inMemory, func(c *server.Config) { c.WebhookKey = fixedSecret{vault.Local([32]byte{}), secret} }).org("acme").hook()
	}
	github := with("It's a Secret to Everybody")
	github.deliver("ping", []byte("Hello, World!"), sha256Head, signature).is(http.StatusOK)
	github.deliver("ping", []byte("Hello, World!\n"), sha256Head, signature).is(http.StatusUnauthorized)

	empty := with("")
	empty.secret = ""
	empty.ping().is(http.StatusUnauthorized)
}

func TestWebhookSecretChanges(t *testing.T) {
	var skew atomic.Int64
	epoch := time.Now().Truncate(time.Second)
	s := start(t, func(c *server.Config) { c.Now = func() time.Time { return epoch.Add(time.Duration(skew.Load())) } })
	admin := s.org("acme")
	hooks := []hook{admin.hook(), admin.hook()}
	skew.Store(int64(time.Minute))
	hooks = append(hooks, admin.hook())
	for after, want := range map[time.Duration][]int{
		tenant.WebhookOverlap - time.Second: {200, 200, 200},
		tenant.WebhookOverlap:               {401, 200, 200},
		tenant.WebhookOverlap + time.Minute: {401, 401, 200},
	} {
		skew.Store(int64(after))
		for i, github := range hooks {
			github.ping().is(want[i])
		}
	}
	kept := s.dump() + s.log.String()
	for _, github := range hooks {
		// A prefix in base64 is the same whatever follows it.
		for _, form := range []string{
			github.secret[len(wire.WebhookSecretPrefix):], base64.StdEncoding.EncodeToString([]byte(github.secret[:30])),
		} {
			if strings.Contains(kept, form) {
				t.Errorf("the table or the log holds %s", form)
			}
		}
	}
}

func TestRevokedWebhookSecretsStopAtOnce(t *testing.T) {
	s := start(t)
	admin, other := s.org("acme"), s.org("other").hook()
	leaked := []hook{admin.hook(), admin.hook()}
	for _, github := range leaked {
		github.ping().is(http.StatusOK)
	}
	for range 2 {
		admin.do("DELETE /api/v1/webhook-secret", nil).is(http.StatusOK)
	}
	leaked[1].ping().refused(503, wire.CodeUnavailable, "no webhook secret")
	admin.hook().ping().is(http.StatusOK)
	other.ping().is(http.StatusOK)
	for _, github := range leaked {
		github.ping().is(http.StatusUnauthorized)
	}
}

// onKMS starts a plane with its own memory, as a new Lambda environment has, on that endpoint.
func onKMS(t *testing.T, aws *awstest.AWS) stack {
	return start(t, func(c *server.Config) { c.Table, c.Ring, c.WebhookKey = aws.Table(), aws.Ring(), aws.WebhookKey() })
}

func TestWebhookSecretCannotBeMovedToAnotherOrg(t *testing.T) {
	aws := awstest.Start(t)
	for _, s := range []stack{onKMS(t, aws), start(t, func(c *server.Config) { c.Table = aws.Table() })} {
		github := s.org(fmt.Sprint("rival", len(aws.Calls()))).hook()
		github.ping().is(http.StatusOK)
		key := table.Key{PK: "ORG#" + github.org, SK: "WEBHOOK"}
		item := must(aws.Table().Get(t.Context(), key))[key]
		item.PK, github.org = "ORG#acme", "acme"
		must(0, aws.Table().Commit(t.Context(), table.Write{Item: item}))
		github.ping().refused(503, wire.CodeUnavailable, "operator")
	}
}

func TestWebhookWhileKMSIsDown(t *testing.T) {
	first, second, aws := merged(t, 1), merged(t, 2), awstest.Start(t)
	admin := onKMS(t, aws).org("acme")
	h, github := admin.host(), admin.hook()
	h.deliverPull(1).is(http.StatusCreated)

	aws.Intercept(func(c awstest.Call) awstest.Fault {
		if c.Operation == "Sign" {
			return awstest.Lost
		}
		return awstest.None
	})
	github.send(first).recorded(true)

	// With all of KMS down, only an environment that has used the secret can check a signature.
	aws.FailKMS(true)
	github.send(second).recorded(true)
	h.deliverPull(2).is(http.StatusAccepted)
	fresh, cold := onKMS(t, aws), github
	cold.url = fresh.URL
	cold.send(second).refused(503, wire.CodeUnavailable, "operator")
	if !strings.Contains(fresh.log.String(), "decrypting with the KMS key") || len(admin.links(0)) > 0 {
		t.Errorf("links %+v, log %s", admin.links(0), fresh.log)
	}

	aws.FailKMS(false)
	admin.awaitLink(1)
	admin.awaitLink(2)
	if jobs := admin.chain(); len(jobs) != 6 {
		t.Errorf("the chain holds %q", jobs)
	}
}

func TestWebhookAndJobsAcknowledgeOnlyWhatIsDurable(t *testing.T) {
	var down atomic.Bool
	event := merged(t, 1)
	admin := start(t, inMemory, func(c *server.Config) {
		c.Table = intercept.Table(c.Table, func(ctx context.Context, call *intercept.Call) error {
			waiting := func(k table.Key) bool { return strings.HasPrefix(k.PK, "WAIT#") }
			writesWaiting := slices.ContainsFunc(call.Writes, func(w table.Write) bool { return waiting(w.Key) })
			if down.Load() && (slices.ContainsFunc(call.Keys, waiting) || writesWaiting) {
				return errors.Join(errors.New("injected"), table.ErrInvalid) // which is not retried
			}
			return call.Do(ctx)
		})
	}).org("acme")
	h, github := admin.host(), admin.hook()
	down.Store(true)
	github.send(event).is(http.StatusServiceUnavailable)
	h.deliverPull(1).is(http.StatusServiceUnavailable)
	down.Store(false)
	github.send(event).recorded(true)
	h.deliverPull(1).is(http.StatusOK)
	admin.awaitLink(1)
}
