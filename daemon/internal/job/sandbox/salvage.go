package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/countersign/countersign/daemon/internal/fspath"
)

// Salvage moves to dir what a step wrote in the home folder that may be work, not
// a cache or a setting. It returns the paths that the step took it to have.
func (s *Sandbox) Salvage(step Step, dir string) (paths []string, err error) {
	layer := s.layerOf(step)
	if s.home == "" || layer == "" {
		return nil, nil
	}
	stores := []string{ownPath(layer, s.home)}
	for over := s.home; over != "/"; over = filepath.Dir(over) { // the delivery has an overlay on it, or on a folder above
		below, _ := fspath.Rel(s.home, over)
		stores = append(stores, filepath.Join(storeOf(layer, over), "upper", below))
	}
	for _, store := range stores {
		if fspath.Real(store) != store { // the job could make a link on the way
			continue
		}
		written, _ := os.ReadDir(store)
		for _, entry := range written {
			name := entry.Name()
			from, path := filepath.Join(store, name), filepath.Join(s.home, name)
			if name[0] == '.' || name == "go" || insideAny(path, pathsOf(cached, s.caches)) || !holdsData(from) {
				continue
			}
			// Moving a folder takes the right to write it, which the job may have dropped.
			if info, statErr := os.Lstat(from); statErr == nil && info.IsDir() {
				_ = os.Chmod(from, info.Mode()|0o700)
			}
			paths = append(paths, path)
			err = errors.Join(err, os.MkdirAll(dir, 0o700), os.Rename(from, filepath.Join(dir, name)))
		}
	}
	return paths, err
}

// holdsData tells a step's work from the empty files and folders that mounts stood on.
func holdsData(path string) (found bool) {
	_ = filepath.WalkDir(path, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			info, statErr := entry.Info()
			found = statErr == nil && info.Size() > 0
		}
		found = found || err != nil
		if found {
			return fs.SkipAll
		}
		return nil
	})
	return found
}
