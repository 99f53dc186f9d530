package witness

import (
	"bytes"
	"crypto/ed25519"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/outbox"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func logEvent(dir string) audit.Head {
	return must(audit.Open(dir).Append(audit.Event{Action: "test", Outcome: audit.OK}))
}

func TestALostAnswerSendsTheSameBytes(t *testing.T) {
	var mu sync.Mutex
	var bodies [][]byte
	lose := true
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		body := bytes.TrimSpace(must(io.ReadAll(r.Body)))
		bodies = append(bodies, body)
		if lose {
			_, _ = io.WriteString(w, "<html>")
			return
		}
		w.Header().Set("Content-Type", wire.NDJSON)
		_ = json.MarshalWrite(w, wire.Result{Line: 1, Status: http.StatusAccepted, RecordID: must(record.ParseAttestation(body)).Record.RecordID})
	}))
	defer server.Close()
	h := state.Home{Dir: t.TempDir()}
	daemon := wire.Daemon{ID: "d1", OrgID: "acme", Token: "t", PublicKey: state.PublicKey(must(h.Key()))}
	e := &state.Enrolment{APIURL: server.URL, Daemon: daemon}
	e.Keys = keyset.Set{must(keyset.New(must(h.Key()).Public().(ed25519.PublicKey)))}
	to := must(outbox.Connect(e))

	logEvent(h.Audit())
	if result, err := Anchor(t.Context(), h, to); err == nil || result.RecordID != "" {
		t.Fatalf("with no answer: %+v, %v", result, err)
	}
	mu.Lock()
	first := bodies[0]
	lose, bodies = false, nil
	mu.Unlock()
	logEvent(h.Audit())
	if result := must(Anchor(t.Context(), h, to)); result.RecordID != "anc_d1_2" {
		t.Errorf("got %+v", result)
	}
	if lists := must(outbox.Open(h).Unproven("acme")); len(lists) != 2 {
		t.Errorf("two anchors were acknowledged, and the unproven are %+v", lists)
	}
	if must(Anchor(t.Context(), h, to)).RecordID != "" {
		t.Error("an idle host posted")
	}
	if err := forgetAnchor(h); err != nil || must(Anchor(t.Context(), h, to)).RecordID == "" {
		t.Errorf("nothing was posted after forgetAnchor: %v", err)
	}
	mu.Lock()
	defer mu.Unlock()
	if len(bodies) != 3 || !bytes.Equal(bodies[0], first) {
		t.Errorf("after %s came %s", first, bodies)
	}
}

// As when a log is lost, started afresh and then restored from its backup.
func TestAnAnchorIsFoundBehindOneOfAShorterLog(t *testing.T) {
	s := newSite(t)
	to := must(outbox.Connect(must(s.home.Enrolment())))
	logEvent(s.home.Audit())
	logEvent(s.home.Audit())
	must(Anchor(t.Context(), s.home, to))
	if err := os.RemoveAll(s.home.Audit()); err != nil {
		t.Fatal(err)
	}
	logEvent(s.home.Audit())
	must(Anchor(t.Context(), s.home, to))
	if report := s.expect(""); report.Proven != 2 {
		t.Errorf("got %+v", report)
	}
}

func TestTheRateIsBounded(t *testing.T) {
	var s lastAnchor
	start, allowed := time.Unix(1e9, 0), 0
	for second := range 3601 {
		if s.spend(start.Add(time.Duration(second)*time.Second)) == 0 {
			allowed++
		}
	}
	if allowed != 70 {
		t.Errorf("%d anchors in an hour, want the burst of 10 and one a minute", allowed)
	}
	if wait := s.spend(start.Add(-time.Hour)); wait != 0 {
		t.Errorf("a clock set back holds anchors up for %v", wait)
	}
}

func TestNeitherOrderNorBatchSizeChangesTheReport(t *testing.T) {
	dir, other := t.TempDir(), t.TempDir()
	must(audit.Open(other).Append(audit.Event{Action: "other", Outcome: audit.OK}))
	var heads []Head
	for seq := range int64(40) {
		from := dir
		if seq%3 == 1 {
			from = other
		}
		h := logEvent(from)
		heads = append(heads, Head{DaemonID: "d1", AuditSeq: h.Seq, AuditHead: h.Digest(), Seq: seq + 1})
	}
	logEvent(dir)
	compare := func(batch int) Comparison {
		return must(Compare(CompareOptions{Dir: dir, AcceptLoss: 4, batch: batch, Heads: func(visit func(Head) error) error {
			for _, h := range heads {
				if err := visit(h); err != nil {
					return err
				}
			}
			return nil
		}}))
	}
	want := compare(0)
	if want.Lost.Count != 12 || want.Accepted.Count != 1 || want.Lost.First[0].Seq != 5 ||
		want.Unanchored != 1 || want.Resume != 40 || len(want.Problems) != 1 {
		t.Fatalf("got %+v", want)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for batch := 1; batch <= 41; batch++ {
		random.Shuffle(len(heads), func(i, j int) { heads[i], heads[j] = heads[j], heads[i] })
		if got := compare(batch); !reflect.DeepEqual(got, want) {
			t.Fatalf("in batches of %d: got %+v, want %+v", batch, got, want)
		}
	}
}
