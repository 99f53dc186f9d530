package views

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"slices"

	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// maxCost keeps sums of absurd costs finite, since JSON has no infinity.
const maxCost = 1e15

func addCost(sum *record.Fact[float64], cost record.Fact[float64]) {
	if usd, known := cost.Get(); known {
		const nano = 1e9 // so that 0.1 and 0.2 make 0.3
		*sum = record.Known(math.Round(min(sum.Or(0)+usd, maxCost)*nano) / nano)
	}
}

func addSpend(sum *wire.Spend, more wire.Spend) {
	sum.Jobs += more.Jobs
	sum.Unpriced += more.Unpriced
	addCost(&sum.USD, more.USD)
}

func addTotals(sum *wire.JobTotals, more wire.JobTotals) {
	addSpend(&sum.Spend, more.Spend)
	sum.Failed += more.Failed
	sum.SuiteChanged += more.SuiteChanged
	sum.Refused += more.Refused
}

// spendOf returns a job's cost, and the part of each actor's model, of which there is at least one.
// A worker gives one cost, so its critic's goes to its actor's model.
func spendOf(job *record.Record) (total wire.Spend, models []wire.NamedSpend) {
	total.Jobs = 1
	workers, listed := job.Execution.Workers.Get()
	if !listed {
		total.Unpriced = 1
		return total, []wire.NamedSpend{{Spend: total}}
	}
	if len(workers) == 0 { // a test of the tree, which is no model's job
		return total, []wire.NamedSpend{{}}
	}
	for _, w := range workers {
		name := w.ActorModel.Or("")
		at := slices.IndexFunc(models, func(m wire.NamedSpend) bool { return m.Name == name })
		if at < 0 {
			at = len(models)
			models = append(models, wire.NamedSpend{Name: name, Spend: wire.Spend{Jobs: 1}})
		}
		addCost(&total.USD, w.CostUSD)
		addCost(&models[at].USD, w.CostUSD)
		if !w.CostUSD.IsKnown() {
			total.Unpriced = 1
			models[at].Unpriced = 1
		}
	}
	return total, models
}

// sessionKey returns the zero key for a job in no known session.
func sessionKey(job *record.Record) key {
	id, known := job.Execution.Session.Or(record.Session{}).ID.Get()
	if !known {
		return key{}
	}
	return key{"session", fmt.Sprintf("%x", sha256.Sum256([]byte(job.Execution.DaemonID.Or("")+"\n"+id)))}
}

// settleSession adds to a job's cost that part of its session's total which no earlier record has counted.
// An agent gives that total when it quits, and gives it again, larger, each time that the session is resumed.
func settleSession(ctx context.Context, s *state, job *record.Record, total *wire.Spend, models []wire.NamedSpend) error {
	soFar, stated := job.Execution.Session.Or(record.Session{}).CostUSD.Get()
	if !stated && !total.USD.IsKnown() {
		return nil
	}
	counted := new(float64)
	if k := sessionKey(job); k != (key{}) {
		var err error
		counted, err = edit[float64](ctx, s, k)
		if err != nil {
			return err
		}
	}
	*counted = min(*counted+total.USD.Or(0), maxCost)
	if !stated {
		return nil
	}
	rest := max(min(soFar, maxCost)-*counted, 0)
	*counted += rest
	for _, spend := range []*wire.Spend{total, &models[0].Spend} {
		addCost(&spend.USD, record.Known(rest))
		spend.Unpriced = 0
	}
	return nil
}
