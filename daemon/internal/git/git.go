package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/countersign/countersign/shared/record"
)

// A Launcher starts a prepared command, such as inside a sandbox.
type Launcher = func(*exec.Cmd) error

// A program is git, with a folder and an environment to run in. Every git command starts in its stream method.
type program struct {
	launch Launcher // nil starts git as it is
	path   string
	err    error // why there is no path
	dir    string
	env    []string
	// roots are the folders whose files it may wait on.
	roots []string
}

// Replace refs, grafts and the commit graph can each give a commit another tree or other
// parents. A file system monitor and a lazy fetch run programs that the settings name.
var (
	safeArgs = []string{"-c", "core.useReplaceRefs=false", "-c", "core.commitGraph=false", "-c", "core.fsmonitor="}
	safeEnv  = []string{"LC_ALL=C", "GIT_NO_REPLACE_OBJECTS=1", "GIT_GRAFT_FILE=" + os.DevNull + "/none", "GIT_NO_LAZY_FETCH=1"}
)

// newProgram finds git now, so that a job can't put another on the PATH later.
func newProgram(dir string, env []string) program {
	g := program{dir: dir, env: append(WithoutGit(env), safeEnv...), roots: possibleGitDirs(dir)}
	g.path, g.err = exec.LookPath("git")
	if errors.Is(g.err, exec.ErrNotFound) {
		g.err = ErrNoGit
	}
	return g
}

// userVariables begin the names of git's variables that locate the user's own settings and logins.
var userVariables = []string{
	"GIT_CONFIG_", "GIT_CEILING_", "GIT_DISCOVERY_", "GIT_AUTHOR_", "GIT_COMMITTER_",
	"GIT_SSH", "GIT_SSL_", "GIT_ASKPASS=", "GIT_TERMINAL_PROMPT=", "GIT_ALLOW_PROTOCOL=",
}

// WithoutGit returns env less the variables that point git at a repository or change how it reads one.
func WithoutGit(env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(v string) bool {
		return strings.HasPrefix(v, "GIT_") && !slices.ContainsFunc(userVariables, func(kept string) bool { return strings.HasPrefix(v, kept) })
	})
}

func (g program) getenv(name string) string {
	for _, v := range slices.Backward(g.env) {
		if value, ok := strings.CutPrefix(v, name+"="); ok {
			return value
		}
	}
	return ""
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

// stream runs git to its end, out of reach of the terminal's signals.
func (g program) stream(ctx context.Context, in io.Reader, out io.Writer, args ...string) error {
	if g.err != nil {
		return g.err
	}
	var stderr bytes.Buffer
	ctx, stopWatch := watchFIFOs(ctx, g.roots)
	cmd := exec.CommandContext(ctx, g.path, slices.Concat(safeArgs, args)...)
	cmd.Dir, cmd.Env = g.dir, g.env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = in, out, &stderr
	// The filters that git starts end with it, and one that escapes can't hold its pipes open for long.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 5 * time.Second

	start := g.launch
	if start == nil {
		start = (*exec.Cmd).Start
	}
	err := start(cmd)
	if err == nil {
		err = cmd.Wait()
	}
	if fifo := stopWatch(); fifo != nil {
		return fifo
	}
	if err != nil {
		return fmt.Errorf("git %s: %w: %s", args[0], err, record.Clip(strings.Join(strings.Fields(stderr.String()), " "), 1000))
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

// branch returns the branch that is checked out, or "".
func (g program) branch(ctx context.Context) (string, error) {
	ref, err := g.lookup(ctx, "symbolic-ref", "--quiet", "HEAD")
	return strings.TrimPrefix(ref, "refs/heads/"), err
}

// commitID returns the commit that rev names, or "".
func (g program) commitID(ctx context.Context, rev string) (string, error) {
	// Two steps, because a suffix would become part of a rev such as ":/text".
	id, err := g.lookup(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", rev)
	if err != nil || !record.IsObjectID(id) { // an exclusion gives ^ and an id
		return "", err
	}
	return g.lookup(ctx, "rev-parse", "--verify", "--quiet", id+"^{commit}")
}

func (g program) gitDir(ctx context.Context) (string, error) {
	return g.text(ctx, "rev-parse", "--absolute-git-dir")
}

func (g program) commonDir(ctx context.Context) (string, error) {
	return g.text(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir")
}
