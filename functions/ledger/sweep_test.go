package ledger_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/ledger/ledgertest"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/intercept"
)

func TestBadDraftIsSetAsideAndRepaired(t *testing.T) {
	refuseB := func(ctx context.Context, call *intercept.Call) error {
		if writes(call, "REC#") && writes(call, "CLAIM#acme#ver_b") {
			return table.ErrInvalid
		}
		return call.Do(ctx)
	}
	for name, damage := range map[string]func(w *world, claim table.Item) []intercept.Hook{
		"the table refuses it": func(*world, table.Item) []intercept.Hook { return []intercept.Hook{refuseB} },
		"its body changed": func(w *world, claim table.Item) []intercept.Hook {
			claim.Data = bytes.Replace(claim.Data, []byte(`"pass"`), []byte(`"fail"`), 1)
			w.tamper(table.Put, claim)
			return nil
		},
		"its claim is garbage": func(w *world, claim table.Item) []intercept.Hook {
			claim.Data = []byte("garbage")
			w.tamper(table.Put, claim)
			return nil
		},
		"its claim is gone": func(w *world, claim table.Item) []intercept.Hook {
			w.tamper(table.Delete, claim)
			time.Sleep(2 * time.Minute)
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, 1, func(w *world) {
				w.queue(org, "a", "b", "c")
				hooks := damage(w, w.items("CLAIM#acme#ver_b")[0])
				w.sweep(hooks...)
				if report := w.sweep(hooks...); report != (ledger.Report{SetAside: 1}) || len(w.chain()) != 2 {
					w.Fatalf("%+v with %d records", report, len(w.chain()))
				}
				if result := w.append(w.ledger(), "b"); result.Sealed == nil {
					w.Fatalf("sent again: %+v", result)
				}
				page, err := w.ledger().Page(w.Context(), org, ledger.Query{Limit: 10, By: ledger.ByHost("dmn_test")})
				if report := w.sweep(); report.SetAside != 0 || len(w.chain()) != 3 || err != nil || len(page.Records) != 3 {
					w.Errorf("after the repair: %+v, %d listed, %v", report, len(page.Records), err)
				}
			})
		})
	}
}

func TestOneOrgDoesNotStallAnother(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		var flood []string
		for i := range 200 {
			flood = append(flood, fmt.Sprint("job", i))
		}
		w.queue("a-flood", flood...)
		w.queue("broken", "job")
		w.tamper(table.Put, table.Item{Key: table.Key{PK: "HEAD#broken", SK: "-"}, Tag: "x", Data: []byte("garbage")})
		w.queue(org, "job")

		var order []string
		report, err := w.ledger(func(ctx context.Context, call *intercept.Call) error {
			if writes(call, "REC#") {
				time.Sleep(time.Millisecond)
				w.mu.Lock()
				order = append(order, call.Writes[0].PK)
				w.mu.Unlock()
			}
			return call.Do(ctx)
		}).Sweep(w.Context())
		if report.Sealed != 201 || !errors.Is(err, ledger.ErrDamaged) || !strings.Contains(err.Error(), "broken") {
			w.Errorf("%+v, %v", report, err)
		}
		if order[len(order)-1] == "HEAD#acme" || len(ledgertest.Chain(w, w.table, w.ring, "a-flood")) != 200 {
			w.Errorf("commits came in the order %v", order)
		}
	})
}

func TestSealerWhoseAnswerIsLostDoesNotWorkOffTheBacklog(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		var backlog []string
		for i := range 200 {
			backlog = append(backlog, fmt.Sprint("job", i))
		}
		seals := 0
		result := w.append(w.ledger(func(ctx context.Context, call *intercept.Call) error {
			if !writes(call, "REC#") {
				return call.Do(ctx)
			}
			seals++
			switch seals {
			case 1: // it loses a race, and others queue behind it
				time.Sleep(time.Millisecond)
				w.queue(org, backlog...)
				return table.ErrBusy
			case 2:
				return errors.Join(call.Do(ctx), errInjected)
			}
			time.Sleep(2 * time.Second)
			return call.Do(ctx)
		}), "mine")
		if result.Sealed == nil || result.Sealed.Seq != 1 || seals != 2 {
			w.Errorf("got %+v after %d commits, want seq 1 after 2", result, seals)
		}
		w.sweep()
		if len(w.chain()) != 201 {
			w.Errorf("the chain has %d records, want 201", len(w.chain()))
		}
	})
}
