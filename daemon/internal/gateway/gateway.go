// Package gateway is the host's HTTP service: health, and JSON-RPC for paired
// devices. While it runs it also drains the spool and watches the settings.
package gateway

import (
	"context"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/hook/approval"
	"github.com/countersign/countersign/daemon/internal/host"
	"github.com/countersign/countersign/daemon/internal/integrity"
	"github.com/countersign/countersign/daemon/internal/witness"
)

// How the gateway appears in the audit log.
const (
	identity     = "gateway"
	sourceHTTP   = "gateway.http"
	sourceConfig = "gateway.config"
)

const (
	flushEvery = time.Minute
	maxBackoff = 5 * time.Minute
	stopWithin = 10 * time.Second
)

// A Gateway serves one host, once.
type Gateway struct {
	host *host.Host
	// hostname is a name that clients may use, besides localhost and IP addresses.
	hostname  string
	log       *audit.Log
	devices   *Devices
	approvals *approval.Store
	tally     *tally
	monitor   *monitor
	poll      time.Duration
	// running ends when the gateway starts to stop.
	running    context.Context
	allowances sync.Map // a *rate.Limiter for each device's id
	warnings   *rate.Limiter
}

// New passes the integrity gate, and returns a gateway that is not serving yet.
func New(ctx context.Context, h *host.Host) (*Gateway, error) {
	boot, err := h.Gate(ctx, integrity.NoRepo)
	if err != nil {
		return nil, err
	}
	g := &Gateway{
		host: h, log: h.AuditLog(), devices: OpenDevices(h.Home), approvals: h.Approvals(),
		poll: time.Second, warnings: rate.NewLimiter(rate.Every(10*time.Second), 10),
	}
	g.tally = newTally(g.log, g.warn)
	again := &recheck{Gateway: g, logged: boot.Problems, configured: boot.Registry != nil}
	g.monitor = newMonitor(statusOf(boot), again.status)
	return g, nil
}

// Serve answers on l, and closes it. It calls ready once its start is logged. When
// ctx ends it denies the commands that
// wait on it, finishes the requests under way and logs what it has counted.
func (g *Gateway) Serve(ctx context.Context, l net.Listener, hostname string, ready func()) error {
	defer l.Close()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	g.running, g.hostname = ctx, hostname

	settings := &watcher{path: g.host.Home.ConfigFile(), log: g.log}
	started := map[string]any{"listen": l.Addr().String(), "integrity": g.monitor.latest.Load().Integrity}
	if err := g.logOwn("gateway.start", started); err != nil {
		return err
	}
	g.warn(settings.start(g.host.Home.Audit()))

	var background sync.WaitGroup
	background.Go(func() { every(ctx, g.poll, func() { g.warn(settings.look()) }) })
	background.Go(func() { every(ctx, flushEvery, g.tally.flush) })
	background.Go(func() { g.keepTrying(ctx, g.host.Flush) })
	background.Go(func() { g.witness(ctx) })

	server := &http.Server{
		Handler: g.handler(), MaxHeaderBytes: 16 << 10,
		ReadHeaderTimeout: 5 * time.Second, ReadTimeout: ioTimeout, WriteTimeout: ioTimeout, IdleTimeout: time.Minute,
	}
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(l) }()
	ready()

	var err error
	select {
	case err = <-ended:
		stop()
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopWithin)
	defer cancel()
	if server.Shutdown(grace) != nil {
		g.warn(server.Close())
	}
	background.Wait()
	g.warn(settings.look())
	g.tally.flush()
	unlogged := g.logOwn("gateway.stop", nil)
	if err == nil {
		err = unlogged
	}
	return err
}

func (g *Gateway) logOwn(action string, detail any) error {
	_, err := g.log.Append(audit.Event{Identity: identity, Action: action, Outcome: audit.OK, Source: "gateway", Detail: detail})
	return err
}

// warn passes on an error, if any, but not a flood of them.
func (g *Gateway) warn(err error) {
	if err != nil && g.warnings.Allow() {
		g.host.Notef("%v", err)
	}
}

// keepTrying repeats work, less and less often while it fails.
func (g *Gateway) keepTrying(ctx context.Context, work func(context.Context) error) {
	for pause := g.poll; ; {
		if err := work(ctx); err == nil {
			pause = g.poll
		} else if ctx.Err() == nil {
			pause = min(2*pause, maxBackoff)
			g.warn(err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause - rand.N(pause/4)): // so that a fleet doesn't come back all at once
		}
	}
}

// witness anchors and checks once the host is enrolled, and then every [witness.Every] or so.
func (g *Gateway) witness(ctx context.Context) {
	var next time.Time
	every(ctx, g.poll, func() {
		if time.Now().Before(next) {
			return
		}
		began := time.Now()
		enrolled, err := g.host.Witness(ctx)
		if enrolled {
			next = began.Add(witness.Every + rand.N(witness.Every/5)) // so that a fleet drifts apart
		}
		if ctx.Err() == nil {
			g.warn(err)
		}
	})
}

func every(ctx context.Context, period time.Duration, work func()) {
	for tick := time.Tick(period); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			work()
		}
	}
}
