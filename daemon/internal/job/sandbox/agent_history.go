package sandbox

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/agent"
)

// maxShared bounds the bytes that are copied one way, newest first.
const maxShared = 1 << 30

// A share is a folder of the user's, and the store that a step finds in its place.
type share struct {
	agent.Share
	store string
	// mark is a file as old as the last return. What is older isn't returned again, since the user may have deleted it.
	mark string
}

// lend brings the store up to date with the user's files.
func (s share) lend() error {
	if _, err := os.Stat(s.Folder); err != nil {
		return nil //nolint:nilerr // the user has none
	}
	return s.pass(s.Folder, s.store, time.Time{})
}

// giveBack passes on what steps have added to the store.
func (s share) giveBack() error {
	var since time.Time
	if info, err := os.Stat(s.mark); err == nil {
		since = info.ModTime()
	}
	next, err := os.CreateTemp(filepath.Dir(s.mark), "mark")
	if err != nil {
		return err
	}
	err = errors.Join(next.Close(), s.pass(s.store, s.Folder, since))
	if err != nil {
		return errors.Join(fmt.Errorf("the agent won't list this job's sessions outside the sandbox: %w", err), os.Remove(next.Name()))
	}
	return os.Rename(next.Name(), s.mark)
}

type sharedFile struct {
	name string
	info fs.FileInfo
}

// regularFiles lists those of a folder, newest first. It follows no link.
func regularFiles(root *os.Root) (files []sharedFile) {
	_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return nil //nolint:nilerr // the rest are still of use
		}
		if info, err := entry.Info(); err == nil {
			files = append(files, sharedFile{name, info})
		}
		return nil
	})
	slices.SortFunc(files, func(a, b sharedFile) int { return b.info.ModTime().Compare(a.info.ModTime()) })
	return files
}

// pass copies this work tree's files that have changed since a time. A step may be writing either folder meanwhile.
func (s share) pass(from, to string, since time.Time) error {
	unlock, err := durable.LockFile(s.store + ".lock")
	if err != nil {
		return err
	}
	defer unlock()
	source, err := os.OpenRoot(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	room := int64(maxShared)
	for _, f := range regularFiles(source) {
		if f.info.ModTime().Before(since) || f.info.Size() > room {
			continue
		}
		file := openRegular(source, f.name, os.O_RDONLY)
		if file == nil {
			continue
		}
		if text := io.NewSectionReader(file, 0, f.info.Size()); s.Belongs(f.name, text) {
			room -= f.info.Size()
			err = errors.Join(err, s.update(to, f, text))
		}
		_ = file.Close() // it was only read
	}
	return err
}

// update writes one file in a folder. One that only grows is never changed, so where both sides added to it, both stay as they are.
func (s share) update(folder string, f sharedFile, text *io.SectionReader) error {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	var had int64
	if old, err := root.Lstat(f.name); err == nil {
		had = old.Size()
		if !old.Mode().IsRegular() || s.Grows && had >= text.Size() || !s.Grows && !f.info.ModTime().After(old.ModTime()) {
			return nil
		}
	}
	flags := os.O_RDWR | os.O_CREATE | os.O_APPEND
	if !s.Grows {
		flags, had = flags|os.O_TRUNC, 0
	}
	_ = root.MkdirAll(filepath.Dir(f.name), 0o700) // opening fails too
	file := openRegular(root, f.name, flags)
	if file == nil {
		return fmt.Errorf("can't write %s", filepath.Join(folder, f.name))
	}
	if had > 0 && !bytes.Equal(digestOfStart(file, had), digestOfStart(text, had)) {
		return file.Close()
	}
	_, err = io.Copy(file, io.NewSectionReader(text, had, text.Size()-had))
	return errors.Join(err, file.Close(), root.Chtimes(f.name, time.Time{}, f.info.ModTime())) // agents list sessions by it
}

func digestOfStart(r io.ReaderAt, size int64) []byte {
	sum := sha256.New()
	_, _ = io.Copy(sum, io.NewSectionReader(r, 0, size)) // then the digests differ
	return sum.Sum(nil)
}

// openRegular opens a file that a step may have replaced with anything, or returns nil.
func openRegular(root *os.Root, name string, flags int) *os.File {
	file, err := root.OpenFile(name, flags|syscall.O_NONBLOCK, 0o600)
	if err != nil {
		return nil
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		_ = file.Close() // nothing was written
		return nil
	}
	return file
}

// sessions returns the ids of those in the agent's stores, whose files' names end in them.
func (f *agentFiles) sessions() map[string]bool {
	const idLength = 36
	ids := map[string]bool{}
	for _, s := range f.shares {
		root, err := os.OpenRoot(s.store)
		if err != nil {
			continue
		}
		for _, file := range regularFiles(root) {
			name := strings.TrimSuffix(file.name, filepath.Ext(file.name))
			ids[name[max(0, len(name)-idLength):]] = true
		}
		_ = root.Close() // it was only read
	}
	return ids
}

// planList gives a session this work tree's lines of a list, and afterwards adds its new ones to the user's.
func (s *Sandbox) planList(f *agentFiles, list agent.List) error {
	own := func(text []byte, known map[string]bool) (lines []byte) {
		sessions := f.sessions()
		for line := range bytes.Lines(text) {
			if line = bytes.TrimSpace(line); !known[string(line)] && list.Belongs(line, sessions) {
				lines = append(append(lines, line...), '\n')
			}
		}
		return lines
	}
	given := withoutTokens(own(endOfFile(list.Path, largeFile/2), nil))
	f.atEnd = append(f.atEnd, func() error {
		known := map[string]bool{}
		for line := range bytes.Lines(given) {
			known[string(bytes.TrimSpace(line))] = true
		}
		return appendLines(list.Path, own(f.leftAt(list.Path, largeFile), known))
	})
	if len(given) == 0 {
		return nil
	}
	return s.give(&f.rules, list.Path, given)
}

// endOfFile returns a file's last bytes, or none if it can't be read.
func endOfFile(path string, most int64) []byte {
	file, size, err := durable.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	text, _ := io.ReadAll(io.NewSectionReader(file, max(0, size-most), most))
	return text
}

func appendLines(path string, lines []byte) error {
	if len(lines) == 0 {
		return nil
	}
	if last := endOfFile(path, 1); len(last) > 0 && last[0] != '\n' {
		lines = append([]byte("\n"), lines...)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return fmt.Errorf("keeping the session's prompts: %w", err)
	}
	_, err = file.Write(lines)
	return errors.Join(err, file.Close())
}
