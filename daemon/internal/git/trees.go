package git

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/countersign/countersign/shared/record"
)

const (
	// maxObject is the largest tree, commit or file that is read whole.
	maxObject = 64 << 20
	// A few small trees can name each other so often that they hold billions of files.
	maxTreeChanges = 2_000_000
	maxTreeDepth   = 1024
)

// ErrNoObject is wrapped in the error for an object that the repository lacks.
var ErrNoObject = errors.New("the repository lacks object")

// An Entry is what a tree holds at a path. The zero Entry is nothing.
type Entry struct{ Mode, ID string }

// IsSubmodule reports whether the entry is a commit of another repository.
func (e Entry) IsSubmodule() bool { return e.Mode == gitlinkMode }

// A Change is a file, link or submodule that differs between two trees.
type Change struct {
	Path     string
	Old, New Entry
}

func byPath(a, b Change) int { return strings.Compare(a.Path, b.Path) }

// Paths returns the paths of changes.
func Paths(changes []Change) []string {
	paths := make([]string, len(changes))
	for i, c := range changes {
		paths[i] = c.Path
	}
	return paths
}

// Objects reads a repository's trees and files through one git process. It checks each against its
// id, since a job can write to the store. Only one goroutine may use it at a time.
type Objects struct {
	requests *os.File
	answers  *bufio.Reader
	close    func()
	trees    map[string]map[string]Entry
}

// Objects starts reading the repository's objects. Close it before a step starts.
func (r *Repo) Objects(ctx context.Context) (*Objects, error) {
	s, err := r.store()
	if err != nil {
		return nil, err
	}
	return openObjects(ctx, s.program, s.remove)
}

// Objects starts reading the repository's objects.
func (h History) Objects(ctx context.Context) (*Objects, error) {
	// In a partial clone git would die at an object that it may not fetch, and a record can name any.
	r, err := h.asStore(ctx)
	if err != nil {
		return nil, err
	}
	return r.Objects(ctx)
}

// asStore returns a Repo that is good only for [Repo.store].
func (h History) asStore(ctx context.Context) (*Repo, error) {
	r := &Repo{user: h.git(), settings: settings{config: map[string]string{}, files: map[string][]byte{}}}
	out, err := r.user.text(ctx, "rev-parse", "--show-object-format", "--path-format=absolute", "--git-common-dir")
	r.format, r.commonDir, _ = strings.Cut(out, "\n")
	r.gitDir = r.commonDir
	return r, err
}

func openObjects(ctx context.Context, g program, cleanUp func()) (*Objects, error) {
	stdin, requests, err := os.Pipe()
	if err != nil {
		cleanUp()
		return nil, err
	}
	answers, stdout := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		stdout.CloseWithError(g.stream(ctx, stdin, stdout, "cat-file", "--batch"))
	}()
	return &Objects{requests: requests, answers: bufio.NewReader(answers), trees: map[string]map[string]Entry{}, close: func() {
		_, _ = requests.Close(), answers.Close()
		<-done
		_ = stdin.Close()
		cleanUp()
	}}, nil
}

// Close ends the git process.
func (o *Objects) Close() { o.close() }

// Read returns the content of an object.
func (o *Objects) Read(id string) ([]byte, error) {
	_, content, err := o.read(id)
	return content, err
}

func (o *Objects) read(id string) (kind string, content []byte, err error) {
	if !record.IsObjectID(id) {
		return "", nil, fmt.Errorf("%.80q is no object id", id)
	}
	if _, err := io.WriteString(o.requests, id+"\n"); err != nil {
		return "", nil, err
	}
	var text boundedBuffer
	kind, err = copyObject(o.answers, id, &text)
	if err == nil && text.size > maxObject {
		return "", nil, fmt.Errorf("git object %s is over the limit of %d MiB", id, maxObject>>20)
	}
	return kind, text.kept, err
}

// A boundedBuffer counts what passes maxObject without keeping it, so that the next answer can still be read.
type boundedBuffer struct {
	kept []byte
	size int
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	b.size += len(p)
	if b.size <= maxObject {
		b.kept = append(b.kept, p...)
	}
	return len(p), nil
}

// Tree returns the tree with an id, or that of the commit with it. The id "" gives the empty tree.
func (o *Objects) Tree(id string) (Tree, error) {
	if id == "" {
		return Tree{objects: o}, nil
	}
	kind, content, err := o.read(id)
	if err != nil {
		return Tree{}, err
	}
	if kind == "commit" {
		first, _, _ := bytes.Cut(content, []byte{'\n'})
		id = strings.TrimPrefix(string(first), "tree ")
	}
	_, err = o.entries(id)
	return Tree{id, o}, err
}

