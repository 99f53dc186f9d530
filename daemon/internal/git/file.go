package git

import (
	"fmt"
	"io/fs"
	"os"
)

// A job can make git's files any size, and they are read whole.
const (
	maxIndex    = 1 << 30
	maxSettings = 16 << 20
)

// readFile reads one of git's files. As for git, a device such as /dev/null is empty.
func readFile(path string, limit int64) ([]byte, error) {
	switch info, err := os.Stat(path); {
	case err != nil:
		return nil, err
	case info.Mode().Type() == fs.ModeNamedPipe:
		return nil, fifoError(path)
	case !info.Mode().IsRegular():
		return nil, nil
	case info.Size() > limit:
		return nil, fmt.Errorf("%q is over the limit of %d MiB; if a job did that, restore or remove the file", path, limit>>20)
	}
	return os.ReadFile(path)
}
