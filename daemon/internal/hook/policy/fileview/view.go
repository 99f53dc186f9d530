// Package fileview shows the file system as a command would find it part-way
// through: what is on disk, under what its earlier steps are expected to do.
// It only reads, opens nothing but folders and regular files, and gives up
// rather than read without bound.
package fileview

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Unknown stands, in a path or any other text, for a part that only running
// the command would reveal. No real file has it in its name.
const Unknown = "\uF8F0"

const (
	maxPath    = 4096
	maxLinks   = 40
	maxWalk    = 50_000  // entries in one walk
	maxEntries = 500_000 // entries listed in all
	maxFile    = 8 << 20
	maxRead    = 32 << 20 // bytes read in all
)

// A Kind is what a path leads to.
type Kind uint8

// The kinds. A device, socket or FIFO counts as a File.
const (
	Missing Kind = iota
	File
	Folder
	Link
)

type node struct {
	kind Kind
	link string        // for a Link
	text func() string // for a File that the command wrote
}

// A View remembers what it has seen, so it serves one decision.
type View struct {
	nodes         map[string]node
	lists         map[string][]fs.DirEntry
	entries, read int
}

// New returns a view of the disk as it is.
func New() *View { return &View{nodes: map[string]node{}, lists: map[string][]fs.DirEntry{}} }

// A Place is where a path leads.
type Place struct {
	Kind Kind
	// Real is the path without symbolic links.
	Real string
	// Names are the spellings met on the way, Real last.
	Names []string
	// Links are the symbolic links that were followed.
	Links []string
}

// Resolve follows an absolute path as the kernel does. It follows a link in the
// last name only if follow is set or the path ends in a slash.
func (v *View) Resolve(path string, follow bool) Place {
	if len(path) > maxPath {
		path = filepath.Clean(path)
		path = path[:min(len(path), maxPath)]
	}
	p := Place{Kind: Folder}
	for rest, more := path, true; more; {
		var name string
		switch name, rest, more = strings.Cut(rest, "/"); name {
		case "", ".":
			continue
		case "..":
			p.Real, p.Kind = p.Real[:max(0, strings.LastIndexByte(p.Real, '/'))], Folder
			continue
		}
		next := p.Real + "/" + name
		n := v.look(next, p.Kind == Folder)
		if n.kind != Link || !more && !follow || len(p.Links) == maxLinks {
			p.Real, p.Kind = next, n.kind
			continue
		}
		p.Links = append(p.Links, next)
		if !strings.Contains("/"+rest+"/", "/../") {
			p.Names = append(p.Names, filepath.Join(next, rest))
		}
		if filepath.IsAbs(n.link) {
			p.Real = ""
		}
		if more {
			n.link += "/" + rest
		}
		rest, more = n.link, true
	}
	if p.Real == "" {
		p.Real = "/"
	}
	p.Names = append(p.Names, p.Real)
	return p
}

func (v *View) look(path string, onDisk bool) node {
	n, seen := v.nodes[path]
	if seen || !onDisk {
		return n
	}
	switch info, err := os.Lstat(path); {
	case err != nil:
	case info.IsDir():
		n.kind = Folder
	case info.Mode().Type() == fs.ModeSymlink:
		n.kind = Link
		n.link, _ = os.Readlink(path) // one that has just gone leads nowhere
	default:
		n.kind = File
	}
	if len(v.nodes) < maxWalk {
		v.nodes[path] = n
	}
	return n
}

// Kind returns what path leads to, through links.
func (v *View) Kind(path string) Kind {
	if !filepath.IsAbs(path) {
		return Missing
	}
	return v.Resolve(path, true).Kind
}

// Target returns the text of the symbolic link at path.
func (v *View) Target(path string) (target string, isLink bool) {
	p := v.Resolve(path, false)
	return v.look(p.Real, p.Kind == Link).link, p.Kind == Link
}

// MakeLink notes a new symbolic link.
func (v *View) MakeLink(path, target string) { v.put(path, false, node{kind: Link, link: target}) }

