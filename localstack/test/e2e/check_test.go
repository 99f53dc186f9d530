package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/countersign/countersign/localstack/internal/proxytest"
)

// TestCheckWithALyingServer runs scripts that have two more commands:
//
//	fetch PATH FILE        save the answer to PATH, asked with $KIWI_TOKEN
//	lie PATH STATUS FILE   from now on, answer PATH so, whatever the query
func TestCheckWithALyingServer(t *testing.T) {
	type liesKey struct{}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/liar",
		Setup: func(env *testscript.Env) error {
			if err := setup(env); err != nil {
				return err
			}
			honest := proxytest.To(env.Getenv("KIWI_API_URL"))
			lies := &sync.Map{}
			liar := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				answer, _ := lies.LoadOrStore(r.URL.Path, honest)
				answer.(http.Handler).ServeHTTP(w, r)
			}))
			env.Defer(liar.Close)
			env.Values[liesKey{}] = lies
			env.Setenv("KIWI_API_URL", liar.URL)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"enrolled": command(0, enrolled),
			"exits":    command(2, exits),
			"capture":  command(1, capture),
			"replace":  command(3, replace),
			"plane":    command(1, controlPlane),
			"merged":   command(3, merged),
			"fetch":    command(2, fetchTo),
			"lie": command(3, func(ts *testscript.TestScript, args []string) {
				status, err := strconv.Atoi(args[1])
				ts.Check(err)
				body := []byte(ts.ReadFile(args[2]))
				ts.Value(liesKey{}).(*sync.Map).Store(args[0], http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
					w.Header().Set("Content-Type", "application/json")
					w.WriteHeader(status)
					_, _ = w.Write(body)
				}))
			}),
		},
	})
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
