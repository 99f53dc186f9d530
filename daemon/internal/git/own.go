package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// OwnChanges returns what the job itself changed: result's changes, less those that came with the
// inherited commits. A file that both changed is compared with what merging it would have given.
func (r *Repo) OwnChanges(ctx context.Context, o *Objects, result *Result, inherited []string) ([]Change, error) {
	head, err := o.Tree(result.Tree)
	if err != nil {
		return nil, err
	}
	own := map[string]Change{}
	for _, c := range result.Changes {
		own[c.Path] = c
	}
	for _, commit := range inherited {
		theirs, err := r.changesSinceFork(ctx, o, commit)
		if err != nil {
			return nil, err
		}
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

// changesSinceFork returns what a commit's history changed since it parted from Base's.
func (r *Repo) changesSinceFork(ctx context.Context, o *Objects, commit string) ([]Change, error) {
	fork, err := r.MergeBase(ctx, r.Base, commit)
	if err != nil {
		return nil, err
	}
	from, fromErr := o.Tree(fork)
	to, toErr := o.Tree(commit)
	if err := errors.Join(fromErr, toErr); err != nil {
		return nil, err
	}
	return from.Diff(to)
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

// WriteFile stores a file's content, and returns its id.
func (r *Repo) WriteFile(ctx context.Context, content []byte) (string, error) {
	s, err := r.newStage(indexFiles{})
	if err != nil {
		return "", err
	}
	defer s.remove()
	sum := r.BlobHash(int64(len(content)))
	sum.Write(content)
	return fmt.Sprintf("%x", sum.Sum(nil)), s.stream(ctx, bytes.NewReader(content), nil, "hash-object", "-w", "--no-filters", "--stdin")
}

// WriteTree stores a tree with some paths replaced, or removed by the zero entry. What stands in the way of one goes too.
func (r *Repo) WriteTree(ctx context.Context, from Tree, entries map[string]Entry) (Tree, error) {
	s, err := r.newStage(indexFiles{})
	if err != nil {
		return Tree{}, err
	}
	defer s.remove()
	var removed, set []string
	for _, path := range slices.Sorted(maps.Keys(entries)) {
		if e := entries[path]; e == (Entry{}) {
			removed = append(removed, r.removal(path))
		} else {
			set = append(set, e.Mode+" "+e.ID+"\t"+path)
		}
	}
	if _, err := s.text(ctx, "read-tree", from.ID); err != nil {
		return Tree{}, err
	}
	if err := s.update(ctx, append(removed, set...), "--replace", "--index-info"); err != nil {
		return Tree{}, err
	}
	id, err := s.text(ctx, "write-tree", "--missing-ok")
	if err != nil {
		return Tree{}, err
	}
	written, err := from.objects.Tree(id)
	if err != nil {
		return Tree{}, err
	}
	return written, checkEdited(from, written, entries)
}

// checkEdited sees that git, which took the first tree's objects on trust, changed nothing else.
func checkEdited(from, to Tree, entries map[string]Entry) error {
	changes, err := from.Diff(to)
	for _, c := range changes {
		if want, listed := entries[c.Path]; listed && c.New == want || !listed && c.New == (Entry{}) && inTheWay(c.Path, entries) {
			continue
		}
		return fmt.Errorf("git wrote a tree with another %q than it was given; run `git fsck`", c.Path)
	}
	for path, want := range entries {
		got, entryErr := to.Entry(path)
		if file, _ := got.split(); entryErr != nil || file != want {
			return cmp.Or(entryErr, fmt.Errorf("git wrote a tree without the %q that it was given; run `git fsck`", path))
		}
	}
	return err
}

// inTheWay reports whether a file stands where one of the entries needs a folder, or the other way round.
func inTheWay(path string, entries map[string]Entry) bool {
	for other, e := range entries {
		if e != (Entry{}) && (strings.HasPrefix(other, path+"/") || strings.HasPrefix(path, other+"/")) {
			return true
		}
	}
	return false
}
