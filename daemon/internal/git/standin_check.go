package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/countersign/countersign/shared/record"
)

// checkData refuses a file of the step's that would mislead the user's git. info is nil if the step removed it.
func (s *StandIn) checkData(ctx context.Context, dir, rel string, info fs.FileInfo) error {
	switch {
	case info == nil:
	case info.Size() > maxKept && !strings.Contains(rel, "objects/"):
		return fmt.Errorf("it is over %d MiB", maxKept>>20)
	case rel == "HEAD":
		return s.checkHead(dir)
	case rel == "index":
		return s.checkIndex(ctx, dir)
	}
	return nil
}

// checkHead keeps the folder one that git knows. Git passes over any other, and may then take the work tree for a bare repository.
func (s *StandIn) checkHead(dir string) error {
	text, err := readPlain(s.private, path.Join(dir, "HEAD"), 4096)
	if err != nil {
		return err
	}
	value := strings.TrimRight(text, "\r\n")
	if target, symbolic := strings.CutPrefix(value, symbolicPrefix); !record.IsObjectID(value) && (!symbolic || !isRefName(target)) {
		return errors.New("it names neither a ref nor a commit")
	}
	return nil
}

// checkIndex looks at the paths, since git checks one only as it adds it, and checks out whatever it finds there later.
func (s *StandIn) checkIndex(ctx context.Context, dir string) error {
	g := s.git.isolated(filepath.Join(s.Folder, dir), "/")
	g = g.with("GIT_INDEX_FILE="+filepath.Join(s.Dir, dir, "index"), "GIT_ALLOW_PROTOCOL=none")
	paths, err := g.list(ctx, "ls-files", "-z")
	for _, name := range paths {
		for part := range strings.SplitSeq(strings.TrimSuffix(name, "/"), "/") {
			if part == "" || part == ".." || strings.EqualFold(part, ".git") {
				return fmt.Errorf("it lists %q, which is no file of the work tree", record.Shorten(name, 200))
			}
		}
	}
	return err
}

// restoreModes undoes a chmod of a shared folder of objects, since git also passes over a git folder whose objects it can't enter.
func (s *StandIn) restoreModes() (err error) {
	for name, mode := range s.modes {
		if info := lstat(s.user, name); info != nil && info.IsDir() && info.Mode() != mode {
			err = errors.Join(err, os.Chmod(filepath.Join(s.Folder, name), mode))
		}
	}
	return err
}
