package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/integrity"
	"github.com/countersign/countersign/daemon/internal/integrity/members"
	"github.com/countersign/countersign/daemon/internal/integrity/repopolicy"
	"github.com/countersign/countersign/daemon/internal/session"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// A plain turn is checked after it has ended, perhaps long after. Its trees say what git's files held, and its hooks
// took the personal settings. Any other file speaks for the turn only if its change time shows that it hasn't been touched since.

// gateTurn gives the record of a plain session's turn its execution.host, less the audit log's head, and its policy edits.
// The record has its subject already. What can't be found out is left unknown.
func (h *Host) gateTurn(ctx context.Context, at session.Setting, r record.Record) record.Record {
	checked := integrity.Check(ctx, h.Home, integrity.Options{Dirs: []string{at.Top}})
	files, err := h.turnFiles(ctx, at, r.Subject, checked)
	if err != nil {
		h.logTurnFailure("", fmt.Errorf("can't check the policy files of %s: %w", r.JobID, err))
	} else {
		r.Subject.PolicyEdits = pathList(files.edits)
	}
	if err == nil && h.standsSince(checked, at.Ended) {
		r.Execution.Host = repoFacts(h.Home, checked, at.Top, files.repoPaths, files.sums)
	}
	switch {
	case failedBefore(checked, at.Ended):
		r.Execution.Host.Integrity = record.Known(checked.State)
	case files.inDoubt || len(checked.Problems) > 0:
		r.Execution.Host.Integrity = record.Text{}
	}
	return r
}

// standsSince reports whether the check would have found the same at an earlier time.
func (h *Host) standsSince(checked integrity.Result, then time.Time) bool {
	if checked.Registry == nil {
		return len(checked.Problems) == 0 // a host that has had a registry is never unconfigured again
	}
	return !touchedSince(h.Home.Registry(), then) &&
		!slices.ContainsFunc(checked.Files, func(f record.PolicyFile) bool { return touchedSince(f.Path, then) }) &&
		!slices.ContainsFunc(checked.Problems, func(p integrity.Problem) bool { return touchedSince(p.Path, then) })
}

// failedBefore reports whether one of the check's problems was there at an earlier time.
func failedBefore(checked integrity.Result, then time.Time) bool {
	return slices.ContainsFunc(checked.Problems, func(p integrity.Problem) bool { return !touchedSince(p.Path, then) })
}

// touchedSince counts both a link and the file that it leads to.
func touchedSince(path string, then time.Time) bool {
	return slices.ContainsFunc([]string{path, fspath.Real(path)}, func(name string) bool {
		changed, _ := fspath.ChangeTime("/", name)
		return changed.IsZero() || changed.After(then)
	})
}

// turnFiles are the policy files of a turn's repository.
type turnFiles struct {
	repoPaths []string
	// sums are the SHA-256 of those that the turn began with, by absolute path.
	sums  map[string]string
	edits []string
	// inDoubt is set if the turn may have changed one that no review will see.
	inDoubt bool
}

func (h *Host) turnFiles(ctx context.Context, at session.Setting, s record.Subject, checked integrity.Result) (turnFiles, error) {
	settings, err := state.LoadSettings(h.Home.ConfigFile())
	if err != nil {
		return turnFiles{}, err
	}
	f := turnFiles{repoPaths: settings.Integrity.RepoPaths, sums: map[string]string{}}
	patterns, err := repopolicy.Compile(f.repoPaths, at.Top, integrity.RootsOf(h.Home, "").User)
	if err != nil {
		return f, err
	}
	if source, found := patterns.Outside(); found {
		return f, fmt.Errorf("integrity.repoPaths: %q starts outside the repository", source)
	}
	taken, err := f.readTrees(ctx, at.Top, patterns, s)
	if err != nil {
		return f, err
	}
	onDisk, err := patterns.AtTop(ctx)
	if err != nil {
		return f, err
	}
	done := func(path string) bool { return taken[path] || isRegistered(checked, filepath.Join(at.Top, path)) }
	for path, before := range at.Personal.Before {
		abs := filepath.Join(at.Top, path)
		if done(path) || !patterns.Match(abs) {
			continue
		}
		taken[path] = true
		f.inDoubt = f.inDoubt || at.Personal.Changed(path)
		if before.Bytes != "" {
			f.sums[abs] = before.Bytes
		}
	}
	for _, path := range onDisk {
		if !done(path) {
			err = errors.Join(err, f.readIgnored(ctx, at, path))
		}
	}
	return f, err
}

// readTrees takes the files that git sees, and returns the paths of all that are in either tree.
func (f *turnFiles) readTrees(ctx context.Context, top string, patterns *repopolicy.Patterns, s record.Subject) (map[string]bool, error) {
	if !s.BaseTree.IsKnown() || !s.HeadTree.IsKnown() {
		return nil, errors.New("its trees are unknown")
	}
	objects, err := git.History{Dir: top}.Objects(ctx)
	if err != nil {
		return nil, err
	}
	defer objects.Close()
	base, baseErr := objects.Tree(s.BaseTree.String())
	head, headErr := objects.Tree(s.HeadTree.String())
	if err := cmp.Or(baseErr, headErr); err != nil {
		return nil, err
	}
	before, beforeErr := patterns.InTree(ctx, base)
	after, afterErr := patterns.InTree(ctx, head)
	changes, diffErr := base.Diff(head)
	if err := cmp.Or(beforeErr, afterErr, diffErr); err != nil {
		return nil, err
	}
	inTrees := map[string]bool{}
	for path, sum := range before {
		f.sums[filepath.Join(top, path)], inTrees[path] = sum, true
	}
	for path := range after {
		inTrees[path] = true
	}
	for _, c := range changes {
		if !inTrees[c.Path] || !isOwnWork(s, c.Path) || repopolicy.DifferOnlyInPreferences(c.Path, base, head) {
			continue
		}
		f.edits = append(f.edits, c.Path)
		f.inDoubt = f.inDoubt || repopolicy.IsPersonal(c.Path)
	}
	return inTrees, nil
}

// isOwnWork leaves out what came with a pull, and what is known to be another session's.
func isOwnWork(s record.Subject, path string) bool {
	touched, known := s.FilesTouched.Get()
	return !known || s.FilesTouchedCount.Or(0) > int64(len(touched)) || slices.Contains(touched, path)
}

// readIgnored takes a file that is on the disk now, and in neither tree.
func (f *turnFiles) readIgnored(ctx context.Context, at session.Setting, path string) error {
	abs := filepath.Join(at.Top, path)
	// One that git doesn't ignore came later. Git can't be asked about a path in a submodule.
	ignored, err := git.Ignores(ctx, at.Top, path)
	if err == nil && !ignored {
		return nil
	}
	if info, err := os.Stat(abs); err != nil || !info.Mode().IsRegular() {
		return nil //nolint:nilerr // an agent can't read it either
	}
	file, err := os.Open(abs)
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, members.MaxFile+1))
	switch {
	case err != nil:
		return err
	case len(text) > members.MaxFile || touchedSince(abs, at.Began):
		f.inDoubt = true
	default:
		f.sums[abs] = members.Sum(text)
	}
	return nil
}
