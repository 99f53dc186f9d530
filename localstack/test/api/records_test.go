package api

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/localstack/internal/awstest"
	"github.com/countersign/countersign/localstack/server"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/verify"
	"github.com/countersign/countersign/shared/wire"
)

func TestALargeRecordIsSealedThroughKMS(t *testing.T) {
	s := start(t)
	admin := s.org("acme")
	h := admin.host()
	text := h.sign("big", task(strings.Repeat("<>&\u2028😀", 1000)))
	created := h.attest(text).is(http.StatusCreated)

	verdict, err := verify.Record(created.body, verify.Options{Keys: admin.keys(), Org: "acme"})
	if err != nil || len(created.body) <= 4096 {
		t.Fatalf("a record of %d bytes: %v", len(created.body), err)
	}
	if !slices.ContainsFunc(s.aws.Calls(), func(c awstest.Call) bool { return c.Operation == "Sign" }) {
		t.Error("KMS signed nothing")
	}
	for _, again := range []answer{created, h.attest(text).is(http.StatusOK), admin.get("/api/v1/jobs/big/record").is(http.StatusOK)} {
		if !bytes.Equal(again.body, created.body) || again.header.Get(wire.RecordHashHeader) != verdict.LastHash {
			t.Errorf("another record or hash came back: %s", again.header.Get(wire.RecordHashHeader))
		}
	}
	if page, _ := admin.walk("host="+h.daemon.ID, "after"); !bytes.Equal(bytes.TrimSpace(page), created.body) {
		t.Error("the page respelt the record")
	}
	h.attest(h.sign("big", task("something else"))).refused(http.StatusConflict, wire.CodeConflict, "job id")
}

