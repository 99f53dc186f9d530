package audit

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/shared/canon"
)

const (
	headFile  = "HEAD"
	daysFile  = "HEADS.jsonl"
	monthSize = len("2006-01")

	headMissing = "HEAD is missing"
)

// A Head names one line of the log, and through the chain all before it.
type Head struct {
	// Day is the latest UTC day so far, and Month that of the line's file.
	// Neither goes back when the clock does.
	Day      string `json:"day"`
	Month    string `json:"month"`
	Seq      int64  `json:"seq"`
	LineHash string `json:"lineHash"`
	TS       string `json:"ts"`
}

// Digest returns the line's hash as records write digests.
func (h Head) Digest() string { return "sha256:" + h.LineHash }

func (h Head) encode() []byte {
	text, _ := json.Marshal(h) // all of it is ASCII
	return append(text, '\n')
}

// next returns the head at a line that follows h.
func (h Head) next(month, ts string, seq int64, line sum) Head {
	return Head{max(h.Day, ts[:daySize]), month, seq, line.String(), ts}
}

func parseHead(text []byte) (h Head, ok bool) {
	if json.Unmarshal(text, &h) != nil {
		return Head{}, false
	}
	_, dayErr := time.Parse(time.DateOnly, h.Day)
	return h, dayErr == nil && ValidMonth(h.Month) && h.Seq >= 0 && h.Seq < 1<<52 && canon.IsDigest(h.Digest())
}

// ValidMonth reports whether s is written YYYY-MM.
func ValidMonth(s string) bool {
	_, err := time.Parse("2006-01", s)
	return err == nil
}

// readHead returns HEAD and its size, or else what is wrong with it.
func readHead(dir string) (h Head, size int, fault string, err error) {
	f, _, err := openPlain(filepath.Join(dir, headFile), os.O_RDONLY)
	if errors.Is(err, os.ErrNotExist) || errors.Is(err, errNotPlain) {
		return Head{}, 0, headMissing, nil
	} else if err != nil {
		return Head{}, 0, "", err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, 4<<10))
	h, ok := parseHead(text)
	if !ok {
		return Head{}, 0, "HEAD can't be read", err
	}
	return h, len(text), "", err
}

// writeHead follows the sync of the lines, so HEAD is never ahead of them. It
// may lag after a power cut, which is harmless, so it needs no sync of its own.
// One write over a sector's old bytes is whole or absent; a change of size is not.
func writeHead(dir string, h Head, oldSize int) (size int, err error) {
	path, text := filepath.Join(dir, headFile), h.encode()
	if len(text) != oldSize {
		if err := moveAside(path); err != nil {
			return 0, err
		}
		return len(text), durable.WriteFile(path, text)
	}
	f, _, err := openPlain(path, os.O_WRONLY)
	if err != nil {
		return 0, err
	}
	_, err = f.WriteAt(text, 0)
	return len(text), errors.Join(err, f.Close())
}

// closeDay adds h to HEADS.jsonl, before the next day's first line. A crash may
// have left it there already, whole, in part or as zeros.
func closeDay(dir string, h Head) error {
	f, size, err := openToWrite(filepath.Join(dir, daysFile))
	if err != nil {
		return err
	}
	defer f.Close()
	text := h.encode()
	for last, err := range backward(f, size) {
		if err != nil {
			return err
		}
		if bytes.HasPrefix(text, last.text) {
			size = last.offset
		} else if zeroed(last, size) {
			size = last.offset
			if err := f.Truncate(size); err != nil {
				return err
			}
		} else if !last.ended {
			text = append([]byte{'\n'}, text...)
		}
		break
	}
	_, err = f.WriteAt(text, size)
	return cmp.Or(err, f.Sync())
}

// zeroed reports whether l ends a file of that size and holds a power cut's zeros.
// If it stood for a day that did close, the walk misses that day's head.
func zeroed(l line, size int64) bool {
	return l.offset+int64(len(l.text))+1 >= size && bytes.IndexByte(l.text, 0) >= 0
}

// A closing is a line of HEADS.jsonl.
type closing struct {
	Head
	line int
}

// readDays returns the heads in HEADS.jsonl, and a break for each line that isn't one.
func readDays(dir string) (days []closing, breaks []Break, err error) {
	f, size, err := openPlain(filepath.Join(dir, daysFile), os.O_RDONLY)
	if errors.Is(err, os.ErrNotExist) || errors.Is(err, errNotPlain) {
		return nil, nil, nil // each day that needs a head says so
	} else if err != nil {
		return nil, nil, err
	}
	defer f.Close()
	number := 0
	for l, err := range forward(f, 0, size) {
		if err != nil {
			return nil, nil, err
		}
		number++
		if h, ok := parseHead(l.text); ok {
			days = append(days, closing{h, number})
		} else if l.ended && !zeroed(l, size) && len(breaks) < maxBreaks { // the next append finishes one that a crash cut short
			breaks = append(breaks, newBreak(daysFile, number, 0, "this is not a day's head", l.text))
		}
	}
	return days, breaks, nil
}
