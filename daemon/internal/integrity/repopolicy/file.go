package repopolicy

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/countersign/countersign/daemon/internal/git"
)

// A fileState is what a path holds.
type fileState struct {
	mode   string // git's; empty for what git can't hold, such as a FIFO
	id     string // of the bytes as they are, were git to store them
	sha256 string // in hex; for a link, of its target's name
}

func (w *Watch) stateOf(path string) (fileState, error) {
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return fileState{}, err
	case info.Mode().Type() == fs.ModeSymlink:
		target, err := os.Readlink(path)
		id, sum := w.blobHash(int64(len(target))), sha256.New()
		_, _ = io.WriteString(io.MultiWriter(id, sum), target)
		return fileState{git.ModeLink, digits(id), digits(sum)}, err
	case !info.Mode().IsRegular():
		return fileState{}, nil
	}
	// Should a FIFO have taken its place just now, opening must not wait.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return fileState{}, err
	}
	defer f.Close()
	id, sum := w.blobHash(info.Size()), sha256.New()
	if _, err := io.CopyN(io.MultiWriter(id, sum), f, info.Size()); err != nil {
		return fileState{}, fmt.Errorf("read %s: %w", path, err)
	}
	mode := git.ModePlain
	if info.Mode()&0o100 != 0 {
		mode = git.ModeExecutable
	}
	return fileState{mode, digits(id), digits(sum)}, nil
}

func (w *Watch) blobHash(size int64) hash.Hash {
	if w.repo == nil {
		return sha256.New()
	}
	return w.repo.BlobHash(size)
}

func digits(sum hash.Hash) string { return hex.EncodeToString(sum.Sum(nil)) }

// differs says how a file is not as wanted, or returns "".
func (w *Watch) differs(got, want fileState) string {
	switch {
	case got.mode == "" || (got.mode == git.ModeLink) != (want.mode == git.ModeLink):
		return "is another kind of file than in"
	case got.id != want.id:
		return "differs from"
	case got.mode != want.mode && (w.repo == nil || w.repo.KeepsModes()):
		return "has another mode than in"
	}
	return ""
}
