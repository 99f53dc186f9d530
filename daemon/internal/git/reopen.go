package git

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// Reopen returns the repository as a job that ran from one moment to another would have found it. It has no
// work tree and none of the user's filters, and what it stores goes when it is closed.
func Reopen(home state.Home, from, to Moment) (*Repo, error) {
	if !record.IsObjectID(from.Tree) || !record.IsObjectID(to.Tree) || from.CommonDir != to.CommonDir || !exists(to.CommonDir) {
		return nil, fmt.Errorf("the repository %q has been moved, removed or replaced", from.CommonDir)
	}
	scratch, err := newScratch(home)
	if err != nil {
		return nil, err
	}
	r := newRepo(Options{Dir: scratch, Env: os.Environ(), Scratch: scratch, ReadOnly: true})
	r.Top, r.gitDir, r.commonDir, r.format, r.ownScratch = scratch, to.GitDir, to.CommonDir, "sha1", true
	if !exists(r.gitDir) {
		r.gitDir = r.commonDir
	}
	if len(to.Tree) == 2*sha256.Size {
		r.format = "sha256"
	}
	r.user = r.user.with("GIT_DIR=" + r.gitDir)
	r.user.roots = []string{r.commonDir}
	r.settings = settings{config: map[string]string{}, files: map[string][]byte{}}
	if ids := shallowCommits(r.commonDir); len(ids) > 0 {
		r.settings.files["shallow"] = ids
	}
	r.Remote, r.RemoteName, r.BaseTree = from.Remote, from.RemoteName, from.Tree
	r.Base, r.Branch, r.Merging, r.Refs = from.Head, from.Branch, from.Merging, from.Position().Refs
	r.unstored = slices.Concat(from.Large, to.Large)
	r.objectVariables() // which makes the folder that readers are sent to
	return r, nil
}

// ResultAt is [Repo.Snapshot] for a repository from [Reopen].
func (r *Repo) ResultAt(o *Objects, to Moment) (*Result, error) {
	changes, err := o.Diff(r.BaseTree, to.Tree)
	result := &Result{Tree: to.Tree, Changes: changes, Branch: to.Branch}
	if tree, err := o.Tree(to.Head); err == nil && tree.ID != to.Head { // a broken HEAD only leaves the commit unknown
		result.Head, result.HeadTree = to.Head, tree.ID
	}
	if result.HeadTree == result.Tree {
		result.Commit = result.Head
	}
	return result, err
}

// Fetched returns [Repo.FetchedTo] for each remote-tracking branch, if any of them may have reached the work tree.
func (r *Repo) Fetched(ctx context.Context, to Moment) (commits []string) {
	if to.Confined || to.Head == r.Base && to.Merging == r.Merging {
		return nil
	}
	for ref, tip := range to.Position().Refs {
		if commit := r.FetchedTo(ctx, ref, tip); commit != "" {
			commits = append(commits, commit)
		}
	}
	return commits
}

// FetchedTo returns the commit to which fetching had moved a remote-tracking branch by the time that it was at tip,
// short of what this clone pushed there. It is "" if the branch's log shows no such move.
func (r *Repo) FetchedTo(ctx context.Context, ref, tip string) string {
	if !strings.HasPrefix(ref, "refs/remotes/") || tip == r.Refs[ref] || !record.IsObjectID(tip) {
		return ""
	}
	log, err := r.refLog(ctx, ref)
	end := slices.IndexFunc(log, func(m refMove) bool { return m.to == tip })
	if err != nil || end < 0 {
		return ""
	}
	if before, pushed := beforePush(log[end:], r.Refs[ref]); pushed {
		return before
	}
	return tip
}

// Committed returns the commits that were made in the work tree between two moments, and their changes, as far as HEAD's log shows.
func (r *Repo) Committed(o *Objects, from, to Moment) (commits []string, changes []Change) {
	log, _ := readFile(headLog(to.GitDir), maxSettings)
	if from.HeadLog < 0 || from.HeadLog >= to.HeadLog || to.HeadLog > int64(len(log)) {
		return nil, nil
	}
	for line := range strings.Lines(string(log[from.HeadLog:to.HeadLog])) { // "<old id> <new id> <who and when>\t<cause>"
		facts, cause, _ := strings.Cut(line, "\t")
		ids := strings.Fields(facts)
		if len(ids) < 2 || !strings.HasPrefix(cause, "commit: ") && !strings.HasPrefix(cause, "commit (amend): ") {
			continue
		}
		if made, err := o.Diff(ids[0], ids[1]); err == nil {
			commits, changes = append(commits, ids[1]), append(changes, made...)
		}
	}
	return commits, changes
}

// SetAside names the branches and the stash in which some work left what it made between two moments. committed is from [Repo.Committed].
func (r *Repo) SetAside(ctx context.Context, from, to Moment, committed []string) (places []string) {
	for ref, tip := range to.Position().Refs {
		branch, isBranch := strings.CutPrefix(ref, "refs/heads/")
		if !isBranch || tip == r.Refs[ref] || !slices.Contains(committed, tip) {
			continue
		}
		if fork, err := r.MergeBase(ctx, to.Head, tip); err != nil || fork != tip {
			places = append(places, "branch "+branch)
		}
	}
	// Worktrees share the stash, but each has its own log of HEAD, in which stashing leaves a line.
	if to.HeadLog != from.HeadLog && len(to.Stashes) > 0 && !slices.Contains(from.Stashes, to.Stashes[0]) && from.Tree == to.Tree {
		places = append(places, "the stash")
	}
	slices.Sort(places)
	return places
}

func headLog(gitDir string) string { return filepath.Join(gitDir, "logs", "HEAD") }

// Unstashed returns the changes of each stash from before some work that was applied during it. That is
// one whose files all changed, and that is gone or has left them just as it had them.
func Unstashed(o *Objects, from, to Moment, changes []Change) (sets [][]Change) {
	for _, stash := range from.Stashes {
		stashed, err := o.stashed(stash)
		kept := slices.Contains(to.Stashes, stash)
		missed := func(c Change) bool {
			at, changed := slices.BinarySearchFunc(changes, c, byPath)
			return !changed || kept && changes[at].New != c.New
		}
		if err == nil && len(stashed) > 0 && !slices.ContainsFunc(stashed, missed) {
			sets = append(sets, stashed)
		}
	}
	return sets
}

// stashed returns what a stash changes. Its first parent is where it was made, and a third has its untracked files.
func (o *Objects) stashed(stash string) ([]Change, error) {
	text, err := o.Read(stash)
	header, _, _ := strings.Cut(string(text), "\n\n")
	var parents []string
	for line := range strings.SplitSeq(header, "\n") {
		if id, ok := strings.CutPrefix(line, "parent "); ok {
			parents = append(parents, id)
		}
	}
	if err != nil || len(parents) < 2 {
		return nil, err
	}
	changes, err := o.Diff(parents[0], stash)
	if err != nil || len(parents) < 3 {
		return changes, err
	}
	untracked, err := o.Diff("", parents[2])
	return append(changes, untracked...), err
}
