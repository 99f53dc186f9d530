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
	"github.com/countersign/countersign/daemon/internal/gateway/device"
	"github.com/countersign/countersign/daemon/internal/hook/approval"
	"github.com/countersign/countersign/daemon/internal/state"
)

// How the gateway appears in the audit log.
const (
	identity     = "gateway"
	sourceHTTP   = "gateway.http"
	sourceConfig = "gateway.config"
)

const (
	foldEvery  = time.Minute
	maxBackoff = 5 * time.Minute
	stopWithin = 10 * time.Second
)

// Options is what a gateway needs from the program around it. Only Hostname, Witness and Alarmed may be left out.
type Options struct {
	Home state.Home
	// Hostname is a name that clients may use, besides localhost and IP addresses.
	Hostname string
	// Boot is what the gate found just now, and Check looks again. Calls never overlap.
	Boot  Status
	Check func() Status
	// Drain sends the spool. After an error it is called less and less often.
	Drain func(context.Context) error
	// Witness is called every second, and sets its own pace. Alarmed reports that its check has failed.
	Witness func(context.Context) error
	Alarmed func() bool
	// Ready is called once the start is logged, and Warn with what the operator should know.
	Ready func()
	Warn  func(error)
}

// A Gateway serves one host, once.
type Gateway struct {
	options   Options
	log       *audit.Log
	devices   *device.Store
	approvals *approval.Store
	folder    *folder
	monitor   *monitor
	poll      time.Duration
	// running ends when the gateway starts to stop.
	running    context.Context
	allowances sync.Map // a *rate.Limiter for each device's id
	warnings   *rate.Limiter
}

// New returns a gateway that is not serving yet.
func New(o Options) *Gateway {
	g := &Gateway{
		options: o, log: audit.Open(o.Home.Audit()), devices: device.Open(o.Home), approvals: approval.Open(o.Home),
		poll: time.Second, warnings: rate.NewLimiter(rate.Every(10*time.Second), 10),
	}
	g.folder = newFolder(g.log, g.warn)
	g.monitor = newMonitor(o.Boot, o.Check)
	return g
}

// Serve answers on l, and closes it. When ctx ends it denies the commands that
// wait on it, finishes the requests under way and logs what it has counted.
func (g *Gateway) Serve(ctx context.Context, l net.Listener) error {
	defer l.Close()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	g.running = ctx

	settings := &watcher{path: g.options.Home.ConfigFile(), log: g.log}
	if err := g.logOwn("gateway.start", map[string]any{"listen": l.Addr().String(), "integrity": g.options.Boot.Integrity}); err != nil {
		return err
	}
	g.warn(settings.start(g.options.Home.Audit()))

	var background sync.WaitGroup
	background.Go(func() { every(ctx, g.poll, func() { g.warn(settings.look()) }) })
	background.Go(func() { every(ctx, foldEvery, g.folder.flush) })
	background.Go(func() { g.drain(ctx) })
	if g.options.Witness != nil {
		background.Go(func() { every(ctx, g.poll, func() { g.witness(ctx) }) })
	}

	server := &http.Server{
		Handler: g.handler(), MaxHeaderBytes: 16 << 10,
		ReadHeaderTimeout: 5 * time.Second, ReadTimeout: ioTimeout, WriteTimeout: ioTimeout, IdleTimeout: time.Minute,
	}
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(l) }()
	g.options.Ready()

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
	g.folder.flush()
	if unlogged := g.logOwn("gateway.stop", nil); err == nil {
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
		g.options.Warn(err)
	}
}

func (g *Gateway) drain(ctx context.Context) {
	for pause := g.poll; ; {
		if err := g.options.Drain(ctx); err == nil {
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

func (g *Gateway) witness(ctx context.Context) {
	if err := g.options.Witness(ctx); ctx.Err() == nil {
		g.warn(err)
	}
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
