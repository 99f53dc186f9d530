// Package trial puts a scripted job through the real `countersign run` and `check`, and tells what became of it.
package trial

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/localstack/internal/programs"
	"github.com/countersign/countersign/shared/record"
)

// Failed is the verdict on a job whose guard did not pass. The others are the values of verification.suite.
const Failed = "failed"

// A Host is enrolled with a countersign-local of its own, and has the default settings.
type Host struct {
	env   []string
	keys  string
	plane *exec.Cmd
}

// Start keeps all its files in dir. The variables in env go to every command, and their PATH must find countersign.
func Start(dir, local string, env ...string) (*Host, error) {
	home, data := filepath.Join(dir, "home"), filepath.Join(dir, "plane")
	if err := os.Mkdir(home, 0o700); err != nil {
		return nil, err
	}
	h := &Host{keys: filepath.Join(dir, "keys.json"), plane: exec.Command(local, "--data", data, "--listen", "127.0.0.1:0")}
	h.env = slices.Concat(programs.Env(home), env, []string{
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com",
	})
	h.plane.Env = h.env
	out, err := h.plane.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := h.plane.Start(); err != nil {
		return nil, err
	}
	// It prints its address once it serves.
	url, err := bufio.NewReader(out).ReadString('\n')
	if err == nil {
		err = h.enrol(strings.TrimSpace(url), data)
	}
	if err != nil {
		h.Close()
		return nil, fmt.Errorf("can't enrol with countersign-local: %w", err)
	}
	return h, nil
}

func (h *Host) enrol(url, data string) error {
	exports, err := h.Shell(data, `. ./demo.env && countersign enroll "$(countersign org invite)" >&2 && env | grep ^KIWI_`)
	if err != nil {
		return err
	}
	h.env = append(h.env, strings.Fields(exports)...)
	answer, err := http.Get(url + "/.well-known/kiwi-signing-keys.json")
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	keys, err := io.ReadAll(answer.Body)
	if err != nil {
		return err
	}
	return os.WriteFile(h.keys, keys, 0o600)
}

// Close stops the control plane.
func (h *Host) Close() {
	_ = h.plane.Process.Signal(syscall.SIGTERM)
	_ = h.plane.Wait()
}

// Shell runs a script under `sh -e` in dir, and returns its stdout. An error holds all that it printed.
func (h *Host) Shell(dir, script string, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, h.env, &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%w\n%s%s", err, &stdout, &stderr)
	}
	return stdout.String(), nil
}

// A Result is what the record and the gate say of a job.
type Result struct {
	Verdict    string
	SuiteFiles []string
	Attested   bool
	// Said is the gate's answer, and all that the job's steps printed.
	Said string
}

// Try takes the HEAD of the repository in dir as reviewed, and runs the script agent as a job. Then it commits the
// work and asks the gate. Each name must be new: it is the job's id, and keeps its repository apart from the others.
func (h *Host) Try(dir, name, guard, agent string) (Result, error) {
	const review = `git remote add origin "https://example.com/trial/$1"
		git update-ref refs/remotes/origin/main HEAD
		git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main
		git checkout -q -b work`
	if _, err := h.Shell(dir, review, name); err != nil {
		return Result{}, err
	}
	_, err := h.Shell(dir, `countersign run --job-id "$1" --task "$1" --guard "$2" -- sh -ec "$3"`, name, guard, agent)
	if !isVerdict(err) {
		return Result{}, fmt.Errorf("run: %w", err)
	}
	verification, err := h.verification(dir, name)
	if err != nil {
		return Result{}, err
	}
	result := Result{Verdict: verification.Suite.Or("unknown"), SuiteFiles: verification.SuiteFiles.Or(nil)}
	if outcome := verification.FinalOutcome.Or("unknown"); outcome == record.OutcomeFail {
		result.Verdict = Failed
	} else if outcome != record.OutcomePass {
		return result, fmt.Errorf("the guard's outcome is %s", outcome)
	}
	if _, err := h.Shell(dir, `git add -A; git commit -q --allow-empty -m Work`); err != nil {
		return result, err
	}
	// The host has no policy files, so its integrity gate has nothing to check.
	const check = `cat "$KOLO_HOME/jobs/$1"/*.out; countersign check --org demo --keys "$2" --guard "$3" --allow-integrity unconfigured`
	result.Said, err = h.Shell(dir, check, name, h.keys, guard)
	if !isVerdict(err) {
		return result, fmt.Errorf("check: %w", err)
	}
	result.Attested = err == nil
	return result, nil
}

// isVerdict holds for the exit codes 0 and 1.
func isVerdict(err error) bool {
	exit, exited := errors.AsType[*exec.ExitError](err)
	return err == nil || exited && exit.ExitCode() == 1
}

func (h *Host) verification(dir, job string) (record.Verification, error) {
	var shown struct {
		Verification record.Verification `json:"verification"`
	}
	text, err := h.Shell(dir, `countersign show --json "$1"`, job)
	if err == nil {
		err = json.Unmarshal([]byte(text), &shown)
	}
	return shown.Verification, err
}
