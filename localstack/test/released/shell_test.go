package released

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/localstack/internal/programs"
)

// A shell runs commands as a user would type them, with none of the caller's settings.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

// newShell starts in home, and finds the given programs first.
func newShell(t *testing.T, home string, files ...string) shell {
	return shell{t, home, programs.Env(home, files...)}.with(
		"GIT_AUTHOR_NAME=dev", "GIT_AUTHOR_EMAIL=dev@example.com", "GIT_COMMITTER_NAME=dev", "GIT_COMMITTER_EMAIL=dev@example.com")
}

func (s shell) with(env ...string) shell {
	s.env = slices.Concat(s.env, env)
	return s
}

// inNewRepo returns the shell in a repository with one commit.
func (s shell) inNewRepo() shell {
	s.ok(`git init -q -b main shop && cd shop && git remote add origin https://` + repo + `.git &&
		echo 5 >price && git add . && git commit -qm Start`)
	s.dir = filepath.Join(s.dir, "shop")
	return s
}

func (s shell) command(script string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), "sh", "-c", script)
	cmd.Dir, cmd.Env = s.dir, s.env
	return cmd
}

// exits fails unless script has that exit code and prints each of want. It returns stdout, trimmed.
func (s shell) exits(code int, script string, want ...string) string {
	s.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := s.command(script)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	printed := stdout.String() + stderr.String()
	if cmd.ProcessState.ExitCode() != code {
		s.t.Fatalf("%s\nwant exit code %d, got %d (%v):\n%s", script, code, cmd.ProcessState.ExitCode(), err, printed)
	}
	for _, text := range want {
		if !strings.Contains(printed, text) {
			s.t.Fatalf("%s\ndid not print %q:\n%s", script, text, printed)
		}
	}
	return strings.TrimSpace(stdout.String())
}

func (s shell) ok(script string, want ...string) string {
	s.t.Helper()
	return s.exits(0, script, want...)
}

// await repeats script until it succeeds.
func (s shell) await(script string) {
	s.t.Helper()
	deadline := time.Now().Add(time.Minute)
	for s.command(script).Run() != nil && time.Now().Before(deadline) {
		time.Sleep(100 * time.Millisecond)
	}
	s.ok(script)
}

// serve starts a program that prints its URL. It runs until stop is called or the test ends.
func (s shell) serve(program string) (url string, stop func()) {
	s.t.Helper()
	var stderr bytes.Buffer
	cmd := s.command("exec " + program)
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	check(s.t, err, cmd.Start())
	stop = sync.OnceFunc(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // it may have ended by itself
		_ = cmd.Wait()
	})
	s.t.Cleanup(stop)
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		stop()
		s.t.Fatalf("%s did not start:\n%s", program, &stderr)
	}
	return strings.TrimSpace(line), stop
}

// attest returns the command that reports a job. Its members beyond the id are given as JSON.
func attest(job string, members ...string) string {
	return `echo '{` + strings.Join(append(members, `"job_id": "`+job+`"`), ", ") + `}' | countersign attest -`
}

// rpc calls a gateway, and returns the members of the result.
func rpc(t *testing.T, gateway, token, method, params string) map[string]any {
	t.Helper()
	body := `{"jsonrpc": "2.0", "id": 1, "method": "` + method + `", "params": ` + params + `}`
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, gateway+"/rpc", strings.NewReader(body))
	check(t, err)
	req.Header.Set("Content-Type", "application/json")
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	answer := send(t, req)
	result, ok := decode[map[string]any](t, answer)["result"].(map[string]any)
	if !ok {
		t.Fatalf("%s: %s", method, answer)
	}
	return result
}

func send(t *testing.T, req *http.Request) string {
	t.Helper()
	resp, err := http.DefaultClient.Do(req)
	check(t, err)
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	check(t, err)
	return string(answer)
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}

func write(t *testing.T, path, text string) {
	t.Helper()
	check(t, os.WriteFile(path, []byte(text), 0o600))
}

func decode[T any](t *testing.T, text string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return v
}
