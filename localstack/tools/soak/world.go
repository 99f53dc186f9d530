package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/functions/table"
)

// A plan says how much to do.
type plan struct {
	seed                         uint64
	records, faults, orgs, hosts int
	sandbox                      string
	// settle is how long the control plane gets, once the faults stop, to seal what it accepted.
	settle time.Duration
	out    io.Writer
}

// A world is a control plane, its orgs and their hosts.
type world struct {
	plan
	plane    *plane
	network  *network
	allOrgs  []*org
	allHosts []*host
	commands map[string]*command
	receipts *receipts

	struck          atomic.Int64
	struckByKind    map[string]int
	revokedInOutage atomic.Int64
}

func soak(ctx context.Context, p plan, bin binDir, dir string) error {
	start := time.Now()
	return inWorld(ctx, p, bin, dir, func(ctx context.Context, w *world) error {
		if err := w.load(ctx, dir); err != nil {
			return err
		}
		chained, err := w.check(ctx)
		if err == nil {
			w.report(chained, time.Since(start))
		}
		return err
	})
}

func inWorld(ctx context.Context, p plan, bin binDir, dir string, do func(context.Context, *world) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	operator, err := newAccount(bin, filepath.Join(dir, "plane"))
	if err != nil {
		return err
	}
	w := &world{
		plan: p, plane: &plane{account: operator, fail: fail}, commands: newCommands(), receipts: newReceipts(), struckByKind: map[string]int{},
	}
	for i := range p.orgs {
		w.plane.orgs = append(w.plane.orgs, fmt.Sprint("org", i+1))
	}
	w.network = newNetwork(w.plane)
	defer w.network.Close()
	defer w.plane.kill()
	// A fault may be waiting for the answer of a control plane that has hung.
	defer context.AfterFunc(ctx, w.plane.kill)()
	if err = w.populate(ctx, dir); err == nil {
		err = do(ctx, w)
	}
	return cmp.Or(context.Cause(ctx), err)
}

func (w *world) populate(ctx context.Context, dir string) error {
	if err := w.plane.start(ctx, faultyPlane); err != nil {
		return err
	}
	for _, name := range w.plane.orgs {
		o, err := w.newOrg(ctx, name, filepath.Join(dir, name))
		if err != nil {
			return err
		}
		w.allOrgs = append(w.allOrgs, o)
	}
	for i := range w.hosts {
		h, err := w.allOrgs[i%w.orgs].newHost(ctx, filepath.Join(dir, fmt.Sprint("host", i+1)))
		if err != nil {
			return err
		}
		w.allHosts = append(w.allHosts, h)
	}
	return nil
}

func (w *world) rand(stream int) *rand.Rand { return rand.New(rand.NewPCG(w.seed, uint64(stream))) }

// share is how many records go before fault number i.
func (w *world) share(i int) int { return (i + 1) * w.records / (w.faults + 1) }

// workersPerHost share one KOLO_HOME, so a killed process leaves others running.
const workersPerHost = 2

// load keeps every host at work until the plan's records and faults are both reached.
func (w *world) load(ctx context.Context, dir string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return w.strike(ctx) })
	group.Go(func() error { return w.administer(ctx, dir) })
	for i := range w.hosts * workersPerHost {
		k := &worker{world: w, host: w.allHosts[i/workersPerHost], number: i + 1, r: w.rand(i + 1)}
		group.Go(func() error {
			for {
				struck, done := int(w.struck.Load()), w.receipts.acknowledged()
				if struck == w.faults && done >= w.records {
					return nil
				}
				// Hosts that are ahead of the faults slow down, but leave them something to strike.
				ahead := done >= w.share(struck+1)
				if ahead {
					table.Sleep(ctx, upTo(k.r, 400*time.Millisecond))
				}
				if err := errors.Join(k.work(ctx, ahead), context.Cause(ctx)); err != nil {
					return err
				}
			}
		})
	}
	return group.Wait()
}
