package git

import (
	"context"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/daemon/internal/fspath"
)

// maxPathspecs is the most paths that git is given to look at. It tries each on every name, so with more it is quicker unaided.
const maxPathspecs = 64

// listAmong runs a listing command for some paths only. With none, there is nothing to list.
func (g program) listAmong(ctx context.Context, paths []string, args ...string) ([]string, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	if len(paths) <= maxPathspecs && !slices.Contains(paths, ".") {
		args = append(args, "--")
		for _, path := range paths {
			args = append(args, ":(literal)"+path)
		}
	}
	return g.list(ctx, args...)
}

// everywhere has [program.listAmong] leave out no path.
var everywhere = []string{"."}

// strays returns the files and folders that an index lacks, in the folders that it has. Every untracked
// or ignored file is at or below one of them, so git needn't search the rest.
func (r *Repo) strays(entries []entry) []string {
	if r.settings.foldsNames() || slices.ContainsFunc(entries, isSkippedIgnoreFile) {
		return everywhere
	}
	search := straySearch{top: r.Top}
	search.workers.SetLimit(runtime.GOMAXPROCS(0) - 1)
	search.folder("", entries)
	_ = search.workers.Wait() // none fails
	return search.found
}

// isSkippedIgnoreFile finds rules that git may have to read from the index, as in a sparse checkout.
// Given paths, git drops what the index has above them, and with it those rules.
func isSkippedIgnoreFile(e entry) bool { return e.skipped && filepath.Base(e.path) == ".gitignore" }

type straySearch struct {
	top     string
	workers errgroup.Group
	mu      sync.Mutex
	found   []string
}

// folder takes the entries that start with prefix, which is empty or ends in a slash.
func (s *straySearch) folder(prefix string, entries []entry) {
	children, err := fspath.ReadDir(strings.TrimSuffix(s.top+"/"+prefix, "/"))
	if err != nil {
		s.add(".")
		return
	}
	files, folders := make(map[string]bool, len(children)), map[string][]entry{}
	for len(entries) > 0 {
		name, _, below := strings.Cut(entries[0].path[len(prefix):], "/")
		n := 1
		if below {
			inner := entries[0].path[:len(prefix)+len(name)+1]
			for n < len(entries) && strings.HasPrefix(entries[n].path, inner) {
				n++
			}
			folders[name] = entries[:n]
		} else {
			files[name] = strings.HasPrefix(entries[0].object, gitlinkMode)
		}
		entries = entries[n:]
	}
	for _, child := range children {
		name := child.Name()
		isSubmodule, isEntry := files[name]
		switch {
		case name == ".git":
		case isEntry && (child.Type() == fs.ModeDir) == isSubmodule:
		case child.Type() == fs.ModeDir && folders[name] != nil:
			search := func() error {
				s.folder(prefix+name+"/", folders[name])
				return nil
			}
			if !s.workers.TryGo(search) {
				_ = search()
			}
		default:
			s.add(prefix + name)
		}
	}
}

func (s *straySearch) add(path string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.found = append(s.found, path)
}
