package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/countersign/countersign/daemon/internal/fspath"
)

// What comes back from a stand-in, beside refs: patterns for paths in a git folder, each with all below it.
var (
	sharedData   = strings.Fields(`logs/refs shallow info/exclude rr-cache lfs/objects reftable objects/pack objects/??`)
	worktreeData = strings.Fields(`sharedindex.* index logs/HEAD info/sparse-checkout rebase-merge rebase-apply sequencer gitdir locked
		*_HEAD MERGE_MSG MERGE_MODE MERGE_AUTOSTASH AUTO_MERGE SQUASH_MSG COMMIT_EDITMSG HEAD`)
)

// maxKept bounds each file but objects. It is room for an index of some ten million files, or as many refs.
const maxKept = 1 << 30

var errChangedMeanwhile = errors.New("it was also changed outside the job")

// Keep brings the step's data into the user's folder, once the step's processes are gone. It takes
// git's locks, and leaves alone whatever the user has changed meanwhile. The error names what it couldn't keep.
func (s *StandIn) Keep(ctx context.Context) (err error) {
	s.user, err = os.OpenRoot(s.Folder)
	if err != nil {
		return err
	}
	defer func() { _ = s.user.Close() }()
	s.private, err = os.OpenRoot(s.Dir)
	if err != nil {
		return err
	}
	defer func() { _ = s.private.Close() }()
	return errors.Join(s.restoreModes(), s.keepGitDir(ctx, "."), s.removeWorktrees())
}

// keepBelow finds the git folders of worktrees and submodules. A submodule's name may have slashes.
func (s *StandIn) keepBelow(ctx context.Context, dir string) (err error) {
	if info := lstat(s.private, dir); info == nil || !info.IsDir() {
		return nil
	}
	entries, err := fs.ReadDir(s.private.FS(), dir)
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if entry.IsDir() && lstat(s.private, name+"/HEAD") != nil {
			err = errors.Join(err, s.keepGitDir(ctx, name))
		} else if lstat(s.user, name+"/HEAD") == nil {
			err = errors.Join(err, s.keepBelow(ctx, name))
		}
	}
	return err
}

func (s *StandIn) keepGitDir(ctx context.Context, dir string) error {
	isNew := !s.gitDirs[dir]
	if isNew {
		if err := s.startGitDir(ctx, dir); err != nil {
			return fmt.Errorf("%q: %w", dir, err)
		}
	}
	patterns := sharedData
	if isNew || s.isJobs(dir) {
		patterns = slices.Concat(sharedData, worktreeData)
	}
	now, err := s.dataIn(dir, patterns)
	if err != nil {
		return err
	}
	// Editors refresh the index all day. It must go with HEAD, so the job's wins if only the job moved that.
	log := path.Join(dir, "logs/HEAD")
	movedHead := !unchanged(s.files[log].copy, now[log]) && unchanged(s.files[log].original, lstat(s.user, log))
	errs := []error{s.keepRefs(dir)}
	keep := func(name string) {
		if err := s.keepFile(ctx, dir, name, now[name], movedHead && name == path.Join(dir, "index")); err != nil {
			errs = append(errs, fmt.Errorf("%q: %w", name, err))
		}
	}
	for name := range s.files { // these come first, since a folder may take a file's place
		rel, inside := strings.CutPrefix(name, dir+"/")
		if (inside || dir == ".") && now[name] == nil && rel != "HEAD" && isData(patterns, rel) {
			keep(name)
		}
	}
	if head := path.Join(dir, "HEAD"); isNew && now[head] != nil { // git reads no index without it
		keep(head)
		delete(now, head)
	}
	// In this order HEAD comes last, and the index after the files that it names.
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(now))) {
		keep(name)
	}
	return errors.Join(append(errs, s.keepBelow(ctx, path.Join(dir, "worktrees")), s.keepBelow(ctx, path.Join(dir, "modules")))...)
}

// isJobs reports whether a git folder's HEAD and index belong to files that the job can write.
func (s *StandIn) isJobs(dir string) bool {
	if parts := strings.Split(dir, "/"); len(parts) > 1 && parts[0] == "worktrees" {
		worktree := path.Join(parts[:2]...)
		folder := filepath.Join(s.Folder, worktree)
		link, err := s.user.ReadFile(worktree + "/gitdir")
		return folder == s.GitDir || err == nil && fspath.Inside(absolute(folder, strings.TrimSpace(string(link))), s.WorkTree)
	}
	return s.Folder == s.GitDir || fspath.Inside(s.Folder, s.WorkTree)
}

