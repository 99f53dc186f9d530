package repopolicy

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Move takes a path out of the tree and keeps it in a fresh folder in dir,
// under a name that no agent reads. It returns where the file is now.
func (w *Watch) Move(path, dir string) (string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(dir, "moved-")
	if err != nil {
		return "", err
	}
	const mark, maxName = ".moved", 255
	name := filepath.Base(path)
	from, to := filepath.Join(w.top, path), filepath.Join(dir, name[:min(len(name), maxName-len(mark))]+mark)
	defer allowWriting(filepath.Dir(from))()
	err = os.Rename(from, to)
	if errors.Is(err, syscall.EXDEV) {
		err = copyFile(from, to)
		if err == nil {
			err = os.Remove(from)
		}
	}
	return to, err
}

// allowWriting sees that a job can't keep its file by making the folder read-only.
func allowWriting(dir string) (restore func()) {
	info, err := os.Lstat(dir)
	if err != nil || info.Mode()&0o300 == 0o300 {
		return func() {}
	}
	_ = os.Chmod(dir, info.Mode()|0o300)
	return func() { _ = os.Chmod(dir, info.Mode()) }
}

func copyFile(from, to string) error {
	switch kind, _ := (disk{}).kind(from); {
	case kind == fs.ModeSymlink:
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	case !kind.IsRegular(): // it has no content to keep
		return os.WriteFile(to, nil, 0o600)
	}
	_ = os.Chmod(from, 0o600) // the job may have made it unreadable
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Sync(), out.Close())
}
