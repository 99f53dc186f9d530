package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/time/rate"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/host"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/canon"
)

type site struct {
	*Gateway
	t      *testing.T
	url    string
	stop   func()
	checks atomic.Int32
}

func start(t *testing.T) *site {
	h, ready, ended := &site{t: t}, make(chan struct{}), make(chan error, 1)
	var err error
	notef := func(format string, args ...any) { t.Errorf(format, args...) }
	h.Gateway, err = New(t.Context(), &host.Host{Home: state.Home{Dir: t.TempDir()}, Notef: notef})
	h.must(err)
	fine := Status{Health: Health{Integrity: OK, Configured: true}}
	h.monitor = newMonitor(fine, func() Status { h.checks.Add(1); return fine })
	h.poll = 5 * time.Millisecond
	l, err := net.Listen("tcp", "127.0.0.1:0")
	h.must(err)
	ctx, cancel := context.WithCancel(t.Context())
	go func() { ended <- h.Serve(ctx, l, "", func() { close(ready) }) }()
	select {
	case <-ready:
	case err := <-ended:
		t.Fatal(err)
	}
	h.url, h.stop = "http://"+l.Addr().String(), sync.OnceFunc(func() { cancel(); h.must(<-ended) })
	t.Cleanup(h.stop)
	return h
}

func (h *site) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h *site) pair(scopes ...Scope) (id, token string) {
	d, claim, err := h.devices.Request(audit.Event{}, "test", scopes)
	h.must(err)
	_, err = h.devices.Approve(audit.Event{}, d.ID, nil)
	h.must(err)
	_, token, err = h.devices.Collect(audit.Event{}, claim)
	h.must(err)
	return d.ID, token
}

// post returns the status and the body. headers are names and values in turn.
func (h *site) post(token, body string, headers ...string) string {
	req, _ := http.NewRequest(http.MethodPost, h.url+"/rpc", strings.NewReader(body))
	req.Close = true
	req.Header.Set("Content-Type", "application/json; charset=utf-8")
	req.Header.Set("Authorization", "Bearer "+token)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host = req.Header.Get("Host")
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return err.Error()
	}
	defer res.Body.Close()
	text, _ := io.ReadAll(res.Body)
	return fmt.Sprintf("%d %s", res.StatusCode, strings.TrimSpace(string(text)))
}

func (h *site) expect(got, pattern string) {
	h.t.Helper()
	if !regexp.MustCompile(pattern).MatchString(got) {
		h.t.Errorf("got %.300s, want %s", got, pattern)
	}
}

func (h *site) until(done func() bool) {
	h.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			h.t.Fatal("it never happened")
		}
	}
}

// counted returns how many lines the log has of an action, and the sum of their counts.
func counted(dir, action string) (lines, sum int) {
	_, _ = audit.Last(dir, action, func(e audit.Entry) bool {
		var detail struct {
			Count int `json:"count"`
		}
		_ = json.Unmarshal(e.Detail, &detail)
		lines, sum = lines+1, sum+detail.Count
		return false
	})
	return lines, sum
}

func callOf(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params)
}

var status = callOf("integrity.status", "{}")

