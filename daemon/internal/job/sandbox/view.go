package sandbox

import (
	"errors"
	"os"
	"slices"

	"github.com/countersign/countersign/daemon/internal/fspath"
)

// A View is what a step finds in the place of the work tree. Its paths are free of links.
type View struct {
	// Files is mounted at the work tree's path. Writes go to Layer if there is one, and else to Files.
	Files, Layer string
	// Stores are folders to show read-only, by the path to show them at. What is hidden in them stays so.
	Stores map[string]string
	// Hidden are more folders that the step doesn't see.
	Hidden []string
	// InPlace says that Files has the work tree's ignored files, of which those that are hidden or masked stay so.
	InPlace bool
}

// trialView returns a view with a layer and no files.
func (s *Sandbox) trialView() (*View, error) {
	err := errors.Join(os.MkdirAll(s.layers+"-trial/files", 0o700), os.MkdirAll(s.layers+"-trial/layer", 0o700))
	dir := fspath.Real(s.layers + "-trial")
	return &View{Files: dir + "/files", Layer: dir + "/layer"}, err
}

// CanLayer reports whether [Sandbox.Check] found that a [View] can have a layer here.
func (s *Sandbox) CanLayer() bool { return s.canLayer }

// LetsWrite reports whether the host's settings let the agent's writes to a path last.
func (s *Sandbox) LetsWrite(path string) bool {
	return slices.ContainsFunc(s.extra, func(r rule) bool { return r.Kind == writable && fspath.Inside(path, r.Path) })
}
