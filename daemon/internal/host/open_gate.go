package host

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/integrity/repopolicy"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/shared/record"
)

// checkOpen refuses the job unless all the files that it is to edit may be.
func (g *jobGate) checkOpen(ctx context.Context) error {
	for _, path := range g.open {
		claimed, err := g.registryClaims(path)
		if err != nil {
			return err
		}
		if claimed {
			return repopolicy.OpenError{
				Path: path, Why: "the host's registry covers it; edit it yourself, and run `countersign integrity update`",
			}
		}
	}
	if err := g.watch.CheckOpen(ctx); err != nil {
		return err
	}
	for _, path := range g.open {
		name, _ := fspath.Rel(path, g.top)
		if g.critic && name != state.ProjectFile && repopolicy.KindOf(name) == repopolicy.Settings {
			return repopolicy.OpenError{Path: path, Why: "the agent could make the critic run its code; leave out the critic"}
		}
	}
	return nil
}

// registryClaims reports whether a real path is a registered file by any name, or one that the registry's patterns reserve.
func (g *jobGate) registryClaims(path string) (bool, error) {
	if g.checked.Registry == nil {
		return false, nil
	}
	set, err := g.checked.Registry.Set(g.host.Home)
	if err != nil {
		return false, err
	}
	// The patterns may know the work tree by the name that the user goes by.
	fromDir, _ := filepath.Rel(fspath.Real(g.dir), path)
	if set.Match(path) || set.Match(filepath.Join(g.dir, fromDir)) {
		return true, nil
	}
	info, absent := os.Stat(path)
	return absent == nil && slices.ContainsFunc(g.checked.Files, func(f record.PolicyFile) bool {
		registered, err := os.Stat(f.Path)
		return err == nil && os.SameFile(info, registered)
	}), nil
}

// noteOpen tells the user what follows from the open files.
func (g *jobGate) noteOpen() {
	for _, path := range g.edits {
		g.host.Notef("%q is open, and is already not the reviewed one", path)
	}
	project := filepath.Join(g.top, state.ProjectFile)
	if slices.Contains(g.open, project) {
		g.host.Notef("%s is open, but this job goes by the reviewed one", state.ProjectFile)
	}
	if g.critic && slices.ContainsFunc(g.open, func(path string) bool { return path != project }) {
		g.host.Notef("the critic will read the open files as the agent leaves them, so its approval is no review of those")
	}
}

// howToOpen returns a line for the user, if the job has changed a file that could have been open.
func (g *jobGate) howToOpen(problems []repopolicy.Problem) string {
	couldBeOpen := func(p repopolicy.Problem) bool {
		return !p.Found && !repopolicy.IsPersonal(p.Path) && !slices.Contains(g.open, filepath.Join(g.top, p.Path))
	}
	if g.guardOnly || !slices.ContainsFunc(problems, couldBeOpen) {
		return ""
	}
	return "\nIf that was the task, `run --allow-edit PATH` opens a policy file that git keeps"
}

// Edits returns the open files that differed from the reviewed commit at any check. A change that was
// put back counts, since it has steered a round, or is in a tree that was taken before.
func (g *jobGate) Edits() record.Fact[[]string] {
	if len(g.open)+len(g.edits) == 0 {
		return record.Fact[[]string]{}
	}
	return pathList(g.edits)
}

// pathList returns paths as a record lists them.
func pathList(paths []string) record.Fact[[]string] {
	return record.Known(append([]string{}, slices.Compact(slices.Sorted(slices.Values(paths)))...))
}
