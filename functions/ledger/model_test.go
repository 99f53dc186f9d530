package ledger_test

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/functions/ledger"
	"github.com/countersign/countersign/functions/ledger/ledgertest"
	"github.com/countersign/countersign/functions/table/awsmodel"
)

var modelled = flag.Duration("model", 0, "run each load on modelled AWS for this much virtual time, and print the figures")

// A load is writers that share no memory, each appending one record after another.
type load struct {
	Plain       bool `json:"plain"`
	Writers     int  `json:"writers"`
	Orgs        int  `json:"orgs"`
	SignatureMS int  `json:"signature_ms"`
	NewTable    bool `json:"new_table"`
}

type figures struct {
	load
	// Records were sealed, and Failed were not, in the time after the warm-up. Usage is of that time too.
	Records int            `json:"records"`
	Failed  int            `json:"failed"`
	Rate    float64        `json:"rate"`
	MeanMS  float64        `json:"mean_ms"`
	P99MS   float64        `json:"p99_ms"`
	Usage   awsmodel.Usage `json:"usage"`
}

func (w *world) run(l load, length time.Duration) figures {
	const warmUp = 3 * time.Second
	model := awsmodel.New(w.table, time.Duration(l.SignatureMS)*time.Millisecond, 1)
	if !l.NewTable {
		model.Throughput = awsmodel.GrownTable
	}
	f, from := figures{load: l}, time.Now().Add(warmUp)
	until := from.Add(length)
	var latencies []time.Duration
	var writers sync.WaitGroup
	for writer := range l.Writers {
		org, instance := fmt.Sprint("org", writer%l.Orgs), w.ledger(model.Hook)
		writers.Go(func() {
			for i := 0; time.Now().Before(until); i++ {
				entry, start := ledgertest.Job(org, fmt.Sprint("job", writer, "-", i)), time.Now()
				ok := appendOne(w.Context(), instance, l.Plain, org, entry)
				w.mu.Lock()
				// A request that is still waiting at the end counts for latency, or the starved would vanish.
				if now := time.Now(); now.After(from) {
					latencies = append(latencies, now.Sub(start))
					if !ok {
						f.Failed++
					} else if now.Before(until) {
						f.Records++
					}
				}
				w.mu.Unlock()
			}
		})
	}
	time.Sleep(warmUp)
	before := model.Usage()
	time.Sleep(length)
	after := model.Usage()
	writers.Wait()

	f.Usage = awsmodel.Usage{
		ReadUnits: after.ReadUnits - before.ReadUnits, WriteUnits: after.WriteUnits - before.WriteUnits,
		Signatures: after.Signatures - before.Signatures, Throttled: after.Throttled - before.Throttled,
	}
	slices.Sort(latencies)
	f.Rate, f.P99MS = float64(f.Records)/length.Seconds(), float64(latencies[len(latencies)*99/100].Milliseconds())
	for _, took := range latencies {
		f.MeanMS += took.Seconds() * 1000 / float64(len(latencies))
	}
	if chain := ledgertest.Chain(w, w.table, w.ring, "org0"); len(chain)*l.Orgs*4 < f.Records {
		w.Errorf("%+v: the first org's chain holds only %d records", f, len(chain))
	}
	return f
}

func appendOne(ctx context.Context, l *ledger.Ledger, plain bool, org string, entry ledger.Entry) bool {
	ctx, cancel := context.WithTimeout(ctx, 29*time.Second)
	defer cancel()
	if plain {
		return l.AppendPlainly(ctx, org, entry)
	}
	return l.Append(ctx, org, entry)[0].Sealed != nil
}

// TestOnModelledAWS is a benchmark, which `make bench` runs. Only a test can have virtual time.
func TestOnModelledAWS(t *testing.T) {
	if *modelled == 0 {
		t.Skip("give -model 30s to run it")
	}
	usual := int(awsmodel.Signature.Milliseconds())
	for _, l := range []load{
		{Writers: 1, Orgs: 1, SignatureMS: usual}, {Writers: 2, Orgs: 1, SignatureMS: usual}, {Writers: 32, Orgs: 1, SignatureMS: usual},
		{Writers: 128, Orgs: 1, SignatureMS: usual}, {Writers: 256, Orgs: 1, SignatureMS: usual},
		{Writers: 256, Orgs: 100, SignatureMS: usual}, {Writers: 32, Orgs: 1, SignatureMS: 100},
		{Writers: 32, Orgs: 1, SignatureMS: usual, NewTable: true}, {Writers: 256, Orgs: 1, SignatureMS: usual, NewTable: true},
		{Writers: 256, Orgs: 100, SignatureMS: usual, NewTable: true},
	} {
		for _, l.Plain = range []bool{true, false} {
			inWorld(t, 1, func(w *world) {
				line, _ := json.Marshal(w.run(l, *modelled))
				fmt.Printf("%s\n", line)
			})
		}
	}
}
