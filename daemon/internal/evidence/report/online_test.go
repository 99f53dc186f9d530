package report

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/changes"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/proof"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
	"github.com/countersign/countersign/shared/verify"
	"github.com/countersign/countersign/shared/wire"
)

var (
	text = record.Known[string]
	key  = recordtest.Key("plane")
	keys = keyset.Set{recordtest.Public(key)}
)

// A plane serves a chain with a past, which a real control plane takes months to get. Each record is a day after the last.
type plane struct {
	records [][]byte
	hashes  []proof.Hash
	tree    proof.Tree
	prev    string
	served  atomic.Int64
}

func (p *plane) now() time.Time { return time.Date(2025, 1, 1+len(p.records), 0, 0, 0, 0, time.UTC) }

func (p *plane) seal(draft canon.Object) {
	doc := must(record.Link(draft, p.tree.Size+1, p.prev, p.now(), true))
	p.prev = record.Hash(doc)
	doc = must(record.Countersign(doc, record.NewSignature(keys[0].ID, ed25519.Sign(key, []byte(p.prev)))))
	tree, completed, _ := p.tree.Append(p.prev)
	p.records, p.tree, p.hashes = append(p.records, doc.Bytes()), tree, append(p.hashes, completed...)
}

func commit(digit string) record.Text { return text(strings.Repeat(digit, 40)) }

func (p *plane) event(f record.Forge) {
	f.Header = record.Header{Ver: record.VerForge, RecordID: fmt.Sprint("frg_git.example_1_", f.Event, "_", len(p.records)), OrgID: "acme"}
	f.Repo, f.RepoID, f.At = text("git.example/acme/shop"), record.Known[int64](1), text(record.Timestamp(p.now()))
	p.seal(must(record.Draft(f)))
}

func (p *plane) push(before, after string) {
	p.event(record.Forge{Event: record.EventPush, Push: record.Known(record.Push{Before: commit(before), After: commit(after)})})
}

func (p *plane) merge(number int64, head, merged string) {
	pull := record.PullRequest{Number: record.Known(number), URL: text(fmt.Sprint("https://git.example/acme/shop/pull/", number))}
	pull.Head = commit(head)
	approval := record.ForgeReview{
		ID: record.Known(number), State: record.ReviewApproved, By: text("gh:dana"), Person: record.Known(true),
		Association: text("MEMBER"), Commit: pull.Head,
	}
	merge := record.ForgeMerge{Commit: commit(merged), Reviews: record.Known([]record.ForgeReview{approval})}
	p.event(record.Forge{Event: record.EventMerge, PullRequest: record.Known(pull), Merge: record.Known(merge)})
}

// runner enrols a host as a CI run that gh:dana started.
func (p *plane) runner(id string, terms record.Terms) {
	public := recordtest.Key("host").Public().(ed25519.PublicKey)
	host := record.Enrolment{DaemonID: id, PublicKey: base64.StdEncoding.EncodeToString(public), Terms: terms}
	host.Workflow = record.Known(record.Workflow{TrustID: "tru_1", Actor: text("dana")})
	header := record.Header{Ver: record.VerAdmin, RecordID: "adm_" + id, OrgID: "acme"}
	p.seal(must(record.Draft(record.Admin{Header: header, Action: record.HostEnrolled, Host: record.Known(host)})))
}

func (p *plane) verdict(head string, jobs ...string) {
	v := record.Verdict{Header: record.Header{RecordID: "vdt_dmn_ci_" + head, OrgID: "acme"}, Repo: text("git.example/acme/shop")}
	v.Execution.Identity = record.Identity{FleetID: text("ci"), DaemonID: text("dmn_ci")}
	v.Base, v.Head, v.OK, v.Jobs = commit("0"), commit(head), record.Known(true), record.Known(jobs)
	v.Gate.Fleets = record.Known([]string{"ci"})
	p.seal(must(canon.Parse(must(record.AttestVerdict(v, recordtest.Key("host"))))))
}

// holding returns the records that hold any of the texts, newest first.
func (p *plane) holding(texts ...string) (page wire.Page) {
	for _, stored := range slices.Backward(p.records) {
		if slices.ContainsFunc(texts, func(s string) bool { return s != "" && bytes.Contains(stored, []byte(s+`"`)) }) {
			page.Records = append(page.Records, stored)
		}
	}
	return page
}