func isData(patterns []string, rel string) bool {
	for ; rel != "."; rel = path.Dir(rel) {
		if slices.ContainsFunc(patterns, func(pattern string) bool {
			matches, _ := path.Match(pattern, rel) // the patterns are ours
			return matches
		}) {
			return true
		}
	}
	return false
}

// dataIn lists the plain files of data in one git folder of the copy. A link could make the user's git write anywhere.
func (s *StandIn) dataIn(dir string, patterns []string) (map[string]fs.FileInfo, error) {
	found := map[string]fs.FileInfo{}
	err := fs.WalkDir(s.private.FS(), dir, func(name string, entry fs.DirEntry, err error) error {
		rel := strings.TrimPrefix(name, dir+"/")
		switch {
		case err != nil || name == dir:
			return err
		case entry.IsDir() && slices.Contains([]string{"refs", "worktrees", "modules"}, rel):
			return fs.SkipDir
		case entry.Type().IsRegular() && !strings.HasSuffix(name, ".lock") && isData(patterns, rel):
			found[name], err = entry.Info()
		}
		return err
	})
	return found, err
}

// keepFile makes the user's file what the step's is. info is nil if the step removed it.
// Unless the step's wins, a file that the user has changed stays.
func (s *StandIn) keepFile(ctx context.Context, dir, name string, info fs.FileInfo, wins bool) error {
	was, rel := s.files[name], strings.TrimPrefix(name, dir+"/")
	// A shared index is named by its content, so only its time can honestly change.
	if unchanged(was.copy, info) || was.copy != nil && info != nil && strings.HasPrefix(rel, "sharedindex.") {
		return nil
	}
	if err := s.checkData(ctx, dir, rel, info); err != nil {
		return err
	}
	check := func() error {
		if !wins && !unchanged(was.original, lstat(s.user, name)) {
			return errChangedMeanwhile
		}
		return nil
	}
	var err error
	if info == nil {
		err = s.remove(dir, name, check)
	} else {
		err = s.writeBack(name, rel, info, check)
	}
	if errors.Is(err, errChangedMeanwhile) && (rel == "FETCH_HEAD" || rel == "ORIG_HEAD" || rel == "COMMIT_EDITMSG") {
		return nil // nobody misses these
	}
	return err
}

func (s *StandIn) writeBack(name, rel string, info fs.FileInfo, check func() error) error {
	file, err := s.private.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	var content io.Reader = file
	if runs := runningLines(rel); runs != nil {
		text, err := io.ReadAll(io.LimitReader(file, maxSettings))
		if err != nil {
			return err
		}
		users, _ := s.user.ReadFile(name) // without it, no such line is the user's
		lines := slices.DeleteFunc(strings.SplitAfter(string(text), "\n"), func(line string) bool {
			return runs(strings.ToLower(strings.TrimSpace(line))) && !slices.Contains(strings.SplitAfter(string(users), "\n"), line)
		})
		content = strings.NewReader(strings.Join(lines, ""))
	}
	if err := s.replace(name, content, check); err != nil {
		return err
	}
	return s.user.Chtimes(name, time.Time{}, info.ModTime())
}

// runningLines returns, for the files of an unfinished rebase or cherry-pick that can name a program, which lines may.
func runningLines(rel string) func(line string) bool {
	switch rel {
	case "rebase-merge/git-rebase-todo", "rebase-merge/git-rebase-todo.backup", "sequencer/todo":
		return func(line string) bool { return strings.HasPrefix(line, "x") || strings.HasPrefix(line, "exec") }
	case "sequencer/opts":
		return func(line string) bool { return strings.Contains(line, "strategy") }
	case "rebase-merge/strategy", "rebase-apply/strategy":
		return func(line string) bool {
			return !slices.Contains([]string{"ort", "recursive", "resolve", "ours", "subtree"}, line)
		}
	case "rebase-apply/apply-opt":
		return func(string) bool { return true }
	}
	return nil
}

