package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/fspath"
)

// What comes back from a stand-in, beside refs: patterns for paths in a git folder, each with all below it.
var (
	sharedData = strings.Fields(`logs/refs shallow info/exclude rr-cache`)
	// storedData is in the copy only for a submodule that the step made. Other git folders share their stores.
	storedData   = strings.Fields(`lfs/objects reftable objects/pack objects/??`)
	worktreeData = strings.Fields(`sharedindex.* index logs/HEAD info/sparse-checkout rebase-merge rebase-apply sequencer gitdir locked
		*_HEAD MERGE_MSG MERGE_MODE MERGE_AUTOSTASH AUTO_MERGE SQUASH_MSG COMMIT_EDITMSG HEAD`)
)

// maxKept bounds each file but objects. It is room for an index of some ten million files, or as many refs.
const maxKept = 1 << 30

var errChangedMeanwhile = errors.New("it was also changed outside the job")

// Keep brings the step's data into the user's folder. It takes git's locks, and leaves alone
// whatever the user has changed meanwhile. The error names what it couldn't keep.
func (s *StandIn) Keep(ctx context.Context) error {
	err := s.withFolders(func() error { return s.keep(ctx) })
	_ = os.Remove(s.Dir + OriginSuffix) // if it stays, [Rescue] finds nothing to do
	return err
}

func (s *StandIn) withFolders(work func() error) (err error) {
	s.user.Root, err = os.OpenRoot(s.Folder)
	if err != nil {
		return err
	}
	defer func() { _ = s.user.Close() }()
	s.private.Root, err = os.OpenRoot(s.Dir)
	if err != nil {
		return err
	}
	defer func() { _ = s.private.Close() }()
	return work()
}

func (s *StandIn) keep(ctx context.Context) error {
	return errors.Join(s.restoreModes(), s.keepGitDir(ctx, "."), s.removeWorktrees())
}

// keepBelow finds the git folders of worktrees and submodules. A submodule's name may have slashes.
func (s *StandIn) keepBelow(ctx context.Context, dir string) (err error) {
	if info := s.private.lstat(dir); info == nil || !info.IsDir() {
		return nil
	}
	entries, err := fs.ReadDir(s.private.FS(), dir)
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if entry.IsDir() && s.private.lstat(name+"/HEAD") != nil {
			err = errors.Join(err, s.keepGitDir(ctx, name))
		} else if s.user.lstat(name+"/HEAD") == nil {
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
		s.gitDirs[dir], s.refs[dir] = true, Refs{}
	}
	patterns := slices.Concat(sharedData, storedData)
	if isNew || s.isJobs(dir) {
		patterns = append(patterns, worktreeData...)
	}
	now, err := s.private.dataIn(dir, patterns)
	if err != nil {
		return err
	}
	// The index must go with HEAD, so the job's wins if only the job moved that.
	log := path.Join(dir, "logs/HEAD")
	movedHead := !unchanged(s.files[log].copy, now[log]) && unchanged(s.files[log].original, s.user.lstat(log))
	errs := []error{s.keepRefs(dir)}
	names := s.inOrder(dir, patterns, now)
	if head := path.Join(dir, "HEAD"); isNew && now[head] != nil { // git reads no index without it
		names = slices.Insert(slices.DeleteFunc(names, func(name string) bool { return name == head }), 0, head)
	}
	for _, name := range names {
		if err := s.keepFile(ctx, dir, name, now[name], movedHead && name == path.Join(dir, "index")); err != nil {
			if name == path.Join(dir, "HEAD") {
				err = s.user.rescueAfter(err, dir, s.private.looseRef(name))
			}
			errs = append(errs, fmt.Errorf("%q: %w", name, err))
		}
	}
	return errors.Join(append(errs, s.keepBelow(ctx, path.Join(dir, "worktrees")), s.keepBelow(ctx, path.Join(dir, "modules")))...)
}

