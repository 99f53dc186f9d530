package audit

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/countersign/countersign/daemon/durable"
)

// maxLine is the longest line that is read as one. Ours stay under 70 KiB, but
// other writers list every registered file in one event.
const maxLine = 16 << 20

var errNotPlain = errors.New("not a plain file")

func monthFile(month string) string { return "audit-" + month + ".jsonl" }

// lock takes the kernel's lock on the folder itself. It dies with its process,
// so there is no lock file to go stale, and a read-only copy can be locked too.
func lock(dir string, how int) (unlock func(), err error) {
	f, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	return durable.Lock(f, how)
}

// openPlain neither follows a link, which could send events to /dev/null, nor waits on a FIFO.
func openPlain(path string, flag int) (*os.File, int64, error) {
	info, err := os.Lstat(path)
	if err == nil && !info.Mode().IsRegular() {
		return nil, 0, &os.PathError{Op: "open", Path: path, Err: errNotPlain}
	}
	f, err := os.OpenFile(path, flag|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0o600)
	if err != nil || info == nil {
		return f, 0, err
	}
	return f, info.Size(), nil
}

// moveAside keeps, under another name, whatever stands where a plain file belongs.
func moveAside(path string) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return os.Rename(path, path+".found-"+rand.Text()[:8])
	}
	return nil
}

func openToWrite(path string) (*os.File, int64, error) {
	if err := moveAside(path); err != nil {
		return nil, 0, err
	}
	f, size, err := openPlain(path, os.O_RDWR|os.O_CREATE)
	if err == nil && size == 0 {
		err = durable.SyncDir(filepath.Dir(path))
		if err != nil {
			_ = f.Close()
		}
	}
	return f, size, err
}

// A line is valid until the next one is read. A longer one than maxLine comes in pieces.
type line struct {
	text   []byte
	offset int64
	ended  bool // by a newline
}

// forward yields the lines between two offsets.
func forward(f io.ReaderAt, from, to int64) iter.Seq2[line, error] {
	return func(yield func(line, error) bool) {
		scanner := bufio.NewScanner(io.NewSectionReader(f, from, to-from))
		scanner.Buffer(make([]byte, min(max(to-from, 1), 256<<10)), maxLine)
		scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
			if i := bytes.IndexByte(data, '\n'); i >= 0 {
				return i + 1, data[:i+1], nil
			}
			if len(data) > 0 && (atEOF || len(data) == maxLine) {
				return len(data), data, nil
			}
			return 0, nil, nil
		})
		for ; scanner.Scan(); from += int64(len(scanner.Bytes())) {
			text, ended := bytes.CutSuffix(scanner.Bytes(), []byte{'\n'})
			if !yield(line{text, from, ended}, nil) {
				return
			}
		}
		if err := scanner.Err(); err != nil {
			yield(line{}, err)
		}
	}
}

// backward yields the lines before an offset, last first, reading no more than it must.
func backward(f io.ReaderAt, start int64) iter.Seq2[line, error] {
	return func(yield func(line, error) bool) {
		var held []byte // what is read and not yet yielded; it begins at start
		for step := int64(2 << 10); start > 0 || len(held) > 0; {
			text, ended := bytes.CutSuffix(held, []byte{'\n'})
			if at := bytes.LastIndexByte(text, '\n') + 1; at > 0 || start == 0 || len(held) >= maxLine {
				if !yield(line{text[at:], start + int64(at), ended}, nil) {
					return
				}
				held = held[:at]
				continue
			}
			step = min(max(min(2*step, 256<<10), int64(len(held))), start)
			start -= step
			more := make([]byte, step, step+int64(len(held)))
			if _, err := f.ReadAt(more, start); err != nil {
				yield(line{}, err)
				return
			}
			held = append(more, held...)
		}
	}
}

// A file is one month's, as large as it was when the log was locked.
type file struct {
	dir, month string
	size       int64
}

func (m file) name() string { return monthFile(m.month) }
func (m file) path() string { return filepath.Join(m.dir, m.name()) }

// listFiles returns the months that have a plain file, oldest first.
func listFiles(dir string) (files []file, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		month := strings.TrimSuffix(strings.TrimPrefix(entry.Name(), "audit-"), ".jsonl")
		if entry.Name() != monthFile(month) || !ValidMonth(month) || !entry.Type().IsRegular() {
			continue
		}
		info, err := entry.Info()
		if err != nil {
			return nil, err
		}
		files = append(files, file{dir, month, info.Size()})
	}
	return files, err
}

// each calls visit with the lines that read yields, until it returns false.
func (m file) each(read func(io.ReaderAt) iter.Seq2[line, error], visit func(file, line) bool) (finished bool, err error) {
	f, _, err := openPlain(m.path(), os.O_RDONLY)
	if err != nil {
		return false, err
	}
	defer f.Close()
	for l, err := range read(f) {
		if err != nil || !visit(m, l) {
			return false, err
		}
	}
	return true, nil
}

// readOn visits the lines of files in order, from an offset in the first.
func readOn(files []file, from int64, visit func(file, line) bool) error {
	for _, m := range files {
		finished, err := m.each(func(f io.ReaderAt) iter.Seq2[line, error] { return forward(f, from, m.size) }, visit)
		from = 0
		if !finished {
			return err
		}
	}
	return nil
}

// readBack visits the lines of files, newest first.
func readBack(files []file, visit func(file, line) bool) error {
	for _, m := range slices.Backward(files) {
		finished, err := m.each(func(f io.ReaderAt) iter.Seq2[line, error] { return backward(f, m.size) }, visit)
		if !finished {
			return err
		}
	}
	return nil
}

// since returns the files from a month on.
func since(files []file, month string) []file {
	i, _ := slices.BinarySearchFunc(files, month, func(m file, month string) int { return strings.Compare(m.month, month) })
	return files[i:]
}
