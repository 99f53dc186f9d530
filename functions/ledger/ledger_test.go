package ledger_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/ledger/ledgertest"
	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/intercept"
	"github.com/countersign/countersign/functions/table/tabletest"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
)

func edited(job string, edit func(*record.Record)) ledger.Entry {
	r := recordtest.Job(org, job)
	edit(&r)
	return ledger.Execution(recordtest.Attest(r))
}

func keyed(job, key string) ledger.Entry {
	return edited(job, func(r *record.Record) { r.Intent.IdempotencyKey = record.Known(key) })
}

func TestLoneWriterMakesThreeCalls(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		var ops []intercept.Op
		l := w.ledger(func(ctx context.Context, call *intercept.Call) error {
			if call.Op != intercept.Key { // a signer remembers its key
				ops = append(ops, call.Op)
			}
			return call.Do(ctx)
		})
		for i := range 3 {
			ops = nil
			w.append(l, fmt.Sprint("job", i))
			if want := []intercept.Op{intercept.Get, intercept.Sign, intercept.Commit}; !slices.Equal(ops, want) {
				w.Errorf("append %d made the calls %v", i, ops)
			}
		}
	})
}

func TestReplaysAndConflictsInOneCall(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		results := w.ledger().Append(w.Context(), org,
			keyed("a", "k"), keyed("a", "k"), keyed("a", "other"), keyed("b", "k"),
			keyed("c", record.Unknown), keyed("d", record.Unknown), ledgertest.Job("another-org", "e"))
		var got []string
		for _, r := range results {
			switch {
			case errors.Is(r.Err, ledger.ErrConflict):
				got = append(got, "conflict")
			case r.Err != nil:
				got = append(got, "refused")
			default:
				got = append(got, fmt.Sprint(r.Sealed.Seq, r.Created))
			}
		}
		if want := []string{"1 true", "1 false", "conflict", "conflict", "2 true", "3 true", "refused"}; !slices.Equal(got, want) {
			w.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestRaceForOneIdempotencyKey(t *testing.T) {
	for seed := range uint64(10) {
		inWorld(t, seed, func(w *world) {
			var created, conflicts atomic.Int64
			var writers sync.WaitGroup
			for i := range 8 {
				writers.Go(func() {
					r := w.ledger(w.slow).Append(w.Context(), org, keyed(fmt.Sprint("job", i%4), "k"))[0]
					if r.Created {
						created.Add(1)
					} else if errors.Is(r.Err, ledger.ErrConflict) {
						conflicts.Add(1)
					}
				})
			}
			writers.Wait()
			if created.Load() != 1 || conflicts.Load() != 6 || len(w.chain()) != 1 {
				w.Errorf("%d created, %d conflicts, %d records", created.Load(), conflicts.Load(), len(w.chain()))
			}
		})
	}
}

func TestKeyChanges(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		first, second := w.ring, signer.Ring{Signer: signer.Local([32]byte{2})}
		w.ring = signer.Ring{}
		body := w.append(w.ledger(), "unsigned").Sealed.Body
		if !bytes.Contains(body, []byte(`"attestation":"unsigned"`)) ||
			bytes.Contains(body, []byte("record_signature")) {
			w.Errorf("with no key: %s", body)
		}
		w.ring = first
		w.ring.Adopted, _ = ledger.UnsignedHeads(w.Context(), w.table, org)
		w.append(w.ledger(), "signed")

		old, _ := first.Set(w.Context())
		before := w.table.Dump()
		for name, ring := range map[string]signer.Ring{old[0].ID: second, "put that key back": {}, "no signing key": {Retired: old}} {
			w.ring = ring
			if err := w.append(w.ledger(), "refused").Err; !errors.Is(err, ledger.ErrKeyDropped) || !strings.Contains(err.Error(), name) {
				w.Errorf("got %v, want a refusal that says %q", err, name)
			}
		}
		if !reflect.DeepEqual(before, w.table.Dump()) {
			w.Error("a refused append changed the table")
		}
		w.ring = signer.Ring{Signer: second.Signer, Retired: old}
		w.append(w.ledger(), "rotated")
		if len(w.chain()) != 3 {
			w.Error("the chain did not go on under the new key")
		}
	})
}

func TestForgedHeadIsNotExtended(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		l := w.ledger()
		hash, forged := w.append(l, "a").Sealed.Hash, "sha256:"+strings.Repeat("0", 64)
		head := w.items("HEAD#")[0]
		head.Tag, head.Data = "1:"+forged, bytes.Replace(head.Data, []byte(hash), []byte(forged), 1)
		w.tamper(table.Put, head)
		if result := w.append(l, "b"); !errors.Is(result.Err, ledger.ErrDamaged) {
			w.Errorf("got %+v", result)
		}
	})
}

func (w *world) seqs(q ledger.Query) (seqs []int64, pages int) {
	w.Helper()
	for {
		page, err := w.ledger().Page(w.Context(), org, q)
		if err != nil || len(page.Records) > q.Limit {
			w.Fatal(err, len(page.Records))
		}
		for _, r := range page.Records {
			seqs = append(seqs, r.Seq)
		}
		pages, q.Cursor = pages+1, page.Next
		if q.Cursor == 0 {
			return seqs, pages
		}
	}
}

