package shell

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"

	"github.com/countersign/countersign/daemon/internal/hook/policy/fileview"
)

// A gitIndex lists a work tree's tracked files. It is read here because running
// git would run whatever the repository's settings name.
type gitIndex struct {
	top   string
	files map[string]indexEntry
}

type indexEntry struct{ seconds, nanos, size uint32 }

// gitFolder returns the folder that holds the work tree's index.
func (c *call) gitFolder() string {
	dir := c.top() + "/.git"
	if other, ok := strings.CutPrefix(c.Files.Content(dir)(), "gitdir: "); ok {
		return under(c.top(), strings.TrimSpace(other))
	}
	return dir
}

// isBranch reports a branch, which `git checkout NAME` prefers to a file of that name.
func (c *call) isBranch(name string) bool {
	dir := c.gitFolder()
	return c.Files.Kind(dir+"/refs/heads/"+name) == fileview.File ||
		strings.Contains(c.Files.Content(dir+"/packed-refs")(), " refs/heads/"+name+"\n")
}

// readIndex reads an index of version 2 or 3 with SHA-1 names, or returns nil.
func (c *call) readIndex() *gitIndex {
	const header, fixed, extendedFlag = 12, 62, 0x4000
	data := []byte(c.Files.Content(c.gitFolder() + "/index")())
	if len(data) < header || string(data[:7]) != "DIRC\x00\x00\x00" || data[7] != 2 && data[7] != 3 {
		return nil
	}
	c.spend(0, len(data))
	index, count := &gitIndex{c.top(), map[string]indexEntry{}}, binary.BigEndian.Uint32(data[8:])
	for data = data[header:]; count > 0; count-- {
		if len(data) < fixed {
			return nil
		}
		flags, start := int(binary.BigEndian.Uint16(data[fixed-2:])), fixed
		if flags&extendedFlag != 0 {
			start += 2
		}
		end := start + flags&0xfff
		if len(data) < (end+8)&^7 || data[end] != 0 {
			return nil
		}
		word := func(at int) uint32 { return binary.BigEndian.Uint32(data[at:]) }
		index.files[string(data[start:end])] = indexEntry{word(8), word(12), word(36)}
		data = data[(end+8)&^7:]
	}
	return index
}

// tracks reports whether a path is in the index. With no index, every file is.
func (x *gitIndex) tracks(path string) bool {
	if x == nil {
		return true
	}
	rel, err := filepath.Rel(x.top, path)
	_, ok := x.files[rel]
	return err == nil && ok
}

// differs reports whether the file may have changed since git last looked at it.
func (e indexEntry) differs(path string) bool {
	info, err := os.Lstat(path)
	return err != nil || uint32(info.Size()) != e.size || uint32(info.ModTime().Unix()) != e.seconds ||
		e.nanos != 0 && uint32(info.ModTime().Nanosecond()) != e.nanos
}