// MakeFile notes a file's new content, which is worked out only if it is read.
func (v *View) MakeFile(path string, text func() string) {
	if v.Kind(path) != Folder && !strings.HasPrefix(path, "/dev/") {
		v.put(path, true, node{kind: File, text: text})
	}
}

// MakeFolder notes a new folder, and those above it.
func (v *View) MakeFolder(path string) {
	if !filepath.IsAbs(path) {
		return
	}
	for dir := v.Resolve(path, true).Real; v.look(dir, true).kind == Missing && dir != "/"; dir = filepath.Dir(dir) {
		v.nodes[dir] = node{kind: Folder}
	}
}

// Remove notes that path is gone.
func (v *View) Remove(path string) { v.put(path, false, node{}) }

func (v *View) put(path string, follow bool, n node) {
	if filepath.IsAbs(path) {
		v.nodes[v.Resolve(path, follow).Real] = n
	}
}

// ReadDir lists a folder as it is on disk.
func (v *View) ReadDir(path string) ([]fs.DirEntry, error) {
	if !filepath.IsAbs(path) {
		return nil, fs.ErrNotExist
	}
	switch p := v.Resolve(path, true); p.Kind {
	case Folder:
		return v.list(p.Real), nil
	case Missing:
		return nil, fs.ErrNotExist
	}
	return nil, syscall.ENOTDIR
}

func (v *View) list(dir string) []fs.DirEntry {
	if v.entries++; v.entries > maxEntries {
		return nil
	}
	entries, seen := v.lists[dir]
	if !seen {
		if f, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0); err == nil {
			entries, _ = f.ReadDir(maxEntries - v.entries + 1) // the command couldn't list the rest either
			_ = f.Close()
		}
		slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
		v.lists[dir] = entries
	}
	v.entries += len(entries)
	return entries
}

// Walk visits what is below dir, nearest first, by relative path. It enters a
// folder if visit returns true, follows no link below dir, and reports whether
// it saw everything.
func (v *View) Walk(dir string, visit func(rel string, kind Kind) bool) (complete bool) {
	if v.Kind(dir) != Folder {
		return true
	}
	root, seen := v.Resolve(dir, true).Real, 0
	for queue := []string{""}; len(queue) > 0; queue = queue[1:] {
		for _, e := range v.list(filepath.Join(root, queue[0])) {
			if seen++; seen > maxWalk {
				return false
			}
			rel, kind := queue[0]+e.Name(), File
			if e.IsDir() {
				kind = Folder
			} else if e.Type() == fs.ModeSymlink {
				kind = Link
			}
			if visit(rel, kind) && kind == Folder {
				queue = append(queue, rel+"/")
			}
		}
	}
	return v.entries <= maxEntries
}

// Open opens the regular file that is on disk at path, or returns nil.
func (v *View) Open(path string) (f *os.File, size int64) {
	if v.Kind(path) != File {
		return nil, 0
	}
	path = v.Resolve(path, true).Real
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || Within(path, "/proc") || Within(path, "/sys") {
		return nil, 0
	}
	f, _ = os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // it may be a FIFO by now
	return f, info.Size()
}

// Written returns the content that the command itself gave to path, or nil.
func (v *View) Written(path string) func() string {
	if !filepath.IsAbs(path) {
		return nil
	}
	return v.nodes[v.Resolve(path, true).Real].text
}

// Content returns a function for what path holds at this step: its text, or Unknown.
func (v *View) Content(path string) func() string {
	if text := v.Written(path); text != nil {
		return text
	}
	return func() string {
		f, size := v.Open(path)
		if f == nil {
			return Unknown
		}
		defer f.Close()
		if size > maxFile || v.read+int(size) > maxRead {
			return Unknown
		}
		v.read += int(size)
		text, err := io.ReadAll(io.LimitReader(f, size))
		if err != nil {
			return Unknown
		}
		return string(text)
	}
}

// Repository returns the top of the git work tree that holds the real path, or "".
func (v *View) Repository(path string) string {
	for ; filepath.IsAbs(path) && path != "/"; path = filepath.Dir(path) {
		if v.look(path+"/.git", true).kind != Missing {
			return path
		}
	}
	return ""
}

// Within reports whether path is dir or lies below it. Both are clean and absolute.
func Within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}
