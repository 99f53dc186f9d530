// Package bolt is the embedded table: one bbolt file that keeps every
// acknowledged commit through a crash.
package bolt

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/countersign/countersign/functions/table"
)

// lockWait lets a process that was just stopped let go of the file.
const lockWait = time.Second

// ErrLocked means that another process has the file open.
var ErrLocked = errors.New("in use by another process")

// A Table is a [table.Table] in a file.
type Table struct {
	db      *bbolt.DB
	commits chan *commit
	closing chan struct{}
	closed  chan struct{}
	once    sync.Once
	synced  synced
}

// Open opens the table at path, creating the file if need be. Its folder must exist.
func Open(path string) (*Table, error) {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: lockWait, FreelistType: bbolt.FreelistMapType})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%s is %w: stop that one, or use another data folder", path, ErrLocked)
	} else if err != nil {
		return nil, fmt.Errorf("opening the table %s: %w", path, err)
	}
	if err := prepare(db); err != nil {
		return nil, errors.Join(fmt.Errorf("opening the table %s: %w", path, err), db.Close())
	}
	t := &Table{db: db, commits: make(chan *commit), closing: make(chan struct{}), closed: make(chan struct{})}
	go t.write()
	return t, nil
}

func prepare(db *bbolt.DB) error {
	err := db.Update(func(tx *bbolt.Tx) error {
		for _, name := range [][]byte{itemsBucket, expiriesBucket} {
			if _, err := tx.CreateBucketIfNotExists(name); err != nil {
				return err
			}
		}
		return dropExpired(tx, time.Now())
	})
	if err != nil {
		return err
	}
	// bbolt syncs the file, but not a new file's name.
	dir, err := os.Open(filepath.Dir(db.Path()))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Close waits for the commits under way and releases the file.
func (t *Table) Close() error {
	t.once.Do(func() { close(t.closing) })
	<-t.closed
	return t.db.Close()
}

// Get implements [table.Table].
func (t *Table) Get(ctx context.Context, keys ...table.Key) (map[table.Key]table.Item, error) {
	found := make(map[table.Key]table.Item, len(keys))
	err := t.view(ctx, func(items *bbolt.Bucket) {
		for _, key := range keys {
			if value := items.Get(encodeKey(key)); value != nil {
				found[key] = decode(key, value)
			}
		}
	})
	return found, err
}

// Range implements [table.Table].
func (t *Table) Range(ctx context.Context, q table.Query) ([]table.Item, error) {
	prefix := encodeKey(table.Key{PK: q.PK, SK: q.Prefix})
	skAt := len(prefix) - len(q.Prefix)
	var found []table.Item
	err := t.view(ctx, func(items *bbolt.Bucket) {
		cursor := items.Cursor()
		step := cursor.Next
		if q.Descending {
			step = cursor.Prev
		}
		for key, value := first(cursor, q); len(found) < q.Limit && bytes.HasPrefix(key, prefix); key, value = step() {
			found = append(found, decode(table.Key{PK: q.PK, SK: string(key[skAt:])}, value))
		}
	})
	return found, err
}

// first moves the cursor to where the query starts.
func first(cursor *bbolt.Cursor, q table.Query) (key, value []byte) {
	bound := table.Key{PK: q.PK, SK: q.After}
	switch {
	case q.After == "" && q.Descending:
		bound.SK = q.Prefix + "\xff" // sorts after all UTF-8
	case q.After == "":
		bound.SK = q.Prefix
	case !q.Descending:
		bound.SK += "\x00" // the least key after it
	}
	key, value = cursor.Seek(encodeKey(bound))
	switch {
	case !q.Descending:
		return key, value
	case key == nil:
		return cursor.Last()
	default:
		return cursor.Prev()
	}
}

func (t *Table) view(ctx context.Context, read func(items *bbolt.Bucket)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	var seen int
	err := t.db.View(func(tx *bbolt.Tx) error {
		seen = tx.ID()
		read(tx.Bucket(itemsBucket))
		return nil
	})
	if err != nil {
		return err
	}
	return t.synced.await(seen)
}
