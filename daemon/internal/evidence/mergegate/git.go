package mergegate

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/shared/record"
)

// MaxCommits is the longest range that is judged.
const MaxCommits = 50_000

// A History reads the commits of the repository around Dir as their objects
// have them. It needs no work tree, and changes nothing.
type History struct {
	Dir string
	env []string
}

// A Commit is one commit of a [History].
type Commit struct {
	ID      string   `json:"commit"`
	Tree    string   `json:"tree"`
	Subject string   `json:"subject"`
	Parents []string `json:"-"`
}

type gitError struct {
	code int
	text string
}

func (e *gitError) Error() string { return e.text }

// saidNo reports git's exit code 1, which answers a question where 128 is a fault.
func saidNo(err error) bool {
	e, ok := errors.AsType[*gitError](err)
	return ok && e.code == 1
}

func (h History) git(ctx context.Context, args ...string) (string, error) {
	// Replace refs, grafts and the commit graph can each give a commit another tree or other parents.
	plain := []string{"--no-replace-objects", "-c", "core.useReplaceRefs=false", "-c", "core.commitGraph=false", "-c", "core.fsmonitor=false"}
	cmd := exec.CommandContext(ctx, "git", append(plain, args...)...)
	cmd.Env = append(git.WithoutGit(os.Environ()), "GIT_GRAFT_FILE="+os.DevNull+"/none", "GIT_NO_LAZY_FETCH=1")
	cmd.Env = append(cmd.Env, h.env...)
	var complaint bytes.Buffer
	cmd.Dir, cmd.Stderr = h.Dir, &complaint
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = &gitError{exit.ExitCode(), fmt.Sprintf("git %s: %s", args[0], cmp.Or(strings.TrimSpace(complaint.String()), exit.Error()))}
	} else if errors.Is(err, exec.ErrNotFound) {
		err = git.ErrNoGit
	}
	return string(out), err
}

func (h History) line(ctx context.Context, args ...string) (string, error) {
	out, err := h.git(ctx, args...)
	return strings.TrimSpace(out), err
}

var errNoCommit = errors.New("names no commit here; check its spelling, or fetch it")

func (h History) resolve(ctx context.Context, rev string) (string, error) {
	// Two steps, because a suffix would become part of a rev such as ":/text".
	id, err := h.line(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", rev)
	if err == nil && record.IsObjectID(id) {
		id, err = h.line(ctx, "rev-parse", "--verify", "--quiet", id+"^{commit}")
	}
	if saidNo(err) || err == nil && !record.IsObjectID(id) {
		return "", fmt.Errorf("%q %w", rev, errNoCommit)
	}
	return id, err
}

// firstParents lists at most limit commits, newest first. The revs are object ids, or ^ and one.
func (h History) firstParents(ctx context.Context, limit int, revs ...string) ([]Commit, error) {
	args := append([]string{"rev-list", "--first-parent", "--encoding=UTF-8", "--format=%H %T %P%x00%s", "--max-count=" + strconv.Itoa(limit)}, revs...)
	out, err := h.git(ctx, append(args, "--")...)
	if err != nil {
		return nil, err
	}
	var commits []Commit
	for line := range strings.Lines(out) {
		if ids, subject, formatted := strings.Cut(line, "\x00"); formatted { // not the header that rev-list adds
			id := strings.Fields(ids)
			subject = record.Clip(strings.ToValidUTF8(strings.TrimSpace(subject), "\uFFFD"), 200)
			commits = append(commits, Commit{ID: id[0], Tree: id[1], Parents: id[2:], Subject: subject})
		}
	}
	return commits, nil
}

// Commit returns the commit that rev names.
func (h History) Commit(ctx context.Context, rev string) (Commit, error) {
	id, err := h.resolve(ctx, rev)
	if err != nil {
		return Commit{}, err
	}
	commits, err := h.firstParents(ctx, 1, id)
	if err != nil || len(commits) == 0 {
		return Commit{}, cmp.Or(err, fmt.Errorf("%q %w", rev, errNoCommit))
	}
	return commits[0], nil
}

// Range returns the commits that the branch to has pointed at since from, newest
// first. An empty range is an error, so that one written backwards can't pass.
func (h History) Range(ctx context.Context, from, to string) ([]Commit, error) {
	if shallow, err := h.line(ctx, "rev-parse", "--is-shallow-repository"); err != nil || shallow != "false" {
		return nil, cmp.Or(err, errors.New("this clone is shallow, so a range could miss commits; run `git fetch --unshallow`, or check out with fetch-depth: 0"))
	}
	start, err := h.resolve(ctx, from)
	if err != nil {
		return nil, err
	}
	end, err := h.resolve(ctx, to)
	if err != nil {
		return nil, err
	}
	commits, err := h.firstParents(ctx, MaxCommits+1, end, "^"+start)
	switch {
	case err != nil:
		return nil, err
	case len(commits) == 0:
		return nil, fmt.Errorf("%s..%s holds no commit; the older end comes first", from, to)
	case len(commits) > MaxCommits:
		return nil, fmt.Errorf("%s..%s holds more than %d commits; check it in parts", from, to, MaxCommits)
	}
	return commits, nil
}
