package git

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
)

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
