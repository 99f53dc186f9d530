package repopolicy

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/daemon/internal/fspath"
)

const (
	// maxLinked bounds the names seen through links to folders, which can multiply without end.
	maxLinked = 500_000
	// outsideDepth is how far a link out of the tree is searched: it may lead to the whole disk.
	outsideDepth = 3
	maxWorkers   = 8

	excludeThem = "; exclude that with a ! pattern in integrity.repoPaths"
)

// A finding is a file or link that is policy, or that policy is read through.
type finding struct {
	// named is set when a pattern matches it, or a path through it, by a way
	// with no link. Otherwise it is only where some link leads.
	named bool
	// aliases are the paths by which an agent comes to it, from the top.
	aliases []string
}

// A matcher is a [pattern.Set], or [Patterns].
type matcher interface {
	Match(path string) bool
	MayMatchBelow(dir string) bool
	Sieve(dir string) func(name string) bool
}

// A search lists the policy files at and below top, ignored ones too.
type search struct {
	view
	patterns matcher
	top      string
	skip     []string
	cache    *fspath.FolderCache[child] // may be nil; it serves one matcher

	workers errgroup.Group
	linked  atomic.Int64
	mutex   sync.Mutex
	found   map[string]finding // by path from top
}

func (s *search) run(ctx context.Context) (map[string]finding, error) {
	s.found = map[string]finding{}
	s.workers.SetLimit(min(runtime.GOMAXPROCS(0), maxWorkers))
	_, err := s.folder(ctx, s.top, s.top, nil, outsideDepth)
	err = cmp.Or(s.workers.Wait(), err)
	return s.found, err
}

// folder searches dir, which an agent knows as alias. Behind a link, it reports whether dir holds policy.
func (s *search) folder(ctx context.Context, alias, dir string, entered []string, depth int) (holds bool, err error) {
	if alias != dir && !fspath.Inside(dir, s.top) {
		depth--
	}
	if depth < 0 || slices.Contains(s.skip, dir) || !s.patterns.MayMatchBelow(alias) {
		return false, nil
	}
	children, err := s.candidates(alias, dir)
	err = errors.Join(err, ctx.Err())
	if err != nil {
		return false, err
	}
	aliasPrefix, prefix := strings.TrimSuffix(alias, "/")+"/", strings.TrimSuffix(dir, "/")+"/"
	for _, c := range children {
		name, found := aliasPrefix+c.name, false
		switch {
		case c.name == ".git":
		case c.kind == fs.ModeDir && len(entered) == 0:
			err = s.beside(func() error {
				_, err := s.folder(ctx, name, name, nil, depth)
				return err
			})
		case c.kind == fs.ModeDir:
			found, err = s.folder(ctx, name, prefix+c.name, entered, depth)
		case c.kind == fs.ModeSymlink:
			found, err = s.link(ctx, name, prefix+c.name, entered, depth)
		case s.patterns.Match(name):
			found = true
			s.add(prefix+c.name, name, alias == dir)
		}
		if err != nil {
			return false, err
		}
		holds = holds || found
	}
	return holds, nil
}

// beside gives work to a free worker, or else does it.
func (s *search) beside(work func() error) error {
	if s.workers.TryGo(work) {
		return nil
	}
	return work()
}

// candidates lists a folder's folders and links, and the few of its files that could be policy.
func (s *search) candidates(alias, dir string) ([]child, error) {
	read := func() (children []child, err error) {
		passes, seen := s.patterns.Sieve(alias), int64(0)
		err = s.list(dir, func(c child) {
			seen++
			if c.kind == fs.ModeDir || c.kind == fs.ModeSymlink || passes(c.name) {
				children = append(children, c)
			}
		})
		if alias != dir && s.linked.Add(seen) > maxLinked {
			return nil, errors.New("links to folders lead to too many files, at " + alias + excludeThem)
		}
		return children, err
	}
	if s.cache == nil || alias != dir {
		return read()
	}
	return s.cache.List(dir, read)
}

func (s *search) link(ctx context.Context, alias, link string, entered []string, depth int) (holds bool, err error) {
	holds = s.patterns.Match(alias)
	if !holds && !s.patterns.MayMatchBelow(alias) {
		return false, nil
	}
	end, hops, err := follow(s, link)
	if err != nil {
		return false, err
	}
	switch kind, _ := s.kind(end); {
	case end == "":
	case kind != fs.ModeDir && holds:
		s.add(end, alias, false)
	case kind == fs.ModeDir && !slices.Contains(entered, link):
		within, err := s.folder(ctx, alias, end, append(entered, link), depth)
		if err != nil {
			return false, err
		}
		holds = holds || within
	}
	if holds {
		for _, hop := range hops {
			s.add(hop.Path, alias, hop.Path == alias)
		}
	}
	return holds, nil
}

func (s *search) add(path, alias string, named bool) {
	if rel, inside := fspath.Rel(path, s.top); inside {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		alias, _ = fspath.Rel(alias, s.top)
		s.found[rel] = finding{named || s.found[rel].named, append(s.found[rel].aliases, alias)}
	}
}

// inTree finds those of some absolute paths that lead into the tree or through it.
func inTree(top string, paths []string) map[string]finding {
	found := map[string]finding{}
	for _, path := range paths {
		for end, rest := "/", path[1:]; strings.Contains(rest, "/"); {
			var name string
			name, rest, _ = strings.Cut(rest, "/")
			end, _, _ = follow(disk{}, filepath.Join(end, name))
			if end == "" {
				break
			}
			at := filepath.Join(end, rest)
			if rel, inside := fspath.Rel(at, top); inside && fspath.Inside(end, top) {
				dir, err := fspath.Follow(filepath.Dir(at), fspath.OnDisk)
				direct := err == nil && len(dir.Links) == 0
				// Moving one of git's own files would wreck the repository.
				found[rel] = finding{named: direct && !slices.Contains(strings.Split(rel, "/"), ".git")}
				break
			}
		}
	}
	return found
}
