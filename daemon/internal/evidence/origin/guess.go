package origin

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/shared/wire"
)

// The limits of guessing.
const (
	lookBack      = 200 // commits of the base in which a file's older versions are looked for
	maxOlder      = 8   // older versions of one file
	maxGuessFiles = 200
	maxGuessSize  = 1 << 20  // bytes of a file
	maxGuesses    = 4000     // blobs of one trace, shared among its files
	maxHashed     = 16 << 20 // bytes that are rebuilt of one file
	maxParts      = 128      // of one form
)

// A guesser rebuilds the versions of a file that a job may have left, and that no commit has: the
// change as it was before a rebase, and without what a person added. A guess counts only if a record names its blob.
type guesser struct {
	*search
	differ *git.LineDiffer
	// older has, for each floor, the base's earlier versions of its paths, newest first.
	older map[string]map[string][]older
	hunks map[[2]string][]hunk
}

// An older is a file as the base once had it.
type older struct{ path, blob string }

// guess adds forms and parts to the files that records don't account for, and returns their keys.
func (s *search) guess(ctx context.Context) (keys []wire.Key, err error) {
	files := slices.DeleteFunc(s.unaccounted(), func(f *file) bool {
		return len(f.node.Parents) > 1 || f.New.ID == "" || f.New.ID == f.Old.ID || f.New.IsSubmodule() || f.Old.IsSubmodule()
	})
	if len(files) == 0 {
		return nil, nil
	}
	if len(files) > maxGuessFiles {
		s.notef("only %d of the %d changes with no exact record were searched for a job's work among a person's", maxGuessFiles, len(files))
		files = files[len(files)-maxGuessFiles:]
	}
	differ, err := s.History.LineDiffer(ctx)
	if err != nil {
		return nil, err
	}
	defer differ.Close()
	g := guesser{search: s, differ: differ, older: map[string]map[string][]older{}, hunks: map[[2]string][]hunk{}}
	for _, f := range files {
		if err := g.addForms(ctx, f, maxGuesses/len(files)); err != nil {
			return nil, err
		}
		for _, v := range f.forms {
			for _, blob := range slices.Concat([]string{v.after}, v.parts) {
				keys = append(keys, fileKey(v.path, blob))
			}
		}
		keys = append(keys, movedKeys(f)...)
	}
	return keys, nil
}

// movedKeys finds a job that wrote a new file under a name that the same commit deletes.
func movedKeys(f *file) (keys []wire.Key) {
	for _, other := range f.node.files {
		if f.Old.ID == "" && other.New.ID == "" && len(keys) < maxOlder {
			keys = append(keys, fileKey(other.Path, f.New.ID))
		}
	}
	return keys
}

// addForms gives a file at most about quota guesses.
func (g guesser) addForms(ctx context.Context, f *file, quota int) error {
	lines, isText, err := g.lines(f.Old.ID)
	if err != nil || !isText {
		return err
	}
	own, isText, err := g.diffLines(ctx, f.Old.ID, f.New.ID)
	if err != nil || !isText {
		return err
	}
	versions, err := g.olderOf(ctx, f)
	if err != nil {
		return err
	}
	size := 1 + len(strings.Join(lines, ""))
	for _, h := range own {
		size += len(strings.Join(h.lines, ""))
	}
	quota = min(quota, maxHashed/size)
	now := f.forms[0]
	parts := partsOf(own, min(maxParts, quota/(1+len(versions))))
	f.rebased = make([][]string, len(parts))
	rebuild := func(undo []hunk, v *form) {
		for i, part := range parts {
			if content, ok := apply(lines, part, undo); ok {
				blob := git.BlobID(f.New.ID, content)
				v.parts, f.rebased[i] = append(v.parts, blob), append(f.rebased[i], blob)
			}
		}
	}
	rebuild(nil, now)
	for _, old := range versions {
		undo, ok, err := g.undoRebase(ctx, now, old)
		if err != nil {
			return err
		}
		before, _ := apply(lines, nil, undo)
		after, applies := apply(lines, own, undo)
		if !ok || !applies {
			continue
		}
		v := &form{path: old.path, base: old.blob, before: git.BlobID(f.New.ID, before), after: git.BlobID(f.New.ID, after)}
		rebuild(undo, v)
		f.forms = append(f.forms, v)
	}
	return nil
}

