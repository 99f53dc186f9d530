package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/countersign/countersign/shared/record"
)

// checkData refuses the step's version of rel if it would mislead the user's git. name holds it, in the user's folder.
func (s *StandIn) checkData(ctx context.Context, dir, rel, name string) error {
	switch rel {
	case "HEAD":
		return s.checkHead(name)
	case "index":
		return s.checkIndex(ctx, dir, name)
	}
	return nil
}

// checkHead keeps the folder one that git knows. Git passes over any other, and may then take the work tree for a bare repository.
func (s *StandIn) checkHead(name string) error {
	text, err := s.user.readPlain(name, 4096)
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
func (s *StandIn) checkIndex(ctx context.Context, dir, index string) error {
	paths, err := s.listIndex(ctx, dir, filepath.Join(s.Folder, index))
	for _, name := range paths {
		for part := range strings.SplitSeq(strings.TrimSuffix(name, "/"), "/") {
			if part == "" || part == ".." || strings.EqualFold(part, ".git") {
				return fmt.Errorf("it lists %q, which is no file of the work tree", record.Shorten(name, 200))
			}
		}
	}
	return err
}

func (s *StandIn) listIndex(ctx context.Context, dir, file string, flags ...string) ([]string, error) {
	g := s.git.isolated(filepath.Join(s.Folder, dir), "/").with("GIT_INDEX_FILE="+file, "GIT_ALLOW_PROTOCOL=none")
	return g.list(ctx, append([]string{"ls-files", "-z"}, flags...)...)
}

// onlyRefreshed reports whether name is an index that stages, on that side, what it did when both last had the same.
// Editors and agents rewrite theirs all day.
func (s *StandIn) onlyRefreshed(ctx context.Context, side folder, name string) bool {
	agreed, isIndex := s.indexes[name]
	if !isIndex {
		return false
	}
	now, err := side.readPlain(name, maxKept)
	var staged [2][]string
	file := s.Dir + ".index" // out of the step's reach
	for i, text := range []string{agreed, now} {
		err = cmp.Or(err, os.WriteFile(file, []byte(text), 0o600))
		if err == nil {
			staged[i], err = s.listIndex(ctx, path.Dir(name), file, "--stage", "-v")
		}
	}
	return err == nil && slices.Equal(staged[0], staged[1])
}

// restoreModes undoes a chmod of a shared folder of objects, since git also passes over a git folder whose objects it can't enter.
func (s *StandIn) restoreModes() (err error) {
	for name, mode := range s.modes {
		if info := s.user.lstat(name); info != nil && info.IsDir() && info.Mode() != mode {
			err = errors.Join(err, os.Chmod(filepath.Join(s.Folder, name), mode))
		}
	}
	return err
}
