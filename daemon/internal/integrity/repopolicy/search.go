package repopolicy

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/integrity/pattern"
)

const (
	// maxLinked bounds the names seen through links to folders, which can multiply without end.
	maxLinked = 500_000
	// outsideDepth is how far a link out of the tree is searched: it may lead to the whole disk.
	outsideDepth = 3
)

// A finding is a file or link that is policy, or that policy is read through.
type finding struct {
	// named is set when a pattern matches it, or a path through it, by a way
	// with no link. Otherwise it is only where some link leads.
	named bool
}

type search struct {
	view
	patterns *pattern.Set
	top      string
	skip     []string
	found    map[string]finding // by path from top
	linked   int
}

// find lists the policy files at and below top, ignored ones too.
func find(ctx context.Context, v view, patterns *pattern.Set, top string, skip []string) (map[string]finding, error) {
	s := search{view: v, patterns: patterns, top: top, skip: skip, found: map[string]finding{}}
	_, err := s.folder(ctx, top, top, nil, outsideDepth)
	return s.found, err
}

// folder searches dir, which an agent knows as alias, and reports whether it holds policy.
func (s *search) folder(ctx context.Context, alias, dir string, entered []string, depth int) (holds bool, err error) {
	if !fspath.Inside(dir, s.top) {
		depth--
	}
	if depth < 0 || slices.Contains(s.skip, dir) || !s.patterns.MayMatchBelow(alias) {
		return false, nil
	}
	children, err := s.list(dir)
	err = errors.Join(err, ctx.Err())
	if err != nil {
		return false, err
	}
	if alias != dir {
		s.linked += len(children)
		if s.linked > maxLinked {
			return false, errors.New("links to folders lead to too many files, at " + alias + "; exclude them with a ! pattern")
		}
	}
	aliasPrefix, prefix := strings.TrimSuffix(alias, "/")+"/", strings.TrimSuffix(dir, "/")+"/"
	for _, c := range children {
		name, found := aliasPrefix+c.name, false
		switch {
		case c.name == ".git":
		case c.kind == fs.ModeDir:
			found, err = s.folder(ctx, name, prefix+c.name, entered, depth)
		case c.kind == fs.ModeSymlink:
			found, err = s.link(ctx, name, prefix+c.name, entered, depth)
		case s.patterns.Match(name):
			found = true
			s.add(prefix+c.name, alias == dir)
		}
		if err != nil {
			return false, err
		}
		holds = holds || found
	}
	return holds, nil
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
		s.add(end, false)
	case kind == fs.ModeDir && !slices.Contains(entered, link):
		within, err := s.folder(ctx, alias, end, append(entered, link), depth)
		if err != nil {
			return false, err
		}
		holds = holds || within
	}
	if holds {
		for _, hop := range hops {
			s.add(hop.Path, hop.Path == alias)
		}
	}
	return holds, nil
}

func (s *search) add(path string, named bool) {
	if rel, inside := fspath.Rel(path, s.top); inside {
		s.found[rel] = finding{named || s.found[rel].named}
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
