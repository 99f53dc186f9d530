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

// A sessionItem says how much of a session's cost has been counted, and the latest turn that stated its total.
type sessionItem struct {
	Counted  float64 `json:"counted"`
	StatedAt int64   `json:"stated_at,omitzero"`
}

// settleSession adds to a job's cost that part of its session's total which no earlier record has counted.
// An agent gives that total when it quits, and gives it again, larger, each time that the session is resumed.
func settleSession(ctx context.Context, s *state, job *record.Record, total *wire.Spend, models []wire.NamedSpend) error {
	session := job.Execution.Session.Or(record.Session{})
	soFar, stated := session.CostUSD.Get()
	if !stated && !total.USD.IsKnown() {
		return nil
	}
	item := new(sessionItem)
	if k := sessionKey(job); k != (key{}) {
		var err error
		item, err = edit[sessionItem](ctx, s, k)
		if err != nil {
			return err
		}
	}
	turn, numbered := session.Turn.Get()
	if numbered && turn < item.StatedAt { // it came late, and a total that was counted includes it
		total.USD, total.Unpriced = record.Known(0.0), 0
		for i := range models {
			models[i].USD, models[i].Unpriced = record.Known(0.0), 0
		}
		return nil
	}
	soFar = min(soFar, maxCost)
	fell := soFar < item.Counted
	item.Counted = min(item.Counted+total.USD.Or(0), maxCost)
	if !stated || fell { // a total that fell says nothing of what this turn cost
		return nil
	}
	rest := max(soFar-item.Counted, 0)
	item.Counted, item.StatedAt = max(item.Counted, soFar), turn
	for _, spend := range []*wire.Spend{total, &models[0].Spend} {
		addCost(&spend.USD, record.Known(rest))
		spend.Unpriced = 0
	}
	return nil
}
