package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// firstLook is how long git may take before the reason is looked for.
const firstLook = time.Second

// A fifoError is the path of a FIFO that stands where git expects a file.
type fifoError string

func (e fifoError) Error() string {
	return fmt.Sprintf("%q is a FIFO, on which git would wait for ever; remove it", string(e))
}

// possibleGitDirs returns where git may look for the repository around dir.
func possibleGitDirs(dir string) (dirs []string) {
	dir, _ = filepath.Abs(dir) // git reports a working folder that is gone
	if exists(filepath.Join(dir, "HEAD")) {
		dirs = append(dirs, dir) // a bare repository
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		dirs = append(dirs, filepath.Join(dir, ".git"))
	}
	return dirs
}

// watchFIFOs returns a context that ends once git waits on a FIFO below one of
// roots, and a function that stops the watch and says whether that happened.
// Searching before each command would cost as much as the command.
func watchFIFOs(ctx context.Context, roots []string) (_ context.Context, stop func() error) {
	ctx, cancel := context.WithCancel(ctx)
	found := make(chan error, 1)
	go func() {
		defer close(found)
		for pause := firstLook; ; pause *= 2 {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
			}
			if path := awaitedFIFO(ctx, roots); path != "" {
				found <- fifoError(path)
				cancel()
				return
			}
		}
	}()
	return ctx, func() error {
		cancel()
		return <-found
	}
}

// awaitedFIFO looks only at what git reads: the user's other FIFOs must not be disturbed.
func awaitedFIFO(ctx context.Context, roots []string) (found string) {
	for _, root := range roots {
		_, err := os.Lstat(filepath.Join(root, "HEAD"))
		isGitDir := err == nil && !exists(filepath.Join(root, ".git"))
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type()&(fs.ModeNamedPipe|fs.ModeSymlink) != 0 &&
				(isGitDir || strings.HasPrefix(entry.Name(), ".git") || strings.Contains(path, "/.git/")) && isAwaited(path, entry) {
				found = path
			}
			if found != "" {
				return fs.SkipAll
			}
			return ctx.Err()
		})
	}
	return found
}

func isAwaited(path string, entry fs.DirEntry) bool {
	if entry.Type() == fs.ModeSymlink { // it may lead anywhere, so it isn't opened
		info, err := os.Stat(path)
		return err == nil && info.Mode().Type() == fs.ModeNamedPipe
	}
	// This succeeds only while the FIFO has a reader.
	f, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err == nil {
		_ = f.Close()
	}
	return err == nil || errors.Is(err, fs.ErrPermission)
}
