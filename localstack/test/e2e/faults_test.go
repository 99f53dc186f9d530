package e2e

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/countersign/countersign/localstack/internal/proxytest"
)

// TestFaults runs the scripts about a host's clock and spool. They have two more commands:
//
//	clock DAYS   put the host's clock that far ahead of the control plane's, by the dates on its answers
//	requests N   require N requests since the last such command, or any number for "-"
func TestFaults(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata/faults", Setup: setupFaults, Cmds: faultCommands()})
}

func faultCommands() map[string]func(*testscript.TestScript, bool, []string) {
	return map[string]func(*testscript.TestScript, bool, []string){
		"enrolled": command(0, enrolled), "exits": command(2, exits), "capture": command(1, capture),
		"replace": command(3, replace), "spooled": command(1, spooled), "plane": command(1, controlPlane),
		"gateway": command(2, gateway), "clock": command(1, setClock), "requests": command(1, requests),
	}
}

// A relay stands before a script's control plane.
type relay struct{ days, requests atomic.Int64 }

type relayKey struct{}

func setupFaults(env *testscript.Env) error {
	if !hasSandbox() {
		env.Setenv(envNoSandbox, "1")
	}
	if err := setup(env); err != nil {
		return err
	}
	r, proxy := &relay{}, proxytest.To(env.Getenv("KIWI_API_URL"))
	proxy.ModifyResponse = func(answer *http.Response) error {
		r.requests.Add(1)
		answer.Header.Set("Date", time.Now().UTC().AddDate(0, 0, -int(r.days.Load())).Format(http.TimeFormat))
		return nil
	}
	server := httptest.NewServer(proxy)
	env.Defer(server.Close)
	env.Setenv("KIWI_API_URL", server.URL)
	env.Values[relayKey{}] = r
	return nil
}

func setClock(ts *testscript.TestScript, args []string) {
	days, err := strconv.ParseInt(args[0], 10, 64)
	ts.Check(err)
	ts.Value(relayKey{}).(*relay).days.Store(days)
}

func requests(ts *testscript.TestScript, args []string) {
	if n := ts.Value(relayKey{}).(*relay).requests.Swap(0); args[0] != "-" && args[0] != strconv.FormatInt(n, 10) {
		ts.Fatalf("there were %d requests, want %s", n, args[0])
	}
}
