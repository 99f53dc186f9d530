package client

import (
	"context"
	"errors"
	"sync"
	"time"
)

// ErrNoAnswer is the cause of an [*Unreachable] that used up a [WaitLimit].
var ErrNoAnswer = errors.New("it gave no answer in time")

// slowdown is how many times longer than its slowest answer a control plane may take, beyond what is left of a limit.
const slowdown = 3

// A WaitLimit is how long a series of requests may go unanswered in all. A request that is
// answered in full uses none of it, and shows how slow this control plane is when it works.
type WaitLimit struct {
	mu            sync.Mutex
	left, slowest time.Duration
}

// NewWaitLimit returns a limit with that much time left.
func NewWaitLimit(total time.Duration) *WaitLimit { return &WaitLimit{left: total} }

type limitKey struct{}

// On returns a context whose requests, by any client, share the limit.
func (l *WaitLimit) On(ctx context.Context) context.Context {
	return context.WithValue(ctx, limitKey{}, l)
}

// Limited reports whether a context has a [WaitLimit].
func Limited(ctx context.Context) bool { return ctx.Value(limitKey{}) != nil }

// Spend counts time that was spent waiting in vain.
func (l *WaitLimit) Spend(waited time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.left -= waited
}

// Answered notes how long an answer took.
func (l *WaitLimit) Answered(took time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.slowest = max(l.slowest, took)
}

func (l *WaitLimit) next() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.left + slowdown*l.slowest
}

func (c *Client) do(ctx context.Context, req request) (response, error) {
	limit, ok := ctx.Value(limitKey{}).(*WaitLimit)
	if !ok {
		return c.retry(ctx, req)
	}
	began := time.Now()
	ctx, cancel := context.WithTimeoutCause(ctx, limit.next(), ErrNoAnswer)
	defer cancel()
	resp, err := c.retry(ctx, req)
	if err == nil || TurnedAway(err) {
		limit.Answered(time.Since(began))
		return resp, err
	}
	limit.Spend(time.Since(began))
	if Status(err) == 0 && errors.Is(context.Cause(ctx), ErrNoAnswer) {
		err = &Unreachable{c.url, 0, ErrNoAnswer}
	}
	return resp, err
}