func TestJSONRPC(t *testing.T) {
	h := start(t)
	_, token := h.pair(ScopeRead)
	const notification = `{"jsonrpc":"2.0","method":"integrity.status"}`
	for body, want := range map[string]string{
		status:                                     `^200 {"jsonrpc":"2.0","id":1,"result":{"integrity":"ok"`,
		callOf("integrity.status", "[ ]"):          `"result"`,
		callOf("integrity.status", "[1]"):          `-32602`,
		callOf("integrity.status", `"x"`):          `-32600`,
		callOf("device.pair.request", `{"nam":1}`): `-32602.*name.*scopes`,
		callOf("device.pair.request", `{"name":"x","scopes":["root"]}`): `-32602.*operator.read`,
		callOf("nothing", "{}"):  `"id":1,"error":{"code":-32601`,
		notification:             `^204 $`,
		"[" + notification + "]": `^204 $`,
		"[1," + notification + "," + status + "]": `^200 \[{"jsonrpc":"2.0","id":null,"error":{"code":-32600[^}]*}},` +
			`{[^{]*"id":1,"result":{[^{]*}}\]$`,
		`{"jsonrpc":"2.0","id":null,"method":"integrity.status"}`:                 `"id":null,"result"`,
		`{"jsonrpc":"2.0","id":12345678901234567890,"method":"integrity.status"}`: `"id":12345678901234567890,"result"`,
		`{"jsonrpc":"2.0","id":{},"method":"integrity.status"}`:                   `"id":null,"error":{"code":-32600`,
		`{"id":"a","method":"integrity.status"}`:                                  `"id":"a","error":{"code":-32600`,
		"":                                                                        `-32700`,
		`{"a":1,"a":2}`:                                                           `-32700`,
		" []":                                                                     `^200 {.*-32600`,
		"[" + strings.Repeat(status+",", maxBatch) + status + "]": `^200 {.*a batch holds`,
		strings.Repeat(" ", maxBody+1):                            `^413 `,
	} {
		h.expect(h.post(token, body), want)
	}
}

func TestRefusals(t *testing.T) {
	h := start(t)
	_, reader := h.pair(ScopeRead)
	for name, m := range methods {
		if m.public {
			continue
		}
		h.expect(h.post("", callOf(name, "{}")), `^401 `)
		_, wrong := h.pair(map[bool]Scope{true: ScopeApprovals, false: ScopeExec}[m.scope == ScopeExec])
		h.expect(h.post(wrong, callOf(name, "{}")), `^403 `)
	}
	h.expect(h.post("", "["+callOf("device.pair.collect", "{}")+","+status+"]"), `^401 `)
	h.expect(h.post(reader, "["+status+","+callOf("exec.approval.list", "{}")+"]"), `^403 `)
	h.expect(h.post(reader, status, "Origin", "null"), `^403 `)
	h.expect(h.post(reader, status, "Host", "localhost.example"), `^403 `)
	h.expect(h.post(reader, status, "Content-Type", "text/plain"), `^415 `)
	if h.checks.Load() != 0 {
		t.Error("a refused call ran")
	}
	h.expect(h.post(reader, status, "Host", "localhost:1"), `^200 `)
	h.expect(h.post(reader, status, "Host", "[::1]:1"), `^200 `)
}

func TestFloodsAreCounted(t *testing.T) {
	h := start(t)
	_, token := h.pair(ScopeRead)
	const n = 100
	for i := range n {
		h.post(fmt.Sprint("guess", i), status)
		h.post(token, callOf("exec.approval.list", "{}"))
		h.post(token, callOf(fmt.Sprint("method", i), "{}"))
		h.post("", callOf("device.pair.request", `{"name":"x","scopes":["operator.read"]}`))
	}
	h.stop()
	for action, want := range map[string][2]int{
		"http.401": {2, n}, "http.403": {2, n}, "device.token.use": {2, 2 * n}, "rpc.call": {6, 2 * n},
		"device.pair.request": {1 + maxPending, 0},
	} {
		// A slow run may cross a flush, which adds a line for each kind.
		if lines, sum := counted(h.host.Home.Audit(), action); lines > want[0]+3 || lines < want[0] || sum != want[1] {
			t.Errorf("%s: %d lines that count %d, want %v", action, lines, sum, want)
		}
	}
}

func TestManyAddressesShareOneCount(t *testing.T) {
	dir := t.TempDir()
	f := newTally(audit.Open(dir), func(err error) { t.Error(err) })
	for i := range 10_000 {
		f.note(sighting{action: "http.401", outcome: audit.Denied, from: fmt.Sprint(i)})
	}
	f.note(sighting{action: "device.token.use", outcome: audit.OK, identity: "device:a"})
	f.flush()
	if lines, sum := counted(dir, "http.401"); lines != maxStrangerKeys+2 || sum != 10_000 {
		t.Errorf("%d lines count %d", lines, sum)
	}
	if e, _ := audit.Last(dir, "device.", func(e audit.Entry) bool { return e.Identity == "device:a" }); e == nil {
		t.Error("strangers crowded out a device")
	}
	f.flush()
	if len(f.seen) > 0 {
		t.Errorf("%d idle keys are kept", len(f.seen))
	}
}

