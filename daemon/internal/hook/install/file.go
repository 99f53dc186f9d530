package install

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"syscall"

	"github.com/go-json-experiment/json"
	"github.com/google/renameio/v2"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/shared/saved"
)

const maxSettings = 16 << 20

// read returns a file's text, which is empty if there is no such file.
func read(path string) ([]byte, error) {
	f, _, err := durable.Open(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := saved.ReadAll(f, maxSettings)
	if err != nil {
		return nil, fmt.Errorf("can't read %s: %w", path, err)
	}
	return text, nil
}

const stringOrComment = `"(?:\\.|[^"\\])*"|//.*|(?s:/\*.*?\*/)`

// readJSON reads a file as strictly as its agent does, which would ignore one that it can't parse.
func (a agent) readJSON(path string, into any) ([]byte, error) {
	text, err := read(path)
	plain := text
	if a.comments {
		plain = regexp.MustCompile(stringOrComment).ReplaceAllFunc(text, func(match []byte) []byte {
			if match[0] == '"' {
				return match
			}
			return bytes.Repeat([]byte(" "), len(match))
		})
	}
	if err != nil || len(bytes.TrimSpace(plain)) == 0 {
		return text, err
	}
	if err = saved.CheckCount(plain); err == nil {
		err = json.Unmarshal(plain, into)
	}
	if err != nil {
		return nil, unparsed(path, err)
	}
	return text, nil
}

func unparsed(path string, err error) error {
	return fmt.Errorf("can't parse %s: %w\nNothing was changed; mend that file and run this again", path, err)
}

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
	if now, err := read(e.path); err != nil || !bytes.Equal(now, e.before) {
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
