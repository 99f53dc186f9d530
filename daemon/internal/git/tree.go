package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
)

// A Result is the work tree after a job.
type Result struct {
	Tree    string
	Commit  string   // HEAD, when its tree is Tree
	Changes []Change // from before the job, sorted
	LeftOut []string // nested repositories with no commit, which a tree can't hold

	Head, HeadTree string // HEAD and its tree, whatever that is
	Branch         string // that HEAD is on now
}

// indexBefore indexes the work tree as it is before the job. It starts from the
// user's index, so only files that are already dirty are read.
func (r *Repo) indexBefore(ctx context.Context) error {
	index, err := readIndex(r.gitDir)
	if err != nil {
		return err
	}
	s, err := r.newStage(index)
	if err != nil {
		return err
	}
	defer s.remove()

	var staged string
	var calls errgroup.Group
	differs := func() (err error) {
		if r.Base != "" {
			staged, err = s.text(ctx, "diff-index", "--cached", "--name-only", "--ignore-submodules=dirty", r.Base, "--")
		}
		return err
	}
	calls.Go(differs)
	if r.Base != "" {
		into(&calls, &r.committedTree, func() (string, error) { return s.text(ctx, "rev-parse", r.Base+"^{tree}") })
	}
	var p pending
	r.before, err = r.listIndex(ctx, s, index)
	if err == nil {
		p, err = r.findPending(ctx, s, r.before, r.sweep(index, r.before))
	}
	waitErr := calls.Wait()
	if err == nil {
		err = waitErr
	}
	if err != nil {
		return err
	}
	r.large, r.unwatched, r.straysBefore = map[string]string{}, map[string]stamp{}, p.strays
	if len(p.gone)+len(p.changed)+len(p.added) > 0 { // what was read meanwhile is out of date
		var large map[string]largeEntry
		p.added, large, err = r.indexLarge(ctx, s, p.added)
		if err != nil {
			return err
		}
		for path, file := range large {
			r.large[path], r.unwatched[path] = file.id, file.stamp
		}
		if err := s.add(ctx, p); err != nil {
			return err
		}
		r.dirty = slices.Concat(p.changed, p.added)
		calls.Go(differs)
		index, err = readIndex(s.folder)
		if err == nil {
			r.before, err = r.listIndex(ctx, s, index)
			r.straysBefore = r.strays(r.before) // the index may have lost a folder
		}
		if err := cmp.Or(err, calls.Wait()); err != nil {
			return err
		}
	}
	r.index, r.Dirty = index, staged != "" || r.Base == "" && len(r.before) > 0
	r.BaseTree = r.committedTree
	if r.Dirty || r.Base == "" { // an unfinished merge has no tree until its files are added, which they are by now
		r.BaseTree, err = s.text(ctx, "write-tree", "--missing-ok")
		if err != nil {
			return err
		}
	}
	for _, e := range r.before {
		if (e.skipped || e.assumed) && r.large[e.path] == "" {
			r.unwatched[e.path] = stampOf(filepath.Join(r.Top, e.path))
		}
	}
	return nil
}

// Snapshot takes the tree of the work as it is now, uncommitted files included.
// The agent's processes must be gone. It adds objects to the repository and
// changes nothing else there.
func (r *Repo) Snapshot(ctx context.Context) (*Result, error) {
	s, err := r.newStage(r.index)
	if err != nil {
		return nil, err
	}
	defer s.remove()

	result := &Result{}
	// Each git command starts a sandbox, so this runs beside all the rest.
	var reading sync.WaitGroup
	defer reading.Wait()
	reading.Go(func() { r.readHead(ctx, s, result) })
	swept := r.sweep(r.index, r.before)
	written, err := r.written(swept)
	if err != nil {
		return nil, err
	}
	tracked := r.tracked(ctx)
	if len(r.large) > 0 { // git will then miss no object, so one that the job pruned would go unnoticed
		for _, path := range r.dirty {
			written[path] = true
		}
	}
	after, err := r.writeTree(ctx, s, tracked, written, swept, result)
	if _, fifo := errors.AsType[fifoError](err); err != nil && !fifo && ctx.Err() == nil {
		// The job may have pruned the objects of files that were dirty before it.
		for _, e := range r.before {
			if _, ok := r.unwatched[e.path]; !ok {
				written[e.path] = true
			}
		}
		after, err = r.writeTree(ctx, s, tracked, written, nil, result)
	}
	if err != nil {
		return nil, err
	}
	reading.Wait()
	if result.HeadTree == result.Tree {
		result.Commit = result.Head
	}
	result.Changes = []Change{}
	pair(r.before, after, func(path string, was, is entry) {
		if was.object != is.object {
			result.Changes = append(result.Changes, Change{path, was.entry(), is.entry()})
		}
	})
	return result, nil
}

