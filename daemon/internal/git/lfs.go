package git

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"sync"
	"syscall"
)

// Git LFS checks only the size of what it takes from its storage, and a job can write there.

// maxPointer is the most that Git LFS reads of a pointer.
const maxPointer = 1024

// With extensions, the first one's digest is that of the file itself.
var pointerDigest = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?ms)\A\s*(?:version|ext-).*?\bsha256:([0-9a-f]{64})\s.*^size \d`)
})

// A fileStart keeps as much of a file as a pointer can fill.
type fileStart []byte

func (s *fileStart) Write(p []byte) (int, error) {
	*s = append(*s, p[:min(len(p), maxPointer-len(*s))]...)
	return len(p), nil
}

// pointsTo returns the SHA-256 that a pointer names, or "" for any other file.
func (s *fileStart) pointsTo() string {
	if !bytes.Contains(*s, []byte("\noid sha256:")) {
		return ""
	}
	if match := pointerDigest().FindSubmatch(*s); match != nil {
		return string(match[1])
	}
	return ""
}

// readPointers checks some files' blobs against their ids, and returns the digests that the pointers among them name, by path.
func readPointers(ctx context.Context, g program, files map[string]Entry) (map[string]string, error) {
	paths, digests := slices.Sorted(maps.Keys(files)), map[string]string{}
	var ids []string
	for _, path := range paths {
		ids = append(ids, files[path].ID)
	}
	return digests, readAnswers(ctx, g, ids, func(i int, in *bufio.Reader) error {
		var start fileStart
		_, err := copyObject(in, ids[i], &start)
		if digest := start.pointsTo(); digest != "" {
			digests[paths[i]] = digest
		}
		return err
	})
}

// checkPointed sees that each file that git has written in dir for a pointer is what that names, or else still the pointer.
func checkPointed(dir string, digests map[string]string) error {
	if len(digests) == 0 {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	for path, want := range digests {
		file, err := root.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return err
		}
		var start fileStart
		sum := sha256.New()
		_, err = io.Copy(io.MultiWriter(sum, &start), file)
		_ = file.Close()
		if err != nil {
			return err
		}
		if hex.EncodeToString(sum.Sum(nil)) != want && !isPointerTo(start, want) {
			return fmt.Errorf("the content that Git LFS has stored for %q is not what the tree names; "+
				"run `git lfs fsck`, and then `git lfs fetch`", path)
		}
	}
	return nil
}

// isPointerTo reports whether a file was left as a pointer, as it is where Git LFS is not set up or is told to skip it.
func isPointerTo(start fileStart, digest string) bool {
	return len(start) < maxPointer && start.pointsTo() == digest
}
