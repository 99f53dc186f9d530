package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/job/proc"
	"github.com/countersign/countersign/shared/record"
)

// A program is git, with a folder and an environment to run in.
type program struct {
	launch proc.Launcher
	path   string
	dir    string
	env    []string
	// roots are the folders whose files it may wait on.
	roots []string
}

// WithoutGit returns env less the variables that point git at a repository or
// change how it reads one. Those that locate the user's own settings stay.
func WithoutGit(env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(v string) bool {
		return strings.HasPrefix(v, "GIT_") && !slices.ContainsFunc(
			[]string{"GIT_CONFIG_", "GIT_CEILING_", "GIT_DISCOVERY_", "GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_SSH", "GIT_SSL_", "GIT_ASKPASS=", "GIT_TERMINAL_PROMPT="},
			func(kept string) bool { return strings.HasPrefix(v, kept) })
	})
}

func (g program) with(env ...string) program {
	g.env = slices.Concat(g.env, env)
	return g
}

// isolated returns a git that reads no settings but those in gitDir.
func (g program) isolated(gitDir, workTree string) program {
	g.dir = workTree
	g.env = slices.DeleteFunc(slices.Clone(g.env), func(v string) bool { return strings.HasPrefix(v, "GIT_CONFIG_") })
	return g.with("GIT_DIR="+gitDir, "GIT_WORK_TREE="+workTree, "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1")
}

func (g program) stream(ctx context.Context, in io.Reader, out io.Writer, args ...string) error {
	var complaint bytes.Buffer
	ctx, stopWatch := watchFIFOs(ctx, g.roots)
	err := g.launch.Call(ctx, proc.Command{
		Argv: append([]string{g.path}, args...), Dir: g.dir, Env: g.env, Stdin: in, Stdout: out, Stderr: &complaint,
	})
	if fifo := stopWatch(); fifo != nil {
		return fifo
	}
	if err != nil {
		return fmt.Errorf("git %s: %w: %s", args[0], err, record.Clip(strings.Join(strings.Fields(complaint.String()), " "), 1000))
	}
	return nil
}

// text returns the output less its last newline.
func (g program) text(ctx context.Context, args ...string) (string, error) {
	var out strings.Builder
	err := g.stream(ctx, nil, &out, args...)
	return strings.TrimSuffix(out.String(), "\n"), err
}

// lookup is text for the commands that exit 1 to say "there is none".
func (g program) lookup(ctx context.Context, args ...string) (string, error) {
	out, err := g.text(ctx, args...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return "", nil
	}
	return out, err
}

// list returns the items of NUL-terminated output.
func (g program) list(ctx context.Context, args ...string) ([]string, error) {
	out, err := g.text(ctx, args...)
	if err != nil || out == "" {
		return nil, err
	}
	return strings.Split(strings.TrimSuffix(out, "\x00"), "\x00"), nil
}

// update feeds items to update-index, if there are any.
func (g program) update(ctx context.Context, items []string, args ...string) error {
	if len(items) == 0 {
		return nil
	}
	return g.stream(ctx, strings.NewReader(strings.Join(items, "\x00")+"\x00"), nil, append([]string{"update-index", "-z"}, args...)...)
}

func (g program) head(ctx context.Context) (string, error) {
	return g.lookup(ctx, "rev-parse", "--quiet", "--verify", "HEAD")
}

func (g program) commonDir(ctx context.Context) (string, error) {
	return g.text(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir")
}
