package table

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"
)

// A Backoff paces retries of calls to a table. The zero Backoff is ready to use.
type Backoff struct {
	// Extra allows that many more tries, of half a second each on average.
	Extra int
	tries int
}

// Wait sleeps a random, growing time. It returns false, having waited about two
// seconds in all, when it is time to give up, or when ctx ends.
func (b *Backoff) Wait(ctx context.Context) bool {
	const first, last, tries = 8 * time.Millisecond, time.Second, 10
	b.tries++
	if b.tries > tries+b.Extra {
		return false
	}
	return Sleep(ctx, rand.N(min(first<<min(b.tries-1, tries), last)))
}

// Sleep returns false when ctx ends first.
func Sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// CommitWhenFree commits, sending the same writes again while the table is busy.
func CommitWhenFree(ctx context.Context, t Table, writes ...Write) error {
	var retry Backoff
	for {
		if err := t.Commit(ctx, writes...); !errors.Is(err, ErrBusy) || !retry.Wait(ctx) {
			return err
		}
	}
}
