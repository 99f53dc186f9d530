package git

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// A survey is what was found out about each file of a work tree. The user's index and ignore files say which
// paths count. The next survey has git read only those whose stamp or index entry has changed, and writes
// no index of the whole tree, so it costs about as much as `git status` however much is uncommitted.
type survey struct {
	surveyBasis
	files []surveyed // in path order
}

// surveyBasis is what a survey's files were found under, and their tree.
type surveyBasis struct {
	Tree     string
	Settings string
	// Index stamps the user's index, and Attributes the tree's attribute files.
	Index      stamp
	Attributes string
	Store      storeStamps
	Position   knownPosition
}

// A surveyed is a path that the user's index has, or that git would add to it.
type surveyed struct {
	entry // the index's, with no object if it is untracked
	// holds is its "<mode> <id>" in the tree, or "" if it is not there.
	holds string
	// stamp is the file's from before it was read, or zero if it has to be read again.
	stamp stamp
	large bool
}

func (f surveyed) held() Entry { return entry{object: f.holds}.entry() }

func (f surveyed) isAttributes() bool {
	return strings.HasSuffix(f.path, attributesFile) && path.Base(f.path) == attributesFile
}

// spare is room for the files that a turn adds, which saves copying the list.
const spare = 256

// A surveyor makes surveys of a repository.
type surveyor struct {
	*Repo
	// trusting believes the index about the files that it tells git not to look at. An agent could so hide an edit.
	trusting bool
}

func (s surveyor) survey(ctx context.Context, last *survey) (_ *survey, err error) {
	if last == nil {
		last, err = s.first(ctx)
		if err != nil {
			return nil, err
		}
	}
	started, next := time.Now(), &survey{}
	next.Index = stampOf(filepath.Join(s.gitDir, "index")).settled(started)
	next.Store = s.stampStore(started)
	index, err := readIndex(s.gitDir)
	var seen []sighting
	if err == nil {
		next.files, seen, err = s.list(ctx, index, last, next.Index != stamp{} && next.Index == last.Index)
	}
	if err != nil && !s.trusting { // as in a job that has wrecked the index
		next.Index = stamp{}
		next.files, seen, err = s.list(ctx, s.index, last, false)
	}
	if err != nil {
		return nil, err
	}
	for i := range next.files {
		if f := &next.files[i]; f.isAttributes() {
			next.Attributes += fmt.Sprintln(f.path, f.object, seen[i].stamp)
		}
	}
	unread := s.carryOver(last, next, seen, started)
	if err := s.read(ctx, next.files, unread, seen); err != nil {
		return nil, err
	}
	pruned, err := s.storeTree(ctx, last, next)
	if err != nil {
		return nil, err
	}
	if len(pruned) > 0 {
		if err := s.read(ctx, next.files, pruned, seen); err != nil {
			return nil, err
		}
		_, err = s.storeTree(ctx, last, next)
	}
	return next, err
}

// first returns what git knows without reading a file: the user's index, or the one from before the agent started.
func (s surveyor) first(ctx context.Context) (_ *survey, err error) {
	index := s.index
	if s.trusting {
		index, err = readIndex(s.gitDir)
		if err != nil {
			return nil, err
		}
	}
	g, err := s.newStage(index)
	if err != nil {
		return nil, err
	}
	defer g.remove()
	files, err := g.surveyed(ctx, 0)
	if err != nil {
		return nil, err
	}
	seen, err := look(s.Top, files)
	if err != nil {
		return nil, err
	}
	changed, err := g.list(ctx, "diff-files", "-z", "--name-only", "--ignore-submodules=all")
	slices.Sort(changed)
	for i, f := range files {
		if _, differs := slices.BinarySearch(changed, f.path); !differs && !f.skipped && !f.assumed {
			files[i].holds, files[i].stamp = f.object, seen[i].settled(s.opened)
		}
	}
	return &survey{files: files}, err
}

// surveyed lists an index, with room for the files that it lacks.
func (s stage) surveyed(ctx context.Context, expected int) ([]surveyed, error) {
	files := make([]surveyed, 0, expected+spare)
	err := s.eachEntry(ctx, func(e entry) { files = append(files, surveyed{entry: e}) })
	return files, err
}

// list returns the paths that count under an index, and what is at each.
func (s surveyor) list(ctx context.Context, index indexFiles, last *survey, sameIndex bool) ([]surveyed, []sighting, error) {
	g, err := s.newStage(index)
	if err != nil {
		return nil, nil, err
	}
	defer g.remove()
	var others []surveyed
	var othersSeen, seen []sighting
	var calls errgroup.Group
	calls.Go(func() error {
		paths, _, err := s.untracked(ctx, g, everywhere)
		if err != nil {
			return err
		}
		slices.Sort(paths)
		for _, path := range paths {
			others = append(others, surveyed{entry: entry{path: path}})
		}
		othersSeen, err = look(s.Top, others)
		return err
	})
	var files []surveyed
	calls.Go(func() (err error) {
		if sameIndex {
			files = last.tracked()
		} else {
			files, err = g.surveyed(ctx, len(last.files))
		}
		if err == nil {
			seen, err = look(s.Top, files)
		}
		return err
	})
	if err := calls.Wait(); err != nil {
		return nil, nil, err
	}
	// The two are merged from their ends, in place.
	i, j := len(files)-1, len(others)-1
	files, seen = append(files, others...), append(seen, othersSeen...)
	for j >= 0 {
		if i >= 0 && files[i].path > others[j].path {
			files[i+j+1], seen[i+j+1] = files[i], seen[i]
			i--
		} else {
			files[i+j+1], seen[i+j+1] = others[j], othersSeen[j]
			j--
		}
	}
	return files, seen, nil
}

