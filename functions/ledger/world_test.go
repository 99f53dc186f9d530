package ledger_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/ledger/ledgertest"
	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/intercept"
	"github.com/countersign/countersign/functions/table/tabletest"
)

const org = "acme"

var errInjected = errors.New("injected failure")

// A world is one table and key, in virtual time.
type world struct {
	*testing.T
	table *tabletest.Memory
	ring  signer.Ring

	mu   sync.Mutex
	rand *rand.Rand
}

func inWorld(t *testing.T, seed uint64, test func(w *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		test(&world{T: t, table: tabletest.NewMemory(), ring: signer.Ring{Signer: signer.Local([32]byte{1})},
			rand: rand.New(rand.NewPCG(seed, 0))})
		time.Sleep(time.Minute) // abandoned appends run out
	})
}

func (w *world) intN(n int) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.rand.IntN(n)
}

// slow gives calls a random duration, so that writers overlap.
func (w *world) slow(ctx context.Context, call *intercept.Call) error {
	time.Sleep(time.Duration(1+w.intN(15)) * time.Millisecond)
	err := call.Do(ctx)
	time.Sleep(time.Duration(1+w.intN(15)) * time.Millisecond)
	return err
}

// ledger returns a new instance, as a new Lambda environment has.
func (w *world) ledger(hooks ...intercept.Hook) *ledger.Ledger {
	tbl, ring := table.Table(w.table), w.ring
	for _, hook := range hooks {
		tbl, ring = intercept.Table(tbl, hook), intercept.Ring(ring, hook)
	}
	return ledgertest.New(tbl, ring)
}

func (w *world) append(l *ledger.Ledger, job string) ledger.Result {
	return l.Append(w.Context(), org, ledgertest.Job(org, job))[0]
}

// queue leaves jobs in the inbox.
func (w *world) queue(org string, jobs ...string) {
	w.Helper()
	var entries []ledger.Entry
	for _, job := range jobs {
		entries = append(entries, ledgertest.Job(org, job))
	}
	for _, result := range w.ledger(failing(intercept.Sign)).Append(w.Context(), org, entries...) {
		if result.Err != nil || result.Sealed != nil {
			w.Fatalf("with the signer down, got %+v, want pending", result)
		}
	}
}

func (w *world) sweep(hooks ...intercept.Hook) ledger.Report {
	w.Helper()
	report, err := w.ledger(hooks...).Sweep(w.Context())
	if err != nil {
		w.Fatal(err)
	}
	return report
}

func (w *world) chain() map[string]ledger.Sealed {
	w.Helper()
	return ledgertest.Chain(w, w.table, w.ring, org)
}

func (w *world) items(prefix string) (items []table.Item) {
	for _, item := range w.table.Dump() {
		if strings.HasPrefix(item.PK, prefix) {
			items = append(items, item)
		}
	}
	return items
}

func (w *world) tamper(op table.Op, item table.Item) {
	w.Helper()
	if err := w.table.Commit(w.Context(), table.Write{Op: op, Item: item}); err != nil {
		w.Fatal(err)
	}
}

func failing(op intercept.Op) intercept.Hook {
	return func(ctx context.Context, call *intercept.Call) error {
		if call.Op == op {
			return errInjected
		}
		return call.Do(ctx)
	}
}

func writes(call *intercept.Call, prefix string) bool {
	for _, w := range call.Writes {
		if strings.HasPrefix(w.PK, prefix) {
			return true
		}
	}
	return false
}
