package repopolicy

import (
	"context"
	"maps"
	"path"
	"path/filepath"
	"slices"
)

// Builds and package managers copy instruction files into folders such as dist, and delete them again. Like those in
// node_modules, they reach no clone, and an agent reads them only if it goes there. So the defaults leave them out.

// dropOutput removes from found the files that an agent comes to only through a folder of which git ignores everything.
func (w *Watch) dropOutput(ctx context.Context, found map[string]finding) error {
	if b := w.current(); b == nil || b.commit == "" {
		return nil
	}
	var used map[string]bool // asking git can wait until some file may be output
	isPolicy := func(name string) bool {
		_, kept := w.originals[name]
		return kept || slices.ContainsFunc(found[name].aliases, func(alias string) bool { return !w.inOutput(alias, used) })
	}
	paths := slices.DeleteFunc(slices.Collect(maps.Keys(found)), isPolicy)
	if len(paths) == 0 {
		return nil
	}
	used, err := w.repo.InUse(ctx)
	if err != nil {
		return err
	}
	paths, err = w.onlyByDefault(ctx, slices.DeleteFunc(paths, isPolicy))
	for _, name := range paths {
		delete(found, name)
	}
	return err
}

// inOutput reports whether a file is below a folder that neither a reviewed commit nor the job's tree has.
// An agent's own folder, a link and a submodule are never that, nor is a folder in one. used is from [git.Repo.InUse].
func (w *Watch) inOutput(name string, used map[string]bool) (output bool) {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		isRepository, inTree := used[dir]
		kind, _ := disk{}.kind(filepath.Join(w.top, dir))
		if isRepository || !kind.IsDir() || w.patterns.isAgentFolder(path.Base(dir)) {
			output = false
		} else if !inTree && !slices.ContainsFunc(w.baselines, func(b *baseline) bool { return b.IsFolder(dir) }) {
			output = true
		}
	}
	return output
}
