package git

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/countersign/countersign/shared/record"
)

// readRefs reads all refs of a git folder from its files, since git would obey the settings beside them.
func (f folder) readRefs(dir string) (Refs, error) {
	refs := Refs{}
	err := fs.WalkDir(f.FS(), path.Join(dir, "refs"), func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasSuffix(name, ".lock") {
			refs[strings.TrimPrefix(name, dir+"/")] = f.looseRef(name)
		}
		if isAbsent(err) {
			return nil
		}
		return err
	})
	packed, packedErr := f.readPlain(path.Join(dir, "packed-refs"), maxKept)
	for line := range strings.Lines(packed) {
		id, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		if _, loose := refs[name]; !loose && strings.HasPrefix(name, "refs/") {
			refs[name] = id
		}
	}
	return refs, errors.Join(err, packedErr)
}

func (f folder) looseRef(name string) string {
	text, _ := f.readPlain(name, 4096) // a damaged ref has no value to keep
	return strings.TrimSpace(text)
}

// keepRefs takes back the refs that the step has changed, unless the user has changed them too.
func (s *StandIn) keepRefs(dir string) error {
	agreed := s.refs[dir]
	steps, err := s.private.readRefs(dir)
	if err != nil || maps.Equal(agreed, steps) {
		return err
	}
	failed, err := s.user.moveRefs(dir, agreed, steps)
	if err != nil {
		return err
	}
	for _, ref := range differing(agreed, steps) {
		if failed[ref] == nil {
			agreed.set(ref, steps[ref])
		} else if steps[ref] != "" {
			failure := fmt.Errorf("%q, which the job set to %q: %w", path.Join(dir, ref), steps[ref], failed[ref])
			if !strings.HasPrefix(ref, "refs/remotes/") { // the remote has those
				failure = s.user.rescueAfter(failure, dir, steps[ref])
			}
			err = errors.Join(err, failure)
		}
	}
	return err
}

// moveRefs takes each ref that differs from its value before to its value after, and says why of those that it can't.
// It goes ref by ref, so that it doesn't matter who has packed them meanwhile.
func (f folder) moveRefs(dir string, before, after Refs) (failed map[string]error, err error) {
	now, err := f.readRefs(dir)
	if err != nil {
		return nil, err
	}
	check := func(ref string) func() error {
		return func() error {
			loose := f.looseRef(path.Join(dir, ref))
			if now[ref] != before[ref] && now[ref] != after[ref] || loose != "" && loose != now[ref] {
				return errChangedMeanwhile
			}
			return nil
		}
	}
	refs := slices.DeleteFunc(differing(before, after), func(ref string) bool { return !isRefName(ref) })
	failed, removed := map[string]error{}, map[string]bool{}
	for _, ref := range refs {
		if _, stays := after[ref]; !stays {
			failed[ref] = check(ref)()
			removed[ref] = failed[ref] == nil
		}
	}
	unpackErr := f.unpack(dir, removed)
	for ref := range removed {
		failed[ref] = cmp.Or(failed[ref], unpackErr)
		if failed[ref] == nil {
			failed[ref] = f.remove(dir, path.Join(dir, ref), check(ref))
		}
	}
	for _, ref := range refs {
		target, symbolic := strings.CutPrefix(after[ref], symbolicPrefix)
		if record.IsObjectID(after[ref]) || symbolic && isRefName(target) {
			failed[ref] = f.replace(path.Join(dir, ref), strings.NewReader(after[ref]+"\n"), check(ref))
		}
	}
	return failed, nil
}

// differing returns, sorted, the refs that a and b don't have alike.
func differing(a, b Refs) []string {
	all := Refs{}
	maps.Copy(all, a)
	maps.Copy(all, b)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(ref string) bool { return a[ref] == b[ref] })
}

// set takes "" for a ref that is gone.
func (refs Refs) set(ref, value string) {
	refs[ref] = value
	if value == "" {
		delete(refs, ref)
	}
}

func isRefName(name string) bool {
	return strings.HasPrefix(name, "refs/") && path.Clean(name) == name && !strings.HasSuffix(name, ".lock")
}

// unpack takes refs out of packed-refs.
func (f folder) unpack(dir string, refs map[string]bool) error {
	name := path.Join(dir, "packed-refs")
	info := f.lstat(name)
	if len(refs) == 0 || info == nil {
		return nil
	}
	text, err := f.readPlain(name, maxKept)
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
	return f.replace(name, strings.NewReader(kept.String()), f.expecting(name, info))
}
