package git

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A folder is a git folder in which git may be at work. No link leads out of it.
type folder struct{ *os.Root }

// lstat returns nil for a file that isn't there.
func (f folder) lstat(name string) fs.FileInfo {
	info, err := f.Lstat(name)
	if err != nil {
		return nil
	}
	return info
}

// openPlain opens a plain file of at most limit bytes. It describes what it opened, since the name may have changed hands.
func (f folder) openPlain(name string, limit int64) (*os.File, fs.FileInfo, error) {
	file, err := f.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%q is not a plain file", name)
	} else if err == nil && info.Size() > limit {
		err = fmt.Errorf("%q is over %d KiB", name, limit>>10)
	}
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return file, info, nil
}

// readPlain returns "" for a link, or a file that isn't there.
func (f folder) readPlain(name string, limit int64) (string, error) {
	if info := f.lstat(name); info == nil || info.Mode().Type() == fs.ModeSymlink {
		return "", nil
	}
	file, _, err := f.openPlain(name, limit)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, limit))
	return string(text), err
}

// dataIn lists the plain files of one git folder that patterns match. A link could make git write anywhere.
func (f folder) dataIn(dir string, patterns []string) (map[string]fs.FileInfo, error) {
	found := map[string]fs.FileInfo{}
	err := fs.WalkDir(f.FS(), dir, func(name string, entry fs.DirEntry, err error) error {
		rel := strings.TrimPrefix(name, dir+"/")
		leadsToData := func(pattern string) bool { return strings.HasPrefix(pattern, rel+"/") }
		switch {
		case isAbsent(err):
			return nil
		case err != nil || name == dir:
			return err
		case entry.IsDir() && !isData(patterns, rel) && !slices.ContainsFunc(patterns, leadsToData):
			return fs.SkipDir
		case entry.Type().IsRegular() && !strings.HasSuffix(name, ".lock") && isData(patterns, rel):
			if info := f.lstat(name); info != nil {
				found[name] = info
			}
		}
		return nil
	})
	return found, err
}

func isData(patterns []string, rel string) bool {
	for ; rel != "."; rel = path.Dir(rel) {
		if slices.ContainsFunc(patterns, func(pattern string) bool {
			matches, _ := path.Match(pattern, rel) // the patterns are ours
			return matches
		}) {
			return true
		}
	}
	return false
}

// lock takes git's lock on a file.
func (f folder) lock(name string) (*os.File, error) {
	if err := f.MkdirAll(path.Dir(name), 0o777); err != nil {
		return nil, err
	}
	const flags = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	lock, err := f.OpenFile(name+".lock", flags, 0o666)
	for tries := 0; errors.Is(err, fs.ErrExist) && tries < 20; tries++ {
		time.Sleep(50 * time.Millisecond)
		lock, err = f.OpenFile(name+".lock", flags, 0o666)
	}
	return lock, err
}

// replace writes a file under git's lock. Unless check is nil, it must pass once the lock's file has the content.
func (f folder) replace(name string, content io.Reader, check func() error) error {
	lock, err := f.lock(name)
	if err != nil {
		return err
	}
	old := f.lstat(name)
	if old != nil && old.Mode().IsRegular() {
		_ = lock.Chmod(old.Mode().Perm()) // some file systems have no modes
	}
	_, err = io.Copy(lock, content)
	err = errors.Join(err, lock.Close())
	if err == nil && check != nil {
		err = check()
	}
	if err == nil && old != nil && old.IsDir() {
		_ = f.Remove(name) // git leaves empty folders of refs; any other fails the rename
	}
	if err == nil {
		err = f.Rename(name+".lock", name)
	}
	if err != nil {
		_ = f.Remove(name + ".lock")
	}
	return err
}

// replaceDated is [folder.replace] that also sets the file's time, and describes the file as it wrote it.
// Git trusts an index only about files that are older than it.
func (f folder) replaceDated(name string, content io.Reader, modified time.Time, check func() error) (written fs.FileInfo, err error) {
	err = f.replace(name, content, func() error {
		err := f.Chtimes(name+".lock", time.Time{}, modified)
		written = f.lstat(name + ".lock")
		return errors.Join(err, check())
	})
	return written, err
}

// remove also takes the folders that it empties, since an empty rebase-merge still means a rebase.
func (f folder) remove(dir, name string, check func() error) error {
	lock, err := f.lock(name)
	if err != nil {
		return err
	}
	err = check()
	if info := f.lstat(name); err == nil && info != nil && !info.IsDir() {
		err = f.Remove(name)
	}
	err = errors.Join(err, lock.Close(), f.Remove(name+".lock"))
	for parent := path.Dir(name); parent != dir && parent != path.Join(dir, "refs"); parent = path.Dir(parent) {
		if f.Remove(parent) != nil {
			break
		}
	}
	return err
}

// expecting returns a check that a file is still as described, or still absent.
func (f folder) expecting(name string, info fs.FileInfo) func() error {
	return func() error {
		if !unchanged(info, f.lstat(name)) {
			return errChangedMeanwhile
		}
		return nil
	}
}
