// Package hangs tests that nothing hangs: Ctrl-Z under a real shell, stalled readers, held locks and a hung control plane.
package hangs

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/countersign/countersign/localstack/internal/transcript"
)

// stuck is when a test is taken to hang. It is no measure of speed.
const stuck = 30 * time.Second

// TestTranscripts has these commands besides the usual ones:
//
//	shell             start an interactive sh, with job control, on a terminal of 24 by 80
//	type KEYS         type them, with Go's escapes
//	sees REGEXP       read the terminal up to a match
//	resize ROWS COLS  change the terminal's size
//	hangup            close the terminal
//	front MODE        have the proxy before the control plane pass, hang, drip or be slow
func TestTranscripts(t *testing.T) {
	transcript.Suite{Setup: setUp, Commands: map[string]transcript.Command{
		"shell":  {Run: startShell},
		"type":   {MinArgs: 1, Run: typeKeys},
		"sees":   {MinArgs: 1, Run: sees},
		"resize": {MinArgs: 2, Run: resize},
		"hangup": {Run: hangUp},
		"front":  {MinArgs: 1, Run: func(ts *testscript.TestScript, args []string) { siteOf(ts).mode.Store(args[0]) }},
	}}.Run(t)
}

type site struct {
	mode     atomic.Value
	plane    http.Handler
	shell    *os.Process
	terminal *os.File
	output   chan []byte
	unread   []byte
}

type siteKey struct{}

func siteOf(ts *testscript.TestScript) *site { return ts.Value(siteKey{}).(*site) }

func setUp(env *testscript.Env) error {
	plane, err := url.Parse(env.Getenv("KIWI_API_URL"))
	if err != nil {
		return err
	}
	proxy := httputil.NewSingleHostReverseProxy(plane)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	s := &site{plane: proxy}
	front := httptest.NewServer(s)
	env.Defer(front.Close)
	env.Setenv("KIWI_API_URL", front.URL)
	env.Values[siteKey{}] = s
	return nil
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch s.mode.Load() {
	case "hang":
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	case "drip": // the request is applied, and its answer never ends
		s.plane.ServeHTTP(httptest.NewRecorder(), r)
		for ; r.Context().Err() == nil; time.Sleep(50 * time.Millisecond) {
			_, _ = io.WriteString(w, " ")
			_ = http.NewResponseController(w).Flush()
		}
	case "slow":
		time.Sleep(2500 * time.Millisecond)
		s.plane.ServeHTTP(w, r)
	default:
		s.plane.ServeHTTP(w, r)
	}
}

func startShell(ts *testscript.TestScript, _ []string) {
	cmd := exec.Command("sh", "-i") //nolint:noctx // ended below
	cmd.Dir, cmd.Env = ts.MkAbs("."), []string{"PS1=prompt> "}
	for _, name := range []string{"PATH", "HOME", "KOLO_HOME", "TMPDIR", "WORK", "GORACE", "GIT_CONFIG_NOSYSTEM", "SANDBOX"} {
		cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
	}
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 80})
	ts.Check(err)
	ts.Defer(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		_ = terminal.Close()
	})
	output := make(chan []byte, 1024)
	s := siteOf(ts)
	s.shell, s.terminal, s.output, s.unread = cmd.Process, terminal, output, nil
	go func() {
		for {
			buf := make([]byte, 4096)
			n, err := terminal.Read(buf)
			if err != nil {
				return
			}
			output <- buf[:n]
		}
	}()
}

// hangUp sends the signal itself, since closing a terminal that is being read may wait for that read.
func hangUp(ts *testscript.TestScript, _ []string) {
	ts.Check(siteOf(ts).shell.Signal(syscall.SIGHUP))
	ts.Check(siteOf(ts).terminal.Close())
}

func typeKeys(ts *testscript.TestScript, args []string) {
	keys, err := strconv.Unquote(`"` + args[0] + `"`)
	ts.Check(err)
	_, err = siteOf(ts).terminal.WriteString(keys)
	ts.Check(err)
}

func sees(ts *testscript.TestScript, args []string) {
	s, wanted, late := siteOf(ts), regexp.MustCompile(args[0]), time.After(stuck)
	for !wanted.Match(s.unread) {
		select {
		case more := <-s.output:
			s.unread = append(s.unread, more...)
		case <-late:
			ts.Fatalf("the terminal shows only %q", s.unread)
		}
	}
	s.unread = s.unread[wanted.FindIndex(s.unread)[1]:]
}

func resize(ts *testscript.TestScript, args []string) {
	var size [2]uint16
	for i := range size {
		n, err := strconv.ParseUint(args[i], 10, 16)
		ts.Check(err)
		size[i] = uint16(n)
	}
	ts.Check(pty.Setsize(siteOf(ts).terminal, &pty.Winsize{Rows: size[0], Cols: size[1]}))
}
