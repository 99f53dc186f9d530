package ledger_test

import (
	"bytes"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/ledger/ledgertest"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/intercept"
)

const callTime = 10 * time.Millisecond

func takingTime(ctx context.Context, call *intercept.Call) error {
	if !table.Sleep(ctx, callTime) {
		return ctx.Err()
	}
	return call.Do(ctx)
}

// Lambda freezes a process as soon as its handler returns.
func TestNoWorkOutlivesItsCaller(t *testing.T) {
	for wait := callTime / 2; wait < 8*callTime; wait += callTime {
		inWorld(t, 1, func(w *world) {
			var returned atomic.Bool
			watch := func(ctx context.Context, call *intercept.Call) error {
				err := takingTime(ctx, call)
				if returned.Load() {
					w.Errorf("given %v, a %s outlived the append", wait, call.Op)
				}
				return err
			}
			var logged bytes.Buffer
			l := ledger.New(intercept.Table(w.table, watch), intercept.Ring(w.ring, watch), slog.New(slog.NewTextHandler(&logged, nil)))
			ctx, cancel := context.WithTimeout(w.Context(), wait)
			defer cancel()
			l.Append(ctx, org, ledgertest.Job(org, "a"))
			returned.Store(true)
			time.Sleep(time.Minute)
			if logged.Len() > 0 {
				w.Errorf("given %v, it logged %s", wait, &logged)
			}
			if result := w.append(w.ledger(), "a"); result.Sealed == nil || len(w.chain()) != 1 {
				w.Errorf("given %v, sending it again gave %+v", wait, result)
			}
		})
	}
}

func TestACallerThatLeavesStopsNoOther(t *testing.T) {
	for wait := callTime / 2; wait < 12*callTime; wait += callTime {
		inWorld(t, 1, func(w *world) {
			l := w.ledger(takingTime)
			var callers sync.WaitGroup
			for _, job := range []string{"first", "hasty", "last"} {
				callers.Go(func() {
					if job == "hasty" {
						ctx, cancel := context.WithTimeout(w.Context(), wait)
						defer cancel()
						l.Append(ctx, org, ledgertest.Job(org, job))
					} else if result := w.append(l, job); result.Sealed == nil {
						w.Errorf("beside one that waited %v, the %s got %+v", wait, job, result)
					}
				})
				time.Sleep(time.Millisecond)
			}
			callers.Wait()
		})
	}
}

func TestAPanicInAnyCallEndsOnlyThatWork(t *testing.T) {
	for n, struck := int64(1), true; struck; n++ {
		inWorld(t, 1, func(w *world) {
			w.queue(org, "queued")
			var calls atomic.Int64
			l := w.ledger(func(ctx context.Context, call *intercept.Call) error {
				if calls.Add(1) == n {
					panic("injected")
				}
				return call.Do(ctx)
			})
			w.append(l, "a")
			struck = calls.Load() >= n
			calls.Store(n)
			time.Sleep(time.Minute) // a lease runs out
			result := w.append(l, "a")
			w.sweep()
			if result.Sealed == nil || len(w.chain()) != 2 {
				w.Errorf("after a panic in call %d, sending it again gave %+v", n, result)
			}
		})
	}
}
