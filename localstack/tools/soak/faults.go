package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/table/intercept"
	"github.com/countersign/countersign/localstack/internal/inject"
	"github.com/countersign/countersign/shared/record"
)

// A kind of fault. One attempt may find nothing to strike, and then doesn't count.
type kind struct {
	name    string
	attempt attempt
}

type attempt func(context.Context, *world, *rand.Rand) (struck bool, err error)

const (
	sealing = "REC#"
	folding = "VIEW#"
)

var kinds = []kind{
	{"`attest` killed", killHost("attest")},
	{"`run` killed", killHost("run")},
	{"`sync` killed", killHost("sync")},
	{"A turn's hook killed", killHost("hook")},
	{"`check` killed", killHost("check")},
	{"Control plane killed during a request", killPlane},
	{"Control plane killed just after a commit", killPlaneAfterCommit},
	{"Request dropped", drop(dropRequest)},
	{"Request delivered late", deliverLate},
	{"Response dropped", drop(dropResponse)},
	{"Response cut short", drop(cutResponse)},
	{"Table throttles", order(inject.Throttle, intercept.Commit, intercept.Get)},
	{"Table fails", order(inject.Fail, intercept.Commit, intercept.Get, intercept.Range)},
	{"Table stalls", order(inject.Stall, intercept.Commit)},
	{"Table applies, then fails", order(inject.ApplyThenFail, intercept.Commit)},
	{"Table fails, then applies", order(inject.FailThenApply, intercept.Commit)},
	{"Signer throttles", order(inject.Throttle, intercept.Sign)},
	{"Signer fails", order(inject.Fail, intercept.Sign)},
	{"Signer stalls", order(inject.Stall, intercept.Sign)},
	{"Signer signs, then fails", order(inject.ApplyThenFail, intercept.Sign)},
}

const maxAttempts = 50

// strike deals every kind once, in a random order, and then deals again. Faults
// are spread evenly over the records. One needn't be over before the next begins.
func (w *world) strike(ctx context.Context) error {
	dealer := w.rand(0)
	var deck []int
	for i := range w.faults {
		for w.receipts.acknowledged() < w.share(i) {
			if !table.Sleep(ctx, 5*time.Millisecond) {
				return context.Cause(ctx)
			}
		}
		if i == w.faults/2 {
			if err := w.rotateKey(ctx); err != nil {
				return err
			}
		}
		if len(deck) == 0 {
			deck = dealer.Perm(len(kinds))
		}
		k, r := kinds[deck[0]], rand.New(rand.NewPCG(dealer.Uint64(), 0))
		for struck, n := false, 0; !struck; n++ {
			var err error
			if n == maxAttempts {
				return fmt.Errorf("%s: %d attempts found nothing to strike", k.name, n)
			} else if struck, err = k.attempt(ctx, w, r); err != nil {
				return fmt.Errorf("%s: %w", k.name, err)
			}
		}
		w.struckByKind[k.name]++
		w.struck.Add(1)
		deck = deck[1:]
	}
	return nil
}

// rotateKey is among the faults, because only one goroutine may stop and start the control plane.
func (w *world) rotateKey(ctx context.Context) error {
	w.plane.kill()
	if _, err := output(w.plane.program(ctx, shippedPlane, "key", "rotate", "--data", "data")); err != nil {
		return err
	}
	if err := w.plane.start(ctx, faultyPlane); err != nil {
		return err
	}
	for _, o := range w.allOrgs {
		o.actions.add(action{record.KeyRotated, ""})
	}
	return nil
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func upTo(r *rand.Rand, most time.Duration) time.Duration {
	return time.Duration(r.Int64N(int64(most)))
}

func killHost(command string) attempt {
	return func(ctx context.Context, w *world, r *rand.Rand) (bool, error) {
		c := w.commands[command]
		c.wanted.Store(true)
		defer c.wanted.Store(false)
		return c.kills.set(ctx, r.Float64()), context.Cause(ctx)
	}
}

func killPlane(ctx context.Context, w *world, r *rand.Rand) (bool, error) {
	kill := sync.OnceFunc(w.plane.kill)
	struck := pick(r, w.network.attestations, w.network.webhooks).set(ctx, during(upTo(r, 10*time.Millisecond), kill))
	kill()
	return struck, w.revive(ctx, r)
}

func killPlaneAfterCommit(ctx context.Context, w *world, r *rand.Rand) (bool, error) {
	struck, err := w.plane.order(ctx, inject.Order{
		Op: intercept.Commit, Way: inject.ApplyThenHang, Writing: pick(r, sealing, sealing, "UNSEALED", folding),
		Calls: 1, Until: time.Now().Add(trapTime),
	})
	if err != nil {
		return false, err
	}
	w.plane.kill()
	return struck, w.revive(ctx, r)
}

// revive leaves the plane down for longer, at times, than a host goes on trying.
func (w *world) revive(ctx context.Context, r *rand.Rand) error {
	table.Sleep(ctx, pick(r, 0, 0, upTo(r, 2*time.Second)))
	return w.plane.start(ctx, faultyPlane)
}

func drop(m mishap) attempt {
	return func(ctx context.Context, w *world, r *rand.Rand) (bool, error) {
		t := pick(r, w.network.attestations, w.network.attestations, w.network.webhooks, w.network.reads)
		struck := false
		for range pick(r, 1, 1, 6) {
			struck = t.set(ctx, m) || struck
		}
		return struck, context.Cause(ctx)
	}
}

// deliverLate lets a request arrive after its sender has given up on it, or sent it again.
func deliverLate(ctx context.Context, w *world, r *rand.Rand) (bool, error) {
	var deliver delivery
	held := pick(r, w.network.attestations, w.network.webhooks).set(ctx, func(_ http.ResponseWriter, d delivery) bool {
		deliver = d
		return true
	})
	return held && table.Sleep(ctx, upTo(r, 2*time.Second)) && succeeded(deliver(ctx)), context.Cause(ctx)
}

// order strikes one call, a few, or so many that the callers' retries run out.
// Its pauses can be longer than the lease.
func order(way inject.Way, ops ...intercept.Op) attempt {
	return func(ctx context.Context, w *world, r *rand.Rand) (bool, error) {
		o := inject.Order{
			Op: pick(r, ops...), Way: way, Calls: pick(r, 1, 3, 12, 60), PauseMS: r.IntN(1500), Until: time.Now().Add(3 * time.Second),
		}
		if o.Op == intercept.Commit {
			o.Writing = pick(r, "", sealing, folding)
		}
		return w.plane.order(ctx, o)
	}
}
