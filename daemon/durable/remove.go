package durable

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// RemoveAll is [os.RemoveAll] for trees with read-only folders, as builds leave them.
func RemoveAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			_ = os.Chmod(path, 0o700) //nolint:gosec // a folder; RemoveAll reports what is left
		}
		return nil
	})
	return os.RemoveAll(path)
}

// UnlessAbsent returns err, unless it says only that a file isn't there.
func UnlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
