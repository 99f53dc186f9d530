package ledger_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/note"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/ledger/ledgertest"
	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/intercept"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/verify"
)

// rotate gives the world that many more keys, each named by the one before.
func (w *world) rotate(times int) {
	w.Helper()
	for range times {
		next := signer.Ring{Signer: signer.Local([32]byte{2, byte(len(w.ring.Retired))})}
		key, _ := next.Signer.Key(w.Context())
		list, err := w.ring.Rotate(w.Context(), key, time.Unix(1_800_000_000, 0))
		if err == nil {
			next.Retired, next.Statements, err = signer.ParseRetired(list)
		}
		if err != nil {
			w.Fatal(err)
		}
		w.ring = next
	}
}

// requireLinks checks that the chain's only rotations are the n after its first record, and that its first key is enough.
func (w *world) requireLinks(first keyset.Set, n, records int) {
	w.Helper()
	page, err := w.ledger().Page(w.Context(), org, ledger.Query{Limit: 500})
	if err != nil || len(page.Records) != records {
		w.Fatalf("got %d records, want %d: %v", len(page.Records), records, err)
	}
	var export bytes.Buffer
	for _, r := range page.Records {
		if bytes.Contains(r.Body, []byte(`"key.rotate"`)) != (1 < r.Seq && r.Seq <= int64(1+n)) {
			w.Errorf("at seq %d: %s", r.Seq, r.Body)
		}
		export.Write(r.Body)
	}
	if _, err := verify.Stream(&export, verify.Options{Keys: first, Checkpoint: w.checkpoint(w.ledger()).Note}); err != nil {
		w.Error(err)
	}
}

func TestMissedRotationsComeFirstOnEveryPath(t *testing.T) {
	var jobs []string
	var entries []ledger.Entry
	for i := range 34 {
		jobs = append(jobs, fmt.Sprint("job", i))
		entries = append(entries, ledgertest.Job(org, jobs[i]))
	}
	for name, path := range map[string]struct {
		records int
		seal    func(w *world)
	}{
		"direct":       {1, func(w *world) { w.append(w.ledger(), "job") }},
		"a full batch": {34, func(w *world) { w.ledger().Append(w.Context(), org, entries...) }},
		"the sweep": {34, func(w *world) {
			w.queue(org, jobs...)
			w.sweep()
		}},
		"with other writes": {1, func(w *world) { _ = w.ledger().AppendWith(w.Context(), org, entries[0], nil) }},
		"racing writers": {8, func(w *world) {
			var writers sync.WaitGroup
			for _, job := range jobs[:8] {
				writers.Go(func() { w.append(w.ledger(w.slow), job) })
			}
			writers.Wait()
		}},
		"a commit whose answer is lost": {34, func(w *world) {
			lost := false
			w.ledger(func(ctx context.Context, call *intercept.Call) error {
				err := call.Do(ctx)
				if !lost && writes(call, "HEAD#") {
					lost, err = true, errInjected
				}
				return err
			}).Append(w.Context(), org, entries...)
		}},
	} {
		for _, n := range []int{1, 18} {
			t.Run(fmt.Sprint(name, ", ", n), func(t *testing.T) {
				inWorld(t, 1, func(w *world) {
					w.append(w.ledger(), "before")
					first, _ := w.ring.Set(w.Context())
					w.rotate(n)
					path.seal(w)
					w.append(w.ledger(), "after")
					w.requireLinks(first, n, 2+n+path.records)
				})
			})
		}
	}
}

func TestAReplacedKeySignsNothingMore(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		old, running := w.ring, w.ledger()
		first, _ := old.Set(w.Context())
		w.append(running, "before")
		w.rotate(1)
		w.append(w.ledger(), "after")
		current := w.ring
		both, _ := current.Set(w.Context())

		refusers := map[string]*ledger.Ledger{"an instance that still runs": running}
		for name, ring := range map[string]signer.Ring{
			"a rollback":                     old,
			"a rollback that lists the new":  {Signer: old.Signer, Retired: both},
			"a statement that names another": {Signer: signer.Local([32]byte{9}), Retired: both, Statements: current.Statements},
		} {
			refusers[name] = ledgertest.New(w.table, ring)
		}
		for name, l := range refusers {
			before := w.table.Dump()
			if err := w.append(l, "refused").Err; !errors.Is(err, ledger.ErrKeyDropped) || !reflect.DeepEqual(before, w.table.Dump()) {
				w.Errorf("%s: an append gave %v", name, err)
			}
			if _, err := l.Checkpoint(w.Context(), org); !errors.Is(err, ledger.ErrKeyDropped) {
				w.Errorf("%s: a checkpoint gave %v", name, err)
			}
		}
		w.append(w.ledger(), "refused")
		w.requireLinks(first, 1, 4)
	})
}

func TestAnOrgKeepsItsOrigin(t *testing.T) {
	inWorld(t, 1, func(w *world) {
		w.ring.Origin = "first.example"
		w.checkpoint(w.ledger())
		w.ledger().Append(w.Context(), "unseen", ledgertest.Job("unseen", "job"))
		// The release kept only the note.
		w.tamper(table.Delete, w.items("ORIGIN#")[0])

		w.rotate(1)
		w.ring.Origin = "second.example"
		w.append(w.ledger(), "job")
		if _, err := w.ledger(failing(intercept.Sign)).Checkpoint(w.Context(), org); err == nil {
			w.Fatal("signed with the signer down")
		}
		for org, want := range map[string]string{org: "first.example/acme", "unseen": "first.example/unseen", "new": "second.example/new"} {
			c, err := w.ledger().Checkpoint(w.Context(), org)
			if err != nil || c.Origin != want {
				w.Fatalf("got %q, %v, want %q", c.Origin, err, want)
			}
			key, _ := w.ledger().VerifierKey(w.Context(), c)
			verifier, err := note.NewVerifier(key)
			if err == nil {
				_, err = note.Open(c.Note, note.VerifierList(verifier))
			}
			if err != nil {
				w.Errorf("the verifier key %q: %v", key, err)
			}
		}
	})
}
