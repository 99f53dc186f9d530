package git

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/shared/canon"
)

// maxTextFile is the largest file that is compared by lines. A larger one counts as binary, and is not read.
const maxTextFile = "8m"

// A FilePatch describes a change in a way that survives a clean rebase.
type FilePatch struct {
	// Text is set when it was compared by lines, so that there are counts.
	Text           bool
	Added, Deleted int64
	Digest         string
}

// PatchDigest returns the digest of a whole diff, from those of its files in the order of their paths.
func PatchDigest(files []FilePatch) string {
	sum := sha256.New()
	for _, f := range files {
		fmt.Fprintln(sum, f.Digest)
	}
	return canon.FormatDigest(sum.Sum(nil))
}

// Patches describes each of the changes between two trees. docs/formats.md specifies the digests.
func (r *Repo) Patches(ctx context.Context, from, to Tree, changes []Change) ([]FilePatch, error) {
	return r.patches(ctx, []Diff{{from, to, changes}})
}

// A Diff is two trees, and the changes between them.
type Diff struct {
	From, To Tree
	Changes  []Change
}

// patches describes the changes of all the diffs, one after another, with one run of git.
func (r *Repo) patches(ctx context.Context, diffs []Diff) ([]FilePatch, error) {
	var pairs strings.Builder
	var changes []Change
	for _, d := range diffs {
		if len(d.Changes) > 0 {
			fmt.Fprintln(&pairs, cmp.Or(d.From.ID, r.emptyTree()), cmp.Or(d.To.ID, r.emptyTree()))
			changes = append(changes, d.Changes...)
		}
	}
	if len(changes) == 0 {
		return nil, nil
	}
	s, err := r.store()
	if err != nil {
		return nil, err
	}
	defer s.remove()
	// One line of context ties a change to its place, and is the most that every clean rebase keeps.
	args := []string{
		"diff-tree", "-r", "-p", "-U1", "--full-index", "--no-renames", "--diff-algorithm=myers", "--no-indent-heuristic", "--stdin",
	}
	g := s.with("GIT_CONFIG_COUNT=2", "GIT_CONFIG_KEY_0=core.bigFileThreshold", "GIT_CONFIG_VALUE_0="+maxTextFile,
		"GIT_CONFIG_KEY_1=core.attributesFile", "GIT_CONFIG_VALUE_1="+os.DevNull)
	diff, w := io.Pipe()
	var calls errgroup.Group
	calls.Go(func() error {
		return w.CloseWithError(g.stream(ctx, strings.NewReader(pairs.String()), w, append(args, r.withoutLarge(changes)...)...))
	})
	sections, err := readHunks(diff)
	if err := errors.Join(err, diff.Close(), calls.Wait()); err != nil {
		return nil, err
	}

	patches := make([]FilePatch, len(changes))
	var read []string
	for i, c := range changes {
		content := c.Old.ID + " " + c.New.ID
		switch h := sections[r.idOrZeros(c.Old)+".."+r.idOrZeros(c.New)]; {
		case c.Old.IsSubmodule() || c.New.IsSubmodule():
		case c.Old.ID == c.New.ID:
			content, patches[i].Text = "", true
		case h != nil && !h.binary:
			content, patches[i] = canon.FormatDigest(h.sum.Sum(nil)), FilePatch{Text: true, Added: h.added, Deleted: h.deleted}
			read = append(read, c.Old.ID, c.New.ID)
		}
		patches[i].Digest = canon.Digest([]byte(strings.Join([]string{c.Path, c.Old.Mode, c.New.Mode, content}, "\x00")))
	}
	// Git took the files' objects on trust. For a few, the reader that is open saves starting another.
	const few = 100
	read = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(read))), func(id string) bool { return id == "" })
	if len(read) > few {
		return patches, r.readObjects(ctx, s.program, read, io.Discard)
	}
	for _, id := range read {
		if _, err := diffs[0].To.objects.Read(id); err != nil {
			return nil, err
		}
	}
	return patches, nil
}

// Patches is [Repo.Patches] for a clone in which no job runs. Its settings and attributes play no part there either.
func (h History) Patches(ctx context.Context, from, to Tree, changes []Change) ([]FilePatch, error) {
	r, err := h.asStore(ctx)
	if err != nil {
		return nil, err
	}
	return r.Patches(ctx, from, to, changes)
}

// AllPatches is [History.Patches] for many diffs, whose trees have one reader. It starts git no more often than for one.
func (h History) AllPatches(ctx context.Context, diffs []Diff) ([][]FilePatch, error) {
	r, err := h.asStore(ctx)
	if err != nil {
		return nil, err
	}
	patches, err := r.patches(ctx, diffs)
	if err != nil {
		return nil, err
	}
	each := make([][]FilePatch, len(diffs))
	for i, d := range diffs {
		each[i], patches = patches[:len(d.Changes)], patches[len(d.Changes):]
	}
	return each, nil
}

func (r *Repo) idOrZeros(e Entry) string {
	return cmp.Or(e.ID, strings.Repeat("0", 2*newHash(r.format).Size()))
}

func (r *Repo) emptyTree() string {
	sum := newHash(r.format)
	_, _ = io.WriteString(sum, "tree 0\x00")
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// hunks sums up one file's part of a diff.
type hunks struct {
	sum            hash.Hash
	added, deleted int64
	binary         bool
}

// readHunks returns a diff's parts by their "<old id>..<new id>". Every line of a hunk
// starts with a mark, so no file's content can pass for a header.
func readHunks(diff io.Reader) (map[string]*hunks, error) {
	sections := map[string]*hunks{}
	h, inHeader := &hunks{}, true
	for in := bufio.NewReader(diff); ; {
		line, err := in.ReadBytes('\n')
		switch {
		case errors.Is(err, io.EOF):
			return sections, nil
		case err != nil:
			return nil, err
		case bytes.HasPrefix(line, []byte("diff --git ")):
			h, inHeader = &hunks{sum: sha256.New()}, true
		case line[0] == '@':
			inHeader = false
			h.sum.Write([]byte("@@\n"))
		case inHeader && bytes.HasPrefix(line, []byte("index ")):
			sections[string(bytes.Fields(line)[1])] = h
		case inHeader:
			h.binary = h.binary || bytes.HasPrefix(line, []byte("Binary files "))
		case strings.IndexByte(` +-\`, line[0]) >= 0: // any other line names the next two trees
			h.sum.Write(line)
			switch line[0] {
			case '+':
				h.added++
			case '-':
				h.deleted++
			}
		}
	}
}
