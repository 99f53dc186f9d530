package integrity

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/countersign/countersign/shared/saved"
)

// A file is an open regular file. os.File would offer each one to the poller,
// which for small files costs about as much as hashing them.
type file struct {
	fd    int
	size  int64
	stamp stamp
}

// A notRegular names what stands where a file should.
type notRegular string

func (n notRegular) Error() string { return "it is " + string(n) + ", not a regular file" }

// open follows links, and doesn't wait on a FIFO or a device.
func open(path string) (file, error) {
	fd, err := retry(func() (int, error) {
		return syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY|syscall.O_CLOEXEC, 0)
	})
	if errors.Is(err, syscall.ENXIO) {
		return file{}, notRegular("a socket or a device")
	} else if err != nil {
		return file{}, err
	}
	var stat unix.Stat_t
	err = unix.Fstat(fd, &stat)
	if err == nil {
		switch stat.Mode & syscall.S_IFMT {
		case syscall.S_IFREG:
			return file{fd, stat.Size, stampOf(&stat)}, nil
		case syscall.S_IFDIR:
			err = notRegular("a folder")
		case syscall.S_IFIFO:
			err = notRegular("a FIFO")
		default:
			err = notRegular("a device")
		}
	}
	_ = syscall.Close(fd)
	return file{}, err
}

func (f file) Read(p []byte) (int, error) {
	n, err := retry(func() (int, error) { return syscall.Read(f.fd, p) })
	if err == nil && n == 0 && len(p) > 0 {
		err = io.EOF
	}
	return max(n, 0), err
}

func (f file) Close() error { return syscall.Close(f.fd) }

func retry(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, syscall.EINTR) {
			return n, err
		}
	}
}

// readSaved returns the text of the registry or the key.
func readSaved(path string, limit int) ([]byte, error) {
	f, err := open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if f.size > int64(limit) {
		return nil, saved.OverLimit(limit)
	}
	// Room for all of it at once: a hook reads the registry on every tool call.
	text := bytes.NewBuffer(make([]byte, 0, f.size+bufferSize))
	_, err = text.ReadFrom(saved.Text(bufio.NewReaderSize(io.LimitReader(f, int64(limit)), bufferSize)))
	return text.Bytes(), err
}

// reason returns err without the path, which a Problem has already.
func reason(err error) string {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return err.Error()
}
