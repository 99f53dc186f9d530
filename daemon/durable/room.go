package durable

import (
	"errors"
	"os"
	"path/filepath"
)

// A Room is a file that holds disk space for another, to be written when there may be none left.
type Room string

// Reserve takes size bytes.
func (r Room) Reserve(size int) error { return os.WriteFile(string(r), make([]byte, size), 0o600) }

// Become is [WriteFile] into the reserved space, in a folder that exists on the
// same disk. The space is never given up, so no other writer can take it meanwhile.
func (r Room) Become(path string, data []byte) error {
	f, err := os.OpenFile(string(r), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err := errors.Join(err, f.Truncate(int64(len(data))), f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Rename(string(r), path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}
