package api

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/functions/lambda/settings"
	"github.com/countersign/countersign/functions/table/tabletest"
	"github.com/countersign/countersign/localstack/internal/awstest"
	"github.com/countersign/countersign/localstack/server"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/verify"
	"github.com/countersign/countersign/shared/wire"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// A stack is a plane on emulated AWS, reached through the real SDK.
type stack struct {
	*server.Server
	t   *testing.T
	aws *awstest.AWS
	log *logBuffer
}

func start(t *testing.T, adjust ...func(*server.Config)) stack {
	s := stack{t: t, aws: awstest.Start(t), log: new(logBuffer)}
	c := server.Config{Table: s.aws.Table(), Ring: s.aws.Ring(), Log: settings.Logger(s.log), SweepEvery: time.Second}
	for _, f := range adjust {
		f(&c)
	}
	s.Server = must(server.Start(c))
	t.Cleanup(func() {
		http.DefaultClient.CloseIdleConnections()
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

func (s stack) org(name string) client {
	return client{s.t, s.URL, must(s.Tenants.CreateOrg(s.t.Context(), name)).Secret}
}

// dump returns all that a copy of the table would reveal.
func (s stack) dump() string { return s.items(true) }

// stored leaves out the views, which the sweep writes in its own time.
func (s stack) stored() string { return s.items(false) }

func (s stack) items(withViews bool) string {
	var lines []string
	for pages := dynamodb.NewScanPaginator(s.aws.DynamoDB(), &dynamodb.ScanInput{TableName: &s.aws.TableName}); pages.HasMorePages(); {
		for _, item := range must(pages.NextPage(s.t.Context())).Items {
			if !withViews && strings.HasPrefix(item["pk"].(*types.AttributeValueMemberS).Value, "VIEW#") {
				continue
			}
			for name, value := range item {
				text := fmt.Sprint(value)
				if binary, ok := value.(*types.AttributeValueMemberB); ok {
					text = string(binary.Value)
				}
				lines = append(lines, fmt.Sprint(item["pk"], item["sk"], name, text))
			}
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

type client struct {
	t          *testing.T
	url, token string
}

func (c client) as(token string) client { return client{c.t, c.url, token} }

type answer struct {
	t      *testing.T
	status int
	header http.Header
	body   []byte
}

// try sends "METHOD /path"; headers are names and values in turn.
func (c client) try(request string, body []byte, headers ...string) (answer, error) {
	method, path, _ := strings.Cut(request, " ")
	req := must(http.NewRequest(method, c.url+path, bytes.NewReader(body)))
	req.Header.Set("Content-Type", wire.JSON)
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return answer{}, err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	return answer{c.t, resp.StatusCode, resp.Header, text}, err
}

func (c client) do(request string, body []byte, headers ...string) answer {
	return must(c.try(request, body, headers...))
}

func (c client) get(path string) answer { return c.do("GET "+path, nil) }

func (c client) post(path string, v any) answer { return c.do("POST "+path, must(json.Marshal(v))) }

func (a answer) is(status int) answer {
	a.t.Helper()
	if a.status != status {
		a.t.Fatalf("got %d %.400s, want %d", a.status, a.body, status)
	}
	return a
}

func decoded[T any](a answer) (v T) {
	a.t.Helper()
	if err := json.Unmarshal(a.body, &v); err != nil {
		a.t.Fatalf("%v in %.400s", err, a.body)
	}
	return v
}

func (a answer) refused(status int, code wire.Code, cause string) answer {
	a.t.Helper()
	p := decoded[wire.Problem](a)
	if a.status != status || p.Status != status || p.Code != code || !strings.Contains(p.Detail, cause) ||
		a.header.Get("Content-Type") != wire.ProblemJSON {
		a.t.Errorf("got %d %.400s, want a %d %s problem that says %q", a.status, a.body, status, code, cause)
	}
	return a
}

func (c client) keys() keyset.Set {
	return decoded[keyset.Set](c.as("").get(wire.KeysPath).is(http.StatusOK))
}

// walk follows a listing to its end and returns the records, one a line, and the job ids of all but the admin links.
func (c client) walk(query, cursor string) (lines []byte, jobs []string) {
	c.t.Helper()
	for from := ""; ; {
		page := decoded[wire.Page](c.get("/api/v1/records?" + query + from).is(http.StatusOK))
		for _, text := range page.Records {
			lines = append(append(lines, text...), '\n')
			if r := decoded[record.Record](answer{t: c.t, body: text}); r.Ver != record.VerAdmin {
				jobs = append(jobs, r.JobID)
			}
		}
		if page.Next == nil {
			return lines, jobs
		}
		from = fmt.Sprintf("&%s=%d", cursor, *page.Next)
	}
}

// chain verifies the org's whole chain and returns its job ids.
func (c client) chain() []string {
	c.t.Helper()
	lines, jobs := c.walk("", "after")
	if _, err := verify.Stream(bytes.NewReader(lines), verify.Options{Keys: c.keys()}); err != nil {
		c.t.Fatal(err)
	}
	return jobs
}

type host struct {
	client
	daemon  wire.Daemon
	key     ed25519.PrivateKey
	request wire.EnrolRequest
}

func (c client) enrol(terms wire.InviteRequest) host {
	c.t.Helper()
	invite := decoded[wire.Invite](c.post("/api/v1/invites", terms).is(http.StatusCreated)).Secret
	public, key, _ := ed25519.GenerateKey(nil)
	encode := base64.StdEncoding.EncodeToString
	request := wire.EnrolRequest{Invite: invite, PublicKey: encode(public), Proof: encode(ed25519.Sign(key, wire.EnrolMessage(invite)))}
	daemon := decoded[wire.Daemon](c.as("").post("/api/v1/daemons", request).is(http.StatusCreated))
	return host{c.as(daemon.Token), daemon, key, request}
}

func (c client) host() host { return c.enrol(wire.InviteRequest{Mode: record.ModeBYOC, FleetID: "ci"}) }

func (h host) sign(job string, edits ...func(*record.Record)) []byte {
	r := record.Record{JobID: job}
	r.OrgID = h.daemon.OrgID
	r.Execution.Identity = record.Identity{
		DaemonID: record.Known(h.daemon.ID), FleetID: record.Known(h.daemon.FleetID), Mode: record.Known(h.daemon.Mode),
	}
	for _, edit := range edits {
		edit(&r)
	}
	return must(record.Attest(r, h.key))
}

func task(text string) func(*record.Record) {
	return func(r *record.Record) { r.Intent.Task = record.Known(text) }
}

const postAttestations = "POST /api/v1/attestations"

func (c client) attest(text []byte) answer { return c.do(postAttestations, text) }

func (c client) attestMany(text []byte) (results []wire.Result) {
	c.t.Helper()
	for line := range bytes.Lines(c.do(postAttestations, text, "Content-Type", wire.NDJSON).is(http.StatusOK).body) {
		results = append(results, decoded[wire.Result](answer{t: c.t, body: line}))
	}
	return results
}

// inMemory is for tests whose sizes would make the emulator slow.
func inMemory(c *server.Config) { c.Table = tabletest.NewMemory() }