func TestAWaitingCommandEnds(t *testing.T) {
	h := start(t)
	ask := func() (id, token, approval string, answer chan string) {
		id, token = h.pair(ScopeExec, ScopeApprovals)
		answer = make(chan string, 1)
		go func() { answer <- h.post(token, callOf("exec.approval.request", `{"command":"make"}`)) }()
		h.until(func() bool {
			approval = regexp.MustCompile(`apr_\w+`).FindString(h.post(token, callOf("exec.approval.list", "{}")))
			return approval != ""
		})
		return id, token, approval, answer
	}
	id, token, approval, answer := ask()
	h.expect(h.post(token, callOf("exec.approval.approve", `{"id":"`+approval+`"}`)), `-32003`)
	h.expect(h.post(token, "["+callOf("exec.approval.request", `{"command":"make"}`)+"]"), `send it alone`)
	_, err := h.devices.Revoke(audit.Event{}, id)
	h.must(err)
	h.expect(<-answer, `-32001`)

	_, token, approval, answer = ask()
	h.expect(h.post(token, callOf("exec.approval.deny", `{"id":"`+approval+`"}`)), `"result"`)
	h.expect(<-answer, `"approved":false,"reason":"answered"`)
	large := callOf("exec.approval.request", `{"timeout_ms":1,"command":"`+strings.Repeat("x ", 30_000)+`"}`)
	h.until(func() bool { return strings.Contains(h.post(token, large), "asks too often") })

	_, _, _, answer = ask()
	h.stop()
	h.expect(<-answer, `"approved":false,"reason":"withdrawn"`)
}

func TestConfigChanges(t *testing.T) {
	h := start(t)
	path, from := h.host.Home.ConfigFile(), absent
	changes := func(err error, to string, parses bool) {
		t.Helper()
		h.must(err)
		var got configDetail
		h.until(func() bool {
			e, _ := audit.Last(h.host.Home.Audit(), "config.change", func(audit.Entry) bool { return true })
			return e != nil && json.Unmarshal(e.Detail, &got) == nil && got.To == to
		})
		if got.From != from || got.Parses != parses {
			t.Errorf("logged %+v, want from %s and parses %v", got, from, parses)
		}
		from = to
	}
	changes(durable.WriteFile(path, []byte("{}")), canon.Digest([]byte("{}")), true)
	changes(durable.WriteFile(path, []byte("{{")), canon.Digest([]byte("{{")), false)
	changes(os.Remove(path), absent, true)
	changes(os.Mkdir(path, 0o700), unreadable, false)
}

func TestHealthVerifiesOnceAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		checks := 0
		m := newMonitor(Status{}, func() Status { checks++; return Status{} })
		for second := range 200 {
			var all sync.WaitGroup
			for range 10 {
				all.Go(func() { m.recent() })
			}
			all.Wait()
			if checks != second/60 {
				t.Fatalf("%d checks after %d s", checks, second)
			}
			time.Sleep(time.Second)
		}
		m.fresh()
		if checks != 4 {
			t.Error("no check on demand")
		}
	})
}

func TestDrainBacksOffAndRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var failures, successes int
		back := time.Now().Add(time.Hour)
		g := &Gateway{poll: time.Second, warnings: rate.NewLimiter(0, 0)}
		flush := func(context.Context) error {
			if time.Now().Before(back) {
				failures++
				return errors.New("unreachable")
			}
			successes++
			return nil
		}
		ctx, cancel := context.WithDeadline(t.Context(), back.Add(maxBackoff+time.Minute))
		defer cancel()
		g.keepTrying(ctx, flush)
		if failures < 12 || failures > 26 || successes < 60 {
			t.Errorf("%d tries in an hour's outage, and %d after it", failures, successes)
		}
	})
}
