// Package ledgertest checks a ledger's invariants over any table.
package ledgertest

import (
	"bytes"
	"fmt"
	"log/slog"
	"sync"
	"testing"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/signer"
	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record/recordtest"
	"github.com/countersign/countersign/shared/verify"
)

// New returns a ledger that logs nothing.
func New(t table.Table, ring signer.Ring) *ledger.Ledger {
	return ledger.New(t, ring, slog.New(slog.DiscardHandler))
}

// Job returns the entry of a made-up job.
func Job(org, job string) ledger.Entry {
	return ledger.Execution(recordtest.Attest(recordtest.Job(org, job)))
}

// Chain reads and verifies an org's whole chain, and returns its records by
// record id. It fails the test when one is there twice.
func Chain(t testing.TB, tbl table.Table, ring signer.Ring, org string) map[string]ledger.Sealed {
	t.Helper()
	records, l := map[string]ledger.Sealed{}, New(tbl, ring)
	var export bytes.Buffer
	for q := (ledger.Query{Limit: 500}); ; {
		page, err := l.Page(t.Context(), org, q)
		if err != nil {
			t.Fatal(err)
		}
		for _, r := range page.Records {
			doc, _ := canon.Parse(r.Body) // the verifier reports a bad one
			id, _ := doc.Text("record_id")
			if first, twice := records[id]; twice {
				t.Fatalf("%s is at seq %d and at seq %d", id, first.Seq, r.Seq)
			}
			records[id] = r
			export.Write(r.Body)
		}
		q.Cursor = page.Next
		if q.Cursor == 0 {
			break
		}
	}
	if len(records) == 0 {
		return records
	}
	keys, err := ring.Set(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	verdict, err := verify.Stream(&export, verify.Options{Keys: keys, Org: org, AllowUnsigned: ring.Signer == nil, AllowRetiredKey: true})
	if err != nil || verdict.FirstSeq != 1 || verdict.LastSeq != int64(len(records)) {
		t.Fatalf("the chain of %d records does not verify whole: %v, %v", len(records), verdict, err)
	}
	return records
}

// Burst has n writers, each with its own ledger, append one job each at once to
// a new org. Each must succeed, and the chain must hold just what they were told.
func Burst(t *testing.T, tbl table.Table, ring signer.Ring, org string, n int) {
	t.Helper()
	entries, results := make([]ledger.Entry, n), make([]ledger.Result, n)
	for i := range n {
		entries[i] = Job(org, fmt.Sprint("job", i))
	}
	var writers sync.WaitGroup
	for i := range n {
		writers.Go(func() { results[i] = New(tbl, ring).Append(t.Context(), org, entries[i])[0] })
	}
	writers.Wait()
	if _, err := New(tbl, ring).Sweep(t.Context()); err != nil {
		t.Fatal(err)
	}
	chain := Chain(t, tbl, ring, org)
	if len(chain) != n {
		t.Errorf("the chain has %d records, want %d", len(chain), n)
	}
	for i, result := range results {
		inChain, ok := chain[fmt.Sprint("ver_job", i)]
		if result.Err != nil || !result.Created || !ok {
			t.Errorf("writer %d: %+v; in the chain: %v", i, result, ok)
		} else if result.Sealed != nil && !bytes.Equal(result.Sealed.Body, inChain.Body) {
			t.Errorf("writer %d was given a record that is not the chain's", i)
		}
	}
}
