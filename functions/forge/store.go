package forge

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/countersign/countersign/functions/internal/tasks"
	"github.com/countersign/countersign/functions/table"
)

// GitHub waits ten seconds for an answer, and never tries again.
const (
	storeTime = 7 * time.Second
	sealTime  = 2 * time.Second
	linkTime  = 2 * time.Second
	// A commit that hangs would use up nearly all of storeTime, so others start beside it, this far apart.
	hedgeAfter = 1500 * time.Millisecond
	hedges     = 3
)

// store makes writes durable. They have no condition, so twice is as good as once.
func (m *Matcher) store(ctx context.Context, writes ...table.Write) error {
	var attempts sync.WaitGroup
	defer attempts.Wait()
	ctx, cancel := context.WithTimeout(ctx, storeTime)
	defer cancel()
	results := make(chan error, 1+hedges)
	for i := range 1 + hedges {
		attempts.Go(func() {
			if i == 0 || table.Sleep(ctx, time.Duration(i)*hedgeAfter) {
				results <- tasks.Try(func() error { return m.commit(ctx, writes) })
			}
		})
	}
	return <-results
}

// commit retries whatever the failure.
func (m *Matcher) commit(ctx context.Context, writes []table.Write) error {
	var retry table.Backoff
	for {
		if err := m.table.Commit(ctx, writes...); err == nil || errors.Is(err, table.ErrInvalid) || !retry.Wait(ctx) {
			return err
		}
	}
}
