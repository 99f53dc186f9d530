package ledger_test

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/ledger/ledgertest"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/intercept"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
)

// The ways in which a call can go wrong.
var faults = map[string]func(ctx context.Context, call *intercept.Call) error{
	"lost": func(context.Context, *intercept.Call) error { return errInjected },
	"busy": func(context.Context, *intercept.Call) error { return table.ErrBusy },
	"applied": func(ctx context.Context, call *intercept.Call) error {
		_ = call.Do(ctx)
		return errInjected
	},
	"applied, then its retry fails the condition": func(ctx context.Context, call *intercept.Call) error {
		_ = call.Do(ctx)
		return table.ErrCondition
	},
	"applied late": func(ctx context.Context, call *intercept.Call) error {
		if call.Op == intercept.Commit {
			time.AfterFunc(90*time.Millisecond, func() { _ = call.Do(context.WithoutCancel(ctx)) })
		}
		return errInjected
	},
	"stalls": func(ctx context.Context, call *intercept.Call) error {
		time.Sleep(3 * time.Second)
		return call.Do(ctx)
	},
}

// contend runs writers in separate ledgers, then checks the three invariants:
// with only a sweep, the chain verifies and holds all that was acknowledged;
// and sending everything again leaves each job in it once, unchanged.
func (w *world) contend(entries []ledger.Entry, hook func(writer int) intercept.Hook) []ledger.Result {
	results := make([]ledger.Result, len(entries))
	var writers sync.WaitGroup
	for i, entry := range entries {
		writers.Go(func() { results[i] = w.ledger(hook(i), w.slow).Append(w.Context(), org, entry)[0] })
	}
	writers.Wait()
	time.Sleep(time.Second)
	if report := w.sweep(); report.SetAside != 0 || len(w.items("INBOX")) != 0 {
		w.Fatalf("the sweep left work: %+v", report)
	}
	chain := w.chain()
	for i, result := range results {
		inChain, ok := chain[fmt.Sprint("ver_job", i)]
		if result.Err == nil && !ok {
			w.Fatalf("job %d was acknowledged and lost", i)
		}
		if result.Sealed != nil && !bytes.Equal(result.Sealed.Body, inChain.Body) {
			w.Fatalf("job %d was answered with a record that is not in the chain", i)
		}
	}
	for i, again := range w.ledger().Append(w.Context(), org, entries...) {
		before, was := chain[fmt.Sprint("ver_job", i)]
		if again.Sealed == nil || again.Created == was || was && !bytes.Equal(again.Sealed.Body, before.Body) {
			w.Fatalf("job %d sent again: %+v; it was in the chain: %v", i, again, was)
		}
	}
	if n := len(w.items("REC#")); n != len(entries) || len(w.chain()) != n {
		w.Fatalf("%d records for %d jobs", n, len(entries))
	}
	return results
}

func jobs(n int) []ledger.Entry {
	entries := make([]ledger.Entry, n)
	for i := range entries {
		r := recordtest.Job(org, fmt.Sprint("job", i))
		r.Intent.IdempotencyKey = record.Known(fmt.Sprint("key", i))
		entries[i] = ledger.Execution(recordtest.Attest(r))
	}
	return entries
}

func TestEachCallFailsInTurn(t *testing.T) {
	for _, writers := range []int{1, 3} {
		entries := jobs(writers)
		for name, fault := range faults {
			t.Run(fmt.Sprint(writers, " writers, ", name), func(t *testing.T) {
				var hit atomic.Bool
				nth := int64(0)
				for hit.Store(true); hit.Swap(false); {
					nth++
					inWorld(t, 1, func(w *world) {
						var calls atomic.Int64
						results := w.contend(entries, func(int) intercept.Hook {
							return func(ctx context.Context, call *intercept.Call) error {
								if call.Op == intercept.Range || calls.Add(1) != nth {
									return call.Do(ctx)
								}
								hit.Store(true)
								return fault(ctx, call)
							}
						})
						for i, result := range results {
							if result.Err != nil || !result.Created {
								w.Errorf("call %d: one fault cost writer %d its append: %+v", nth, i, result)
							}
						}
					})
				}
				if nth <= int64(3*writers) {
					t.Errorf("only %d calls were failed", nth-1)
				}
			})
		}
	}
}

func TestWriterDiesAtEachCall(t *testing.T) {
	entries := jobs(4)
	for victim := range entries {
		for nth := int64(1); nth <= 22; nth++ {
			inWorld(t, 2, func(w *world) {
				var calls atomic.Int64
				results := w.contend(entries, func(writer int) intercept.Hook {
					return func(ctx context.Context, call *intercept.Call) error {
						if writer == victim && calls.Add(1) >= nth {
							return errInjected
						}
						return call.Do(ctx)
					}
				})
				for i, result := range results {
					if i != victim && result.Sealed == nil {
						w.Errorf("writer %d died at call %d and stranded writer %d: %+v", victim, nth, i, result)
					}
				}
			})
		}
	}
}

func TestRandomFaults(t *testing.T) {
	entries := jobs(10)
	names := []string{"lost", "busy", "applied", "applied late", "stalls"}
	for seed := range uint64(15) {
		inWorld(t, seed, func(w *world) {
			w.contend(entries, func(int) intercept.Hook {
				return func(ctx context.Context, call *intercept.Call) error {
					if n := w.intN(40); n < len(names) {
						return faults[names[n]](ctx, call)
					}
					return call.Do(ctx)
				}
			})
		})
	}
}

