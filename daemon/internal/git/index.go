package git

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/daemon/internal/fspath"
)

const gitlinkMode = "160000"

// indexFiles is an index, with the shared files of a split one.
type indexFiles struct {
	files map[string][]byte
	// Git rereads the files that changed as late as this, so a copy must keep it.
	written time.Time
}

func readIndex(gitDir string) (indexFiles, error) {
	index := indexFiles{files: map[string][]byte{}}
	names, err := os.ReadDir(gitDir)
	if err != nil {
		return index, err
	}
	for _, name := range names {
		if name.Name() != "index" && !strings.HasPrefix(name.Name(), "sharedindex.") {
			continue
		}
		path := filepath.Join(gitDir, name.Name())
		info, err := os.Stat(path)
		if err != nil {
			return index, err
		}
		if !info.Mode().IsRegular() {
			return index, fmt.Errorf("%s is not a regular file", path)
		}
		if name.Name() == "index" {
			index.written = info.ModTime()
		}
		index.files[name.Name()], err = readFile(path, maxIndex)
		if err != nil {
			return index, err
		}
	}
	return index, nil
}

// A stage is a git with a private git folder, which reads the user's objects.
type stage struct {
	program
	folder string // all that is private to it
}

func (r *Repo) newStage(index indexFiles) (stage, error) {
	dir, err := os.MkdirTemp(r.scratch, "git-")
	if err != nil {
		return stage{}, err
	}
	s := stage{r.user.isolated(dir, r.Top).with(r.objectVariables()...), dir}
	err = r.writeGitDir(dir, index.files)
	if err == nil && index.files["index"] != nil {
		err = os.Chtimes(filepath.Join(dir, "index"), index.written, index.written)
	}
	if err != nil {
		s.remove()
	}
	return s, err
}

func (s stage) remove() { _ = os.RemoveAll(s.folder) }

// An entry is one path of an index.
type entry struct {
	path    string
	object  string // "<mode> <id>"
	skipped bool   // skip-worktree
	assumed bool   // assume-unchanged
}

func (e entry) entry() Entry {
	mode, id, _ := strings.Cut(e.object, " ")
	return Entry{mode, id}
}

// line is e for `update-index --index-info`, which stores it with no flags and
// no stat data, so that git has to read the file.
func (e entry) line() string { return e.object + "\t" + e.path }

func (r *Repo) removal(path string) string {
	return "0 " + strings.Repeat("0", 2*newHash(r.format).Size()) + "\t" + path
}

// entries lists the index in path order, with a conflicted path once.
func (s stage) entries(ctx context.Context) (entries []entry, err error) {
	err = s.eachEntry(ctx, func(e entry) { entries = append(entries, e) })
	return entries, err
}

func (s stage) eachEntry(ctx context.Context, visit func(entry)) error {
	var out strings.Builder
	if info, err := os.Stat(filepath.Join(s.folder, "index")); err == nil {
		out.Grow(int(min(info.Size(), maxIndex))) // which the list is close to
	}
	if err := s.stream(ctx, nil, &out, "ls-files", "-z", "--stage", "-v"); err != nil {
		return err
	}
	var last string
	for item := range strings.SplitSeq(out.String(), "\x00") { // "<tag> <mode> <id> <stage>\t<path>"
		if facts, path, _ := strings.Cut(item, "\t"); path != "" && path != last {
			tag := facts[0]
			visit(entry{path, facts[2 : len(facts)-2], tag == 'S' || tag == 's', tag >= 'a'})
			last = path
		}
	}
	return nil
}

// pair walks two sorted lists together. A side that lacks a path gives the zero entry.
func pair(a, b []entry, visit func(path string, a, b entry)) {
	for len(a) > 0 || len(b) > 0 {
		switch {
		case len(b) == 0 || len(a) > 0 && a[0].path < b[0].path:
			visit(a[0].path, a[0], entry{})
			a = a[1:]
		case len(a) == 0 || b[0].path < a[0].path:
			visit(b[0].path, entry{}, b[0])
			b = b[1:]
		default:
			visit(a[0].path, a[0], b[0])
			a, b = a[1:], b[1:]
		}
	}
}

// pending is how the work tree differs from an index.
type pending struct {
	gone, changed, added []string
	// leftOut are the nested repositories that have no commit.
	leftOut []string
	// strays are where the added files were looked for.
	strays []string
}

// findPending compares the work tree with a stage's index, given its entries and, if there is one, a sweep of it.
func (r *Repo) findPending(ctx context.Context, s stage, entries []entry, swept sweep) (p pending, err error) {
	inDoubt := everywhere
	if swept != nil {
		inDoubt = swept.paths(entries, fileInDoubt)
	}
	var changes []string
	var calls errgroup.Group
	into(&calls, &changes, func() ([]string, error) {
		return s.listAmong(ctx, inDoubt, "diff-files", "-z", "--name-status", "--ignore-submodules=dirty")
	})
	calls.Go(func() (err error) {
		p.strays = r.strays(entries)
		p.added, p.leftOut, err = r.untracked(ctx, s, p.strays)
		return err
	})
	if err := calls.Wait(); err != nil {
		return p, err
	}
	for change := range slices.Chunk(changes, 2) {
		if change[0] == "D" {
			p.gone = append(p.gone, change[1])
		} else {
			p.changed = append(p.changed, change[1])
		}
	}
	p.changed = slices.Compact(slices.Sorted(slices.Values(append(p.changed, swept.paths(entries, fileChanged)...))))
	return p, nil
}

// untracked returns what git would add to an index from among some paths, and the nested repositories that it can't.
func (r *Repo) untracked(ctx context.Context, s stage, among []string) (added, leftOut []string, err error) {
	paths, err := s.listAmong(ctx, among, "ls-files", "-z", "--others", "--exclude-standard")
	for _, path := range paths {
		if path != r.private && fspath.Inside(path, r.private) {
			continue
		}
		if dir, nested := strings.CutSuffix(path, "/"); !nested || r.hasCommit(ctx, dir) {
			added = append(added, dir)
		} else {
			leftOut = append(leftOut, dir)
		}
	}
	return added, leftOut, err
}

// hasCommit reports whether a tree can name a nested repository, which it does by a commit.
func (r *Repo) hasCommit(ctx context.Context, dir string) bool {
	commit, err := r.nested(dir).head(ctx)
	return err == nil && commit != ""
}

// add does the work of `git add -A`. That command itself would run `git status`
// in each submodule, under settings that the agent can write. Git reads the files
// of reread that are still there, whatever their size and times.
func (s stage) add(ctx context.Context, p pending, reread ...entry) error {
	if err := s.update(ctx, p.gone, "--force-remove", "--stdin"); err != nil {
		return err
	}
	paths, args := slices.Concat(p.changed, p.added), []string{"--add", "--remove", "--replace"}
	for _, e := range reread {
		if slices.Contains(p.gone, e.path) {
			continue
		}
		args = append(args, "--cacheinfo", strings.Replace(e.object, " ", ",", 1)+","+e.path) // which drops its size and times
		if !slices.Contains(p.changed, e.path) {
			paths = append(paths, e.path)
		}
	}
	return s.update(ctx, paths, append(args, "--stdin")...)
}

// nested returns git for a repository inside the work tree. Its settings are the
// agent's, so it may only be asked for paths and refs.
func (r *Repo) nested(dir string) program {
	return r.user.with("GIT_DIR=" + filepath.Join(r.Top, dir, ".git"))
}