// readHead fills in HEAD's facts. A HEAD that is broken or forged only leaves the commit unknown.
func (r *Repo) readHead(ctx context.Context, s stage, result *Result) {
	at, _ := r.Position(ctx)
	result.Branch = at.Branch
	if at.Head == "" {
		return
	}
	if at.Head == r.Base {
		result.Head, result.HeadTree = r.Base, r.committedTree
	} else if tree, err := r.treeOf(ctx, s.program, at.Head); err == nil {
		result.Head, result.HeadTree = at.Head, tree
	}
}

// writeTree returns the tree's entries. swept, unless nil, is of the index from before the job, which the stage still has.
func (r *Repo) writeTree(
	ctx context.Context, s stage, tracked []entry, written map[string]bool, swept sweep, result *Result,
) ([]entry, error) {
	reread, edited, err := r.reconcile(ctx, s, tracked, written)
	if err != nil {
		return nil, err
	}
	entries := r.before
	if edited || swept == nil {
		var index indexFiles
		index, entries, err = r.listStage(ctx, s)
		if err != nil {
			return nil, err
		}
		swept = r.sweep(index, entries)
	}
	p, err := r.findPending(ctx, s, entries, swept)
	if err != nil {
		return nil, err
	}
	if err := s.add(ctx, p, reread...); err != nil {
		return nil, err
	}
	result.LeftOut = p.leftOut
	args := []string{"write-tree"}
	if r.settings.partial || len(r.large) > 0 {
		args = append(args, "--missing-ok")
	}
	var calls errgroup.Group
	into(&calls, &result.Tree, func() (string, error) { return s.text(ctx, args...) })
	_, after, err := r.listStage(ctx, s)
	return after, cmp.Or(calls.Wait(), err)
}

// tracked lists the user's index as the job left it, or as we knew it if the job wrecked it.
func (r *Repo) tracked(ctx context.Context) []entry {
	index, err := readIndex(r.gitDir)
	if err != nil || bytes.Equal(index.files["index"], r.index.files["index"]) {
		return r.before
	}
	s, err := r.newStage(index)
	if err != nil {
		return r.before
	}
	defer s.remove()
	entries, err := r.listIndex(ctx, s, index)
	if err != nil {
		return r.before
	}
	return entries
}

// written finds the known files that changed during the job. Git compares
// change times by the second, which misses an edit that keeps size and mtime.
func (r *Repo) written(swept sweep) (map[string]bool, error) {
	top, err := os.Open(r.Top)
	if err != nil {
		return nil, err
	}
	defer func() { _ = top.Close() }()
	written, topFD := map[string]bool{}, int(top.Fd())
	for i, e := range r.before {
		var now stamp
		if swept != nil {
			now = swept[i].stamp
		} else {
			now = stampAt(topFD, e.path)
		}
		if was, ok := r.unwatched[e.path]; ok && now != was || !ok && now.since(r.opened) {
			written[e.path] = true
		}
	}
	return written, nil
}

// reconcile marks the files that git must read again, and follows the job's own
// `git add -f` and `git rm --cached`. The user's index says which paths are
// tracked; it is never believed about a file that can be read. A few plain files it
// returns unmarked, for [stage.add], which saves a command. edited is set if it changed the index.
func (r *Repo) reconcile(ctx context.Context, s stage, tracked []entry, written map[string]bool) (reread []entry, edited bool, err error) {
	const few = 32
	var lines, absent []string
	untracked := map[string]bool{}
	pair(r.before, tracked, func(path string, ours, theirs entry) {
		was, unwatched := r.unwatched[path]
		switch {
		case theirs.path == "":
			untracked[path] = true
			if written[path] || unwatched && r.large[path] == "" {
				lines = append(lines, ours.line())
			}
		case ours.object != theirs.object:
			lines = append(lines, theirs.line())
			// A merge or a checkout can change files outside a sparse checkout.
			outside := unwatched && was == stamp{} || ours.path == "" && r.settings.sparse
			if outside && theirs.skipped && !exists(filepath.Join(r.Top, path)) {
				absent = append(absent, path)
			}
		case written[path] && len(written) <= few && !unwatched && ours.entry().isFile():
			reread = append(reread, ours)
		case written[path]:
			lines = append(lines, ours.line())
		}
	})
	if len(untracked) > 0 {
		ignored, err := s.list(ctx, "ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
		if err != nil {
			return nil, false, err
		}
		for _, path := range ignored {
			if untracked[path] {
				lines = append(lines, r.removal(path))
			}
		}
	}
	if err := s.update(ctx, lines, "--index-info"); err != nil {
		return nil, false, err
	}
	return reread, len(lines)+len(absent) > 0, s.update(ctx, absent, "--skip-worktree", "--stdin")
}
