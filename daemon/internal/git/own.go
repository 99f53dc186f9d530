package git

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// Foreign returns the sets of changes that reached head without being the job's work: the leaving
// of a branch, and then the commits that it inherited. reviewed is the reviewed commit, and upstream are
// those that the job is known to have fetched. merging is the commit of a merge that the job left unfinished, or "".
func (r *Repo) Foreign(ctx context.Context, o *Objects, result *Result, reviewed, merging string, upstream ...string) ([][]Change, error) {
	var sets [][]Change
	left, err := r.leftBehind(ctx, o, result, reviewed)
	if err != nil {
		return nil, err
	}
	if len(left) > 0 {
		sets = append(sets, left)
	}
	inherited, err := r.inherited(ctx, upstream, result.Head, merging)
	if err != nil {
		return nil, err
	}
	for _, commit := range inherited {
		fork, err := r.MergeBase(ctx, r.Base, commit)
		if err != nil {
			return nil, err
		}
		theirs, err := o.Diff(fork, commit)
		if err != nil {
			return nil, err
		}
		sets = append(sets, theirs)
	}
	return sets, nil
}

// leftBehind returns what undoes the first branch's own commits, if the job went to a branch that has none of their work.
func (r *Repo) leftBehind(ctx context.Context, o *Objects, result *Result, reviewed string) ([]Change, error) {
	if result.Branch == r.Branch || result.Head == "" || r.Base == "" || reviewed == "" {
		return nil, nil
	}
	fork, err := r.MergeBase(ctx, r.Base, result.Head)
	if err != nil || fork == r.Base {
		return nil, err
	}
	// Dropping reviewed commits is always the job's doing.
	if kept, err := r.MergeBase(ctx, reviewed, result.Head); err != nil || kept != reviewed {
		return nil, err
	}
	undo, err := o.Diff(r.Base, fork)
	survives := func(c Change) bool {
		_, changed := slices.BinarySearchFunc(result.Changes, c, byPath)
		return !changed
	}
	if !slices.Contains(r.Refs.ids(), result.Head) && slices.ContainsFunc(undo, survives) { // so the commits were rebased
		return nil, err
	}
	return undo, err
}

// OwnChanges returns what the job itself changed: result's changes, less the [Repo.Foreign]
// ones. A file that both changed is compared with what merging it would have given.
func (r *Repo) OwnChanges(ctx context.Context, o *Objects, result *Result, foreign [][]Change) ([]Change, error) {
	head, err := o.Tree(result.Tree)
	if err != nil {
		return nil, err
	}
	own := map[string]Change{}
	for _, c := range result.Changes {
		own[c.Path] = c
	}
	for _, theirs := range foreign {
		for _, their := range theirs {
			c, touched := own[their.Path]
			if !touched {
				now, err := head.Entry(their.Path)
				if err != nil {
					return nil, err
				}
				c.Path = their.Path
				c.Old, _ = now.split()
				c.New = c.Old
			}
			c.Old = r.merged(ctx, o, c.Old, their)
			own[c.Path] = c
		}
	}
	maps.DeleteFunc(own, func(_ string, c Change) bool { return c.Old == c.New })
	changes := slices.AppendSeq([]Change{}, maps.Values(own))
	slices.SortFunc(changes, byPath)
	return changes, nil
}

// merged returns a file with somebody else's change in it. After a conflict it is the
// file as it was, so that the whole of the resolution counts as the job's.
func (r *Repo) merged(ctx context.Context, o *Objects, ours Entry, theirs Change) Entry {
	if ours == theirs.Old || ours == theirs.New {
		return theirs.New
	}
	s, err := r.newStage(indexFiles{})
	if err != nil {
		return ours
	}
	defer s.remove()
	args := []string{"merge-file", "--stdout"}
	for i, side := range []Entry{ours, theirs.Old, theirs.New} {
		content, err := o.Read(side.ID)
		file := filepath.Join(s.folder, fmt.Sprint("side-", i))
		if err != nil || os.WriteFile(file, content, 0o600) != nil {
			return ours
		}
		args = append(args, file)
	}
	var content bytes.Buffer
	if s.stream(ctx, nil, &content, args...) != nil {
		return ours
	}
	id, err := r.WriteFile(ctx, content.Bytes())
	if err != nil {
		return ours
	}
	return Entry{ours.Mode, id}
}
