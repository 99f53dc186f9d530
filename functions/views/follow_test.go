package views

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/ledger/ledgertest"
	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/intercept"
	"github.com/countersign/countersign/functions/table/tabletest"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

var (
	errInjected = errors.New("injected failure")
	listKey     = key{"seqs", "-"}
)

// seqsView lists each seq that it is given, so a record that is lost or counted twice shows.
// Its item for each record makes a page take several commits.
var seqsView = &view{name: "seqs.1", fold: func(ctx context.Context, s *state, records []Record) error {
	seqs, err := edit[[]int64](ctx, s, listKey)
	for _, r := range records {
		if err == nil {
			*seqs = append(*seqs, r.Seq)
			_, err = edit[bool](ctx, s, key{"each", fmt.Sprint(r.Seq)})
		}
	}
	return err
}}

// A plane is a table with the org acme, in virtual time.
type plane struct {
	*testing.T
	table *tabletest.Memory
}

func onPlane(t *testing.T, records int, test func(p plane)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		p := plane{t, tabletest.NewMemory()}
		p.grow("acme", records)
		test(p)
	})
}

func (p plane) check(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p plane) grow(org string, records int) {
	chains := ledgertest.New(p.table, signer.Ring{})
	length, err := chains.Length(p.Context(), org)
	p.check(err)
	entries := make([]ledger.Entry, records)
	for i := range entries {
		header := record.Header{Ver: record.VerMerge, OrgID: org, RecordID: fmt.Sprint("mrg_", length+int64(i))}
		entries[i], err = ledger.Merge(record.Merge{Header: header}, "")
		p.check(err)
	}
	for _, result := range chains.Append(p.Context(), org, entries...) {
		p.check(result.Err)
	}
}

func direct(ctx context.Context, call *intercept.Call) error { return call.Do(ctx) }

// store keeps seqsView and those others.
func (p plane) store(hook intercept.Hook, others ...*view) *Store {
	hooked := intercept.Table(p.table, hook)
	s := New(hooked, ledgertest.New(hooked, signer.Ring{}))
	s.views = append(others, seqsView)
	return s
}

func (p plane) follow(s *Store) error { return s.Follow(p.Context(), []string{"acme"}) }

// wantRead demands that a read covers that much, and has each of those records once.
func (p plane) wantRead(s *Store, want wire.Coverage) {
	p.Helper()
	var seqs []int64
	got, err := s.read(p.Context(), seqsView, "acme", func(s *state) error {
		stored, err := get[[]int64](p.Context(), s, listKey)
		if stored != nil {
			seqs = *stored
		}
		return err
	})
	p.check(err)
	for i, seq := range seqs {
		if seq != int64(i+1) {
			p.Fatalf("the view has seq %d in place %d", seq, i+1)
		}
	}
	if got != want || int64(len(seqs)) != want.Through {
		p.Fatalf("read %d records with %+v, want %+v", len(seqs), got, want)
	}
}

func (p plane) wantSwept(length int64) {
	p.Helper()
	s := p.store(direct)
	at, err := s.cursor(p.Context(), seqsView, "acme")
	if err != nil || at.seq != length {
		p.Fatalf("the view is at seq %d of %d: %v", at.seq, length, err)
	}
	p.wantRead(s, wire.Coverage{Through: length, Length: length})
}

func TestEachCommitIsFailedInEachWay(t *testing.T) {
	const records, commits = 200, 3
	for nth := 1; nth <= commits; nth++ {
		for _, way := range []string{"lost", "applied", "applied and refused", "late"} {
			onPlane(t, records, func(p plane) {
				var seen int
				var held *intercept.Call
				s := p.store(func(ctx context.Context, call *intercept.Call) error {
					if call.Op != intercept.Commit {
						return call.Do(ctx)
					}
					seen++
					if seen != nth {
						return call.Do(ctx)
					}
					held = call
					if strings.HasPrefix(way, "applied") {
						p.check(call.Do(ctx))
					}
					if way == "applied and refused" {
						return table.ErrCondition
					}
					return errInjected
				})
				err := p.follow(s)
				if held == nil || errors.Is(err, errInjected) == (way == "applied and refused") {
					p.Fatalf("commit %d of %d, %s: %v", nth, seen, way, err)
				}
				p.wantRead(s, wire.Coverage{Through: records, Length: records})
				p.check(p.follow(s))
				if way == "late" && !errors.Is(held.Do(p.Context()), table.ErrCondition) {
					p.Errorf("commit %d landed after the next sweep", nth)
				}
				p.wantSwept(records)
			})
		}
	}
}