// startGitDir begins the folder of a worktree or a submodule that the step made, with settings of our own writing.
func (s *StandIn) startGitDir(ctx context.Context, dir string) error {
	if lstat(s.user, dir) != nil {
		return errChangedMeanwhile
	}
	if path.Base(path.Dir(dir)) == "worktrees" && s.gitDirs[path.Dir(path.Dir(dir))] {
		return s.replace(dir+"/commondir", strings.NewReader("../..\n"), nil)
	}
	if info := lstat(s.private, dir+"/config"); info == nil || !info.Mode().IsRegular() || info.Size() > maxSettings {
		return errors.New("it has no settings that git could read")
	}
	text, err := s.private.ReadFile(dir + "/config")
	if err != nil {
		return err
	}
	config, err := s.git.parseSettings(ctx, text)
	if err != nil {
		return err
	}
	maps.DeleteFunc(config, func(key, value string) bool {
		if key == "core.worktree" {
			return !fspath.Inside(fspath.Real(filepath.Clean(absolute(filepath.Join(s.Folder, dir), value))), s.WorkTree)
		}
		return !slices.Contains(safeKeys, shortName(key))
	})
	return errors.Join(s.replace(dir+"/config", bytes.NewReader(formatConfig(config)), nil),
		s.user.MkdirAll(dir+"/refs", 0o777), s.user.MkdirAll(dir+"/objects/info", 0o777))
}

// removeWorktrees follows `git worktree remove`, for a worktree that lay in the job's own and is gone.
func (s *StandIn) removeWorktrees() (err error) {
	for dir := range s.gitDirs {
		link, readErr := s.user.ReadFile(dir + "/gitdir")
		top := absolute(filepath.Join(s.Folder, dir), strings.TrimSpace(string(link)))
		if readErr == nil && path.Dir(dir) == "worktrees" && lstat(s.private, dir) == nil && fspath.Inside(top, s.WorkTree) && !exists(top) {
			err = errors.Join(err, s.user.RemoveAll(dir))
		}
	}
	return err
}

// lock takes git's lock on one of the user's files, and then makes the check, if there is one.
func (s *StandIn) lock(name string, check func() error) (*os.File, error) {
	if err := s.user.MkdirAll(path.Dir(name), 0o777); err != nil {
		return nil, err
	}
	const flags = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	lock, err := s.user.OpenFile(name+".lock", flags, 0o666)
	for tries := 0; errors.Is(err, fs.ErrExist) && tries < 20; tries++ {
		time.Sleep(50 * time.Millisecond)
		lock, err = s.user.OpenFile(name+".lock", flags, 0o666)
	}
	if err != nil || check == nil {
		return lock, err
	}
	if err := check(); err != nil {
		return nil, errors.Join(err, lock.Close(), s.user.Remove(name+".lock"))
	}
	return lock, nil
}

func (s *StandIn) replace(name string, content io.Reader, check func() error) error {
	lock, err := s.lock(name, check)
	if err != nil {
		return err
	}
	if old := lstat(s.user, name); old != nil && old.IsDir() {
		_ = s.user.Remove(name) // git leaves empty folders of refs; any other fails the rename
	} else if old != nil && old.Mode().IsRegular() {
		_ = lock.Chmod(old.Mode().Perm()) // some file systems have no modes
	}
	_, err = io.Copy(lock, content)
	err = errors.Join(err, lock.Close())
	if err == nil {
		err = s.user.Rename(name+".lock", name)
	}
	if err != nil {
		_ = s.user.Remove(name + ".lock")
	}
	return err
}

// remove also takes the folders that it empties, since an empty rebase-merge still means a rebase.
func (s *StandIn) remove(dir, name string, check func() error) error {
	lock, err := s.lock(name, check)
	if err != nil {
		return err
	}
	if info := lstat(s.user, name); info != nil && !info.IsDir() {
		err = s.user.Remove(name)
	}
	err = errors.Join(err, lock.Close(), s.user.Remove(name+".lock"))
	for parent := path.Dir(name); parent != dir && parent != path.Join(dir, "refs"); parent = path.Dir(parent) {
		if s.user.Remove(parent) != nil {
			break
		}
	}
	return err
}

// lstat returns nil for a file that isn't there.
func lstat(root *os.Root, name string) fs.FileInfo {
	info, err := root.Lstat(name)
	if err != nil {
		return nil
	}
	return info
}
