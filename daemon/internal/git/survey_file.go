package git

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/state"
)

// A survey's file has a checksum, a [surveyHeader] in gob, and then for each file its flags, its stamp, and
// its path, entry and content, each ending in NUL. Gob would take longer over those than git over the whole tree.
// The file only saves time, so it is not synced, and one that is torn or of another version is passed over.
const (
	surveyVersion = 1
	scratchPrefix = "scratch-"
)

const (
	flagSkipped = 1 << iota
	flagAssumed
	flagLarge
	flagClean // the content is the entry's, and is left out
)

type surveyHeader struct {
	Version, Files int
	Basis          surveyBasis
}

func (s *survey) equal(other *survey) bool {
	return other != nil && s.Settings == other.Settings && s.Index == other.Index && s.Attributes == other.Attributes &&
		maps.Equal(s.Position.Files, other.Position.Files) && slices.Equal(s.files, other.files)
}

func (s *survey) save(path, scratch string) {
	text := bytes.NewBuffer(make([]byte, crc32.Size, 128*len(s.files)+crc32.Size))
	if gob.NewEncoder(text).Encode(surveyHeader{surveyVersion, len(s.files), s.surveyBasis}) != nil {
		return
	}
	data := text.Bytes()
	for _, f := range s.files {
		var flags byte
		for bit, set := range [...]bool{f.skipped, f.assumed, f.large, f.holds == f.object} {
			if set {
				flags |= 1 << bit
			}
		}
		if flags&flagClean != 0 {
			f.holds = ""
		}
		data = binary.LittleEndian.AppendUint64(append(data, flags), f.stamp.Inode)
		data = binary.LittleEndian.AppendUint64(data, uint64(f.stamp.Changed)) //nolint:gosec // the same bits are read back
		for _, field := range [...]string{f.path, f.object, f.holds} {
			data = append(append(data, field...), 0)
		}
	}
	binary.LittleEndian.PutUint32(data, crc32.ChecksumIEEE(data[crc32.Size:]))
	draft := filepath.Join(scratch, "survey")
	if os.WriteFile(draft, data, 0o600) == nil {
		_ = os.Remove(path) // ext4 would write the draft to disk before it let it replace a file
		_ = os.Rename(draft, path)
	}
}

// loadSurvey returns nil if there is none.
func loadSurvey(path string) *survey {
	data, err := readFile(path, maxIndex)
	if err != nil || len(data) < crc32.Size || binary.LittleEndian.Uint32(data) != crc32.ChecksumIEEE(data[crc32.Size:]) {
		return nil
	}
	var header surveyHeader
	in := bytes.NewBuffer(data[crc32.Size:])
	if gob.NewDecoder(in).Decode(&header) != nil || header.Version != surveyVersion || header.Files < 0 || header.Files > in.Len() {
		return nil
	}
	s := &survey{surveyBasis: header.Basis, files: make([]surveyed, header.Files)}
	rest := unsafe.String(unsafe.SliceData(in.Bytes()), in.Len()) //nolint:gosec // nothing else holds these megabytes
	for i := range s.files {
		const fixed = 1 + 8 + 8
		if len(rest) < fixed {
			return nil
		}
		f, flags := &s.files[i], rest[0]
		f.stamp.Inode = binary.LittleEndian.Uint64([]byte(rest[1:9]))
		f.stamp.Changed = int64(binary.LittleEndian.Uint64([]byte(rest[9:fixed]))) //nolint:gosec // as it was written
		f.path, rest, _ = strings.Cut(rest[fixed:], "\x00")
		f.object, rest, _ = strings.Cut(rest, "\x00")
		f.holds, rest, _ = strings.Cut(rest, "\x00")
		f.skipped, f.assumed, f.large = flags&flagSkipped != 0, flags&flagAssumed != 0, flags&flagLarge != 0
		if flags&flagClean != 0 {
			f.holds = f.object
		}
	}
	return s
}

// newScratch makes a private folder where neither a job nor a tree will find it.
func newScratch(home state.Home) (string, error) {
	if err := durable.MkdirAll(home.Surveys()); err != nil {
		return "", err
	}
	return os.MkdirTemp(home.Surveys(), scratchPrefix)
}

// removeStale removes the surveys of work trees that are out of use, and what killed processes left.
func removeStale(home state.Home) {
	entries, _ := os.ReadDir(home.Surveys())
	for _, entry := range entries {
		keep := 30 * 24 * time.Hour
		if strings.HasPrefix(entry.Name(), scratchPrefix) {
			keep = 24 * time.Hour
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > keep {
			_ = os.RemoveAll(filepath.Join(home.Surveys(), entry.Name())) // there will be another try
		}
	}
}