func (o *Objects) entries(id string) (map[string]Entry, error) {
	if entries, seen := o.trees[id]; seen || id == "" {
		return entries, nil
	}
	kind, rest, err := o.read(id)
	if err != nil {
		return nil, err
	}
	entries := map[string]Entry{}
	for kind == "tree" && len(rest) > 0 { // "<mode> <name>\0<binary id>"
		header, after, _ := bytes.Cut(rest, []byte{0})
		mode, name, _ := strings.Cut(string(header), " ")
		// Git would take one of two entries of a name, and a reader here the other.
		if _, twice := entries[name]; twice || len(after) < len(id)/2 || !isName(name) {
			break
		}
		entries[name] = Entry{fmt.Sprintf("%06s", mode), hex.EncodeToString(after[:len(id)/2])}
		rest = after[len(id)/2:]
	}
	if kind != "tree" || len(rest) > 0 {
		return nil, fmt.Errorf("git object %s is not a sound tree; run `git fsck`", id)
	}
	o.trees[id] = entries
	return entries, nil
}

func isName(s string) bool { return s != "" && s != "." && s != ".." && !strings.Contains(s, "/") }

// A Tree is one tree of some [Objects]. Its paths have slashes, and "." is its top.
type Tree struct {
	// ID is "" for the empty tree.
	ID      string
	objects *Objects
}

// Entry returns what is at a path, following no link.
func (t Tree) Entry(name string) (Entry, error) {
	at := Entry{treeMode, t.ID}
	if name == "." {
		return at, nil
	}
	for part := range strings.SplitSeq(name, "/") {
		if at.Mode != treeMode {
			return Entry{}, nil
		}
		entries, err := t.objects.entries(at.ID)
		if err != nil {
			return Entry{}, err
		}
		at = entries[part]
	}
	return at, nil
}

// Kind returns a path's type: 0 for a file, fs.ModeSymlink, fs.ModeDir, or fs.ModeIrregular for
// a submodule. The error is fs.ErrNotExist if nothing is there.
func (t Tree) Kind(name string) (fs.FileMode, error) {
	e, err := t.Entry(name)
	if err == nil && e.Mode == "" {
		err = &fs.PathError{Op: "read", Path: name, Err: fs.ErrNotExist}
	}
	return map[string]fs.FileMode{ModeLink: fs.ModeSymlink, treeMode: fs.ModeDir, gitlinkMode: fs.ModeIrregular}[e.Mode], err
}

// ReadFile returns what git stores of a file, or a link's target. Anything else is fs.ErrNotExist.
func (t Tree) ReadFile(name string) ([]byte, error) {
	e, err := t.Entry(name)
	if err != nil {
		return nil, err
	}
	if e.Mode == "" || e.Mode == treeMode || e.IsSubmodule() {
		return nil, &fs.PathError{Op: "read", Path: name, Err: fs.ErrNotExist}
	}
	return t.objects.Read(e.ID)
}

// ReadDir returns the sorted names in a folder, and none for anything else.
func (t Tree) ReadDir(name string) ([]string, error) {
	e, err := t.Entry(name)
	if err != nil || e.Mode != treeMode {
		return nil, err
	}
	entries, err := t.objects.entries(e.ID)
	return slices.Sorted(maps.Keys(entries)), err
}

// Diff returns what changes t into another tree, sorted by path. It reads only the folders that differ.
func (t Tree) Diff(to Tree) ([]Change, error) {
	changes := []Change{}
	err := t.objects.diff(".", 0, t.ID, to.ID, &changes)
	slices.SortFunc(changes, byPath)
	return changes, err
}

// Diff is [Tree.Diff] for two ids of trees or commits.
func (o *Objects) Diff(from, to string) ([]Change, error) {
	before, beforeErr := o.Tree(from)
	after, afterErr := o.Tree(to)
	if err := cmp.Or(beforeErr, afterErr); err != nil {
		return nil, err
	}
	return before.Diff(after)
}

func (o *Objects) diff(dir string, depth int, from, to string, changes *[]Change) error {
	if from == to {
		return nil
	}
	if len(*changes) > maxTreeChanges || depth > maxTreeDepth {
		return fmt.Errorf("the trees differ in over %d files, or over %d folders deep", maxTreeChanges, maxTreeDepth)
	}
	before, beforeErr := o.entries(from)
	after, afterErr := o.entries(to)
	if err := cmp.Or(beforeErr, afterErr); err != nil {
		return err
	}
	names := maps.Collect(maps.All(before))
	maps.Copy(names, after)
	for name := range names {
		if before[name] == after[name] {
			continue
		}
		oldFile, oldDir := before[name].split()
		newFile, newDir := after[name].split()
		if oldFile != newFile {
			*changes = append(*changes, Change{path.Join(dir, name), oldFile, newFile})
		}
		if err := o.diff(path.Join(dir, name), depth+1, oldDir, newDir, changes); err != nil {
			return err
		}
	}
	return nil
}

func (e Entry) split() (file Entry, treeID string) {
	if e.Mode == treeMode {
		return Entry{}, e.ID
	}
	return e, ""
}
