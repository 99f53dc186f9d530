// Package mergegate tests `countersign check`.
package mergegate

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/countersign/countersign/localstack/internal/proxytest"
	"github.com/countersign/countersign/localstack/internal/transcript"
)

// These transcripts have the absolute path of testdata in $TESTDATA, and two more commands:
//
//	fetch PATH FILE        save the answer to PATH, asked with $KIWI_TOKEN
//	lie PATH STATUS FILE   from now on, answer PATH so, whatever the query
func TestTranscripts(t *testing.T) {
	transcript.Suite{Setup: startLiar, Commands: map[string]transcript.Command{
		"fetch": {MinArgs: 2, Run: fetchTo},
		"lie":   {MinArgs: 3, Run: lie},
	}}.Run(t)
}

type liesKey struct{}

// startLiar puts a proxy before the control plane. It is honest until it is told to lie.
func startLiar(env *testscript.Env) error {
	honest, lies := proxytest.To(env.Getenv("KIWI_API_URL")), &sync.Map{}
	liar := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer, _ := lies.LoadOrStore(r.URL.Path, honest)
		answer.(http.Handler).ServeHTTP(w, r)
	}))
	env.Defer(liar.Close)
	env.Values[liesKey{}] = lies
	env.Setenv("KIWI_API_URL", liar.URL)
	testdata, err := filepath.Abs("testdata")
	env.Setenv("TESTDATA", testdata)
	return err
}

func lie(ts *testscript.TestScript, args []string) {
	status, err := strconv.Atoi(args[1])
	ts.Check(err)
	body := []byte(ts.ReadFile(args[2]))
	ts.Value(liesKey{}).(*sync.Map).Store(args[0], http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = w.Write(body)
	}))
}

func fetchTo(ts *testscript.TestScript, args []string) {
	req, err := http.NewRequest(http.MethodGet, ts.Getenv("KIWI_API_URL")+args[0], nil)
	ts.Check(err)
	req.Header.Set("Authorization", "Bearer "+ts.Getenv("KIWI_TOKEN"))
	resp, err := http.DefaultClient.Do(req)
	ts.Check(err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	ts.Check(err)
	if resp.StatusCode != http.StatusOK {
		ts.Fatalf("GET %s: %s: %s", args[0], resp.Status, body)
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), body, 0o600))
}