func (s *survey) tracked() []surveyed {
	files := make([]surveyed, 0, len(s.files)+spare)
	for _, f := range s.files {
		if f.object != "" {
			files = append(files, surveyed{entry: f.entry})
		}
	}
	return files
}

// carryOver fills in the files of next that needn't be read, and returns the places of the others.
func (s surveyor) carryOver(last, next *survey, seen []sighting, started time.Time) (unread []int) {
	earlier := last.files
	for i := range next.files {
		f, now := &next.files[i], seen[i]
		for len(earlier) > 0 && earlier[0].path < f.path {
			earlier = earlier[1:]
		}
		var was surveyed
		if len(earlier) > 0 && earlier[0].path == f.path {
			was = earlier[0]
		}
		switch {
		case s.believes(f.entry, now):
			f.holds = f.object
		case now.kind == isNothing || now.kind == isInTheWay:
		case now.kind == isFolder: // a repository's HEAD moves without a trace on its folder
			unread = append(unread, i)
		// Git would read a file that differs from its entry again, and might store it otherwise.
		case was.stamp == now.stamp && (was.holds == f.object || was.object == f.object && last.Attributes == next.Attributes):
			f.holds, f.stamp, f.large = was.holds, was.stamp, was.large && f.object == ""
		default:
			f.stamp, unread = now.settled(started), append(unread, i)
		}
	}
	return unread
}

// believes reports whether a path's entry stands for it, whatever the work tree has.
func (s surveyor) believes(e entry, now sighting) bool {
	if !e.skipped && !e.assumed || now.kind == isInTheWay || now.kind == isFolder && !e.entry().IsSubmodule() {
		return false
	}
	absent := now.kind == isNothing
	if s.trusting {
		return e.assumed || absent || !s.settings.sparse
	}
	at, known := slices.BinarySearchFunc(s.before, e.path, func(e entry, path string) int { return strings.Compare(e.path, path) })
	if !known { // a merge or a checkout can add files outside a sparse checkout
		return absent && e.skipped && s.settings.sparse
	}
	was, unwatched := s.unwatched[e.path]
	return unwatched && was == now.stamp && (absent || e.object == s.before[at].object)
}

// read has git store the files at some places, through an index that holds little else.
func (s surveyor) read(ctx context.Context, files []surveyed, places []int, seen []sighting) error {
	if len(places) == 0 {
		return nil
	}
	g, err := s.newStage(indexFiles{})
	if err != nil {
		return err
	}
	defer g.remove()
	// A file's entry decides its mode where git doesn't believe the work tree's, and whether CRLF is kept.
	var lines, tracked, untracked []string
	for i, f := range files {
		if seen[i].kind == isNothing && f.holds != "" && f.isAttributes() {
			lines = append(lines, f.line())
		}
	}
	for _, i := range places {
		switch f := files[i]; {
		case f.object == "":
			untracked = append(untracked, f.path)
		case seen[i].kind != isFolder || f.entry.entry().IsSubmodule():
			lines, tracked = append(lines, f.line()), append(tracked, f.path)
		case exists(filepath.Join(s.Top, f.path, ".git")) && s.hasCommit(ctx, f.path):
			untracked = append(untracked, f.path)
		}
	}
	if err := g.update(ctx, lines, "--index-info"); err != nil {
		return err
	}
	untracked, large, err := s.indexLarge(ctx, g, untracked)
	if err != nil {
		return err
	}
	if err := g.add(ctx, pending{changed: tracked, added: untracked}); err != nil {
		return err
	}
	entries, err := g.entries(ctx)
	stored := make(map[string]string, len(entries))
	for _, e := range entries {
		stored[e.path] = e.object
	}
	for _, i := range places {
		f := &files[i]
		_, f.large = large[f.path]
		f.holds = stored[f.path]
	}
	return err
}

// storeTree works out a survey's tree, and stores the folders that the repository lacks. It returns
// the places of the uncommitted files whose blobs have been pruned since they were read.
func (s surveyor) storeTree(ctx context.Context, last, next *survey) (pruned []int, err error) {
	folders, err := foldTrees(s.format, next.files)
	if err != nil {
		return nil, err
	}
	next.Tree = folders[len(folders)-1].id
	var ids []string
	var uncommitted []int
	for i := range next.files {
		if f := &next.files[i]; f.holds != f.object && f.holds != "" && !f.large && !f.held().IsSubmodule() &&
			last.Store.mayHaveLost(&next.Store, f.held().ID) {
			ids, uncommitted = append(ids, f.held().ID), append(uncommitted, i)
		}
	}
	for _, folder := range folders {
		ids = append(ids, folder.id)
	}
	if last.Tree != "" {
		ids = append(ids, last.Tree)
	}
	ids = s.notLoose(ids)
	if len(ids) == 0 {
		return nil, nil
	}
	g, err := s.newStage(indexFiles{})
	if err != nil {
		return nil, err
	}
	defer g.remove()
	missing, err := g.missing(ctx, ids)
	if err != nil {
		return nil, err
	}
	pruned = slices.DeleteFunc(uncommitted, func(i int) bool { return !missing[next.files[i].held().ID] })
	folders = slices.DeleteFunc(folders, func(f foldedTree) bool { return !missing[f.id] })
	if missing[last.Tree] { // a turn that has pruned the tree that it began on must still be told from it
		earlier, err := foldTrees(s.format, last.files)
		if err != nil {
			return nil, err
		}
		folders = append(folders, earlier...)
	}
	return pruned, g.storeFolders(ctx, folders)
}
