// Package durable writes private files that survive a crash whole or not at all.
package durable

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
)

// WriteFile replaces path with data, mode 0600, making its folders as needed.
// The file is on disk when it returns. Until then it has a name that starts
// with a dot, which a crash may leave behind.
func WriteFile(path string, data []byte) error {
	dir := filepath.Dir(path)
	if err := MkdirAll(dir); err != nil {
		return err
	}
	if err := renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(dir), renameio.WithStaticPermissions(0o600)); err != nil {
		return err
	}
	return SyncDir(dir)
}

// RemoveLeftovers removes the temporary files that [WriteFile] began in dir
// before a time. One that it can't remove does no harm, and waits for the next call.
func RemoveLeftovers(dir string, before time.Time) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if temporary, _ := filepath.Match(".*[0-9]", entry.Name()); !temporary {
			continue
		}
		if info, err := entry.Info(); err == nil && info.ModTime().Before(before) {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// MkdirAll makes dir and its missing parents, mode 0700, and puts their names on disk.
func MkdirAll(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(dir)
	if parent != dir {
		if err := MkdirAll(parent); err != nil {
			return err
		}
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return SyncDir(parent)
}

// SyncDir puts on disk the names that were added to dir or removed from it.
func SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