func TestManyAttestationsAsPeopleSaveThem(t *testing.T) {
	admin := start(t).org("acme")
	h := admin.host()
	body := fmt.Appendf(nil, "\ufeff%s\r\n\r\n{\"cut\r\n%s\r\n%s\r\n  \n%s\n%s",
		h.sign("a"), h.sign("a"), h.sign("a", task("other")), admin.host().sign("c"), h.sign("b"))
	var got []string
	for _, r := range h.attestMany(body) {
		got = append(got, fmt.Sprint(r.Line, " ", r.Status, " ", r.JobID, " ", r.Problem != nil, " ", r.Seq))
	}
	want := []string{"1 201 a false 6", "3 400  true 0", "4 200 a false 6", "5 409 a true 0", "7 403 c true 0", "8 201 b false 7"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if jobs := admin.chain(); !slices.Equal(jobs, []string{"a", "b"}) {
		t.Errorf("the chain holds %q", jobs)
	}
}

func TestPagesAndFilters(t *testing.T) {
	admin := start(t).org("acme")
	hosts := []host{admin.host(), admin.host()}
	id := func(n int) string { return fmt.Sprintf("%040x", n) }
	for i, job := range strings.Fields("a b c d e") {
		h := hosts[i%2]
		h.attest(h.sign(job, func(r *record.Record) {
			r.Subject.Repo = record.Known(fmt.Sprint("example.com/acme/r", i/3))
			r.Subject.HeadCommit, r.Subject.HeadTree = record.Known(id(i)), record.Known(id(i/2))
			r.Delivery.PRURL = record.Known(fmt.Sprint("https://example.com/acme/r/pull/", i))
		})).is(http.StatusCreated)
	}
	for filter, jobs := range map[string]string{
		"": "a b c d e", "repo=example.com/acme/r0": "a b c", "repo=unknown": "", "commit=" + id(1): "b", "tree=" + id(1): "c d",
		"pr=" + url.QueryEscape("https://example.com/acme/r/pull/4"): "e", "host=" + hosts[1].daemon.ID: "b d",
	} {
		want := strings.Fields(jobs)
		_, forward := admin.walk("limit=2&"+filter, "after")
		_, backward := admin.walk("limit=2&order=desc&"+filter, "before")
		slices.Reverse(backward)
		if !slices.Equal(forward, want) || !slices.Equal(backward, want) {
			t.Errorf("%q: got %q and, reversed, %q; want %q", filter, forward, backward, want)
		}
	}
}

func TestLargeRecordsFitThroughLambda(t *testing.T) {
	admin := start(t, inMemory).org("acme")
	h := admin.host()
	// A quotation mark doubles in the record and again in Lambda's JSON.
	quotes := func(r *record.Record) { r.Subject.FilesTouched = record.Known([]string{strings.Repeat(`"`, 120<<10)}) }
	var body []byte
	for i := range 16 {
		body = append(append(body, h.sign(fmt.Sprint(i), quotes)...), '\n')
	}
	h.attestMany(body)
	eventually(t, "16 records", func() bool {
		_, jobs := admin.walk("", "after")
		return len(jobs) == 16
	})
}

func TestABurstOfWriters(t *testing.T) {
	admin := start(t).org("acme")
	h := admin.host()
	var wg sync.WaitGroup
	for i := range 32 {
		wg.Go(func() {
			if a := h.attest(h.sign(fmt.Sprint(i))); a.status != http.StatusCreated && a.status != http.StatusAccepted {
				t.Errorf("%d %s", a.status, a.body)
			}
		})
	}
	wg.Wait()
	eventually(t, "32 records", func() bool {
		_, jobs := admin.walk("", "after")
		return len(jobs) >= 32
	})
	if jobs := admin.chain(); len(jobs) != 32 {
		t.Errorf("the chain holds %q", jobs)
	}
}

func TestAnOutageOfKMSOnlyDelaysTheSeal(t *testing.T) {
	s := start(t)
	admin := s.org("acme")
	h, other := admin.host(), admin.host()
	h.attest(h.sign("first")).is(http.StatusCreated)

	s.aws.FailKMS(true)
	for _, a := range []answer{h.attest(h.sign("late")), h.get("/api/v1/jobs/late/record")} {
		want := wire.Result{Status: http.StatusAccepted, JobID: "late", RecordID: "ver_late"}
		if got := decoded[wire.Result](a.is(http.StatusAccepted)); got != want {
			t.Errorf("got %+v", got)
		}
	}
	other.get("/api/v1/jobs/late/record").is(http.StatusNotFound)

	s.aws.FailKMS(false)
	eventually(t, "the sweep", func() bool { return h.get("/api/v1/jobs/late/record").status == http.StatusOK })
	if jobs := admin.chain(); !slices.Equal(jobs, []string{"first", "late"}) {
		t.Errorf("the chain holds %q", jobs)
	}
}

func TestUnsignedModeSaysSo(t *testing.T) {
	admin := start(t, func(c *server.Config) { c.Ring = signer.Ring{} }).org("acme")
	h := admin.host()
	created := h.attest(h.sign("a")).is(http.StatusCreated)
	if r := decoded[record.Record](created); r.Attestation != record.Unsigned || r.RecordSignature != nil {
		t.Errorf("got %s", created.body)
	}
	if keys := admin.get(wire.KeysPath).body; string(keys) != `{"keys":[]}`+"\n" {
		t.Errorf("the key set is %s", keys)
	}
	if _, err := verify.Record(created.body, verify.Options{}); verify.RuleOf(err) != verify.RuleUnsigned {
		t.Errorf("verifying gave %v", err)
	}
	must(verify.Record(created.body, verify.Options{AllowUnsigned: true}))
}

func TestADroppedKeyIsNamed(t *testing.T) {
	old := start(t)
	admin := old.org("acme")
	h := admin.host()
	h.attest(h.sign("a")).is(http.StatusCreated)

	h.url = start(t, func(c *server.Config) { c.Table = old.aws.Table() }).URL
	h.attest(h.sign("b")).refused(http.StatusServiceUnavailable, wire.CodeUnavailable, signer.EnvRetiredKeys)
}

func TestKeysArePublicAndCacheableUnlessTheyFail(t *testing.T) {
	s := start(t)
	anyone := client{t: t, url: s.URL}
	s.aws.FailKMS(true)
	failed := anyone.get(wire.KeysPath).refused(http.StatusServiceUnavailable, wire.CodeUnavailable, "again")
	s.aws.FailKMS(false)
	served := anyone.get(wire.KeysPath).is(http.StatusOK)
	for cache, a := range map[string]answer{"no-store": failed, "public, max-age=300": served} {
		if a.header.Get("Cache-Control") != cache || a.header.Get("Access-Control-Allow-Origin") != "*" {
			t.Errorf("a %d has the headers %v", a.status, a.header)
		}
	}
}
