package suite

import (
	"errors"
	"io/fs"
	"iter"
	"maps"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const (
	// maxParsed is the size of the largest script or manifest that is taken apart.
	maxParsed = 1 << 20
	// maxSearched is how many folders one search opens.
	maxSearched = 500
	maxLinks    = 40

	absent        = fs.ModeType
	byteOrderMark = "\uFEFF"
)

// A reader answers questions about a tree. It keeps the first error, which then spoils the whole comparison.
type reader struct {
	tree  Tree
	err   error
	lists map[string][]string
	held  map[search]bool
}

type search struct {
	dir  string
	what *names
}

func newReader(t Tree) *reader {
	return &reader{tree: t, lists: map[string][]string{}, held: map[search]bool{}}
}

func (r *reader) note(err error) {
	if r.err == nil && !errors.Is(err, fs.ErrNotExist) {
		r.err = err
	}
}

func (r *reader) kind(name string) fs.FileMode {
	kind, err := r.tree.Kind(name)
	if err != nil {
		r.note(err)
		return absent
	}
	return kind
}

func (r *reader) has(name string) bool    { return r.kind(name) != absent }
func (r *reader) isFile(name string) bool { return r.kind(name) == 0 }
func (r *reader) isDir(name string) bool  { return r.kind(name) == fs.ModeDir }
func (r *reader) isLeaf(name string) bool { return r.has(name) && !r.isDir(name) }

// isPointer reports whether a link or a submodule is there.
func (r *reader) isPointer(name string) bool { return r.isLeaf(name) && !r.isFile(name) }

// raw returns a file's bytes or a link's target, and "" for anything else.
func (r *reader) raw(name string) string {
	content, err := r.tree.ReadFile(name)
	r.note(err)
	return string(content)
}

// text returns a file's content with no byte-order mark, and with Unix line ends.
func (r *reader) text(name string) string {
	if !r.isFile(name) {
		return ""
	}
	return strings.ReplaceAll(strings.TrimPrefix(r.raw(name), byteOrderMark), "\r\n", "\n")
}

// list returns the paths in a folder.
func (r *reader) list(dir string) []string {
	paths, seen := r.lists[dir]
	if !seen {
		entries, err := r.tree.ReadDir(dir)
		r.note(err)
		for _, entry := range entries {
			paths = append(paths, path.Join(dir, entry))
		}
		r.lists[dir] = paths
	}
	return paths
}

// below returns what isn't a folder under some folders, nearest first. complete is false if it gave up.
func (r *reader) below(dirs ...string) (found []string, complete bool) {
	return r.belowAtMost(maxSearched, dirs...)
}

func (r *reader) belowAtMost(folders int, dirs ...string) (found []string, complete bool) {
	dirs = slices.Clone(dirs)
	for i := 0; i < len(dirs); i++ {
		if i == folders {
			return found, false
		}
		for _, name := range r.list(dirs[i]) {
			if r.isDir(name) {
				dirs = append(dirs, name)
			} else {
				found = append(found, name)
			}
		}
	}
	return found, true
}

// holds reports whether a folder may have such a file, at any depth.
func (r *reader) holds(dir string, what *names) bool {
	held, seen := r.held[search{dir, what}]
	if !seen {
		found, complete := r.below(dir)
		held = !complete || slices.ContainsFunc(found, what.match)
		r.held[search{dir, what}] = held
	}
	return held
}

func isGlob(name string) bool { return strings.ContainsAny(name, "*?[{") }

// glob returns the files that a pattern matches.
func (r *reader) glob(glob string) []string {
	base, rest := doublestar.SplitPattern(glob)
	found := r.list(base)
	if strings.Contains(rest, "/") || strings.Contains(rest, "**") {
		found, _ = r.belowAtMost(math.MaxInt, base) // a script that was missed could be rewritten unseen
	}
	return slices.DeleteFunc(slices.Clone(found), func(name string) bool { return !matches(glob, name) || r.isDir(name) })
}

func matches(glob, name string) bool {
	ok, err := doublestar.Match(glob, name)
	return ok && err == nil
}

// resolve follows links. It returns where a path leads, which is "" if that is out of the tree, and the links on the way.
func (r *reader) resolve(name string) (target string, links []string) {
	at, rest := ".", strings.Split(name, "/")
	for len(rest) > 0 {
		next := path.Join(at, rest[0])
		rest = rest[1:]
		if !fs.ValidPath(next) || len(links) > maxLinks {
			return "", links
		}
		if r.kind(next) != fs.ModeSymlink {
			at = next
			continue
		}
		links = append(links, next)
		to := r.raw(next)
		if path.IsAbs(to) {
			return "", links
		}
		rest = append(strings.Split(to, "/"), rest...)
	}
	return at, links
}

// parents yields the folders above a path, from the nearest to the top.
func parents(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := strings.LastIndexByte(name, '/'); i > 0; i = strings.LastIndexByte(name[:i], '/') {
			if !yield(name[:i]) {
				return
			}
		}
		yield(".")
	}
}

func foldersOf(paths []string) []string {
	folders := map[string]bool{}
	for _, name := range paths {
		for dir := range parents(name) {
			folders[dir] = true
		}
	}
	return slices.Sorted(maps.Keys(folders))
}

// stem returns a file's name without its folder and extension.
func stem(name string) string { return strings.TrimSuffix(path.Base(name), path.Ext(name)) }
