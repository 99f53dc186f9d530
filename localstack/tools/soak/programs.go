package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/localstack/internal/programs"
)

const module = "github.com/countersign/countersign/"

// binDir is a folder with countersign, countersign-local and faultyPlane.
type binDir string

const (
	shippedPlane = "countersign-local"
	// faultyPlane is the same program built with the tag that lets it take orders.
	faultyPlane = "faulty/countersign-local"
)

func (p binDir) build(ctx context.Context) error {
	const local = module + "localstack/cmd/countersign-local"
	for _, args := range [][]string{
		{"-o", string(p) + "/", module + "daemon/cmd/countersign", local},
		{"-o", filepath.Join(string(p), faultyPlane), "-tags", "soak", local},
	} {
		cmd := exec.CommandContext(ctx, "go", append([]string{"build", "-trimpath", "-ldflags=-s -w"}, args...)...)
		// A build that is killed leaves its work behind.
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOTMPDIR="+filepath.Dir(string(p)))
		if _, err := output(cmd); err != nil {
			return err
		}
	}
	return nil
}

// An account runs programs in its own folder, with none of the user's settings.
type account struct {
	bin binDir
	dir string
	env []string
}

func newAccount(bin binDir, dir string) (account, error) {
	a := account{bin, dir, programs.Env(dir)}
	return a, os.MkdirAll(dir, 0o700)
}

func (a account) path(name string) string { return filepath.Join(a.dir, name) }

func (a account) with(env ...string) account {
	a.env = slices.Concat(a.env, env)
	return a
}

func (a account) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	// A killed job's children may hold its output open.
	cmd.Dir, cmd.Env, cmd.WaitDelay = a.dir, a.env, 5*time.Second
	return cmd
}

func (a account) program(ctx context.Context, name string, args ...string) *exec.Cmd {
	return a.command(ctx, filepath.Join(string(a.bin), name), args...)
}

// countersign returns what a command that must succeed has printed.
func (a account) countersign(ctx context.Context, args ...string) (string, error) {
	return output(a.program(ctx, "countersign", args...))
}

// save also keeps what a command prints in a file.
func (a account) save(ctx context.Context, file string, args ...string) (string, error) {
	text, err := a.countersign(ctx, args...)
	if err != nil {
		return "", err
	}
	return text, os.WriteFile(a.path(file), []byte(text), 0o600)
}

func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", commandError(cmd, err, stderr.String())
	}
	return strings.TrimSpace(string(out)), nil
}

func commandError(cmd *exec.Cmd, err error, said string) error {
	return fmt.Errorf("%s %s, in %s: %w: %.2000s",
		filepath.Base(cmd.Path), strings.Join(cmd.Args[1:], " "), cmd.Dir, err, strings.TrimSpace(said))
}
