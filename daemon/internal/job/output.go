package job

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/term"

	"github.com/countersign/countersign/daemon/internal/job/proc"
	"github.com/countersign/countersign/daemon/internal/job/sandbox"
	"github.com/countersign/countersign/daemon/internal/redact"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
)

// outputName is the file in a job's folder that holds what a step printed.
func outputName(round int64, phase string) string { return fmt.Sprintf("%d-%s.out", round, phase) }

func (j *Job) outputPath() string {
	return filepath.Join(j.spec.Folder, outputName(int64(j.round), j.phase))
}

// create makes a private file afresh, so as not to write through a link left in its place.
func create(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	_ = os.Remove(path)
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
}

// supervise runs the current step, keeps its output, and returns the output's digest.
// The step's own Stdout and Stderr, if it has them, get it live, and reader gets its stdout.
func (j *Job) supervise(ctx context.Context, rights sandbox.Step, s proc.Step, reader io.Writer) (proc.Exit, string, error) {
	file, err := create(j.outputPath())
	if err != nil {
		return proc.Exit{}, "", err
	}
	kept := &transcript{file: file, sum: sha256.New()}
	stdout, stderr := j.live(kept, s.Stdout), j.live(kept, s.Stderr)
	s.Stdout = io.MultiWriter(stdout, reader)
	if s.Stderr != nil {
		s.Stderr = stderr
	}
	s.Beside = j.spec.InSession
	exit, err := j.launcher(rights).Supervise(ctx, s)
	j.keepGit(ctx)
	stdout.endLine()
	stderr.endLine()
	if lost := errors.Join(kept.err, file.Close()); lost != nil {
		j.spec.Notef("the output was hashed, but not all of it was kept: %v", lost)
	}
	if err != nil {
		return exit, "", err
	}
	if exit.Code != 0 && !exit.Interrupted {
		j.explain(rights, s.Argv, string(kept.end))
	}
	return exit, canon.FormatDigest(kept.sum.Sum(nil)), nil
}

// fileOf returns the file behind a stream, or nil.
func fileOf(stream io.Writer) *os.File {
	if wrapper, ok := stream.(interface{ File() *os.File }); ok {
		return wrapper.File()
	}
	file, _ := stream.(*os.File)
	return file
}

// watched reports whether a stream is a person's terminal. A CI job's terminal is a log.
func (j *Job) watched(stream io.Writer) bool {
	screen := fileOf(stream)
	return screen != nil && term.IsTerminal(int(screen.Fd())) && proc.Getenv(j.env, "CI") == ""
}

// explain goes by the end of a failed step's output. That is shown only to a
// person, or to a session that asked for the test: tests print secrets, and a CI job's screen is a log.
func (j *Job) explain(rights sandbox.Step, command []string, end string) {
	most, shown := 20, j.watched(j.spec.Stderr)
	if j.spec.InSession { // which can't open the kept output
		most, shown = 200, true
	}
	if text := strings.TrimSpace(end); shown && j.phase != record.PhaseActor && text != "" {
		lines := strings.Split(strings.NewReplacer("\t", "    ", "\r\n", "\n").Replace(redact.String(text)), "\n")
		j.spec.Notef("the output ends:\n%s", strings.Join(lines[max(0, len(lines)-most):], "\n"))
	}
	if j.box != nil {
		for _, note := range j.box.Explain(rights, command, end) {
			j.spec.Notef("%s", note)
		}
		if j.phase == record.PhaseDeliver && strings.Contains(end, "not found") {
			j.spec.Notef("the PATH of --deliver leaves out the work tree, where the agent could put a program; " +
				"COUNTERSIGN_DELIVER_PATH sets another")
		}
	}
}

// A transcript hashes and keeps both streams of a step, in the order they arrive.
type transcript struct {
	mu   sync.Mutex
	file *os.File
	sum  hash.Hash
	end  tail
	err  error
}

func (t *transcript) add(p []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sum.Write(p)
	_, _ = t.end.Write(p)
	_, err := t.file.Write(p)
	t.err = cmp.Or(t.err, err)
}

// live is one stream. A screen that has gone away doesn't stop the job.
type live struct {
	kept    *transcript
	screen  io.Writer
	midLine bool
}

// live returns a stream that is kept as it is, and shown without its secrets to all but a person.
func (j *Job) live(kept *transcript, screen io.Writer) *live {
	l := &live{kept: kept, screen: j.escapeCommands(screen)}
	if screen != nil && !j.watched(screen) {
		l.screen = &redacting{to: l.screen}
	}
	return l
}

func (l *live) Write(p []byte) (int, error) {
	l.kept.add(p)
	if l.screen != nil && len(p) > 0 {
		_, _ = l.screen.Write(p)
		l.midLine = p[len(p)-1] != '\n'
	}
	return len(p), nil
}

// endLine lets whatever is printed next start a line of its own.
func (l *live) endLine() {
	if l.midLine {
		_, _ = io.WriteString(l.screen, "\n")
	}
	if held, ok := l.screen.(*redacting); ok {
		held.end()
	}
}

// A tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	const keep = 2 * maxFeedback
	*t = append(*t, p...)
	if len(*t) > 2*keep {
		*t = append((*t)[:0], (*t)[len(*t)-keep:]...)
	}
	return len(p), nil
}