func (p *plane) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	number := func(name string) int64 { return must(strconv.ParseInt(query.Get(name), 10, 64)) }
	var answer any
	var page wire.Page
	switch path := strings.TrimPrefix(r.URL.Path, "/api/v1/"); {
	case path == "whoami":
		answer = wire.Caller{OrgID: "acme"}
	case path == wire.KeysPath:
		answer = keys
	case path == "repo-names":
		answer = wire.RepoNames{}
	case path == "checkpoint":
		sign := func(text []byte) (keyset.Key, []byte, error) { return keys[0], ed25519.Sign(key, text), nil }
		_, _ = w.Write(must(proof.Sign("countersign/acme", p.tree, sign)).Note)
		return
	case path == "inclusion":
		stored := tlog.HashReaderFunc(func(indexes []int64) (hashes []proof.Hash, _ error) {
			for _, i := range indexes {
				hashes = append(hashes, p.hashes[i])
			}
			return hashes, nil
		})
		answer = wire.Proof{Hashes: must(tlog.ProveRecord(number("size"), number("seq")-1, stored))}
	case strings.HasSuffix(path, "/bundle"):
		var bundle proof.Bundle
		for _, stored := range p.holding("adm_dmn_test", "ver_"+strings.Split(path, "/")[1]).Records {
			bundle.Records = append(bundle.Records, proof.Included{Record: stored})
		}
		answer = bundle
	case strings.HasPrefix(path, "jobs/"):
		answer = p.holding("ver_" + strings.Split(path, "/")[1]).Records[0]
	case path == "records/find":
		var find wire.Find
		_ = json.UnmarshalRead(r.Body, &find)
		for _, key := range find.Keys {
			page.Records = append(page.Records, p.holding(strings.TrimPrefix(string(key), "commit:")).Records...)
		}
		answer = wire.Found{Records: page.Records}
	case query.Has("after"):
		for _, stored := range p.records[number("after"):min(number("after")+number("limit"), int64(len(p.records)))] {
			page.Records = append(page.Records, stored)
		}
		answer = page
	default:
		page = p.holding(query.Get("repo"), query.Get("pr"))
		answer = page
	}
	p.served.Add(int64(len(page.Records)))
	w.Header().Set("Content-Type", wire.JSON)
	_ = json.MarshalWrite(w, answer)
}

func TestOnlineLooksUpThePastAndAgreesWithAnExport(t *testing.T) {
	p := &plane{}
	p.runner("dmn_ci", record.Terms{FleetID: text("ci")})
	p.runner("dmn_test", record.Terms{Mode: text(record.ModeBYOC)})
	p.push("a", "b")
	p.push("b", "c") // the push back to b is lost
	p.verdict("9")
	p.seal(recordtest.Attest(recordtest.Job("acme", "old")).Doc)
	p.verdict("2", "old")
	for i := range 300 {
		job := recordtest.Job("acme", fmt.Sprint("job", i))
		job.Subject.Repo = text("git.example/acme/other")
		p.seal(recordtest.Attest(job).Doc)
	}
	q := Request{Query: changes.Query{Since: p.now()}, Trust: verify.Options{Keys: keys}, KeySource: "the test"}
	p.merge(1, "1", "d")
	p.push("b", "d")
	p.merge(2, "2", "e")
	p.push("d", "e")
	server := httptest.NewServer(p)
	defer server.Close()
	api := must(client.New(server.URL, "token"))
	csv := func(make func(Request) (*changes.Report, error)) (string, error) {
		scratch := must(NewScratch())
		defer scratch.Close()
		q.Scratch = scratch
		var out strings.Builder
		report, err := make(q)
		if err == nil {
			err = report.WriteCSV(&out)
		}
		return out.String(), err
	}
	online := func(q Request) (*changes.Report, error) { return q.Online(t.Context(), api) }

	got := must(csv(online))
	want := must(csv(func(q Request) (*changes.Report, error) {
		return q.FromExport(bytes.NewReader(bytes.Join(p.records, []byte("\n"))))
	}))
	if got != want || !strings.Contains(got, "\ngap,") || !strings.Contains(got, "no-gate") || !strings.Contains(got, ",pass,old,") {
		t.Errorf("online:\n%s\nfrom an export:\n%s", got, want)
	}
	if !strings.Contains(got, "gh:dana approved it, but started the CI run of job old") {
		t.Errorf("the approval by the run's actor counts:\n%s", got)
	}
	if p.served.Load() > 60 {
		t.Errorf("%d of %d records were read", p.served.Load(), len(p.records))
	}

	whole := p.records
	p.records = whole[:len(whole)-1]
	if _, err := csv(online); !errors.As(err, new(client.WrongAnswer)) {
		t.Errorf("a chain that ends before its checkpoint gave %v", err)
	}
	p.records = slices.Clone(whole)
	p.records[5] = bytes.Replace(whole[5], []byte("0.42"), []byte("0.01"), 1)
	if _, err := csv(online); verify.RuleOf(err) != verify.RuleBadSignature {
		t.Errorf("an old job with another cost gave %v", err)
	}
}

func TestAnExportThatEndsBeforeThePeriodDoesSaysSo(t *testing.T) {
	p := &plane{}
	first := p.now()
	p.push("a", "b")
	last := p.now()
	p.push("b", "c")
	for q, want := range map[changes.Query]bool{
		{Since: first}: false, {Since: first, Until: last}: false, {Since: first, Until: p.now()}: true, {Since: p.now()}: true,
	} {
		scratch := must(NewScratch())
		request := Request{Query: q, Trust: verify.Options{Keys: keys}, Scratch: scratch}
		notes := must(request.FromExport(bytes.NewReader(bytes.Join(p.records, []byte("\n"))))).Notes
		scratch.Close()
		if strings.Contains(strings.Join(notes, " "), "before the period's end") != want {
			t.Errorf("%v: got the notes %q", q, notes)
		}
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
