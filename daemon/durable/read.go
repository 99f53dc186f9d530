package durable

import (
	"fmt"
	"io"
	"os"
	"syscall"
)

// ReadFile is [os.ReadFile] for a place where anything may have been left. It
// neither waits on a FIFO nor reads more than limit bytes.
func ReadFile(path string, limit int64) ([]byte, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a plain file", path)
	case info.Size() > limit:
		return nil, fmt.Errorf("%s is too large: %d bytes, where the limit is %d", path, info.Size(), limit)
	}
	data := make([]byte, info.Size())
	_, err = io.ReadFull(f, data)
	return data, err
}