func TestSweepsAndReadersRace(t *testing.T) {
	onPlane(t, 300, func(p plane) {
		var running sync.WaitGroup
		for i := range 4 {
			s := p.store(func(ctx context.Context, call *intercept.Call) error {
				time.Sleep(time.Duration(7+i) * time.Microsecond)
				return call.Do(ctx)
			})
			running.Go(func() { p.check(p.follow(s)) })
			running.Go(func() { p.wantRead(s, wire.Coverage{Through: 300, Length: 300}) })
		}
		running.Wait()
		p.wantSwept(300)
	})
}

// DynamoDB shows a transaction's items one by one to a read that overlaps it.
func TestACommitThatIsSeenInPartIsWaitedFor(t *testing.T) {
	for _, cursorFirst := range []bool{true, false} {
		onPlane(t, 5, func(p plane) {
			p.check(p.follow(p.store(direct)))
			p.grow("acme", 5)
			var writes []table.Write
			_ = p.follow(p.store(func(ctx context.Context, call *intercept.Call) error {
				if call.Op != intercept.Commit {
					return call.Do(ctx)
				}
				writes = call.Writes
				return errInjected
			}))
			apply := func(cursor bool) {
				for _, w := range writes {
					if (w.Key == seqsView.cursorKey("acme")) == cursor {
						p.table.Force(w)
					}
				}
			}
			apply(cursorFirst)
			p.grow("acme", 5)
			time.AfterFunc(20*time.Millisecond, func() { apply(!cursorFirst) })
			var running sync.WaitGroup
			running.Go(func() { p.check(p.follow(p.store(direct))) })
			p.wantRead(p.store(direct), wire.Coverage{Through: 15, Length: 15})
			running.Wait()
			p.wantSwept(15)
		})
	}
}

func TestADamagedViewIsReportedAndCanBeMadeAgain(t *testing.T) {
	cursorKey := seqsView.cursorKey("acme")
	for name, damage := range map[string]table.Write{
		"a lost item":     {Op: table.Delete, Item: table.Item{Key: table.Key{PK: seqsView.pk("acme", listKey.part), SK: listKey.sk}}},
		"a lost cursor":   {Op: table.Delete, Item: table.Item{Key: cursorKey}},
		"a broken cursor": {Item: table.Item{Key: cursorKey, Tag: "05", Data: []byte("{}")}},
		"a cursor ahead":  {Item: table.Item{Key: cursorKey, Tag: "99", Data: []byte("{}")}},
	} {
		onPlane(t, 5, func(p plane) {
			p.check(p.follow(p.store(direct)))
			p.table.Force(damage)
			p.grow("acme", 1)
			s := p.store(direct)
			_, readErr := s.read(p.Context(), seqsView, "acme", func(*state) error { return nil })
			if err := p.follow(s); !errors.Is(err, ledger.ErrDamaged) || readErr == nil {
				p.Errorf("with %s the sweep gives %v, and a read %v", name, err, readErr)
			}
			for _, item := range p.table.Dump() {
				if Owns(item.Key) {
					p.table.Force(table.Write{Op: table.Delete, Item: item})
				}
			}
			p.check(p.follow(s))
			p.wantSwept(6)
		})
	}
}

func TestAFailingViewHoldsUpNoOther(t *testing.T) {
	const records = maxTail + 1
	onPlane(t, records, func(p plane) {
		s := p.store(direct,
			&view{name: "fails.1", fold: func(context.Context, *state, []Record) error { return errInjected }},
			&view{name: "panics.1", fold: func(context.Context, *state, []Record) error { panic("a fault") }},
			&view{name: "hangs.1", fold: func(ctx context.Context, _ *state, _ []Record) error {
				<-ctx.Done()
				return ctx.Err()
			}})
		p.wantRead(s, wire.Coverage{Through: 0, Length: records})
		for range 2 {
			said := fmt.Sprint(p.follow(s))
			for _, name := range []string{"org acme", "fails.1", "panics.1", "hangs.1"} {
				if !strings.Contains(said, name) {
					p.Errorf("the sweep doesn't name %s: %s", name, said)
				}
			}
			p.wantSwept(records)
		}
	})
}

func TestASlowTableOnlyTakesMoreTurns(t *testing.T) {
	onPlane(t, 300, func(p plane) {
		p.check(p.follow(p.store(func(ctx context.Context, call *intercept.Call) error {
			if call.Op == intercept.Commit {
				table.Sleep(ctx, 4*time.Second)
			}
			return call.Do(ctx)
		})))
		p.wantSwept(300)
	})
}

