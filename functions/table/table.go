// Package table is the storage that the control plane needs: get many, range,
// and an all-or-nothing commit with conditions. Its limits are DynamoDB's, and
// every implementation enforces them.
package table

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"
)

// Limits on one commit. Size counts an item's keys, tag and data.
const (
	MaxWrites     = 100
	MaxItemSize   = 390 << 10
	MaxCommitSize = 3800 << 10
	MaxKeySize    = 1024 // for each of PK and SK
)

// A Key names an item. Both parts are non-empty UTF-8 with no NUL.
type Key struct{ PK, SK string }

// An Item is a stored value.
type Item struct {
	Key
	// Tag is the only part that a condition can test. It may be empty.
	Tag  string
	Data []byte
	// Expires, unless zero, lets the table drop the item some time after that
	// second. Readers must check it themselves: an expired item may linger for days.
	Expires time.Time
}

// Size returns what the item counts against the limits.
func (i Item) Size() int { return len(i.PK) + len(i.SK) + len(i.Tag) + len(i.Data) }

// An Op is what a write does.
type Op int

// The operations.
const (
	Put    Op = iota // replace the whole item
	Delete           // remove it; removing nothing is no error
	Check            // change nothing, only test the condition
)

// A Condition guards a write. The zero Condition always holds.
type Condition struct {
	// Absent requires that there is no such item.
	Absent bool
	// Tag, unless empty, requires an item with this tag.
	Tag string
}

// Unchanged is the condition that an item is still as it was read, or still
// missing. It always holds for an item with no tag that a condition could name.
func Unchanged(item Item) Condition {
	if !isText(item.Tag) {
		return Condition{}
	}
	return Condition{Absent: item.PK == "", Tag: item.Tag}
}

// A Write is one action of a commit.
type Write struct {
	Op Op
	Item
	If Condition
}

// A Query selects items of one partition, in byte order of SK.
type Query struct {
	PK     string
	Prefix string // of SK
	// After is where to resume, exclusive, in the query's direction. It is empty or starts with Prefix.
	After      string
	Descending bool
	Limit      int // at least 1
}

// A Table's reads see every commit that has returned. A read that overlaps a
// commit may see only part of it.
type Table interface {
	// Get returns those of the keys that exist. It takes any number, repeated or not.
	Get(ctx context.Context, keys ...Key) (map[Key]Item, error)
	// Range returns Limit items, or fewer only when there are no more.
	Range(ctx context.Context, q Query) ([]Item, error)
	// Commit applies every write or none, durably. After [ErrCondition], [ErrBusy]
	// or [ErrInvalid] nothing was written. After any other error the outcome is
	// unknown, and the commit may even land later.
	Commit(ctx context.Context, writes ...Write) error
}

var (
	// ErrCondition means that a condition failed: read again and rebuild. An
	// implementation that retries may report it for a commit that it applied.
	ErrCondition = errors.New("a condition failed")
	// ErrBusy means a conflict with another commit, or throttling: send the same writes again.
	ErrBusy = errors.New("the table is busy")
	// ErrInvalid means that these writes can never succeed.
	ErrInvalid = errors.New("the table refuses these writes")
)

// Validate returns [ErrInvalid] for a commit that breaks the limits.
func Validate(writes []Write) error {
	if len(writes) == 0 || len(writes) > MaxWrites {
		return fmt.Errorf("%w: a commit takes 1 to %d writes, not %d", ErrInvalid, MaxWrites, len(writes))
	}
	seen, total := make(map[Key]bool, len(writes)), 0
	for _, w := range writes {
		total += w.Size()
		switch {
		case w.PK == "" || w.SK == "" || len(w.PK) > MaxKeySize || len(w.SK) > MaxKeySize:
			return fmt.Errorf("%w: a key is empty or over %d bytes", ErrInvalid, MaxKeySize)
		case !isText(w.PK) || !isText(w.SK) || !isText(w.Tag) || !isText(w.If.Tag):
			return fmt.Errorf("%w: a key or tag is not UTF-8, or holds a NUL", ErrInvalid)
		case seen[w.Key]:
			return fmt.Errorf("%w: an item appears twice", ErrInvalid)
		case w.Op == Check && w.If == (Condition{}), w.If.Absent && w.If.Tag != "":
			return fmt.Errorf("%w: a condition is missing or contradicts itself", ErrInvalid)
		case w.Size() > MaxItemSize:
			return fmt.Errorf("%w: an item of %d bytes is too large", ErrInvalid, w.Size())
		case total > MaxCommitSize:
			return fmt.Errorf("%w: the commit is over %d bytes", ErrInvalid, MaxCommitSize)
		}
		seen[w.Key] = true
	}
	return nil
}

func isText(s string) bool { return utf8.ValidString(s) && !strings.Contains(s, "\x00") }
