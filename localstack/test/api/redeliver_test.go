package api

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/countersign/countersign/localstack/internal/githubtest"
	"github.com/countersign/countersign/shared/wire"
)

func TestTheRedeliveryScript(t *testing.T) {
	admin := start(t, inMemory).org("acme")
	hook := admin.hook()
	var outage atomic.Int64
	github := &githubtest.Deliveries{Token: "token", Deliver: func(e githubtest.Event) int {
		if status := outage.Load(); status != 0 {
			return max(int(status), 0)
		}
		return hook.deliver(e.Kind, e.Body).status
	}}
	const path = "/repos/acme/shop/hooks/1"
	var refuse atomic.Bool
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && refuse.CompareAndSwap(true, false) {
			http.Error(w, "spammed", http.StatusUnprocessableEntity)
			return
		}
		github.Handler(path).ServeHTTP(w, r)
	}))
	defer api.Close()

	pull := githubtest.Pull{URL: pullURL(1), Head: exampleHead}
	push := githubtest.Push{Repo: "https://github.com/acme/shop", Before: exampleHead, After: mergeCommit}.Event()
	github.Send(pull.Reviewed(githubtest.Review{By: "early"}))
	outage.Store(http.StatusServiceUnavailable)
	github.Send(pull.Reviewed(githubtest.Review{By: "late"}))
	github.Send(githubtest.Event{Kind: "star", GUID: "star"})
	github.Send(pull.Merged(githubtest.Merge{Commit: mergeCommit}))
	outage.Store(-1) // no answer
	github.Send(push)
	github.Send(push)
	outage.Store(0)
	refuse.Store(true)

	const review = "redelivering " + wire.EventReview
	for _, run := range []struct {
		since, want   string
		exit, records int
	}{
		{"", "redelivering pull_request redelivering push", 1, 3},
		{"", review, 0, 4},
		{"", "", 0, 4},
		{"2027-01-01T00:00:01Z", review + " redelivering pull_request redelivering push", 0, 4},
	} {
		python := exec.CommandContext(t.Context(), "python3", "../../../infra/redeliver.py")
		python.Env = []string{"HOOK=" + api.URL + path, "GH_TOKEN=token", "PAUSE=0", "SINCE=" + run.since, "PATH=" + os.Getenv("PATH")}
		out, err := python.Output()
		if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
			t.Fatal(err)
		}
		var got []string
		for line := range strings.Lines(string(out)) {
			got = append(got, strings.Fields(line)[:2]...)
		}
		if n := len(admin.chain()); strings.Join(got, " ") != run.want || python.ProcessState.ExitCode() != run.exit || n != run.records {
			t.Errorf("got %q, %v and %d records, want %+v", out, err, n, run)
		}
	}
}