// A read that overlaps a transaction can return some items from before it.
func TestReadsSeeHalfOfACommit(t *testing.T) {
	entries := jobs(10)
	for seed := range uint64(15) {
		inWorld(t, seed, func(w *world) {
			w.contend(entries, func(int) intercept.Hook {
				return func(ctx context.Context, call *intercept.Call) error {
					if call.Op != intercept.Get {
						return call.Do(ctx)
					}
					before, _ := w.table.Get(ctx, call.Keys...)
					time.Sleep(time.Duration(w.intN(120)) * time.Millisecond)
					err := call.Do(ctx)
					for key := range call.Found {
						if old, existed := before[key]; w.intN(2) == 0 && existed {
							call.Found[key] = old
						} else if !existed && w.intN(2) == 0 {
							delete(call.Found, key)
						}
					}
					return err
				}
			})
		})
	}
}

func TestStalledHolderCannotFork(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		w.queue(org, "a", "b")
		var late error
		var once sync.Once
		stalled := make(chan struct{})
		var holder sync.WaitGroup
		holder.Go(func() {
			w.sweep(func(ctx context.Context, call *intercept.Call) error {
				if !writes(call, "REC#") {
					return call.Do(ctx)
				}
				once.Do(func() { close(stalled) })
				time.Sleep(5 * time.Second)
				late = call.Do(ctx)
				return late
			})
		})
		<-stalled
		time.Sleep(time.Millisecond)
		start := time.Now()
		if result := w.append(w.ledger(), "c"); result.Sealed == nil || result.Sealed.Seq != 3 || time.Since(start) > 2*time.Second {
			w.Errorf("behind a stalled holder: %+v after %v", result, time.Since(start))
		}
		holder.Wait()
		if late == nil || len(w.chain()) != 3 {
			w.Errorf("the stalled commit gave %v; the chain has %d records", late, len(w.chain()))
		}
	})
}

// markContended leaves the org busy and its lease free, with jobs in the inbox.
func (w *world) markContended(jobs ...string) {
	w.queue(org, jobs...)
	lease := fmt.Sprintf(`{"hot_until":%d}`, time.Now().Add(time.Second).UnixMilli())
	w.tamper(table.Put, table.Item{Key: table.Key{PK: "LEASE#" + org, SK: "-"}, Tag: "free", Data: []byte(lease)})
}

func TestAWriterThatTakesTheLeaseSealsItsOwnWithTheInbox(t *testing.T) {
	for _, waiting := range []int{1, 40} {
		inWorld(t, 1, func(w *world) {
			var queued []string
			for i := range waiting {
				queued = append(queued, fmt.Sprint("queued", i))
			}
			w.markContended(queued...)
			commits := 0
			result := w.append(w.ledger(func(ctx context.Context, call *intercept.Call) error {
				if call.Op == intercept.Commit {
					commits++
				}
				return call.Do(ctx)
			}), "mine")
			if result.Sealed == nil || result.Sealed.Seq < 2 || result.Sealed.Seq != int64(len(w.chain())) || commits != 2 {
				w.Errorf("behind %d: got %+v after %d commits, want it last after the lease's and one more", waiting, result, commits)
			}
			w.sweep()
			if len(w.chain()) != waiting+1 {
				w.Errorf("behind %d: the chain has %d records", waiting, len(w.chain()))
			}
		})
	}
}

func TestEachCallOfALeaseTakerFailsInTurn(t *testing.T) {
	for name, fault := range faults {
		for nth := int64(1); nth <= 15; nth++ {
			inWorld(t, 1, func(w *world) {
				w.markContended("queued")
				var calls atomic.Int64
				result := w.append(w.ledger(func(ctx context.Context, call *intercept.Call) error {
					if calls.Add(1) == nth {
						return fault(ctx, call)
					}
					return call.Do(ctx)
				}), "mine")
				time.Sleep(2 * time.Second)
				if report := w.sweep(); result.Err != nil || !result.Created || report.SetAside != 0 || len(w.items("REC#")) != 2 ||
					len(w.chain()) != 2 {
					w.Errorf("call %d %s: got %+v, and %d records", nth, name, result, len(w.items("REC#")))
				}
			})
		}
	}
}

func TestBurstOnANewOrg(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		var signatures atomic.Int64
		ring := intercept.Ring(intercept.Ring(w.ring, w.slow), func(ctx context.Context, call *intercept.Call) error {
			if call.Op == intercept.Sign {
				signatures.Add(1)
			}
			return call.Do(ctx)
		})
		ledgertest.Burst(w.T, intercept.Table(w.table, w.slow), ring, org, 64)
		if n := signatures.Load(); n > 2*64+32 {
			w.Errorf("64 records cost %d signatures", n)
		}
	})
}

func TestHungSignerStillQueues(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		w.append(w.ledger(), "first")
		result := w.append(w.ledger(func(ctx context.Context, call *intercept.Call) error {
			if call.Op == intercept.Sign || call.Op == intercept.Key {
				<-ctx.Done()
				return ctx.Err()
			}
			return call.Do(ctx)
		}), "second")
		if result.Err != nil || result.Sealed != nil {
			w.Fatalf("got %+v, want pending", result)
		}
		time.Sleep(90 * time.Second)
		report, err := w.ledger(failing(intercept.Sign)).Sweep(w.Context())
		if err == nil || report.OldestPendingSeconds < 90 || report.SetAside != 0 {
			w.Errorf("a sweep with the signer down: %+v, %v", report, err)
		}
		if report := w.sweep(); report != (ledger.Report{Sealed: 1}) ||
			!strings.Contains(string(w.chain()["ver_second"].Body), `"attestation":"signed"`) {
			w.Errorf("the next sweep: %+v", report)
		}
	})
}
