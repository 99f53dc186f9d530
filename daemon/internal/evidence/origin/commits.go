package origin

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/shared/record"
)

// maxWholePatches is for how many of the newest commits the diff from the base is computed, since each repeats the last.
const maxWholePatches = 100

// A node is a commit of the range.
type node struct {
	git.LogEntry
	// floor is the newest commit of the base that it holds, or "".
	floor string
	files []*file
	// patch is the digest of its own diff, and wholePatch that of the diff from floor. Either may be "".
	patch, wholePatch string
	// parent is its first, if that is in the range.
	parent *node
	byPath map[string]*file
}

// A file is what one commit does to one path.
type file struct {
	git.Change
	node  *node
	patch string
	// earlier is the branch's last change to the path.
	earlier *file
	// forms are the change as the commit has it, and then as it would be on older versions of the base.
	forms []*form
	// rebased has, for each part of the change, its blobs in the forms.
	rebased [][]string

	credited  []*edit
	accounted bool
}

// A form is a file's change as a job may have made it.
type form struct {
	// path is where the file was then, and base its blob on the base branch.
	path, base    string
	before, after string
	// parts are the blobs that some of the change alone gives.
	parts []string
}

func (s *search) readRange(ctx context.Context, base, head string) error {
	entries, err := s.History.Log(ctx, base, head, maxCommits)
	if err != nil {
		return err
	}
	// Each commit has two diffs: its own, and that from its floor.
	diffs := make([]git.Diff, 2*len(entries))
	for i, entry := range entries {
		n := &node{LogEntry: entry, byPath: map[string]*file{}}
		err := s.place(ctx, n, base)
		if err == nil && len(n.Parents) < 2 {
			diffs[2*i], err = s.between(cmp.Or(n.Parents...), n.Tree)
		}
		if err == nil && i >= len(entries)-maxWholePatches {
			diffs[2*i+1], err = s.between(n.floor, n.Tree)
		}
		if err != nil {
			return err
		}
		s.nodes, s.byID[n.ID] = append(s.nodes, n), n
	}
	patches, err := s.History.AllPatches(ctx, diffs)
	if err != nil {
		return err
	}
	for i, n := range s.nodes {
		n.patch, n.wholePatch = digest(patches[2*i]), digest(patches[2*i+1])
		if err := s.readFiles(ctx, n, diffs[2*i].Changes, patches[2*i]); err != nil {
			return err
		}
	}
	return nil
}

// place gives a node its parent and its floor.
func (s *search) place(ctx context.Context, n *node, base string) (err error) {
	if len(n.Parents) == 0 {
		return nil
	}
	n.parent, n.floor = s.byID[n.Parents[0]], n.Parents[0]
	switch {
	case len(n.Parents) > 1:
		n.floor, err = s.History.MergeBase(ctx, base, n.ID)
	case n.parent != nil:
		n.floor = n.parent.floor
	}
	return err
}

// readFiles gives a node its own changes. Those of a merge are worked out here, and have no digest.
func (s *search) readFiles(ctx context.Context, n *node, changes []git.Change, patches []git.FilePatch) (err error) {
	if len(n.Parents) > 1 {
		changes, err = s.History.MergeChanges(ctx, n.Commit)
		patches = make([]git.FilePatch, len(changes))
	}
	if err != nil {
		return err
	}
	for i, c := range changes {
		onBase, _, err := s.entryAt(n.floor, c.Path)
		if err != nil {
			return err
		}
		f := &file{Change: c, node: n, patch: patches[i].Digest}
		f.forms = []*form{{path: c.Path, base: onBase.ID, before: c.Old.ID, after: c.New.ID}}
		for p := n.parent; p != nil && f.earlier == nil; p = p.parent {
			f.earlier = p.byPath[c.Path]
		}
		if len(n.Parents) > 1 { // a job that resolves a conflict records its edit from the branch's own version
			ours, _, err := s.entryAt(n.Parents[0], c.Path)
			if err != nil {
				return err
			}
			f.forms = append(f.forms, &form{path: c.Path, base: onBase.ID, before: ours.ID, after: c.New.ID})
		}
		n.files, n.byPath[c.Path] = append(n.files, f), f
	}
	return nil
}

func (s *search) between(from, to string) (git.Diff, error) {
	before, beforeErr := s.objects.Tree(from)
	after, afterErr := s.objects.Tree(to)
	if err := cmp.Or(beforeErr, afterErr); err != nil {
		return git.Diff{}, err
	}
	changes, err := before.Diff(after)
	return git.Diff{From: before, To: after, Changes: changes}, err
}

// digest returns that of a whole diff, or "" if it is empty.
func digest(patches []git.FilePatch) string {
	if len(patches) == 0 {
		return ""
	}
	return git.PatchDigest(patches)
}

// treeOf returns the tree that an id from a record names, and whether the clone has it.
func (s *search) treeOf(id string) (tree git.Tree, found bool, err error) {
	if !record.IsObjectID(id) {
		return tree, false, nil
	}
	tree, err = s.objects.Tree(id)
	if errors.Is(err, git.ErrNoObject) {
		return tree, false, nil
	}
	return tree, err == nil, err
}

// entryAt returns the file or link that a commit has at a path, and whether the clone has that commit.
func (s *search) entryAt(commit, path string) (git.Entry, bool, error) {
	tree, found, err := s.treeOf(commit)
	if !found {
		return git.Entry{}, false, err
	}
	entry, err := tree.Entry(path)
	if kind, _ := tree.Kind(path); kind.IsDir() || entry.IsSubmodule() {
		entry = git.Entry{}
	}
	return entry, true, err
}

// isEmpty reports whether a blob has no content, so that it could be anybody's.
func isEmpty(blob string) bool { return blob == "" || blob == git.BlobID(blob, nil) }

// sameAs returns a blob, and then what a rebase between two turns would have made it from.
func (f *file) sameAs(blob string) []string {
	for _, blobs := range f.rebased {
		if i := slices.Index(blobs, blob); i >= 0 {
			return slices.Concat(blobs[i:], blobs[:i])
		}
	}
	return []string{blob}
}

// startsAt reports whether a version is the one before a file's change, in any of its forms.
func (f *file) startsAt(blob string) bool {
	return slices.ContainsFunc(f.forms, func(v *form) bool { return v.before == blob })
}
