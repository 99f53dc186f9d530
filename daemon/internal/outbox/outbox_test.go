package outbox

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/renameio/v2"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/daemon/internal/outbox/attest"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// open returns an outbox whose server takes two lines at most, and names another
// record when it answers for the job "lost".
func open(t *testing.T) (*Outbox, attest.Signer, *Remote) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		lines := bytes.Split(bytes.TrimSpace(body), []byte("\n"))
		if len(lines) > 2 {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
			return
		}
		for i, line := range lines {
			var sent record.Record
			_ = json.Unmarshal(bytes.ReplaceAll(line, []byte("lost"), []byte("other")), &sent)
			answer, _ := json.Marshal(wire.Result{Line: i + 1, Status: http.StatusAccepted, JobID: sent.JobID, RecordID: sent.RecordID})
			_, _ = fmt.Fprintf(w, "%s\n", answer)
		}
	}))
	t.Cleanup(server.Close)
	h := state.Home{Dir: t.TempDir()}
	key, err := h.Key()
	if err != nil {
		t.Fatal(err)
	}
	e := &state.Enrolment{APIURL: server.URL, Daemon: wire.Daemon{ID: "d", OrgID: "acme", PublicKey: state.PublicKey(key)}}
	to, err := Connect(e)
	if err != nil {
		t.Fatal(err)
	}
	return Open(h), attest.Signer{OrgID: e.OrgID, Identity: e.Identity(), Key: key}, to
}

func TestOnlyAcknowledgedJobsAreRemoved(t *testing.T) {
	box, signer, to := open(t)
	_, errs := box.PutAll(signer, []record.Record{{JobID: "lost"}, {JobID: "c"}, {JobID: "b"}, {JobID: "a"}})
	// A crash between the two writes leaves only the spool's copy.
	if err := errors.Join(append(errs, os.RemoveAll(box.home.Job("b")))...); err != nil {
		t.Fatal(err)
	}
	outcomes, err := box.Flush(t.Context(), to)
	got := ""
	for _, o := range outcomes {
		got += fmt.Sprint(o.JobID, ":", o.State, " ")
	}
	if got != "lost:spooled c:accepted b:accepted a:accepted " || err != nil || !box.Has("b") {
		t.Fatal(got, err)
	}
	if err := box.Resend("a"); err != nil {
		t.Fatal(err)
	}
	const keep, year = 30 * 24 * time.Hour, 365 * 24 * time.Hour
	for _, c := range []struct {
		passed, ahead time.Duration
		want          string
	}{
		{keep - time.Hour, 0, "[a b c lost]"},
		{0, year, "[a b c lost]"},
		{year, -year, "[a b c lost]"},
		{keep + time.Hour, 0, "[a lost]"},
	} {
		err := box.prune(time.Now().Add(c.passed+c.ahead), client.Skew(c.ahead), keep)
		if kept, _ := fs.Glob(os.DirFS(box.home.Jobs()), "*"); fmt.Sprint(kept) != c.want || err != nil {
			t.Fatal(c, kept, err)
		}
	}
}

func TestOneAccountOfAJobWins(t *testing.T) {
	box, signer, to := open(t)
	var wins atomic.Int32
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			_, err := box.Put(signer, record.Record{JobID: "job", Intent: record.Intent{Task: record.Known(fmt.Sprint(i))}}, "")
			if err == nil {
				wins.Add(1)
			} else if !errors.Is(err, ErrConflict) {
				t.Error(err)
			}
			if outcomes, err := box.Flush(t.Context(), to, "job"); err != nil || len(outcomes) != 1 || !outcomes[0].Acknowledged() {
				t.Error(outcomes, err)
			}
		})
	}
	group.Wait()
	if wins.Load() != 1 {
		t.Errorf("%d accounts were signed", wins.Load())
	}
}

func TestACrashLeftoverIsNoJobAndIsRemoved(t *testing.T) {
	box, signer, _ := open(t)
	r := record.Record{JobID: "job1", Intent: record.Intent{IdempotencyKey: record.Known("k")}}
	signed, err := signer.Sign(r)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := box.Put(signer, record.Record{JobID: "job2"}, ""); err != nil {
		t.Fatal(err)
	}
	leftover, err := renameio.NewPendingFile(box.spoolFile("job1"), renameio.WithTempDir(box.home.Spool()))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := leftover.Write(signed.Bytes); errors.Join(err, leftover.Close()) != nil {
		t.Fatal(err)
	}
	if id, found := box.JobWithKey(r.Intent.IdempotencyKey); found {
		t.Errorf("the key is held by %s, which was never spooled", id)
	}
	if err := box.prune(time.Now(), 0, time.Hour); err != nil || !exists(leftover.Name()) {
		t.Fatal("a file that may still be written was removed", err)
	}
	if err := box.prune(time.Now().Add(2*time.Hour), 0, time.Hour); err != nil || exists(leftover.Name()) || !box.IsSpooled("job2") {
		t.Fatal("want the leftover gone and the entry kept", err)
	}
}
