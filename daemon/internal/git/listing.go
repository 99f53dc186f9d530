package git

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// maxFolders bounds a listing: a few small trees can name each other without end.
const maxFolders = 2_000_000

// A Listing is a commit's files, with those of the submodules that are checked out. Its paths are
// from the top of the work tree, which is ".". It keeps each folder as git stores it, since
// its callers look at every name but at few files. The zero Listing has no files.
type Listing struct {
	folders map[string]storedFolder
	// absent has the commits of the other submodules, by path.
	absent map[string]string
}

type storedFolder struct {
	tree   string // "<mode> <name>\0<binary id>" for each item
	idSize int
	store  string
}

type storedItem struct{ mode, name, binaryID string }

func (i storedItem) id() string { return hex.EncodeToString([]byte(i.binaryID)) }

func (i storedItem) isTree() bool { return i.mode == treeMode[1:] || i.mode == treeMode }

// items ends with the zero item if the tree is cut short.
func (f storedFolder) items(yield func(storedItem) bool) {
	for rest := f.tree; rest != ""; {
		header, after, _ := strings.Cut(rest, "\x00")
		mode, name, _ := strings.Cut(header, " ")
		if len(after) < f.idSize {
			yield(storedItem{})
			return
		}
		if !yield(storedItem{mode, name, after[:f.idSize]}) {
			return
		}
		rest = after[f.idSize:]
	}
}

// IsFolder reports whether the commit has a folder at a path.
func (l Listing) IsFolder(name string) bool {
	_, ok := l.folders[name]
	return ok
}

// Names yields what a folder holds, with its type: 0 for a file, fs.ModeSymlink or fs.ModeDir.
func (l Listing) Names(dir string) iter.Seq2[string, fs.FileMode] {
	return func(yield func(string, fs.FileMode) bool) {
		for item := range l.folders[dir].items {
			var kind fs.FileMode
			if item.isTree() || item.mode == gitlinkMode {
				kind = fs.ModeDir
			} else if item.mode == ModeLink {
				kind = fs.ModeSymlink
			}
			if !yield(item.name, kind) {
				return
			}
		}
	}
}

// File returns the file or link at a path.
func (l Listing) File(name string) (File, bool) {
	folder, base := l.folders[path.Dir(name)], path.Base(name)
	for item := range folder.items {
		if item.name != base || item.isTree() || item.mode == gitlinkMode {
			continue
		}
		mode := item.mode
		if mode != ModeLink && mode != ModeExecutable { // early versions of git stored the group's bits too
			mode = ModePlain
		}
		return File{mode, item.id(), folder.store}, true
	}
	return File{}, false
}

// List lists a commit.
func (r *Repo) List(ctx context.Context, commit string) (Listing, error) {
	l, err := r.listCommit(ctx, r.commonDir, commit, ".")
	r.AddSubmodules(ctx, l)
	return l, err
}

// AddSubmodules adds to l the submodules that are checked out by now, and reports
// whether there were any. One that lacks its commit lists nothing, so it vouches for nothing.
func (r *Repo) AddSubmodules(ctx context.Context, l Listing) (added bool) {
	for _, name := range slices.Sorted(maps.Keys(l.absent)) {
		if !exists(filepath.Join(r.Top, name, ".git")) {
			continue
		}
		store, err := r.nested(name).commonDir(ctx)
		if err != nil {
			continue
		}
		if nested, err := r.listCommit(ctx, store, l.absent[name], name); err == nil {
			delete(l.absent, name)
			maps.Copy(l.folders, nested.folders)
			maps.Copy(l.absent, nested.absent)
			added = true
		}
	}
	if added { // they may have submodules of their own
		r.AddSubmodules(ctx, l)
	}
	return added
}

// listCommit lists a commit as if it lay at top, a level of folders at a time.
// It checks the commit and its trees, since a job may have written the store that holds them.
func (r *Repo) listCommit(ctx context.Context, store, commit, top string) (Listing, error) {
	s, err := r.reader(Files{"": {store: store}})
	if err != nil {
		return Listing{}, err
	}
	objects, err := openObjects(ctx, s.program, s.remove)
	if err != nil {
		return Listing{}, err
	}
	defer objects.Close()
	root, err := objects.Tree(commit)
	if err != nil {
		return Listing{}, err
	}
	l := Listing{map[string]storedFolder{}, map[string]string{}}
	trees := map[string]string{}
	for level, depth := map[string]string{top: root.ID}, 0; len(level) > 0; depth++ {
		if err := objects.readTrees(maps.Values(level), trees); err != nil {
			return Listing{}, err
		}
		next := map[string]string{}
		for dir, id := range level {
			l.folders[dir] = storedFolder{trees[id], len(id) / 2, store}
			for item := range l.folders[dir].items {
				switch {
				case !isName(item.name):
					return Listing{}, fmt.Errorf("git object %s is not a sound tree; run `git fsck`", id)
				case item.isTree():
					next[path.Join(dir, item.name)] = item.id()
				case item.mode == gitlinkMode:
					l.absent[path.Join(dir, item.name)] = item.id()
				}
			}
			if len(l.folders)+len(next) > maxFolders || depth > maxTreeDepth {
				return Listing{}, fmt.Errorf("commit %.12s has over %d folders, or is over %d deep", commit, maxFolders, maxTreeDepth)
			}
		}
		level = next
	}
	return l, nil
}

// readTrees adds to trees those of ids that it lacks. It asks for all at once, since waiting
// for each answer takes longer than reading it. After an error o can only be closed.
func (o *Objects) readTrees(ids iter.Seq[string], trees map[string]string) error {
	var wanted []string
	for id := range ids {
		if _, known := trees[id]; !known {
			wanted, trees[id] = append(wanted, id), ""
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	go func() { _, _ = io.WriteString(o.requests, strings.Join(wanted, "\n")+"\n") }() // a failure ends the answers too
	for _, id := range wanted {
		var text boundedBuffer
		kind, err := copyObject(o.answers, id, &text)
		if err != nil {
			return err
		}
		if kind != "tree" || text.size > maxObject {
			return fmt.Errorf("git object %s is not a sound tree; run `git fsck`", id)
		}
		trees[id] = string(text.kept)
	}
	return nil
}
