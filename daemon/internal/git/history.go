package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/countersign/countersign/daemon/internal/redact"
	"github.com/countersign/countersign/shared/record"
)

// maxRange is the most commits that a range may hold.
const maxRange = 50_000

// ErrNoCommit is wrapped in the error for a revision that names no commit.
var ErrNoCommit = errors.New("names no commit here; check its spelling, or fetch it")

// A History reads the commits of the repository around Dir as their objects have
// them. It needs no work tree, and changes nothing. An empty Dir is the working folder.
type History struct {
	Dir string
}

// A Commit is one commit of a [History].
type Commit struct {
	ID      string   `json:"commit"`
	Tree    string   `json:"tree"`
	Subject string   `json:"subject"`
	Parents []string `json:"-"`
}

func (h History) git() program { return newProgram(h.Dir, os.Environ()) }

// Resolve returns the id of the commit that rev names.
func (h History) Resolve(ctx context.Context, rev string) (commitID string, err error) {
	commitID, err = h.git().commitID(ctx, rev)
	if err == nil && commitID == "" {
		return "", fmt.Errorf("%q %w", rev, ErrNoCommit)
	}
	return commitID, err
}

// Commit returns the commit that rev names.
func (h History) Commit(ctx context.Context, rev string) (Commit, error) {
	id, err := h.Resolve(ctx, rev)
	if err != nil {
		return Commit{}, err
	}
	commits, err := h.FirstParents(ctx, 1, id)
	if err != nil {
		return Commit{}, err
	}
	if len(commits) == 0 {
		return Commit{}, fmt.Errorf("%q %w", rev, ErrNoCommit)
	}
	return commits[0], nil
}

// FirstParents lists at most limit commits, newest first. Each of revs is an
// object id, or ^ and an id to leave that commit's history out.
func (h History) FirstParents(ctx context.Context, limit int, revs ...string) ([]Commit, error) {
	args := []string{"rev-list", "--first-parent", "--encoding=UTF-8", "--format=%H %T %P%x00%s", "--max-count=" + strconv.Itoa(limit)}
	args = append(args, revs...)
	out, err := h.git().text(ctx, append(args, "--")...)
	if err != nil {
		return nil, err
	}
	var commits []Commit
	for line := range strings.Lines(out) {
		ids, subject, formatted := strings.Cut(line, "\x00")
		if !formatted { // the header that rev-list adds
			continue
		}
		id := strings.Fields(ids)
		subject = record.Clip(redact.String(strings.ToValidUTF8(strings.TrimSpace(subject), "\uFFFD")), 200)
		commits = append(commits, Commit{ID: id[0], Tree: id[1], Parents: id[2:], Subject: subject})
	}
	return commits, nil
}

// RemoteHead names the default branch of the remote that names the repository, such as origin/HEAD. The clone may lack it.
func (h History) RemoteHead(ctx context.Context) (string, error) {
	r, err := h.remote(ctx)
	return cmp.Or(r.name, "origin") + "/HEAD", err
}

// Shallow reports whether the clone lacks the older part of its history.
func (h History) Shallow(ctx context.Context) (bool, error) {
	answer, err := h.git().text(ctx, "rev-parse", "--is-shallow-repository")
	return answer != "false", err
}

// MergeBase returns the best common ancestor of two commits that the clone has, or "" if it shows none.
func (h History) MergeBase(ctx context.Context, a, b string) (string, error) {
	if a == b {
		return a, nil
	}
	return h.git().lookup(ctx, "merge-base", "--end-of-options", a, b)
}

// Range returns the commits that the branch to has pointed at since from, newest
// first. An empty range is an error, so that one written backwards can't pass.
func (h History) Range(ctx context.Context, from, to string) ([]Commit, error) {
	shallow, err := h.Shallow(ctx)
	if err != nil {
		return nil, err
	}
	if shallow {
		return nil, errors.New("this clone is shallow, so a range could miss commits; " +
			"run `git fetch --unshallow`, or check out with fetch-depth: 0")
	}
	start, err := h.Resolve(ctx, from)
	if err != nil {
		return nil, err
	}
	end, err := h.Resolve(ctx, to)
	if err != nil {
		return nil, err
	}
	commits, err := h.FirstParents(ctx, maxRange+1, end, "^"+start)
	switch {
	case err != nil:
		return nil, err
	case len(commits) == 0:
		return nil, fmt.Errorf("%s..%s holds no commit; the older end comes first", from, to)
	case len(commits) > maxRange:
		return nil, fmt.Errorf("%s..%s holds more than %d commits; check it in parts", from, to, maxRange)
	}
	return commits, nil
}
