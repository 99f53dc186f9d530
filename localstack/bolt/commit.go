package bolt

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/bbolt"

	"github.com/countersign/countersign/functions/table"
)

const (
	maxGroup = 256 // commits in one transaction
	// maxDropped bounds the expired items that one transaction removes. It is
	// above table.MaxWrites, so removal outruns a writer.
	maxDropped = 1000
)

type commit struct {
	writes []table.Write
	err    error
	done   chan struct{}
}

// Commit implements [table.Table]. Commits that wait at the same time share one sync.
func (t *Table) Commit(ctx context.Context, writes ...table.Write) error {
	if err := errors.Join(table.Validate(writes), ctx.Err()); err != nil {
		return err
	}
	c := &commit{writes: writes, done: make(chan struct{})}
	select {
	case t.commits <- c:
		<-c.done // one sync away, and the writer is reading the caller's bytes
		return c.err
	case <-t.closing:
		return errors.New("the table is closed")
	case <-ctx.Done():
		return ctx.Err()
	}
}

// write is the only writer. It never waits for a group to fill: a group is
// whatever arrived during the last sync.
func (t *Table) write() {
	defer close(t.closed)
	for {
		select {
		case <-t.closing:
			return
		case c := <-t.commits:
			group := t.gather(c)
			err := t.transact(group)
			for _, c := range group {
				if err != nil {
					c.err = fmt.Errorf("writing to %s: %w; %s", t.db.Path(), err, CheckTheDisk)
				}
				close(c.done)
			}
		}
	}
}

func (t *Table) gather(group ...*commit) []*commit {
	for len(group) < maxGroup {
		select {
		case c := <-t.commits:
			group = append(group, c)
		default:
			return group
		}
	}
	return group
}

// transact applies, in order, those commits whose conditions hold, and gives the others their error.
func (t *Table) transact(group []*commit) error {
	tx, err := t.db.Begin(true)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after Commit
	for _, c := range group {
		if c.err = check(tx.Bucket(itemsBucket), c.writes); c.err == nil {
			if err := apply(tx, c.writes); err != nil {
				return err
			}
		}
	}
	if !slices.ContainsFunc(group, func(c *commit) bool { return c.err == nil }) {
		return nil // nothing to sync
	}
	if err := dropExpired(tx, time.Now()); err != nil {
		return err
	}
	return t.synced.commit(tx.ID(), tx.Commit)
}

func check(items *bbolt.Bucket, writes []table.Write) error {
	for _, w := range writes {
		if w.If == (table.Condition{}) {
			continue
		}
		value := items.Get(encodeKey(w.Key))
		if w.If.Absent != (value == nil) || decode(w.Key, value).Tag != w.If.Tag {
			return table.ErrCondition
		}
	}
	return nil
}

func apply(tx *bbolt.Tx, writes []table.Write) error {
	items := tx.Bucket(itemsBucket)
	for _, w := range writes {
		var err error
		switch key := encodeKey(w.Key); w.Op {
		case table.Put:
			err = items.Put(key, encode(w.Item))
			if err == nil && !w.Expires.IsZero() {
				err = tx.Bucket(expiriesBucket).Put(append(appendTime(nil, w.Expires), key...), []byte{})
			}
		case table.Delete:
			err = items.Delete(key)
		case table.Check:
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// dropExpired removes items that expired over an hour before now. Like
// DynamoDB, it lets them linger, so a reader that forgets to check is found out here too.
func dropExpired(tx *bbolt.Tx, now time.Time) error {
	items, expiries := tx.Bucket(itemsBucket), tx.Bucket(expiriesBucket)
	cutoff := appendTime(nil, now.Add(-time.Hour))
	var due [][]byte
	cursor := expiries.Cursor()
	for hint, _ := cursor.First(); hint != nil && bytes.Compare(hint, cutoff) < 0 && len(due) < maxDropped; hint, _ = cursor.Next() {
		due = append(due, bytes.Clone(hint))
	}
	for _, hint := range due {
		if expiry, key := hint[:timeSize], hint[timeSize:]; bytes.HasPrefix(items.Get(key), expiry) {
			if err := items.Delete(key); err != nil {
				return err
			}
		}
		if err := expiries.Delete(hint); err != nil {
			return err
		}
	}
	return nil
}
