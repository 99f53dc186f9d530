// Package turns shares a sweep among orgs, so that one with too much work, or
// with work that fails or hangs, holds up no other.
package turns

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/countersign/countersign/functions/internal/tasks"
)

const (
	orgsAtOnce = 8
	// turnTime outlasts a signer that hangs, so that the error names the signer.
	turnTime = 10 * time.Second
)

// A Turn does a little of an org's work, and reports whether it wants another turn.
type Turn func(ctx context.Context, org string) (more bool, err error)

// Take gives orgs their turns, starting in a random order, until none wants more
// or ctx ends. It returns each org's first error. Running out of time is none.
func Take(ctx context.Context, orgs []string, turn Turn) error {
	// An org that has had its turn goes to the back, and waits for no slower one to finish.
	queue := make(chan int, len(orgs))
	for _, i := range rand.Perm(len(orgs)) {
		queue <- i
	}
	errs := make([]error, len(orgs))
	var workers sync.WaitGroup
	for range min(orgsAtOnce, len(orgs)) {
		workers.Go(func() {
			for ctx.Err() == nil {
				select {
				case i := <-queue:
					more, err := limited(ctx, orgs[i], turn)
					if err != nil && errs[i] == nil && ctx.Err() == nil {
						errs[i] = fmt.Errorf("org %s: %w", orgs[i], err)
					}
					if more {
						queue <- i
					}
				default:
					return // each org that is left has a worker
				}
			}
		})
	}
	workers.Wait()
	return errors.Join(errs...)
}

func limited(ctx context.Context, org string, turn Turn) (more bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, turnTime)
	defer cancel()
	err = tasks.Try(func() (err error) {
		more, err = turn(ctx, org)
		return err
	})
	return more, err
}