func TestPages(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		var entries []ledger.Entry
		for i := 1; i <= 7; i++ {
			entries = append(entries, edited(fmt.Sprint("job", i), func(r *record.Record) {
				r.Subject.Repo = record.Known([]string{"git.example/acme/even", "git.example/acme/Odd"}[i%2])
				r.Subject.HeadTree = record.Text{}
				if i == 4 {
					r.Delivery.PRURL = record.Known("https://git.example/acme/even/pull/4")
				}
			}))
		}
		w.ledger().Append(w.Context(), org, entries...)
		w.queue(org, "pending")
		for _, c := range []struct {
			by   ledger.Lookup
			want []int64
		}{
			{ledger.Lookup{}, []int64{1, 2, 3, 4, 5, 6, 7}},
			{ledger.ByHost("dmn_test"), []int64{1, 2, 3, 4, 5, 6, 7}},
			{ledger.ByRepo("git.example/ACME/odd"), []int64{1, 3, 5, 7}},
			{ledger.ByPR("https://git.example/Acme/even/pull/4/"), []int64{4}},
			{ledger.ByCommit(recordtest.Job(org, "job2").Subject.HeadCommit.String()), []int64{2}},
			{ledger.ByTree(record.Unknown), nil},
			{ledger.ByTree(""), nil},
		} {
			for limit := 1; limit <= 8; limit++ {
				up, _ := w.seqs(ledger.Query{Limit: limit, By: c.by})
				down, _ := w.seqs(ledger.Query{Limit: limit, By: c.by, Descending: true})
				slices.Reverse(down)
				if !slices.Equal(up, c.want) || !slices.Equal(down, c.want) {
					w.Errorf("%v by %d: got %v and, reversed, %v", c.by, limit, up, down)
				}
			}
		}
		if found, err := w.ledger().Record(w.Context(), org, "ver_pending"); err != nil || found.Sealed != nil || found.Host != "dmn_test" {
			w.Errorf("a pending record: %+v, %v", found, err)
		}
		if _, err := w.ledger().Record(w.Context(), "another-org", "ver_job1"); !errors.Is(err, ledger.ErrNotFound) {
			w.Errorf("another org's record: %v", err)
		}
	})
}

func TestALookupListsADraftThatWasOvertaken(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		w.queue(org, "waited")
		for _, job := range []string{"a", "b"} {
			time.Sleep(time.Second)
			w.append(w.ledger(), job)
		}
		w.sweep()
		if seqs, _ := w.seqs(ledger.Query{Limit: 1, By: ledger.ByHost("dmn_test"), Descending: true}); !slices.Equal(seqs, []int64{2, 1, 3}) {
			w.Errorf("got %v", seqs)
		}
	})
}

func TestLargeRecordsFitCommitsAndPages(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		var entries []ledger.Entry
		for i := range 18 {
			entries = append(entries, edited(fmt.Sprint("job", i), func(r *record.Record) {
				r.Subject.FilesTouched = record.Known([]string{strings.Repeat("x", 250<<10)})
			}))
		}
		w.ledger(failing(intercept.Sign)).Append(w.Context(), org, entries...)
		report := w.sweep()
		if seqs, pages := w.seqs(ledger.Query{Limit: 100}); report != (ledger.Report{Sealed: 18}) || len(seqs) != 18 || pages != 2 {
			w.Errorf("%+v; %d records on %d pages", report, len(seqs), pages)
		}
	})
}

func TestOnlyAnAdoptedUnsignedHeadIsSignedOver(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		keyless := ledgertest.New(w.table, signer.Ring{})
		w.append(keyless, "honest")
		w.ring.Adopted, _ = ledger.UnsignedHeads(w.Context(), w.table, org, "new")
		forged := w.append(keyless, "forged").Sealed.Hash

		_, noteErr := w.ledger().Checkpoint(w.Context(), org)
		for _, err := range []error{w.append(w.ledger(), "job").Err, noteErr} {
			if !errors.Is(err, ledger.ErrKeyDropped) || !strings.Contains(err.Error(), "add "+forged+" to KIWI_VER_ADOPT_UNSIGNED") {
				w.Errorf("got %v", err)
			}
		}
		if result := w.ledger().Append(w.Context(), "new", ledgertest.Job("new", "job"))[0]; result.Sealed == nil || len(w.ring.Adopted) != 1 {
			w.Errorf("a new org: %+v; adopted: %v", result, w.ring.Adopted)
		}
		w.ring.Adopted = []string{forged}
		w.append(w.ledger(), "job")
		if len(w.chain()) != 3 {
			w.Error("the adopted chain did not go on")
		}
	})
}

func TestADraftThatVerifiersWouldRefuseIsNotSealed(t *testing.T) {
	l := ledger.New(tabletest.NewMemory(), signer.Ring{}, slog.New(slog.DiscardHandler))
	for _, ver := range []string{"countersign/later/v1", record.VerExecution} { // the second lacks its host's signature
		entry, err := ledger.Merge(record.Merge{Header: record.Header{Ver: ver, RecordID: "id", OrgID: org}}, "")
		if err != nil {
			t.Fatal(err)
		}
		if result := l.Append(t.Context(), org, entry)[0]; result.Err == nil || !strings.Contains(result.Err.Error(), "kind of record") {
			t.Errorf("%s: got %+v", ver, result)
		}
	}
}
