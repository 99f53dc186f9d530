// Package inputs gives the real programs their input as people save it, in the
// wrong place, and past each limit of docs/limits.md.
package inputs

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/countersign/countersign/localstack/internal/programs"
	"github.com/countersign/countersign/localstack/internal/transcript"
)

func TestTranscripts(t *testing.T) { transcript.Run(t) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A host runs scripts in a git repository of its own, which is also its home.
type host struct {
	*testing.T
	dir string
	env []string
}

// A site is a running countersign-local.
type site struct {
	server
	token string
}

type server struct {
	url string
	pid int
}

func startSite(t *testing.T) site {
	h := site{}.newHost(t)
	s := h.serve("countersign-local --data data")
	return site{s, h.output(`. data/demo.env; printf %s "$KIWI_TOKEN"`)}
}

func (s site) newHost(t *testing.T) host {
	dir := t.TempDir()
	env := programs.Env(dir, programs.Countersign.Shipped(t), programs.Local.Shipped(t))
	h := host{t, dir, append(env, "KIWI_API_URL="+s.url, "KIWI_TOKEN="+s.token)}
	h.output(`mkdir -p .kolo .claude; git init -q; echo '*' > .git/info/exclude
		git -c user.name=test -c user.email=test@example.com commit -q --allow-empty -m start`)
	return h
}

const enrol = `countersign enroll "$(countersign org invite --mode byoc)" > /dev/null; `

func (h host) command(script string) *exec.Cmd {
	cmd := exec.CommandContext(h.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = h.dir, h.env
	return cmd
}

// run returns the start of what a script printed, and how it ended.
func (h host) run(script string, stdin io.Reader) (stdout, stderr string, state *os.ProcessState) {
	h.Helper()
	var out, errs start
	cmd := h.command(script)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, &out, &errs
	err := cmd.Run()
	if cmd.ProcessState == nil {
		h.Fatal(err)
	}
	return string(out), string(errs), cmd.ProcessState
}

// output runs a script that must succeed.
func (h host) output(script string) string {
	h.Helper()
	stdout, stderr, state := h.run(script, nil)
	if !state.Success() {
		h.Fatalf("%s: %v\n%s", script, state, stderr)
	}
	return stdout
}

// serve starts a program that prints its URL. It runs until the test ends.
func (h host) serve(program string) server {
	h.Helper()
	var stderr bytes.Buffer
	cmd := h.command("exec " + program)
	cmd.Stderr = &stderr
	stdout := must(cmd.StdoutPipe())
	must(0, cmd.Start())
	h.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it
	url, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		h.Fatalf("%s ended (%v) saying %s", program, cmd.Wait(), &stderr)
	}
	return server{strings.TrimSpace(url), cmd.Process.Pid}
}

func (h host) write(name, text string) {
	must(0, os.WriteFile(filepath.Join(h.dir, name), []byte(text), 0o600))
}

// start keeps the first bytes written to it.
type start []byte

func (s *start) Write(p []byte) (int, error) {
	*s = append(*s, p[:min(len(p), 64<<10-len(*s))]...)
	return len(p), nil
}

// get returns the body of an answer, whatever its status.
func get(url string) string {
	answer, err := http.Get(url)
	must(0, err)
	defer answer.Body.Close()
	return string(must(io.ReadAll(answer.Body)))
}