// inOrder returns the names of the files that one side has now, and of those that it has removed.
func (s *StandIn) inOrder(dir string, patterns []string, now map[string]fs.FileInfo) (names []string) {
	for name := range s.files { // these come first, since a folder may take a file's place
		rel, inside := strings.CutPrefix(name, dir+"/")
		if (inside || dir == ".") && now[name] == nil && rel != "HEAD" && isData(patterns, rel) {
			names = append(names, name)
		}
	}
	// In this order HEAD comes last, and the index after the files that it names.
	present := slices.Sorted(maps.Keys(now))
	slices.Reverse(present)
	return append(names, present...)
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

// keepFile makes the user's file what the step's is. info is nil if the step removed it.
// Unless the step's wins, a file that the user has changed stays.
func (s *StandIn) keepFile(ctx context.Context, dir, name string, info fs.FileInfo, wins bool) error {
	was, rel, users := s.files[name], strings.TrimPrefix(name, dir+"/"), s.user.lstat(name)
	// A shared index is named by its content, so only its time can honestly change. The user's git expires it.
	if unchanged(was.copy, info) || strings.HasPrefix(rel, "sharedindex.") && (users != nil || info == nil) {
		return nil
	}
	if !wins && !unchanged(was.original, users) {
		switch {
		case rel == "FETCH_HEAD" || rel == "ORIG_HEAD" || rel == "COMMIT_EDITMSG" || users == nil && info == nil: // nobody misses these
			return nil
		case s.onlyRefreshed(ctx, s.user, name):
		case s.onlyRefreshed(ctx, s.private, name):
			return nil
		default:
			return errChangedMeanwhile
		}
	}
	if info != nil {
		return s.writeBack(ctx, dir, name, s.user.expecting(name, users))
	}
	err := s.user.remove(dir, name, s.user.expecting(name, users))
	if err == nil {
		delete(s.files, name)
	}
	return err
}

func (s *StandIn) writeBack(ctx context.Context, dir, name string, check func() error) error {
	rel, limit := strings.TrimPrefix(name, dir+"/"), int64(maxKept)
	if strings.Contains(rel, "objects/") {
		limit = math.MaxInt64
	}
	file, info, err := s.private.openPlain(name, limit)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	content := io.LimitReader(file, info.Size())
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
	// What is checked is our own copy, since a step that goes on could change its file after the check.
	written, err := s.user.replaceDated(name, content, info.ModTime(), func() error {
		return cmp.Or(s.checkData(ctx, dir, rel, name+".lock"), check())
	})
	if err == nil {
		s.agree(name, copiedFile{written, info})
	}
	return err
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
	if s.user.lstat(dir) != nil {
		return errChangedMeanwhile
	}
	if path.Base(path.Dir(dir)) == "worktrees" && s.gitDirs[path.Dir(path.Dir(dir))] {
		return s.user.replace(dir+"/commondir", strings.NewReader("../..\n"), nil)
	}
	text, err := s.private.readPlain(dir+"/config", maxSettings)
	if err != nil || text == "" {
		return errors.New("it has no settings that git could read")
	}
	config, err := s.git.parseSettings(ctx, []byte(text))
	if err != nil {
		return err
	}
	maps.DeleteFunc(config, func(key, value string) bool {
		if key == "core.worktree" {
			return !fspath.Inside(fspath.Real(filepath.Clean(absolute(filepath.Join(s.Folder, dir), value))), s.WorkTree)
		}
		return !slices.Contains(safeKeys, shortName(key))
	})
	return errors.Join(s.user.replace(dir+"/config", bytes.NewReader(formatConfig(config)), nil),
		s.user.MkdirAll(dir+"/refs", 0o777), s.user.MkdirAll(dir+"/objects/info", 0o777))
}

// removeWorktrees follows `git worktree remove`, for a worktree that lay in the job's own and is gone.
func (s *StandIn) removeWorktrees() (err error) {
	for dir := range s.gitDirs {
		link, readErr := s.user.ReadFile(dir + "/gitdir")
		top := absolute(filepath.Join(s.Folder, dir), strings.TrimSpace(string(link)))
		if readErr == nil && path.Dir(dir) == "worktrees" && s.private.lstat(dir) == nil && fspath.Inside(top, s.WorkTree) && !exists(top) {
			err = errors.Join(err, s.user.RemoveAll(dir))
			delete(s.gitDirs, dir)
			maps.DeleteFunc(s.files, func(name string, _ copiedFile) bool { return strings.HasPrefix(name, dir+"/") })
		}
	}
	return err
}