func TestAnIdleSweepReadsOnlyTheHeads(t *testing.T) {
	onPlane(t, 1, func(p plane) {
		orgs := []string{"acme"}
		for i := range 99 {
			orgs = append(orgs, fmt.Sprint("org", i))
			p.grow(orgs[i+1], 1)
		}
		var calls, keys atomic.Int64
		s := p.store(func(ctx context.Context, call *intercept.Call) error {
			calls.Add(1)
			keys.Add(int64(len(call.Keys)))
			return call.Do(ctx)
		})
		p.check(s.Follow(p.Context(), orgs))
		calls.Store(0)
		keys.Store(0)
		p.check(s.Follow(p.Context(), orgs))
		if calls.Load() != 1 || keys.Load() != 100 {
			p.Errorf("100 idle orgs took %d calls for %d items", calls.Load(), keys.Load())
		}
		p.grow("acme", 1)
		p.check(s.Follow(p.Context(), orgs))
		p.wantSwept(2)
	})
}

func TestAReaderSaysHowFarAViewThatIsBeingBuiltHasGot(t *testing.T) {
	const records = maxTail + 500
	onPlane(t, records, func(p plane) {
		reader, partial := p.store(direct), 0
		p.check(p.follow(p.store(func(ctx context.Context, call *intercept.Call) error {
			if call.Op == intercept.Commit {
				at, err := reader.cursor(ctx, seqsView, "acme")
				p.check(err)
				if records-at.seq > maxTail {
					p.wantRead(reader, wire.Coverage{Through: at.seq, Length: records})
					partial++
				}
			}
			return call.Do(ctx)
		})))
		if partial < 2 {
			p.Errorf("%d reads found the view in part", partial)
		}
		p.wantSwept(records)
	})
}

// newestView keeps one item, named for the newest seq, so each commit makes one and deletes another.
// Its fold finds the old one by a range, and fails on any other number of them.
var newestView = &view{name: "newest.1", fold: func(ctx context.Context, s *state, records []Record) error {
	old, err := s.keys(ctx, "newest", table.Query{Limit: 10})
	if err != nil {
		return err
	}
	if len(old) != int(min(records[0].Seq-1, 1)) {
		return fmt.Errorf("before seq %d the view has %v", records[0].Seq, old)
	}
	for _, k := range old {
		s.remove(k)
	}
	_, err = edit[bool](ctx, s, key{"newest", fmt.Sprint(records[len(records)-1].Seq)})
	return err
}}

func TestALateDeletionOrNewItemIsWaitedFor(t *testing.T) {
	for _, late := range []table.Op{table.Put, table.Delete} {
		onPlane(t, 5, func(p plane) {
			p.check(p.follow(p.store(direct, newestView)))
			p.grow("acme", 1)
			p.check(p.follow(p.store(func(ctx context.Context, call *intercept.Call) error {
				if call.Op != intercept.Commit {
					return call.Do(ctx)
				}
				for _, w := range call.Writes {
					if w.PK == newestView.pk("acme", "newest") && w.Op == late {
						time.AfterFunc(20*time.Millisecond, func() { p.table.Force(w) })
					} else {
						p.table.Force(w)
					}
				}
				return nil
			}, newestView)))
			p.grow("acme", 1)
			s := p.store(direct, newestView)
			var running sync.WaitGroup
			running.Go(func() {
				if _, err := s.read(p.Context(), newestView, "acme", func(*state) error { return nil }); err != nil {
					p.Error("the reader:", err)
				}
			})
			if err := p.follow(s); err != nil {
				p.Error("the sweep:", err)
			}
			running.Wait()
		})
	}
}

// slowView is seqsView, but takes three commits for each of the first and the third record.
var slowView = &view{name: seqsView.name, fold: func(ctx context.Context, s *state, records []Record) error {
	for _, r := range records {
		if r.Seq != 1 && r.Seq != 3 {
			continue
		}
		parts, err := edit[int](ctx, s, key{"parts", fmt.Sprint(r.Seq)})
		if err != nil {
			return err
		}
		*parts++
		if *parts < 3 {
			return errUnfinished
		}
	}
	return seqsView.fold(ctx, s, records)
}}

func TestEachCommitOfAnUnfinishedRecordIsFailed(t *testing.T) {
	const records, commits = 3, 6
	for nth := 1; nth <= commits; nth++ {
		for _, applied := range []bool{false, true} {
			onPlane(t, records, func(p plane) {
				var seen int
				var held *intercept.Call
				s := p.store(func(ctx context.Context, call *intercept.Call) error {
					if call.Op == intercept.Commit {
						seen++
					}
					if call.Op != intercept.Commit || seen != nth {
						return call.Do(ctx)
					}
					held = call
					if applied {
						p.check(call.Do(ctx))
					}
					return errInjected
				})
				s.views = []*view{slowView}
				if err := p.follow(s); !errors.Is(err, errInjected) {
					p.Fatalf("commit %d of %d: %v", nth, seen, err)
				}
				p.check(p.follow(s))
				if !errors.Is(held.Do(p.Context()), table.ErrCondition) {
					p.Errorf("commit %d landed after the next sweep", nth)
				}
				p.wantSwept(records)
			})
		}
	}
}
