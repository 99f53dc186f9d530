package git

import (
	"bytes"
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// A sweep has compared each file of an index with its record there, so that git need look only at the others.
// That takes half of git's time, and gives the files' stamps too.
type sweep []sweptFile

type sweptFile struct {
	stamp stamp
	state fileState
}

type fileState uint8

const (
	// fileInDoubt is git's to judge: it is gone, a submodule, behind a link, or as new as the index, for example.
	fileInDoubt fileState = iota
	fileUnchanged
	// fileChanged is a plain file whose size, times or inode differ from its record's.
	fileChanged
)

// sweep returns nil if git must look at every file. entries are the index's.
func (r *Repo) sweep(index indexFiles, entries []entry) sweep {
	records, plain := plainRecords(index.files["index"], newHash(r.format).Size())
	if !plain || len(records) != len(entries) || r.covered || r.settings.foldsNames() {
		return nil
	}
	swept, emptyID := make(sweep, len(entries)), r.BlobHash(0).Sum(nil)
	l := looker{
		path: func(i int) string { return entries[i].path },
		found: func(i int, stat *unix.Stat_t) {
			swept[i] = sweptFile{stampFrom(stat), index.compare(records[i], stat, emptyID)}
		},
		inTheWay: func(int) {},
	}
	if l.lookBelow(r.Top, len(entries)) != nil {
		return nil
	}
	return swept
}

// compare calls a file unchanged only if any git would, without reading it.
//
//nolint:gosec // an index keeps the low 32 bits of each number
func (index indexFiles) compare(record plainRecord, stat *unix.Stat_t, emptyID []byte) fileState {
	field := func(i int) uint32 { return binary.BigEndian.Uint32(record[4*i:]) }
	mode, differs := uint32(0o100644), fileChanged
	switch kind := stat.Mode & unix.S_IFMT; {
	case kind == unix.S_IFLNK:
		mode, differs = 0o120000, fileInDoubt
	case kind != unix.S_IFREG:
		return fileInDoubt
	case stat.Mode&0o100 != 0:
		mode = 0o100755
	}
	if mode != field(recordModeAt/4) { // the settings say whether that counts
		return fileInDoubt
	}
	ctime, ctimeNanos := stat.Ctim.Unix()
	mtime, mtimeNanos := stat.Mtim.Unix()
	const device = 4 // git doesn't compare it, since a restart can change it
	for i, value := range [...]uint32{
		uint32(ctime), uint32(ctimeNanos), uint32(mtime), uint32(mtimeNanos), field(device), uint32(stat.Ino),
		mode, stat.Uid, stat.Gid, uint32(stat.Size),
	} {
		if field(i) != value {
			return differs
		}
	}
	// Git writes a size of 0 for a file that it must read again.
	if uint32(mtime) >= uint32(index.written.Unix()) || uint32(stat.Size) == 0 && !bytes.HasPrefix(record[recordIDAt:], emptyID) {
		return fileInDoubt
	}
	return fileUnchanged
}

// paths returns those of the index's entries that are in one state.
func (s sweep) paths(entries []entry, state fileState) (paths []string) {
	for i, file := range s {
		if file.state == state {
			paths = append(paths, entries[i].path)
		}
	}
	return paths
}
