package hook

import (
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/countersign/countersign/daemon/internal/hook/approval"
	"github.com/countersign/countersign/daemon/internal/state"
)

const (
	allowedCall = `{"tool":"exec","params":{"command":"ls"}}`
	deployCall  = `{"tool":"exec","params":{"command":"deploy now"}}`
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newHome(t testing.TB) state.Home {
	h := state.Home{Dir: t.TempDir()}
	t.Setenv("HOME", t.TempDir())
	t.Setenv("KOLO_HOME", h.Dir)
	must(t, os.WriteFile(h.ConfigFile(), []byte(`{exec: {ask: ["deploy *"]}}`), 0o600))
	return h
}

func listen(t *testing.T, h state.Home) *Server {
	s, err := Listen(h, filepath.Join(t.TempDir(), strings.Repeat("long", 40)), Job{ID: "job_1", Env: os.Environ()})
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func run(ctx context.Context, socket, payload string) error {
	return Run(ctx, Options{Agent: Generic, Stdin: strings.NewReader(payload), Timeout: Timeout * time.Second, Socket: socket})
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want a refusal with %q", err, want)
	}
}

func logged(t *testing.T, h state.Home) (all string) {
	files, _ := filepath.Glob(filepath.Join(h.Audit(), "audit-*"))
	for _, file := range files {
		text, err := os.ReadFile(file)
		must(t, err)
		all += string(text)
	}
	return all
}

type panicking struct{}

func (panicking) Read([]byte) (int, error) { panic("boom") }

func TestOwnErrorsRefuse(t *testing.T) {
	h := newHome(t)
	open, w := io.Pipe()
	defer w.Close()
	refused(t, Run(t.Context(), Options{Stdin: open, Timeout: 6 * time.Second}), "stdin wasn't closed")
	refused(t, Run(t.Context(), Options{Stdin: panicking{}, Timeout: time.Minute}), "boom")
	refused(t, run(t.Context(), "", strings.Repeat(" ", maxPayload)+allowedCall), "larger than")
	refused(t, run(t.Context(), h.ConfigFile(), allowedCall), "didn't answer")

	must(t, os.Remove(h.ConfigFile()))
	must(t, syscall.Mkfifo(h.ConfigFile(), 0o600))
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	refused(t, run(ctx, "", allowedCall), "can't be checked")
}

func TestSilenceIsADenial(t *testing.T) {
	newHome(t)
	ctx, cancel := context.WithTimeout(t.Context(), 1200*time.Millisecond)
	defer cancel()
	refused(t, run(ctx, "", deployCall), "refused")
}

func TestServerDecidesAndBoundsItsLog(t *testing.T) {
	h := newHome(t)
	s := listen(t, h)
	s.judge.budget.SetLimit(rate.Every(time.Hour))
	s.judge.budget.SetBurst(3)
	must(t, run(t.Context(), s.Path, allowedCall))
	if logged(t, h) != "" {
		t.Fatal("a pass was logged")
	}
	must(t, withAddress(s.Path, func(address string) error {
		conn, err := net.Dial("unix", address)
		must(t, err)
		defer conn.Close()
		_, _ = conn.Write([]byte("junk\n"))
		text, err := io.ReadAll(conn)
		if !strings.Contains(string(text), `"pass":false`) {
			t.Errorf("junk got %s", text)
		}
		return err
	}))
	for range 9 {
		refused(t, run(t.Context(), s.Path, `{"tool":"write","params":{"path":"`+h.ConfigFile()+`"}}`), "config.json5")
	}
	must(t, s.Close())
	if log := logged(t, h); strings.Count(log, `"job_id":"job_1"`) != 4 || !strings.Contains(log, `"unlogged":7`) {
		t.Fatal(log)
	}
}

func TestCloseRefusesWhatWaits(t *testing.T) {
	h := newHome(t)
	s := listen(t, h)
	done := make(chan error, 1)
	go func() { done <- run(t.Context(), s.Path, deployCall) }()
	for waiting := 0; waiting == 0; {
		select {
		case err := <-done:
			t.Fatalf("it didn't wait: %v", err)
		case <-time.After(10 * time.Millisecond):
			list, err := approval.Open(h).List()
			must(t, err)
			waiting = len(list)
		}
	}
	must(t, run(t.Context(), s.Path, allowedCall))
	must(t, s.Close())
	refused(t, <-done, "refused")
}
