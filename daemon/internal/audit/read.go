package audit

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"
)

// followEvery is how often a follower looks for new lines.
const followEvery = 200 * time.Millisecond

// betweenAppends calls read while no append is changing the log. With no log, it returns the zero T.
func betweenAppends[T any](dir string, read func(dir string) (T, error)) (none T, err error) {
	unlock, err := lock(dir, syscall.LOCK_SH)
	if errors.Is(err, os.ErrNotExist) {
		return none, nil
	} else if err != nil {
		return none, err
	}
	defer unlock()
	return read(dir)
}

// Last returns the newest event whose action starts with prefix and that match
// accepts, or nil. It doesn't check the chain.
func Last(dir, prefix string, match func(Entry) bool) (found *Entry, err error) {
	files, err := betweenAppends(dir, listFiles)
	if err != nil {
		return nil, err
	}
	err = readBack(files, func(_ file, l line) bool {
		if e, ok := Match(l.text, prefix); ok && match(e) {
			found = &e
		}
		return found == nil
	})
	return found, err
}

// A Cursor is a place between two lines.
type Cursor struct {
	dir, month string
	offset     int64
}

// Tail returns the place before the last n lines, reading only those.
func Tail(dir string, n int) (*Cursor, error) {
	files, err := betweenAppends(dir, listFiles)
	if err != nil {
		return nil, err
	}
	c := &Cursor{dir: dir}
	return c, readBack(files, func(m file, l line) bool {
		c.month, c.offset = m.month, l.offset
		if !l.ended {
			return true
		}
		if n == 0 {
			c.offset += int64(len(l.text)) + 1
		}
		n--
		return n > 0
	})
}

// Read passes each whole line after the cursor to show, and moves past it.
func (c *Cursor) Read(show func(line []byte) error) error {
	files, err := betweenAppends(c.dir, listFiles)
	files = since(files, c.month)
	if err != nil || len(files) == 0 {
		return err
	}
	if files[0].month != c.month {
		c.offset = 0
	}
	var showErr error
	err = readOn(files, min(c.offset, files[0].size), func(m file, l line) bool {
		if l.ended {
			c.month, c.offset = m.month, l.offset+int64(len(l.text))+1
			showErr = show(l.text)
		}
		return showErr == nil
	})
	return errors.Join(err, showErr)
}

// Follow reads on until ctx ends.
func (c *Cursor) Follow(ctx context.Context, show func(line []byte) error) error {
	for tick := time.Tick(followEvery); ; {
		if err := c.Read(show); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
	}
}

// Newest returns the head of the newest line that is known to be on disk. Its Seq is 0 if there is none.
func Newest(dir string) (Head, error) {
	e, err := betweenAppends(dir, findEnd)
	if e.headSize > 0 { // a line after HEAD's may not have been synced
		return e.stored, err
	}
	return e.head, err
}
