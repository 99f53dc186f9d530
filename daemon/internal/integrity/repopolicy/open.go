package repopolicy

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/git"
	"github.com/countersign/countersign/daemon/internal/state"
)

// An open file is one that the job may change. It stays in git, so the change still has to pass a review.

// Locate returns what must be open for the named files to be edited: each by its real path and, for a link, what it leads to.
func Locate(dir string, names []string) (paths []string) {
	for _, name := range names {
		if !filepath.IsAbs(name) {
			name = dir + "/" + name // not cleaned, since .. after a link isn't lexical
		}
		folder, base := filepath.Split(name)
		paths = append(paths, filepath.Join(fspath.Real(folder), base), fspath.Real(name))
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// An OpenError says why a file can't be open.
type OpenError struct{ Path, Why string }

func (e OpenError) Error() string {
	return fmt.Sprintf("%q can't be opened for editing: %s", e.Path, e.Why)
}

// CheckOpen returns an [OpenError] unless each of [Options.Open] is a policy file that git keeps. Call it after the first check.
func (w *Watch) CheckOpen(ctx context.Context) error {
	for _, abs := range w.open {
		why, err := w.whyClosed(ctx, abs)
		if err != nil {
			return err
		}
		if why != "" {
			return OpenError{abs, why}
		}
	}
	return nil
}

func (w *Watch) whyClosed(ctx context.Context, abs string) (string, error) {
	b := w.current()
	if b == nil || b.commit == "" {
		return "only a file that git keeps can be, and there is no reviewed commit here; commit the work tree first", nil
	}
	if why := WhyNotKept(w.top, abs); why != "" {
		return why, nil
	}
	path, _ := fspath.Rel(abs, w.top)
	if path == state.ProjectFile && !b.has(path) {
		return "the reviewed commit has no project file yet, so the next job would obey the agent's; have the first one merged", nil
	}
	if !w.patterns.Match(abs) && !w.isReviewed(path) && !w.before[path] && !w.isOpenLinkTarget(abs) {
		return "it is not a policy file, so the agent may edit it anyway; check its spelling, or leave it out", nil
	}
	ignored, err := w.isIgnored(ctx, path)
	if ignored {
		return "git ignores it, so no review would see the change; edit it yourself", err
	}
	return "", err
}

// isOpenLinkTarget finds the file, not there yet, to which an open policy file is a link.
func (w *Watch) isOpenLinkTarget(abs string) bool {
	return slices.ContainsFunc(w.open, func(link string) bool { return w.patterns.Match(link) && fspath.Real(link) == abs })
}

// WhyNotKept says why the repository at top can't keep a change to the file at a real path, or returns "".
// It doesn't ask git what is ignored.
func WhyNotKept(top, abs string) string {
	path, inside := fspath.Rel(abs, top)
	if !inside {
		return "it is outside the repository; edit it yourself"
	}
	if IsPersonal(path) {
		return "it is a personal file, which no review covers; edit it yourself"
	}
	for at := abs; at != top; at = filepath.Dir(at) {
		_, isRepository := disk{}.kind(filepath.Join(at, ".git"))
		if isRepository || filepath.Base(at) == ".git" {
			return "it is in git's own folder, a submodule or another repository; run the job where it is kept"
		}
	}
	kind, _ := disk{}.kind(abs)
	var stat syscall.Stat_t
	switch {
	case kind != 0 && kind != fs.ModeSymlink:
		return "it is not a file; name each file, new ones too"
	case syscall.Lstat(abs, &stat) == nil && stat.Nlink > 1:
		return "it has a hard link, so another file would change with it; replace it with a copy"
	}
	return ""
}

func (w *Watch) isIgnored(ctx context.Context, path string) (bool, error) {
	if w.current().has(path) {
		return false, nil
	}
	return w.repo.Ignores(ctx, path)
}

func (w *Watch) isOpen(path string) bool { return slices.Contains(w.open, filepath.Join(w.top, path)) }

// judgeEdit returns what is wrong with a change to an open file, or "". It must be one that a review will see whole.
func (w *Watch) judgeEdit(ctx context.Context, path string, have map[string]fileState) string {
	got, there := have[path]
	abs := filepath.Join(w.top, path)
	if !there {
		if _, err := w.stateOf(abs); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) && w.patterns.Match(abs) {
			return "is open, but is no longer a file"
		}
		return ""
	}
	if got.mode == git.ModeLink {
		target, _ := fspath.Rel(fspath.Real(abs), w.top)
		_, taken := w.originals[target]
		if have[target].mode == "" || taken {
			return "is open, but is now a link to what git doesn't keep"
		}
	}
	if got.mode == "" || WhyNotKept(w.top, abs) != "" {
		return "is open, but is no longer a file that git keeps"
	}
	ignored, err := w.isIgnored(ctx, path)
	switch {
	case err != nil:
		return "is open, but git can't tell whether it keeps it: " + err.Error()
	case ignored:
		return "is open, but git now ignores it, so no review would see it"
	}
	return ""
}
