package sweep_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/intercept"
	"github.com/countersign/countersign/functions/table/tabletest"
)

const year = 365 * 24 * time.Hour

var skews = []time.Duration{-year, -time.Hour, -3 * time.Second, 3 * time.Second, 10 * time.Second, time.Hour, year}

// diesAfterWriting fails every call that follows a commit to that kind of item.
func diesAfterWriting(prefix string) intercept.Hook {
	var dead atomic.Bool
	return func(ctx context.Context, call *intercept.Call) error {
		if dead.Load() {
			return errors.New("injected failure")
		}
		dead.Store(slices.ContainsFunc(call.Writes, func(w table.Write) bool { return strings.HasPrefix(w.PK, prefix) }))
		return call.Do(ctx)
	}
}

func eachSkew(t *testing.T, test func(t *testing.T, tbl *tabletest.Memory, o org, skew time.Duration)) {
	for _, skew := range skews {
		t.Run(fmt.Sprint(skew), func(t *testing.T) {
			tbl := tabletest.NewMemory()
			var o org
			at(t, tbl, 0, func(w world) { o = w.org("acme") })
			test(t, tbl, o, skew)
		})
	}
}

func (w world) isAtRest() {
	w.Helper()
	for _, item := range w.table.Dump() {
		if item.PK == "DUE" || strings.HasPrefix(item.PK, "INBOX") {
			w.Errorf("%s %s is still there", item.PK, item.SK)
		}
	}
}

func TestAWrongClockLeavesNothingThatBlocks(t *testing.T) {
	eachSkew(t, func(t *testing.T, tbl *tabletest.Memory, o org, skew time.Duration) {
		at(t, tbl, skew, func(w world) {
			w.leave(o, 1, 1)
			w.with(diesAfterWriting("CHECKPOINT#")).call(o.host.Token, http.MethodGet, "checkpoint", nil)
		})
		at(t, tbl, skew, func(w world) { _, _ = w.with(diesAfterWriting("LEASE#")).sweep() })
		at(t, tbl, 0, func(w world) {
			start := time.Now()
			job, note := w.attest(o, 2), w.call(o.host.Token, http.MethodGet, "checkpoint", nil).Code
			if job != http.StatusCreated ||
				note != http.StatusOK || time.Since(start) > 6*time.Second {
				t.Errorf("a job got %d and a checkpoint %d, after %v", job, note, time.Since(start))
			}
			time.Sleep(2 * time.Minute)
			must(w.sweep())
			w.holds(o, 1)
			w.isAtRest()
		})
	})
}

func TestASweepWithAWrongClockLosesNothing(t *testing.T) {
	eachSkew(t, func(t *testing.T, tbl *tabletest.Memory, o org, skew time.Duration) {
		at(t, tbl, 0, func(w world) {
			w.leave(o, 1, 1)
			_, _ = w.with(diesAfterWriting("LEASE#")).sweep()
		})
		at(t, tbl, skew, func(w world) {
			must(w.sweep())
			w.holds(o, 1)
			time.Sleep(2 * time.Minute)
			must(w.sweep())
			w.isAtRest()
		})
	})
}

func TestAJobFindsItsMergeWhateverTheClock(t *testing.T) {
	eachSkew(t, func(t *testing.T, tbl *tabletest.Memory, o org, skew time.Duration) {
		at(t, tbl, 0, func(w world) { w.merge(o, 1) })
		at(t, tbl, skew, func(w world) {
			w.attest(o, 1)
			w.holds(o, 1)
		})
	})
}

func TestAWrongClockDoesNotMuteTheAlarm(t *testing.T) {
	eachSkew(t, func(t *testing.T, tbl *tabletest.Memory, o org, skew time.Duration) {
		at(t, tbl, skew, func(w world) { w.leave(o, 1, 1) })
		at(t, tbl, 10*time.Minute, func(w world) {
			if report, _ := w.with(signerDown).sweep(); report.OldestPendingSeconds < 300 {
				t.Errorf("got %+v", report)
			}
		})
	})
}
