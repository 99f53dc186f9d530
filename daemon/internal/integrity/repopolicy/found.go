package repopolicy

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/state"
)

// maxKept bounds the files that are taken as found. They are kept in memory, where no job can reach them.
const maxKept = 256 << 20

// An original is a policy file that nothing vouches for, as the job found it.
type original struct {
	fileState
	permissions fs.FileMode
	content     []byte // for a link, its target's name
}

// takeAsFound keeps the files that need no review, and that the job must leave as they are.
// The user's own patterns ask for a review of all that they match.
func (w *Watch) takeAsFound(ctx context.Context, have map[string]fileState) error {
	b := w.current()
	if b == nil {
		return nil
	}
	paths := slices.DeleteFunc(slices.Sorted(maps.Keys(have)), func(path string) bool {
		return b.has(path) || have[path].mode == "" || w.isRegistered(path) || w.isCopy(b, path, have[path])
	})
	paths, err := w.onlyByDefault(ctx, paths)
	if err == nil && b.commit != "" {
		paths, err = w.outsideReview(ctx, paths)
	}
	if err != nil {
		return err
	}
	room := int64(maxKept)
	for _, path := range paths {
		o, err := readOriginal(filepath.Join(w.top, path), have[path], room)
		if err != nil {
			return err
		}
		room -= int64(len(o.content))
		w.originals[path] = o
	}
	return nil
}

// excuse notes the differences from the reviewed commit that a job with no agent may begin with.
func (w *Watch) excuse(ctx context.Context, differences []Problem, have map[string]fileState) error {
	var paths []string
	for _, p := range differences {
		paths = append(paths, p.Path)
	}
	paths, err := w.onlyByDefault(ctx, paths)
	for _, path := range paths {
		w.excused[path] = have[path]
	}
	return err
}

// onlyByDefault leaves out the paths that the user's patterns lead to, on the disk or in the reviewed commit.
func (w *Watch) onlyByDefault(ctx context.Context, paths []string) ([]string, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	for _, v := range []view{disk{}, w.newCheckout(ctx, w.current().Listing)} {
		own, err := (&search{view: v, patterns: w.patterns.own, top: w.top, skip: w.skip}).run(ctx)
		if err != nil {
			return nil, err
		}
		paths = slices.DeleteFunc(paths, func(path string) bool {
			_, matched := own[path]
			return matched
		})
	}
	return paths, nil
}

// outsideReview picks the project file, the files that git ignores, and the personal files that aren't committed.
func (w *Watch) outsideReview(ctx context.Context, paths []string) (picked []string, err error) {
	if len(paths) == 0 {
		return nil, nil
	}
	objects, err := w.repo.Objects(ctx)
	if err != nil {
		return nil, err
	}
	defer objects.Close()
	work, workErr := objects.Tree(w.repo.BaseTree)
	head, headErr := objects.Tree(w.repo.Base)
	if err := errors.Join(workErr, headErr); err != nil {
		return nil, err
	}
	for _, path := range paths {
		tree := work
		if IsPersonal(path) {
			tree = head
		}
		entry, err := tree.Entry(path)
		if err != nil {
			return nil, err
		}
		if entry == (git.Entry{}) || path == state.ProjectFile {
			picked = append(picked, path)
		}
	}
	return picked, nil
}

func readOriginal(path string, s fileState, room int64) (original, error) {
	if s.mode == git.ModeLink {
		target, err := os.Readlink(path)
		return original{s, 0, []byte(target)}, err
	}
	info, err := os.Lstat(path)
	if err != nil {
		return original{}, err
	}
	if info.Size() > room {
		return original{}, fmt.Errorf("with %s, the policy files that git doesn't have are over the limit of %d MiB; "+
			"exclude some with a ! pattern in integrity.repoPaths", path, maxKept>>20)
	}
	content, err := os.ReadFile(path)
	return original{s, info.Mode().Perm(), content}, err
}

// PutBack restores a file that was taken as found. It moves what the job left in
// its place to dir, as [Watch.Move] does, and returns where that is now, or "".
func (w *Watch) PutBack(path, dir string) (moved string, err error) {
	// A link in the place of one of its folders could lead anywhere.
	at := ""
	for name := range strings.SplitSeq(path, "/") {
		at = filepath.Join(at, name)
		kind, there := disk{}.kind(filepath.Join(w.top, at))
		if there && (at == path || !kind.IsDir()) {
			moved, err = w.Move(at, dir)
		}
		if err != nil {
			return "", err
		}
		if at != path && !kind.IsDir() {
			restore := allowWriting(filepath.Dir(filepath.Join(w.top, at)))
			err = os.Mkdir(filepath.Join(w.top, at), 0o755) //nolint:gosec // an ordinary folder of the user's
			restore()
		}
		if err != nil {
			return moved, err
		}
	}
	o, abs := w.originals[path], filepath.Join(w.top, path)
	defer allowWriting(filepath.Dir(abs))()
	if o.mode == git.ModeLink {
		return moved, os.Symlink(string(o.content), abs)
	}
	return moved, renameio.WriteFile(abs, o.content, o.permissions,
		renameio.WithTempDir(filepath.Dir(abs)), renameio.WithStaticPermissions(o.permissions))
}

// changedOriginals lists the files that were taken as found and aren't so any more. It goes by their
// paths, and not by a search, which the job could lead astray. One that a review has taken in is the review's.
func (w *Watch) changedOriginals(b *baseline) (problems []Problem) {
	for _, path := range slices.Sorted(maps.Keys(w.originals)) {
		abs := filepath.Join(w.top, path)
		got, err := w.stateOf(abs)
		file, tracked := b.File(path)
		if tracked && (b == w.current() || err == nil && got.id == file.ID) {
			continue
		}
		if err != nil || got != w.originals[path].fileState || fspath.Real(filepath.Dir(abs)) != filepath.Dir(abs) {
			problems = append(problems, Problem{Path: path, What: "is not as the job found it", Found: true})
		}
	}
	return problems
}
