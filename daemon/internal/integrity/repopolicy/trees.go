package repopolicy

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"

	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/git"
)

// InTree returns the policy files of a tree of git's, by their paths from the top, with the SHA-256 of each in hex.
// A link has that of the file that it leads to. Files in submodules are left out.
func (p *Patterns) InTree(ctx context.Context, tree git.Tree) (map[string]string, error) {
	v := &treeView{top: p.top, tree: tree}
	found, err := (&search{view: v, patterns: p, top: p.top}).run(ctx)
	if err := cmp.Or(err, v.failed); err != nil {
		return nil, err
	}
	sums := map[string]string{}
	for path := range found {
		name := path
		end, _, err := follow(v, filepath.Join(p.top, path))
		if err != nil {
			return nil, err
		}
		if kind, there := v.kind(end); there && kind.IsRegular() && fspath.Inside(end, p.top) {
			name, _ = fspath.Rel(end, p.top)
		}
		content, err := tree.ReadFile(name)
		if err != nil {
			return nil, err
		}
		sums[path] = fmt.Sprintf("%x", sha256.Sum256(content))
	}
	return sums, v.failed
}

// A treeView is a tree at the place of the work tree, and nothing else, since the disk may have changed since.
type treeView struct {
	top  string
	tree git.Tree

	mutex  sync.Mutex
	failed error
}

func (v *treeView) list(dir string, visit func(child)) error {
	rel, inside := fspath.Rel(dir, v.top)
	if !inside {
		return nil
	}
	v.mutex.Lock()
	names, err := v.tree.ReadDir(rel)
	v.mutex.Unlock()
	for _, name := range names {
		kind, _ := v.kind(dir + "/" + name)
		visit(child{name, kind})
	}
	return err
}

func (v *treeView) kind(path string) (fs.FileMode, bool) {
	rel, inside := fspath.Rel(path, v.top)
	if !inside {
		return fs.ModeDir, path != "" && fspath.Inside(v.top, path)
	}
	v.mutex.Lock()
	defer v.mutex.Unlock()
	entry, err := v.tree.Entry(rel)
	v.failed = cmp.Or(v.failed, err)
	switch entry.Mode {
	case "":
		return 0, false
	case git.ModeLink:
		return fs.ModeSymlink, true
	}
	if strings.HasPrefix(entry.Mode, "100") { // early versions of git stored more modes than two
		return 0, true
	}
	return fs.ModeDir, true
}

func (v *treeView) target(link string) (string, error) {
	rel, _ := fspath.Rel(link, v.top)
	v.mutex.Lock()
	defer v.mutex.Unlock()
	target, err := v.tree.ReadFile(rel)
	return string(target), err
}

// AtTop lists the policy files on the disk that every agent started in the work tree reads, ignored ones too:
// those at its top and in the agents' own folders there. It searches no other folder.
func (p *Patterns) AtTop(ctx context.Context) (paths []string, err error) {
	found, err := (&search{view: disk{}, patterns: topOnly{p}, top: p.top}).run(ctx)
	for path := range found {
		paths = append(paths, path)
	}
	return paths, err
}

type topOnly struct{ *Patterns }

func (p topOnly) MayMatchBelow(dir string) bool {
	rel, _ := fspath.Rel(dir, p.top)
	first, _, _ := strings.Cut(rel, "/")
	return dir == p.top || p.isAgentFolder(first) && p.Patterns.MayMatchBelow(dir)
}
