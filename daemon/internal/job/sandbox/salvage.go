package sandbox

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/countersign/countersign/daemon/internal/fspath"
)

// storeOf returns the folder of a layer that takes the writes to path.
func storeOf(layer, path string) string {
	return filepath.Join(layer, fmt.Sprintf("%x", sha256.Sum256([]byte(path)))[:16])
}

// Salvage moves to dir what a step wrote in the home folder that may be work, not
// a cache or a setting. It returns the paths that the step took it to have.
func (s *Sandbox) Salvage(step Step, dir string) (paths []string, err error) {
	layer := cmp.Or(realPaths(filepath.Join(s.layers, step.Layer))...)
	if layer == "" {
		return nil, nil
	}
	keep := func(path, from string) {
		name := filepath.Base(path)
		isCache := slices.ContainsFunc(s.discard, func(r rule) bool { return r.Kind == discarded && fspath.Inside(r.Path, path) })
		if isCache || name[0] == '.' || name == "go" {
			return
		}
		// Moving a folder takes the right to write it, which the job may have dropped.
		if info, statErr := os.Lstat(from); statErr == nil && info.IsDir() {
			_ = os.Chmod(from, info.Mode()|0o700)
		}
		paths = append(paths, path)
		err = errors.Join(err, os.MkdirAll(dir, 0o700), os.Rename(from, filepath.Join(dir, name)))
	}
	for _, userHome := range realPaths(s.userHome) {
		// The layer may lie over a folder above it.
		for over := userHome; over != "/"; over = filepath.Dir(over) {
			below, _ := fspath.Rel(userHome, over)
			upper := filepath.Join(storeOf(layer, over), "upper", below)
			if !slices.Equal(realPaths(upper), []string{upper}) { // the job could make a link on the way
				continue
			}
			written, _ := os.ReadDir(upper)
			for _, entry := range written {
				if entry.Type()&fs.ModeDevice == 0 { // which marks a deletion
					keep(filepath.Join(userHome, entry.Name()), filepath.Join(upper, entry.Name()))
				}
			}
			return paths, err
		}
		// A home with mounts below it has a store for each of its folders.
		folders, _ := os.ReadDir(userHome)
		for _, entry := range folders {
			path := filepath.Join(userHome, entry.Name())
			upper := filepath.Join(storeOf(layer, path), "upper")
			if written, _ := os.ReadDir(upper); len(written) > 0 {
				keep(path, upper)
			}
		}
	}
	return paths, err
}
