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
	"sync"

	"github.com/countersign/countersign/daemon/proc"
)

// The files in a job's folder that hold what its steps printed, by round and phase.
const (
	AgentOutput = "1-actor.out"
	GuardOutput = "1-test.out"
)

// supervise runs a step, keeps its output under name, and returns the output's
// digest. The step's own Stdout and Stderr, if it has them, get it live.
func (j *Job) supervise(ctx context.Context, launch proc.Launcher, name string, s proc.Step) (proc.Exit, string, error) {
	if err := os.MkdirAll(j.spec.Folder, 0o700); err != nil {
		return proc.Exit{}, "", err
	}
	// Made afresh, so as not to write through a link left in its place.
	path := filepath.Join(j.spec.Folder, name)
	_ = os.Remove(path)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return proc.Exit{}, "", err
	}
	kept := &transcript{file: file, sum: sha256.New()}
	stdout, stderr := &live{kept: kept, screen: s.Stdout}, &live{kept: kept, screen: s.Stderr}
	s.Stdout = stdout
	if s.Stderr != nil {
		s.Stderr = stderr
	}
	exit, err := launch.Supervise(ctx, s)
	stdout.endLine()
	stderr.endLine()
	if lost := errors.Join(kept.err, file.Close()); lost != nil {
		j.spec.Notef("the output was hashed, but not all of it was kept: %v", lost)
	}
	if err != nil {
		return exit, "", err
	}
	return exit, fmt.Sprintf("sha256:%x", kept.sum.Sum(nil)), nil
}

// A transcript hashes and keeps both streams of a step, in the order they arrive.
type transcript struct {
	mu   sync.Mutex
	file *os.File
	sum  hash.Hash
	err  error
}

func (t *transcript) add(p []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sum.Write(p)
	_, err := t.file.Write(p)
	t.err = cmp.Or(t.err, err)
}

// live is one stream. A screen that has gone away doesn't stop the job.
type live struct {
	kept    *transcript
	screen  io.Writer
	midLine bool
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
}
