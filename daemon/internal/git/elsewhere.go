package git

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/shared/record"
)

// A worktree is another checkout of the repository.
type worktree struct {
	top, gitDir string
	// head is a branch's full name, or a commit.
	head string
}

// worktrees reads git's own files, since git would obey each worktree's settings.
func (r *Repo) worktrees() map[string]worktree {
	line := func(path ...string) string {
		text, _ := readFile(filepath.Join(path...), 1<<20) // one that is damaged holds no work that git could find
		return strings.TrimPrefix(strings.TrimSpace(string(text)), symbolicPrefix)
	}
	found := map[string]worktree{r.commonDir: {filepath.Dir(r.commonDir), r.commonDir, line(r.commonDir, "HEAD")}}
	linked, _ := os.ReadDir(filepath.Join(r.commonDir, "worktrees"))
	for _, entry := range linked {
		dir := filepath.Join(r.commonDir, "worktrees", entry.Name())
		found[dir] = worktree{filepath.Dir(absolute(dir, line(dir, "gitdir"))), dir, line(dir, "HEAD")}
	}
	delete(found, r.gitDir)
	return found
}

func (r *Repo) stashSize() int64 {
	if info, err := os.Stat(filepath.Join(r.commonDir, "logs", "refs", "stash")); err == nil {
		return info.Size()
	}
	return 0
}

// IsWorktree reports whether a path of the job's tree is another checkout of the same repository.
func (r *Repo) IsWorktree(path string) bool {
	top := filepath.Join(r.Top, path)
	return slices.ContainsFunc(slices.Collect(maps.Values(r.worktrees())), func(w worktree) bool { return w.top == top })
}

// WorkElsewhere names the worktrees, branches and stash in which the job left work that its tree lacks.
// upstream is a commit that the job is known to have fetched. A worktree that the job could not
// write is somebody else's, and so is the branch there.
func (r *Repo) WorkElsewhere(ctx context.Context, o *Objects, result *Result, now Refs, upstream string) (places []string, err error) {
	// hasWork reports whether a commit is new, and has files that the job's tree doesn't.
	hasWork := func(commit string) bool {
		if tree, err := o.Tree(commit); commit == "" || commit == result.Head || err == nil && tree.ID == result.Tree {
			return false
		}
		s, storeErr := r.store()
		if storeErr != nil {
			err = storeErr
			return true
		}
		defer s.remove()
		known := excluding(append(r.Refs.ids(), r.Base, result.Head, upstream)...)
		fresh, listErr := s.commits(ctx, append(known, commit), "rev-list", "--max-count=1")
		return listErr != nil || len(fresh) > 0
	}
	checkedOut := map[string]bool{}
	for dir, w := range r.worktrees() {
		checkedOut[w.head] = true
		was, existed := r.worktreesBefore[dir]
		if inside := fspath.Inside(w.top, r.Top); !inside && (existed || r.confine != nil && exists(w.top)) {
			continue
		}
		commit := w.head
		if !record.IsObjectID(commit) {
			commit = now[w.head]
		}
		if commit != was.head && hasWork(commit) || r.wroteIn(ctx, w, commit) {
			rel, _ := fspath.Rel(w.top, r.Top)
			places = append(places, "worktree "+cmp.Or(rel, w.top))
		}
	}
	for ref, commit := range now {
		if branch, isBranch := strings.CutPrefix(ref, "refs/heads/"); isBranch && commit != r.Refs[ref] && !checkedOut[ref] && hasWork(commit) {
			places = append(places, "branch "+branch)
		}
	}
	if r.stashSize() > r.stashBefore {
		places = append(places, "the stash")
	}
	slices.Sort(places)
	return places, err
}

// wroteIn reports whether a worktree has uncommitted changes that are as new as the job.
func (r *Repo) wroteIn(ctx context.Context, w worktree, commit string) bool {
	if commit == "" || !exists(w.top) || !exists(w.gitDir) {
		return false
	}
	paths, err := r.uncommitted(ctx, w, commit)
	return err != nil || r.anyWritten(w.top, paths)
}

// uncommitted returns the files of another checkout that differ from its commit.
func (r *Repo) uncommitted(ctx context.Context, w worktree, commit string, env ...string) ([]string, error) {
	index, err := readIndex(w.gitDir)
	if err != nil {
		return nil, err
	}
	s, err := r.newStage(index)
	if err != nil {
		return nil, err
	}
	defer s.remove()
	g := s.with("GIT_WORK_TREE=" + w.top).with(env...)
	g.dir = w.top
	changed, changedErr := g.list(ctx, "diff", "-z", "--name-only", "--ignore-submodules=all", commit, "--")
	untracked, untrackedErr := g.list(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	return append(changed, untracked...), cmp.Or(changedErr, untrackedErr)
}

// anyWritten reports whether one of the paths below top is as new as the job.
func (r *Repo) anyWritten(top string, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool {
		path = filepath.Join(top, path)
		for !exists(path) { // a deletion shows in the folder
			path = filepath.Dir(path)
		}
		return stampOf(path).since(r.opened)
	})
}

// BranchesTouched returns the branches that have been moved or removed since the job began. It leaves out the
// one that the job began and ended on, and those of worktrees outside its own, where somebody else is at work.
func (r *Repo) BranchesTouched(now Refs, current string) (branches []record.Branch) {
	others := map[string]bool{}
	for _, w := range slices.Concat(slices.Collect(maps.Values(r.worktreesBefore)), slices.Collect(maps.Values(r.worktrees()))) {
		if !fspath.Inside(w.top, r.Top) && exists(w.top) && w.headLogEndsAt(now[w.head]) {
			others[w.head] = true
		}
	}
	for _, ref := range slices.Sorted(maps.Keys(r.Refs)) {
		name, isBranch := strings.CutPrefix(ref, "refs/heads/")
		was := r.Refs[ref]
		if isBranch && record.IsObjectID(was) && now[ref] != was && !others[ref] && (name != r.Branch || name != current) {
			branches = append(branches, record.Branch{Name: name, Was: was})
		}
	}
	return branches
}

// headLogEndsAt reports whether the worktree itself made the move to a commit.
func (w worktree) headLogEndsAt(commit string) bool {
	log, _ := readFile(headLog(w.gitDir), maxSettings) // with no log, the move counts as the job's
	text := strings.TrimSpace(string(log))
	fields := strings.Fields(text[strings.LastIndexByte(text, '\n')+1:])
	return len(fields) > 1 && fields[1] == commit
}
