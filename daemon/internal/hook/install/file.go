package install

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"

	"github.com/countersign/countersign/daemon/internal/agent"
)

// An edit is a file's text before and after.
type edit struct {
	path          string
	before, after []byte
}

func (e edit) changed() bool { return !bytes.Equal(e.before, e.after) }

// save replaces the file, or the one that it links to, at once. mode is for a new file.
func (e edit) save(mode fs.FileMode) error {
	if !e.changed() {
		return nil
	}
	if now, err := agent.ReadFile(e.path); err != nil || !bytes.Equal(now, e.before) {
		return errors.Join(err, fmt.Errorf("%s changed meanwhile, and was left as it is; run this again", e.path))
	}
	if err := e.replace(mode); err != nil {
		return fmt.Errorf("can't write %s: %w", e.path, err)
	}
	return nil
}

func (e edit) replace(mode fs.FileMode) error {
	path, err := filepath.EvalSymlinks(e.path)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Readlink(e.path); err == nil {
			return errors.New("it is a broken link; mend or remove it")
		}
		path, err = e.path, os.MkdirAll(filepath.Dir(e.path), mode|mode&0o444>>2)
	}
	if err != nil {
		return err
	}
	old, statErr := os.Stat(path)
	if statErr == nil {
		mode = old.Mode().Perm()
	}
	f, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(mode))
	if err != nil {
		return err
	}
	defer func() { _ = f.Cleanup() }()
	if statErr == nil {
		if owner, ok := old.Sys().(*syscall.Stat_t); ok {
			if err := f.Chown(int(owner.Uid), int(owner.Gid)); err != nil {
				return err
			}
		}
	}
	if _, err := f.Write(e.after); err != nil {
		return err
	}
	return f.CloseAtomicallyReplace()
}