// undoRebase returns the hunks that take the base's later changes out of the file as it was before the commit.
func (g guesser) undoRebase(ctx context.Context, now *form, old older) ([]hunk, bool, error) {
	undo, undoIsText, undoErr := g.diffLines(ctx, now.base, old.blob)
	branch, branchIsText, branchErr := g.diffLines(ctx, now.base, now.before)
	undo, apart := shift(undo, branch)
	return undo, undoIsText && branchIsText && apart, cmp.Or(undoErr, branchErr)
}

// olderOf returns the versions of a file on which a job may have begun: those of the jobs that were met, and the base's last few.
func (g guesser) olderOf(ctx context.Context, f *file) (versions []older, err error) {
	now := older{f.Path, f.forms[0].base}
	if now.blob == "" {
		return nil, nil
	}
	add := func(old older) {
		if old.blob != "" && old != now && len(versions) < maxOlder && !slices.Contains(versions, old) {
			versions = append(versions, old)
		}
	}
	for _, other := range f.node.files {
		for _, e := range other.credited {
			began, _, err := g.entryAt(cmp.Or(e.job.Subject.ReviewedCommit, e.job.Subject.BaseCommit).Or(""), f.Path)
			if err != nil {
				return nil, err
			}
			if began.Mode == f.Old.Mode {
				add(older{f.Path, began.ID})
			}
		}
	}
	recent, err := g.recent(ctx, f.node.floor)
	for _, old := range recent[f.Path] {
		add(old)
	}
	return versions, err
}

// recent returns the versions that the base's last commits replaced, by each file's present path. It follows exact renames.
func (g guesser) recent(ctx context.Context, floor string) (map[string][]older, error) {
	if versions, seen := g.older[floor]; seen {
		return versions, nil
	}
	steps, err := g.baseSince(ctx, "", floor)
	if err != nil {
		return nil, err
	}
	versions, becomes := map[string][]older{}, map[string]string{}
	for _, st := range steps {
		changes, err := st.before.Diff(st.after)
		if err != nil {
			return nil, err
		}
		added := map[string]string{}
		for _, c := range changes {
			if c.Old.ID == "" {
				added[c.New.ID] = c.Path
			}
		}
		for _, c := range changes {
			if to, moved := added[c.Old.ID]; moved && c.New.ID == "" {
				becomes[c.Path] = cmp.Or(becomes[to], to)
			}
			if path := cmp.Or(becomes[c.Path], c.Path); c.Old.ID != "" && !c.Old.IsSubmodule() {
				versions[path] = append(versions[path], older{c.Path, c.Old.ID})
			}
		}
	}
	g.older[floor] = versions
	return versions, nil
}

// lines returns a blob's lines with their ends, and false for one that is binary or too large to guess at.
func (g guesser) lines(blob string) ([]string, bool, error) {
	if blob == "" {
		return nil, true, nil
	}
	content, fits, err := g.objects.ReadUpTo(blob, maxGuessSize)
	if err != nil || !fits || slices.Contains(content, 0) {
		return nil, false, err
	}
	return slices.Collect(strings.Lines(string(content))), true, nil
}

func (g guesser) diffLines(ctx context.Context, from, to string) ([]hunk, bool, error) {
	if hunks, seen := g.hunks[[2]string{from, to}]; seen || from == to {
		return hunks, true, nil
	}
	lines, isText, err := g.lines(to)
	if err != nil || !isText || to == "" {
		return nil, false, err
	}
	if from == "" {
		return []hunk{{lines: lines}}, true, nil
	}
	spans, err := g.differ.Hunks(ctx, from, to)
	hunks := make([]hunk, len(spans))
	for i, h := range spans {
		hunks[i] = hunk{h.Start, h.End, lines[h.NewStart:h.NewEnd]}
	}
	g.hunks[[2]string{from, to}] = hunks
	return hunks, err == nil, err
}
