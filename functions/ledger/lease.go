package ledger

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/countersign/countersign/functions/table"
)

const (
	leaseTime = time.Second
	// contendedTime is how long after contention writers go straight to the inbox.
	contendedTime = time.Second
)

// A lease says who is sealing an org's inbox. Times are Unix milliseconds.
type lease struct {
	Until          int64 `json:"until"`
	ContendedUntil int64 `json:"hot_until"`

	was table.Condition
}

func leaseOf(org string, items map[table.Key]table.Item) lease {
	item := items[leaseKey(org)]
	current, _, _ := decode[lease](item) // one that is missing or unreadable is free
	current.was = table.Unchanged(item)
	return current
}

// running ignores a time far ahead, so that a wrong clock can't stall an org.
func running(until int64) bool {
	left := time.Until(time.UnixMilli(until))
	return left > 0 && left < 5*leaseTime
}

func (l lease) held() bool      { return running(l.Until) }
func (l lease) contended() bool { return l.held() || running(l.ContendedUntil) }

func (l *lease) markContended() { l.ContendedUntil = time.Now().Add(contendedTime).UnixMilli() }

// write renews or releases the lease. It has no condition: a holder that was
// overtaken merely makes somebody sign twice.
func (l lease) write(org string, hold bool) table.Write {
	l.Until = 0
	if hold {
		l.Until = time.Now().Add(leaseTime).UnixMilli()
	}
	return put(leaseKey(org), rand.Text(), encode(l, nil), table.Condition{})
}

// take reports whether the caller got a lease that was free.
func (l lease) take(ctx context.Context, t table.Table, org string) bool {
	if l.held() {
		return false
	}
	write := l.write(org, true)
	write.If = l.was
	return t.Commit(ctx, write) == nil
}

func (l lease) release(ctx context.Context, t table.Table, org string) {
	_ = t.Commit(ctx, l.write(org, false)) // it expires anyway
}
