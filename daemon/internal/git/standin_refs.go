package git

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/countersign/countersign/shared/record"
)

// readRefs reads all refs of a git folder from its files, since git would obey the settings beside them.
func readRefs(root *os.Root, dir string) (Refs, error) {
	refs := Refs{}
	err := fs.WalkDir(root.FS(), path.Join(dir, "refs"), func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasSuffix(name, ".lock") {
			refs[strings.TrimPrefix(name, dir+"/")] = looseRef(root, name)
		}
		if isAbsent(err) {
			return nil
		}
		return err
	})
	packed, packedErr := readPlain(root, path.Join(dir, "packed-refs"), maxKept)
	for line := range strings.Lines(packed) {
		id, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		if _, loose := refs[name]; !loose && strings.HasPrefix(name, "refs/") {
			refs[name] = id
		}
	}
	return refs, errors.Join(err, packedErr)
}

func looseRef(root *os.Root, name string) string {
	text, _ := readPlain(root, name, 4096) // a damaged ref has no value to keep
	return strings.TrimSpace(text)
}

// readPlain returns "" for a file that isn't there.
func readPlain(root *os.Root, name string, limit int64) (string, error) {
	info := lstat(root, name)
	if info == nil || info.Mode().Type() == fs.ModeSymlink {
		return "", nil
	} else if !info.Mode().IsRegular() || info.Size() > limit {
		return "", fmt.Errorf("%q is not a plain file of at most %d bytes", name, limit)
	}
	text, err := root.ReadFile(name)
	return string(text), err
}

// keepRefs goes ref by ref, so that it doesn't matter who has packed them meanwhile.
func (s *StandIn) keepRefs(dir string) error {
	before := s.refs[dir]
	after, err := readRefs(s.private, dir)
	if err != nil || maps.Equal(before, after) {
		return err
	}
	users, err := readRefs(s.user, dir)
	if err != nil {
		return err
	}
	check := func(ref string) func() error {
		return func() error {
			loose := looseRef(s.user, path.Join(dir, ref))
			if users[ref] != before[ref] && users[ref] != after[ref] || loose != "" && loose != users[ref] {
				return errChangedMeanwhile
			}
			return nil
		}
	}
	var errs []error
	removed := map[string]bool{}
	for ref := range before {
		if _, stays := after[ref]; !stays && isRefName(ref) && check(ref)() == nil {
			removed[ref] = true
		}
	}
	if err := s.unpack(dir, removed); err != nil {
		errs, removed = append(errs, err), nil
	}
	for ref := range removed {
		errs = append(errs, s.remove(dir, path.Join(dir, ref), check(ref)))
	}
	for _, ref := range slices.Sorted(maps.Keys(after)) {
		value := after[ref]
		target, symbolic := strings.CutPrefix(value, symbolicPrefix)
		if value == before[ref] || !isRefName(ref) || !record.IsObjectID(value) && (!symbolic || !isRefName(target)) {
			continue
		}
		if err := s.replace(path.Join(dir, ref), strings.NewReader(value+"\n"), check(ref)); err != nil {
			errs = append(errs, fmt.Errorf("%q, which the job set to %q: %w", path.Join(dir, ref), value, err))
		}
	}
	return errors.Join(errs...)
}

func isRefName(name string) bool {
	return strings.HasPrefix(name, "refs/") && path.Clean(name) == name && !strings.HasSuffix(name, ".lock")
}

// unpack takes refs out of the user's packed-refs.
func (s *StandIn) unpack(dir string, refs map[string]bool) error {
	name := path.Join(dir, "packed-refs")
	info := lstat(s.user, name)
	if len(refs) == 0 || info == nil {
		return nil
	}
	text, err := readPlain(s.user, name, maxKept)
	var kept strings.Builder
	dropping := false
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(line, "^") { // such a line belongs to the tag above it
			_, ref, _ := strings.Cut(strings.TrimSpace(line), " ")
			dropping = refs[ref]
		}
		if !dropping {
			kept.WriteString(line)
		}
	}
	if err != nil || kept.Len() == len(text) {
		return err
	}
	return s.replace(name, strings.NewReader(kept.String()), func() error {
		if !unchanged(info, lstat(s.user, name)) {
			return fmt.Errorf("%q: %w", name, errChangedMeanwhile)
		}
		return nil
	})
}
