package witness

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/outbox/attest"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/proof"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
	"github.com/countersign/countersign/shared/wire"
)

// A plane is a control plane with a real tree, whose history and answers a test can change.
type plane struct {
	sync.Mutex
	key     ed25519.PrivateKey
	records []canon.Object
	// slow makes it accept attestations without sealing them.
	slow bool
	// oldestFirst lists records as if each had been accepted before those that were sealed before it.
	oldestFirst bool
	// refusals replaces the answers of routes.
	refusals map[string]wire.Problem
}

func (p *plane) seal(draft canon.Object) canon.Object {
	chain := recordtest.Chain{Key: p.key, Seq: int64(len(p.records))}
	if chain.Seq > 0 {
		chain.Prev = record.Hash(p.records[chain.Seq-1])
	}
	p.records = append(p.records, chain.Seal(draft))
	return p.records[len(p.records)-1]
}

// sealOther adds a job of another host.
func (p *plane) sealOther(job string) { p.seal(recordtest.Attest(recordtest.Job("acme", job)).Doc) }

func (p *plane) tree() (tree proof.Tree, hashes tlog.HashReaderFunc) {
	var stored []tlog.Hash
	for _, doc := range p.records {
		next, added, _ := tree.Append(record.Hash(doc))
		tree, stored = next, append(stored, added...)
	}
	return tree, func(indexes []int64) (found []tlog.Hash, _ error) {
		for _, i := range indexes {
			found = append(found, stored[i])
		}
		return found, nil
	}
}

func (p *plane) find(job string) int {
	return slices.IndexFunc(p.records, func(doc canon.Object) bool { return string(doc.Get("job_id")) == strconv.Quote(job) })
}

func (p *plane) handler() http.Handler {
	mux := http.NewServeMux()
	route := func(name, pattern string, answer func(*http.Request) any) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			p.Lock()
			defer p.Unlock()
			var body any = p.refusals[name]
			if _, refused := p.refusals[name]; !refused {
				body = answer(r)
			}
			reply(w, body)
		})
	}
	number := func(r *http.Request, name string) int64 { return must(strconv.ParseInt(r.FormValue(name), 10, 64)) }
	route("keys", wire.KeysPath, func(*http.Request) any { return keyset.Set{recordtest.Public(p.key)} })
	route("whoami", "/api/v1/whoami", func(*http.Request) any { return wire.Caller{OrgID: "acme", Scope: wire.ScopeAttest, DaemonID: "d1"} })
	route("checkpoint", "/api/v1/checkpoint", func(*http.Request) any {
		tree, _ := p.tree()
		return must(proof.Sign("countersign/acme", tree, func(text []byte) (keyset.Key, []byte, error) {
			return recordtest.Public(p.key), ed25519.Sign(p.key, text), nil
		})).Note
	})
	route("consistency", "/api/v1/consistency", func(r *http.Request) any {
		_, hashes := p.tree()
		return wire.Proof{Hashes: must(tlog.ProveTree(number(r, "to"), number(r, "from"), hashes))}
	})
	route("inclusion", "/api/v1/inclusion", func(r *http.Request) any {
		_, hashes := p.tree()
		return wire.Proof{Hashes: must(tlog.ProveRecord(number(r, "size"), number(r, "seq")-1, hashes))}
	})
	route("record", "/api/v1/jobs/{id}/record", func(r *http.Request) any {
		if i := p.find(r.PathValue("id")); i >= 0 {
			return jsontext.Value(p.records[i].Bytes())
		}
		if p.slow {
			return http.StatusAccepted
		}
		return wire.Problem{Status: http.StatusNotFound, Code: wire.CodeNotFound}
	})
	route("list", "/api/v1/records", func(*http.Request) any {
		page := wire.Page{Records: []jsontext.Value{}}
		for _, doc := range slices.Backward(p.records) {
			page.Records = append(page.Records, doc.Bytes())
		}
		if p.oldestFirst {
			slices.Reverse(page.Records)
		}
		return page
	})
	route("post", "/api/v1/attestations", func(r *http.Request) any {
		a := must(record.ParseAttestation(bytes.TrimSpace(must(io.ReadAll(r.Body)))))
		result := wire.Result{Line: 1, Status: http.StatusAccepted, JobID: a.Record.JobID, RecordID: a.Record.RecordID}
		if !p.slow {
			result.Status, result.RecordHash = http.StatusCreated, record.Hash(p.seal(a.Doc))
			result.Seq = int64(len(p.records))
		}
		return result
	})
	return mux
}

func reply(w http.ResponseWriter, body any) {
	switch body := body.(type) {
	case int:
		w.WriteHeader(body)
	case []byte:
		w.Header().Set("Content-Type", "text/plain")
		w.Write(body)
	case wire.Problem:
		w.Header().Set("Content-Type", wire.ProblemJSON)
		w.WriteHeader(body.Status)
		w.Write(must(json.Marshal(body)))
	default:
		w.Header().Set("Content-Type", wire.JSON)
		w.Write(must(json.Marshal(body)))
	}
}

// A site is a host that has seen two records of a plane.
type site struct {
	*plane
	t    *testing.T
	home state.Home
}

func newSite(t *testing.T) *site {
	s := &site{&plane{key: recordtest.Key("first"), refusals: map[string]wire.Problem{}}, t, state.Home{Dir: t.TempDir()}}
	server := httptest.NewServer(s.handler())
	t.Cleanup(server.Close)
	daemon := wire.Daemon{ID: "d1", OrgID: "acme", Token: "t", PublicKey: state.PublicKey(must(s.home.Key()))}
	e := &state.Enrolment{Daemon: daemon, APIURL: server.URL, Keys: keyset.Set{recordtest.Public(s.key)}}
	if err := s.home.SaveEnrolment(e); err != nil {
		t.Fatal(err)
	}
	s.sealOther("a")
	s.sealOther("b")
	s.expect("")
	return s
}

// send has the plane acknowledge a job of the host.
func (s *site) send(job string) {
	e, box := must(s.home.Enrolment()), outbox.Open(s.home)
	must(box.Put(attest.Signer{OrgID: e.OrgID, Identity: e.Identity(), Key: must(s.home.Key())}, record.Record{JobID: job}, ""))
	if outcome := must(box.Send(s.t.Context(), must(outbox.Connect(e)), job)); !outcome.Acknowledged() {
		s.t.Fatal(outcome)
	}
}

// expect checks, and requires an alarm of that kind, "unchecked" for any other error, or "" for none.
func (s *site) expect(want Kind) Report {
	s.t.Helper()
	report, err := Check(s.t.Context(), s.home)
	var got Kind
	if alarm, ok := errors.AsType[*Alarm](err); ok {
		got = alarm.Kind
	} else if err != nil {
		got = unchecked
	}
	if got != want {
		s.t.Fatalf("got %q (%v), want %q", got, err, want)
	}
	return report
}

const unchecked Kind = "unchecked"
