package shell

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/countersign/countersign/daemon/internal/fspath"
)

// Unknown stands, in a path or any other text, for a part that only running
// the command would reveal. No real file has it in its name.
const Unknown = "\uF8F0"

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
	kind   Kind
	target string // of a Link
}

// A View shows the disk to one decision, with the symbolic links that the command has made or removed
// so far. It remembers what it has seen, opens only folders and regular files, and reads within limits.
type View struct {
	nodes         map[string]node
	entries, read int
}

// NewView returns a view of the disk as it is.
func NewView() *View { return &View{nodes: map[string]node{}} }

// A Place is where a path leads.
type Place struct {
	Kind  Kind
	Real  string   // the path without symbolic links
	Names []string // the spellings met on the way, Real last
	Links []string // the symbolic links that were followed
}

// Resolve follows a path as the kernel does. It follows a link in the last name only
// if follow is set or the path ends in a slash. A relative path leads nowhere.
func (v *View) Resolve(path string, follow bool) (p Place) {
	if !filepath.IsAbs(path) {
		return Place{Real: Unknown}
	}
	if len(path) > maxPath {
		path = filepath.Clean(path)
		path = path[:min(len(path), maxPath)]
	}
	last := ""
	if !follow {
		path, last = filepath.Split(path)
	}
	// The only error is a loop, which ends at one of its links.
	route, _ := fspath.Follow(path, func(name string) (string, error) { return v.look(name).target, nil })
	for _, link := range route.Links {
		p.Links = append(p.Links, link.Path)
		if !strings.Contains("/"+link.Rest+"/"+last+"/", "/../") {
			p.Names = append(p.Names, filepath.Join(link.Path, link.Rest, last))
		}
	}
	p.Real = filepath.Join(route.End, last)
	p.Kind = v.look(p.Real).kind
	p.Names = append(p.Names, p.Real)
	return p
}

func (v *View) look(path string) node {
	n, seen := v.nodes[path]
	if seen {
		return n
	}
	switch info, err := os.Lstat(path); {
	case err != nil:
	case info.IsDir():
		n.kind = Folder
	case info.Mode().Type() == fs.ModeSymlink:
		n.kind = Link
		n.target, _ = os.Readlink(path) // one that has just gone leads nowhere
	default:
		n.kind = File
	}
	if len(v.nodes) < maxWalk {
		v.nodes[path] = n
	}
	return n
}

// link notes a new symbolic link.
func (v *View) link(path, target string) {
	v.nodes[v.Resolve(path, false).Real] = node{Link, target[:min(len(target), maxPath)]}
}

// unlink notes that the symbolic link at path, if there is one, is gone.
func (v *View) unlink(path string) {
	if p := v.Resolve(path, false); p.Kind == Link {
		v.nodes[p.Real] = node{}
	}
}

// ReadDir lists a folder in no order. Once the view has listed too much, folders look empty.
func (v *View) ReadDir(path string) ([]fs.DirEntry, error) {
	f, err := os.OpenFile(v.Resolve(path, true).Real, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if v.entries >= maxEntries {
		return nil, nil
	}
	entries, _ := f.ReadDir(maxEntries - v.entries) // the command couldn't list the rest either
	v.entries += len(entries)
	return entries, nil
}

// Files lists what isn't a folder below dir, nearest first, in the folders that enter accepts.
func (v *View) Files(dir string, enter func(dir string) bool) (paths []string) {
	limit := v.entries + maxWalk
	for queue := []string{dir}; len(queue) > 0 && v.entries < limit; queue = queue[1:] {
		if !enter(queue[0]) {
			continue
		}
		entries, _ := v.ReadDir(queue[0])
		for _, e := range entries {
			if path := filepath.Join(queue[0], e.Name()); e.IsDir() {
				queue = append(queue, path)
			} else {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// Content returns the text of the regular file at path, or Unknown.
func (v *View) Content(path string) string {
	path = v.Resolve(path, true).Real
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > int64(min(maxFile, maxRead-v.read)) {
		return Unknown
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // it may be a FIFO by now
	if err != nil {
		return Unknown
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, info.Size()))
	v.read += len(text)
	if err != nil {
		return Unknown
	}
	return string(text)
}

// Repository returns the top of the git work tree that holds the real path, or "".
func (v *View) Repository(path string) string {
	for ; filepath.IsAbs(path) && path != "/"; path = filepath.Dir(path) {
		if v.look(path+"/.git").kind != Missing {
			return path
		}
	}
	return ""
}
