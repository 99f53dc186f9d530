package main

import (
	"context"
	"time"
)

// trapTime is how long a fault waits for something to strike.
const trapTime = 5 * time.Second

// A trap hands a fault to the next process or request that passes it.
type trap[F any] chan sprung[F]

// Whoever takes a fault must say whether it struck.
type sprung[F any] struct {
	fault  F
	struck chan<- bool
}

// set reports whether the fault struck something.
func (t trap[F]) set(ctx context.Context, fault F) bool {
	struck := make(chan bool, 1)
	select {
	case t <- sprung[F]{fault, struck}:
		return <-struck
	case <-time.After(trapTime):
	case <-ctx.Done():
	}
	return false
}

func (t trap[F]) pass() (s sprung[F], caught bool) {
	select {
	case s = <-t:
		return s, true
	default:
		return s, false
	}
}
