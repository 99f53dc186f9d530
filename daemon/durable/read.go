package durable

import (
	"fmt"
	"io"
	"os"
	"syscall"
)

// Open is [os.Open] for a place where anything may have been left. It refuses
// all but a regular file, without waiting on a FIFO, and returns its size.
func Open(path string) (*os.File, int64, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, 0, err
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a plain file; move it away", path)
	}
	if err != nil {
		_ = f.Close()
		return nil, 0, err
	}
	return f, info.Size(), nil
}

// ReadFile reads a file that [Open] takes, of at most limit bytes.
func ReadFile(path string, limit int64) ([]byte, error) {
	f, size, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if size > limit {
		return nil, fmt.Errorf("%s is too large: %d bytes, where the limit is %d", path, size, limit)
	}
	data := make([]byte, size)
	_, err = io.ReadFull(f, data)
	return data, err
}
