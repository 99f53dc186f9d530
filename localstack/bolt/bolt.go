// Package bolt is the embedded table: one bbolt file that keeps every
// acknowledged commit through a crash.
package bolt

import (
	"bytes"
	"context"
	"sync"

	"go.etcd.io/bbolt"

	"github.com/countersign/countersign/functions/table"
)

// A Table is a [table.Table] in a file.
type Table struct {
	db      *bbolt.DB
	commits chan *commit
	closing chan struct{}
	closed  chan struct{}
	once    sync.Once
	synced  synced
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
