package git

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// listStage returns the index of a stage from [Repo.newStage], and its entries. It reads a plain index itself, which saves a sandbox.
func (r *Repo) listStage(ctx context.Context, s stage) (indexFiles, []entry, error) {
	index := r.indexOf(s)
	entries, err := r.listIndex(ctx, s, index)
	return index, entries, err
}

// listIndex lists the index that a stage has.
func (r *Repo) listIndex(ctx context.Context, s stage, index indexFiles) ([]entry, error) {
	if entries, plain := plainEntries(index.files["index"], newHash(r.format).Size()); plain {
		return entries, nil
	}
	return s.entries(ctx)
}

// indexOf returns a stage's index, or none. A filter can write the scratch folder, so no link may lead out of that.
func (r *Repo) indexOf(s stage) indexFiles {
	root, err := os.OpenRoot(r.scratch)
	if err != nil {
		return indexFiles{}
	}
	defer func() { _ = root.Close() }()
	file, err := root.OpenFile(filepath.Base(s.folder)+"/index", os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return indexFiles{}
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxIndex {
		return indexFiles{}
	}
	index := make([]byte, info.Size())
	if _, err := io.ReadFull(file, index); err != nil {
		return indexFiles{}
	}
	return indexFiles{map[string][]byte{"index": index}, info.ModTime()}
}

// plainExtensions add no entry, and don't change where git looks for one.
var plainExtensions = []string{"TREE", "REUC", "UNTR"}

// A plainRecord is an index's entry: ten numbers that describe the file, its id, the length of its path, and the path.
type plainRecord []byte

const recordModeAt, recordIDAt = 24, 40

// mode is "" for one that git doesn't write.
func (p plainRecord) mode() string {
	switch binary.BigEndian.Uint32(p[recordModeAt:]) {
	case 0o100644:
		return ModePlain
	case 0o100755:
		return ModeExecutable
	case 0o120000:
		return ModeLink
	case 0o160000:
		return gitlinkMode
	}
	return ""
}

// plainRecords splits an index that can be read in only one way: version 2, in order, with no flag, no conflict
// and no other extension. Any other is git's to read.
func plainRecords(index []byte, idSize int) (records []plainRecord, plain bool) {
	const header, longestPath = 12, 0xffe
	if len(index) < header+idSize || string(index[:8]) != "DIRC\x00\x00\x00\x02" {
		return nil, false
	}
	count, rest := int64(binary.BigEndian.Uint32(index[8:])), index[header:len(index)-idSize]
	pathAt := recordIDAt + idSize + 2
	records = make([]plainRecord, 0, min(count, int64(len(rest)/pathAt)))
	var last []byte
	for range count {
		if len(rest) < pathAt {
			return nil, false
		}
		// The flags lie above the length, so any of them makes it too long.
		length := int(binary.BigEndian.Uint16(rest[pathAt-2:]))
		size := (pathAt + length + 8) &^ 7
		if length > longestPath || size > len(rest) || bytes.IndexByte(rest[pathAt:], 0) != length {
			return nil, false
		}
		record := plainRecord(rest[:pathAt+length])
		if record.mode() == "" || bytes.Compare(record[pathAt:], last) <= 0 {
			return nil, false
		}
		records, last, rest = append(records, record), record[pathAt:], rest[size:]
	}
	return records, arePlainExtensions(rest)
}

// plainEntries lists an index that [plainRecords] can split.
func plainEntries(index []byte, idSize int) (entries []entry, plain bool) {
	records, plain := plainRecords(index, idSize)
	if !plain {
		return nil, false
	}
	entries = make([]entry, len(records))
	var text strings.Builder // one for all, since a string each would take most of the time
	text.Grow(len(index))
	var id [2 * sha256.Size]byte
	for i, record := range records {
		start := text.Len()
		text.WriteString(record.mode())
		text.WriteByte(' ')
		text.Write(hex.AppendEncode(id[:0], record[recordIDAt:][:idSize]))
		pathAt := text.Len()
		text.Write(record[recordIDAt+idSize+2:])
		entries[i] = entry{object: text.String()[start:pathAt], path: text.String()[pathAt:]}
	}
	return entries, true
}

func arePlainExtensions(rest []byte) bool {
	for len(rest) >= 8 && slices.Contains(plainExtensions, string(rest[:4])) {
		size := 8 + int64(binary.BigEndian.Uint32(rest[4:]))
		if size > int64(len(rest)) {
			return false
		}
		rest = rest[size:]
	}
	return len(rest) == 0
}
